"""Starting, limits, failures and what is left afterwards."""
import os
import signal
import subprocess

import pytest

from harness import JAILCTL, PATIENCE, Developer, descendants, process_table, wait_for


@pytest.mark.parametrize("broken, content, words", [
    ("kernel", "junk", "libvirt cannot start the VM"), ("root.erofs", "junk", "/lower"),
    ("image.json", "junk", "jailctl image build"),
    pytest.param("image.json", '{"contract": 1, "cmdline": "rdinit=/bin/busybox -- sleep 9999"}',
                 "not ready after 90 seconds", marks=pytest.mark.slow)])
def test_a_boot_that_fails_says_why(dev, cache, tmp_path, broken, content, words):
    image = cache / "agent-jail/images" / tmp_path.name
    image.mkdir()
    for name in ["kernel", "initrd", "root.erofs", "image.json"]:
        if name == broken:
            (image / name).write_text(content.ljust(16384))
        else:
            (image / name).symlink_to(image.parent / "debian" / name)
    result = dev.jailctl("run", "--image", image.name, "true", check=False)
    assert (result.returncode, result.stdout) == (125, "") and words in result.stderr


def test_the_home_folder_and_the_root_are_refused(dev):
    (dev.home / ".ssh").mkdir()
    for folder, words in [(dev.home, "home folder"), ("/", "home folder"), (dev.home / ".ssh", "credentials")]:
        result = dev.jailctl("run", "true", cwd=folder, check=False)
        assert result.returncode == 125 and words in result.stderr


def test_a_mistake_in_a_settings_file_names_its_line(dev):
    (dev.cwd / ".agent-jail.conf").write_bytes(b"\xef\xbb\xbf[jail]\r\nmemroy = 1G\r\n")
    result = dev.jailctl("run", "true", check=False)
    assert result.returncode == 125 and '.agent-jail.conf:2: "memroy"' in result.stderr


def test_awkward_paths_and_exactly_two_gigabytes(tmp_path, cache):
    dev = Developer(tmp_path / ("long" * 40), cache)
    del dev.env["XDG_RUNTIME_DIR"]
    folder = dev.new_project("it's \"a\" <b> & c, d: é%s")
    try:
        result = dev.jailctl("run", "--memory", "2G", "sh", "-c", "pwd; echo two >file; git commit -qam second")
        assert result.stdout == f"{folder}\n"
        assert dev.sh("git log -1 --format=%s; git status --porcelain") == "second"
    finally:
        dev.leave()


def test_root_can_jail_a_project_in_its_home(dev):
    script = f"""mount -t tmpfs home /root; cp -r ~/.gitconfig ~/shop /root; export HOME=/root; cd ~/shop
        trap '{JAILCTL} daemon stop' EXIT; {JAILCTL} run git commit -q --allow-empty -m x; git log -1 --format=%s"""
    assert dev.run("unshare", "--user", "--map-root-user", "--mount", "sh", "-ec", script).stdout == "x\n"


def test_the_time_limit_holds_against_root(dev):
    script = "git commit -q --allow-empty -m saved; sudo sh -c 'kill -STOP -1'; sleep infinity"
    result = dev.jailctl("run", "--timeout", "10s", "sh", "-c", script, check=False)
    assert result.returncode == 124 and "time limit" in result.stderr
    assert dev.sh("git log -1 --format=%s") == "saved"


def test_so_does_that_of_a_joining_command(dev):
    dev.keep_jail()
    result = dev.jailctl("run", "--timeout", "5s", "sh", "-c", "sudo kill -STOP $PPID; sleep infinity", check=False)
    assert result.returncode == 124 and dev.listing("ls") == []
    assert "did not end a command" in dev.listing("audit", "--kind", "jail")[-1]["summary"]


def test_output_that_a_stop_cuts_short_is_not_a_success(dev):
    client = dev.start(JAILCTL, "run", "sh", "-c", "head -c 400000 /dev/zero; touch written", stderr=subprocess.PIPE)
    wait_for((dev.cwd / "written").exists, "the output")
    dev.in_jail("true")
    dev.jailctl("daemon", "stop")
    assert not dev.leftovers()
    assert "before all of the command's output" in client.communicate(timeout=PATIENCE)[1] and client.returncode == 125


def test_a_fork_bomb_and_full_disks_hurt_only_their_jail(dev):
    dev.configure("[jail]\ndisk = 128M\nprocesses = 64\nmemory = 512M\ncpus = 1\n")
    dev.keep_jail("--name", "bystander")
    worktree = dev.new_project("greedy")
    dev.keep_jail("--name", "greedy")
    for place in ["/big", "/home/agent/.cache/big", "big", ".git/big"]:
        result = dev.jailctl("run", "sudo", "dd", "if=/dev/zero", f"of={place}", "bs=1M", "count=400", check=False)
        assert "No space left" in result.stderr
    assert (worktree / "big").stat().st_size <= 128 << 20
    dev.in_jail("sudo rm /big big .git/big")

    bomb = dev.start_in_jail("bomb() { bomb | bomb & }; bomb; exec sleep infinity")
    next(line for line in bomb.stdout if "Resource temporarily unavailable" in line)
    assert dev.jailctl("exec", "bystander", "--", "sh", "-c", "echo fine >/tmp/x; cat /tmp/x").stdout == "fine\n"
    dev.jailctl("stop", "greedy")
    assert [jail["name"] for jail in dev.listing("ls")] == ["bystander"]


def test_more_files_than_the_host_has_descriptors(dev):
    dev.sh("for n in $(seq 15); do mkdir $n; seq 100 | split -l 1 - $n/; done; git add .; git commit -m many")
    script = "echo more >>1/aa; git commit -qam x; git status -s; cat */* | wc -l"
    assert dev.run("prlimit", "--nofile=1024", JAILCTL, "run", "sh", "-c", script).stdout == "1501\n"


def test_stop_ends_the_commands_and_tells_them_why(dev):
    client = dev.start_in_jail("git commit -q --allow-empty -m saved; echo ready; exec sleep infinity")
    next(line for line in client.stdout if line == "ready\n")
    dev.jailctl("stop")
    assert dev.sh("git log -1 --format=%s") == "saved" and dev.listing("ls") == []
    assert "jailctl stop" in client.communicate(timeout=PATIENCE)[0] and client.returncode == 143


def test_runs_that_start_together_share_one_jail(dev):
    clients = [dev.start_in_jail("echo $AGENT_JAIL; sleep 2", stderr=subprocess.DEVNULL) for _ in range(3)]
    names = {client.communicate(timeout=PATIENCE)[0] for client in clients}
    assert len(names) == 1 and names.pop().startswith("shop-")


def test_a_client_that_leaves_during_the_boot_leaves_nothing_and_misses_nothing(dev):
    dev.jailctl("run", "--detach", "sh", "-c", "echo two >file; git stash")
    wait_for(lambda: not dev.listing("ls"), "the detached jail")
    client = dev.start(JAILCTL, "run", "touch", "ran")
    wait_for(lambda: dev.listing("ls"), "the jail")
    client.kill()
    wait_for(lambda: not dev.listing("ls") and not dev.leftovers(), "the teardown")
    assert not (dev.cwd / "ran").exists()
    assert "earlier: the jail left a stash" in dev.in_jail("true").stderr


@pytest.mark.parametrize("victim, words", [
    ("jail-guard", "the guard failed"), ("virtiofsd", "virtiofsd failed"), ("qemu-system-x86", "the VM stopped")])
def test_a_worker_that_dies_ends_the_jail_but_not_its_commits(dev, victim, words):
    client = dev.start_in_jail("git commit -q --allow-empty -m saved; echo ready; sleep infinity")
    next(line for line in client.stdout if line == "ready\n")
    os.kill(next(pid for pid, name in descendants(dev.daemon()).items() if name == victim), signal.SIGKILL)
    assert words in client.communicate(timeout=PATIENCE)[0] and client.returncode == 125
    assert dev.sh("git log -1 --format=%s") == "saved"


def test_after_a_killed_daemon_the_next_rescues_commits_and_clears_up(dev):
    client = dev.start_in_jail("""git push -q origin main:topic & until [ -e go ]; do sleep 0.1; done
        git commit -q --allow-empty -m rescued; touch done; sleep infinity""")
    request = dev.next_request(client)
    daemon = dev.daemon()
    workers = set(descendants(daemon))
    os.kill(daemon, signal.SIGSTOP)
    (dev.cwd / "go").touch()
    wait_for((dev.cwd / "done").exists, "the commit")
    os.kill(daemon, signal.SIGKILL)
    assert "the daemon ended" in client.communicate(timeout=PATIENCE)[0] and client.returncode == 125
    wait_for(lambda: not workers & set(process_table()), "the workers to die")

    place = f"refs/jail/{request['jail']}/heads/main"
    assert place in dev.in_jail("true").stderr
    assert dev.sh(f"git log -1 --format=%s {place}") == "rescued"
    assert [row["decision"] for row in dev.listing("audit", "--kind", "push")] == [None, "withdrawn"]
    wait_for(lambda: not dev.leftovers(), "the teardown")

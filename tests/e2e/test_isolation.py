"""What root in the guest can and cannot reach."""
import os
from pathlib import Path

import pytest

from harness import descendants, wait_for

SECRET = "s3cr3t-" + "of-the-host"


@pytest.fixture(scope="module")
def dev(shared):
    shared.sh(f"""
        mkdir ~/.ssh ~/.aws api; echo {SECRET} | tee ~/.ssh/id_rsa ~/.aws/credentials .env api/server.key ../beside
        echo committed >.env.ci; echo 'use nix' >.envrc; git add .env.ci .envrc; git commit -m more
        echo {SECRET} >.env.ci
        ln -s ~/.ssh/id_rsa link-out; ln ../beside hard-link
        echo {SECRET}-stashed >file; git stash -q -- file
        echo {SECRET}-added >once; git add once; git rm -qf once
        git add -f .env
        git config http.extraHeader 'X-Key: {SECRET}'; git config alias.x '!curl -u me:{SECRET}'
        git remote add hub https://me:{SECRET}@hub.example/shop.git
        git config branch.main.pushRemote https://{SECRET}@hub.example/shop.git""")
    result = shared.jailctl("run", "--detach", "sleep", "infinity",
                            env={"AWS_SECRET_ACCESS_KEY": SECRET, "SSH_AUTH_SOCK": f"/tmp/{SECRET}"})
    shared.notices = result.stderr
    return shared


def as_root(dev, script, **options):
    return dev.jailctl("run", "sudo", "bash", "-c", script, **options)


def test_no_secret_is_anywhere_in_the_guest(dev):
    # The control shows that the search finds what is there. The pattern keeps it from finding itself.
    script = f"""printf '%s%s' {SECRET[:4]} {SECRET[4:]} >/home/agent/control
        grep -rlsaE '{SECRET[:4]}[{SECRET[4]}]{SECRET[5:]}' /home /root /etc /run /tmp /var/tmp /proc/cmdline \\
            /proc/[0-9]*/environ /sys/firmware . link-out hard-link
        git -c safe.directory='*' cat-file --batch-all-objects --batch | grep -ac '{SECRET[:4]}[{SECRET[4]}]'"""
    assert as_root(dev, script, check=False).stdout.split() == ["/home/agent/control", "0"]


def test_only_the_worktree_is_there(dev):
    assert as_root(dev, f"ls -A {dev.home}; ls -A /run/agent-jail/host/worktree/..").stdout.split() == [
        "shop", "agents", "given", "objects", "profiles", "tools", "transcripts", "worktree"]


def test_there_is_no_network_card(dev):
    assert as_root(dev, "ls /sys/class/net").stdout == "lo\n"


def test_hidden_files_are_absent_or_as_committed_and_are_listed(dev):
    assert as_root(dev, "ls -A api; test -e .env || echo absent; cat .env.ci").stdout == "absent\ncommitted\n"
    assert "hidden from the jail: .env, .env.ci, api/server.key" in dev.notices
    assert ".env" not in dev.in_jail("git status --porcelain --untracked-files=no").stdout


def test_remotes_keep_their_urls_without_credentials(dev):
    assert dev.in_jail("git remote get-url hub").stdout == "https://hub.example/shop.git\n"


@pytest.mark.parametrize("attempt", [
    "ln .envrc alias && echo evil >alias", "echo evil >hard-link", "echo evil >/run/agent-jail/host/tools/follow-host",
    "touch /run/agent-jail/host/objects/evil"])
def test_root_cannot_write_through_a_link_or_to_what_is_read_only(dev, attempt):
    assert as_root(dev, attempt, check=False).returncode != 0
    assert (dev.cwd / ".envrc").read_text() == "use nix\n"
    assert (dev.home / "beside").read_text() == SECRET + "\n"


@pytest.mark.parametrize("change", [
    "echo evil >>.envrc", "rm .envrc", "echo evil >new && mv new .envrc", "echo evil >.mcp.json",
    "mkdir -p x && echo evil >x/tasks.json && mv x .vscode"])
def test_roots_change_to_what_is_protected_stays_in_the_guest(dev, change):
    as_root(dev, change + " && sync")
    assert (dev.cwd / ".envrc").read_text() == "use nix\n"
    assert not (dev.cwd / ".mcp.json").exists() and not (dev.cwd / ".vscode/tasks.json").exists()
    as_root(dev, "rm -rf .mcp.json .vscode; echo use nix >.envrc")


def test_the_worktree_is_live_and_the_users_on_both_sides(dev):
    (dev.cwd / "from-host").write_text("host")
    result = as_root(dev, "cat from-host; echo guest >from-root; chown 0:0 from-root; stat -c ' %U' from-host")
    assert result.stdout == "host agent\n"
    assert (dev.cwd / "from-root").read_text() == "guest\n"
    assert (dev.cwd / "from-root").stat().st_uid == os.getuid()


def test_databases_and_memory_maps_work(dev):
    script = """import mmap, sqlite3
db = sqlite3.connect("app.db"); db.execute("pragma journal_mode=wal"); db.execute("create table t as select 7 x")
print(sqlite3.connect("app.db").execute("select x from t").fetchone()[0])
with open("mapped", "w+b") as file:
    file.truncate(5); mmap.mmap(file.fileno(), 5)[:] = b"hello"
"""
    assert dev.jailctl("run", "python3", "-c", script).stdout == "7\n"
    assert (dev.cwd / "mapped").read_bytes() == b"hello"


def test_no_worker_holds_the_home_folder_a_network_or_the_callers_secrets(dev):
    expected = {"jail-guard", "jail-link", "virtiofsd", "qemu-system-x86"}
    workers = wait_for(lambda: {name: pid for pid, name in descendants(dev.daemon()).items() if name in expected},
                       "the workers")
    assert set(workers) == expected
    for pid in workers.values():
        mount_points = [line.split()[4] for line in Path(f"/proc/{pid}/mountinfo").read_text().splitlines()]
        assert not [point for point in mount_points if point.startswith(("/home", "/var", "/run"))]
        assert [line.split()[0] for line in Path(f"/proc/{pid}/net/dev").read_text().splitlines()[2:]] == ["lo:"]
        assert "Seccomp:\t2" in Path(f"/proc/{pid}/status").read_text()
    assert SECRET.encode() not in Path(f"/proc/{dev.daemon()}/environ").read_bytes()


def test_nonsense_on_the_channel_is_refused_and_harms_nothing(dev):
    script = r"""import socket
def ask(name, body):
    ours, theirs = socket.socketpair()
    service = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    service.connect("/run/agent-jail/socket")
    socket.send_fds(service, [name], [theirs.fileno()])
    theirs.close()
    try:
        ours.sendall(body); ours.shutdown(socket.SHUT_WR)
    except OSError:
        pass
    print(ours.recv(200).decode().partition(":")[0].partition("\n")[0] or "closed")
for name in [b"approve/1", b"control", b"session/1/9", b"exit/1/999", b"wait/1", b"git/approve"]:
    ask(name, b"")
ask(b"git/list", b"origin\n--upload-pack=evil\n\n")
ask(b"git/push", b"hub\nhttps://hub.example/shop.git\nupdate - " + b"1" * 40 + b" --force\n\n")
ask(b"git/fetch", b"x" * 100000)
"""
    assert dev.jailctl("run", "python3", "-c", script).stdout.splitlines() == (
        ["closed"] * 4 + ["say this jail has made no such request."] + ["say refused"] * 4)
    assert dev.listing("pending") == []

"""Private folders, the kept disk and read-only folders. The tests build on each other, which spares boots."""
import os
import re
import signal

import pytest

from harness import descendants, wait_for

HOST_FILES = {"node_modules/native/addon.node": "built for the host", "node_modules/native/test.key": "a fixture",
              ".venv/bin/python": "the host's", "web/node_modules/a/index.js": "the host's"}
ON_DISK = 'on_disk() { for path; do test "$(stat -f -c %T "$path")" = ext2/ext3; done; }; '


@pytest.fixture(scope="module")
def dev(shared):
    shared.lib = shared.home / "my lib"
    shared.configure('[files]\nprivate = target\nread-only = "~/my lib"')
    shared.sh(f"""mkdir -p web action/node_modules; touch web/package.json; echo kept >action/node_modules/index.js
                  git add .; git commit -m packages; printf 'node_modules\\n.venv\\n' >.gitignore; git add .gitignore
                  git commit -m ignore
                  git init '{shared.lib}'; cd '{shared.lib}'; git init --bare mirror; mkdir sub; echo shared >sub/a
                  echo secret | tee .env sub/id_rsa sub/settings; ln .env alias; ln -s settings sub/.env""")
    for path, text in HOST_FILES.items():
        (shared.cwd / path).parent.mkdir(parents=True, exist_ok=True)
        (shared.cwd / path).write_text(text)
    (shared.cwd / "web/node_modules/.bin").symlink_to("a")
    shared.first_words = shared.jailctl("run", "--detach", "--", "sleep", "infinity").stderr
    return shared


def assert_host_is_intact(dev):
    found = dev.sh("find node_modules .venv web/node_modules -type f").split()
    assert {path: (dev.cwd / path).read_text() for path in found} == HOST_FILES


def test_the_hosts_packages_are_absent_and_stay_intact(dev):
    assert "hidden from the jail" not in dev.first_words
    output = dev.in_jail(ON_DISK + """ls -A . web | xargs; cat action/node_modules/index.js
        sudo rm -rf node_modules .venv /run/agent-jail/host/worktree/node_modules
        mkdir -p node_modules/native .venv/bin; on_disk node_modules .venv ~/.cache ~/.npm
        echo guest | tee node_modules/native/addon.node >.venv/bin/python
        cd /run/agent-jail/host/worktree; mkdir -p web/node_modules/a; echo past the disk >web/node_modules/a/index.js
        """).stdout
    assert output == ".: .git .gitignore action file web web: package.json\nkept\n"
    assert_host_is_intact(dev)
    assert dev.listing("explain", "web/node_modules/a")[0]["class"] == "private"
    assert "tracked by git" in dev.listing("explain", "action/node_modules")[0]["rule"]


def test_private_folders_behave_like_any_other(dev):
    result = dev.in_jail(ON_DISK + """
        mkdir node_modules 2>&1 | grep -q 'File exists'; rmdir node_modules 2>&1 | grep -q 'not empty'
        rm -rf node_modules; test ! -e node_modules; mkdir node_modules; on_disk node_modules; ls -A node_modules
        (umask 077; mkdir -p new/deep/node_modules/); stat -c '%F %a %U' new/deep/node_modules
        echo moved >new/deep/node_modules/a; mv new/deep new/er; mv new/er/node_modules new/.venv
        on_disk new/.venv; mv new/.venv new/plain; cat new/plain/a
        perl -e 'rename "new/plain", "target" or die $!'; on_disk target; cat target/a; ls -A new new/er | xargs
        git status --porcelain; git clean -qxfd; ls -A | xargs
        mv web site; mv site web""")
    assert result.stdout.splitlines() == ["directory 700 agent", "moved", "moved", "new: er new/er:",
                                          ".git .gitignore action file web"]
    assert_host_is_intact(dev)


def test_a_folder_is_put_aside_and_back_but_not_into_itself(dev):
    result = dev.in_jail(ON_DISK + """mkdir -p app/node_modules/a/node_modules; cd app
        echo deep >node_modules/a/node_modules/b
        mv node_modules aside; mv aside node_modules; on_disk node_modules; ls -A; cat node_modules/a/node_modules/b
        mkdir own; echo mine >own/a; perl -e 'rename "own", "own/target" or print "$!\\n"'; cat own/a
        cd ..; rm -r app""")
    assert result.stdout.splitlines() == ["node_modules", "deep", "Invalid argument", "mine"]


def test_nothing_is_lost_when_processes_race_to_make_one(dev):
    assert dev.in_jail("""perl -e 'for my $n (1 .. 4) { next if fork; mkdir ".terraform" if $n < 3;
                                       1 until mkdir ".terraform/$n"; exit } 1 while wait > 0'
                          ls .terraform | xargs; rm -r .terraform""").stdout == "1 2 3 4\n"


def test_a_folder_comes_back_when_the_host_makes_its_parent_anew(dev):
    dev.in_jail("mkdir -p branch/node_modules; touch branch/node_modules/a")
    (dev.cwd / "branch").rmdir()
    dev.in_jail("while test -e branch; do sleep 0.2; done")
    (dev.cwd / "branch").mkdir()
    dev.in_jail("until test -e branch/node_modules/a; do sleep 0.2; done; rm -r branch")


def test_a_read_only_folder_is_unwritable_and_hides_its_secrets(dev):
    output = dev.in_jail(f"""cd '{dev.lib}'; cat sub/a; find . -type f | sort | xargs; grep -rs secret . || true
        sudo sh -c 'mount -o remount,rw .; echo x >sub/a; mkdir new; rm sub/a; chmod 0 sub; cat .env .git/HEAD' 2>&1 |
            sed 's/.*: //'""").stdout
    assert output.splitlines() == ["shared", "./alias ./sub/a", *["Read-only file system"] * 4,
                                   *["No such file or directory"] * 2]
    assert [dev.listing("explain", dev.lib / path)[0]["class"] for path in ("sub/a", ".env")] == ["read-only", "hidden"]


def test_the_disk_is_sparse_and_gives_room_back(dev):
    dev.in_jail("head -c 40M /dev/zero >~/.cache/large")
    full = dev.kept_disk().stat().st_blocks * 512
    dev.in_jail("rm ~/.cache/large")
    assert 40 << 20 < full < 80 << 20 and dev.kept_disk().stat().st_blocks * 512 < full - (35 << 20)


def test_the_disk_is_neither_left_out_nor_deleted_under_a_jail(dev):
    fresh = dev.jailctl("run", "--fresh", "true", check=False)
    assert fresh.returncode == 125 and "--fresh" in fresh.stderr
    reset = dev.jailctl("reset", check=False)
    assert reset.returncode == 1 and "a jail is using the kept disk" in reset.stderr and dev.kept_disk().exists()


def test_packages_outlive_a_killed_vm_and_a_fresh_jail(dev):
    dev.in_jail("""mkdir -p old/node_modules gone/node_modules; echo installed >old/node_modules/a; mv old pkg
                   echo cached >~/.npm/a; echo lost >~/other
                   cd /run/agent-jail/host/worktree; mkdir .venv; echo past the disk >.venv/a""")
    os.kill(next(pid for pid, name in descendants(dev.daemon()).items() if name.startswith("qemu")), signal.SIGKILL)
    wait_for(lambda: not dev.listing("ls"), "the jail's end")
    (dev.cwd / "gone").rmdir()

    before = dev.kept_disk().stat().st_mtime_ns
    fresh = dev.jailctl("run", "--fresh", "--", "bash", "-ec", """ls -A pkg ~/.npm 2>/dev/null || true
                        mkdir node_modules; touch node_modules/a; ls node_modules""")
    assert fresh.stdout == "pkg:\na\n" and dev.kept_disk().stat().st_mtime_ns == before
    again = dev.in_jail("cat pkg/node_modules/a ~/.npm/a; test ! -e ~/other; ls -A | xargs")
    assert again.stdout == "installed\ncached\n.git .gitignore action file pkg web\n"
    assert "kept" not in fresh.stderr + again.stderr and not (dev.state / "kept").exists()
    assert_host_is_intact(dev)


def test_a_damaged_disk_gives_a_notice_and_reset_deletes_it(dev):
    with dev.kept_disk().open("r+b") as image:
        image.write(b"\xff" * 8192)
    result = dev.in_jail("mkdir pkg/node_modules; echo works")
    assert result.stdout == "works\n" and re.search("it is damaged.*`jailctl reset`", result.stderr)
    assert re.fullmatch(r"Deleted the kept disk of .*, which frees [\d.]+[KM]\.\n", dev.jailctl("reset").stdout)
    assert not dev.kept_disk().parent.exists() and "has no kept disk" in dev.jailctl("reset").stdout


@pytest.mark.slow
def test_real_npm_and_venv(dev):
    dev.in_jail(ON_DISK + """mkdir -p app/pad; cd app; echo '{"name": "pad", "version": "1.0.0"}' >pad/package.json
        echo 'console.log("padded")' >pad/index.js; tar czf pad.tgz pad; rm -r pad; echo {} >package.json
        npm install --offline ./pad.tgz; rm -rf node_modules; npm ci --offline; on_disk node_modules/pad
        python3 -m venv --without-pip .venv; on_disk .venv""")
    assert dev.in_jail("""cd app; node -e 'require("pad")'; .venv/bin/python -c 'import sys; print(sys.prefix)'
                       """).stdout == f"padded\n{dev.cwd}/app/.venv\n"
    assert sorted(os.listdir(dev.cwd / "app")) == ["package-lock.json", "package.json", "pad.tgz"]

"""`jailctl diff` and `jailctl undo` after a real jail, with its commits."""
import os
import signal

from harness import wait_for

CHECKOUT = "git symbolic-ref HEAD; git for-each-ref refs/heads refs/tags; git status --porcelain; git ls-files -s; " \
           "tail -v *"


def test_commits_the_index_and_files_go_back_and_forth(dev):
    dev.sh("echo staged >file; echo staged >added; git add file added; echo unstaged >>file; echo mine >notes")
    start = dev.sh(CHECKOUT)
    name = dev.keep_jail()
    dev.in_jail("echo jail >>notes; echo new >new; git add file new; git commit -qm second; git tag v1")
    wait_for(lambda: dev.sh("git tag") == "v1", "the first commit")
    dev.in_jail("git switch -qc topic; git mv new renamed; git commit -qm third; echo more >more; git add more")
    dev.jailctl("stop")
    end, tip = dev.sh(CHECKOUT), dev.sh("git rev-parse topic")
    dev.jailctl("daemon", "stop")

    shown = dev.jailctl("diff", name).stdout
    assert f"# branch topic: none to {tip[:12]}\n" in shown and " mine\n+jail\n" in shown
    assert dev.daemon() is None

    dev.sh("git rev-parse HEAD >.git/MERGE_HEAD")
    assert "in the middle of a rebase, merge" in dev.jailctl("undo", "--yes", check=False).stderr
    dev.sh("rm .git/MERGE_HEAD")
    assert dev.sh(CHECKOUT) == end

    dev.jailctl("undo", name, "--yes")
    assert dev.sh(CHECKOUT) == start
    assert tip in dev.sh(f"git for-each-ref refs/jail/{name}/")
    assert dev.jailctl("diff").stdout == ""
    assert "nothing to undo" in dev.jailctl("undo").stdout
    dev.jailctl("undo", "--redo", "--yes")
    assert dev.sh(CHECKOUT) == end

    dev.jailctl("undo", "--yes", "notes")
    assert dev.sh("cat notes; git rev-parse HEAD") == f"mine\n{tip}"

    mine = dev.sh("git commit -qm mine; git rev-parse HEAD")
    result = dev.jailctl("undo", "--yes", check=False)
    assert result.returncode == 1 and "is left as it is: you have moved it since" in result.stderr
    assert dev.sh("git rev-parse HEAD; git diff --cached") == mine
    dev.jailctl("undo", "--yes", "--force")
    assert dev.sh(CHECKOUT) == start
    assert mine in dev.sh(f"git for-each-ref refs/jail/{name}/")


def test_undo_while_the_jail_runs_and_after_the_daemon_was_killed(dev):
    start, first = dev.sh(CHECKOUT), dev.sh("git rev-parse HEAD")
    dev.keep_jail()
    dev.in_jail("echo two >file; git commit -qam second")
    wait_for(lambda: dev.sh("git rev-parse HEAD") != first, "the commit")
    assert "still running" in dev.jailctl("undo", "--yes").stderr
    wait_for(lambda: dev.in_jail("cat file; git rev-parse HEAD; git status -s").stdout == f"one\n{first}\n",
             "the guest to follow")
    assert dev.sh(CHECKOUT) == start

    dev.in_jail("echo three >file; echo new >new; git add .; git commit -qm third")
    os.kill(dev.daemon(), signal.SIGKILL)
    wait_for(lambda: dev.daemon() is None, "the daemon to end")
    assert "+three" in dev.jailctl("diff").stdout
    dev.jailctl("undo", "--yes")
    assert dev.sh(CHECKOUT) == start
    assert {"second", "third"} <= set(dev.sh("git log --glob=refs/jail --format=%s").split())

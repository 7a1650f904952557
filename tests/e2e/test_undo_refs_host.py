"""`jailctl undo` in git, with no VM: a test moves the refs and journals that, as the daemon does."""
import contextlib
import subprocess
import time

import pytest

from guard_harness import Jail, escaped, put
from undo_harness import jailctl


@pytest.fixture
def jail(tmp_path):
    with contextlib.ExitStack() as cleanup:
        jail = Jail(tmp_path, cleanup)
        sh(jail, "git init -qb main; git config user.name Dev; git config user.email dev@example.org")
        about = jail.journal / "about"
        about.write_text(about.read_text().replace("b''", f"b'{jail.host}/.git'"))
        yield jail


def sh(jail, script):
    return subprocess.check_output(["sh", "-ec", script], cwd=jail.host, env=jail.env, text=True, timeout=60).strip()


def note(jail, name, old, new):
    with open(jail.journal / "log", "a") as log:
        log.write(f"\n{escaped('ref', time.time_ns() // 1000, name, old, new)} .\n")


def test_a_repository_goes_back_to_having_no_commit(jail):
    first = sh(jail, "touch a; git add a; git commit -qm first; git rev-parse HEAD")
    note(jail, "refs/heads/main", "", first)
    note(jail, "index/a", "", "100644 " + sh(jail, "git rev-parse :a"))
    jailctl(jail, "undo", "--yes")
    assert sh(jail, "git branch; git ls-files; git symbolic-ref HEAD") == "refs/heads/main"
    jailctl(jail, "undo", "--yes", "--redo")
    assert sh(jail, "git rev-parse HEAD; git status -s") == first


def test_head_does_not_go_back_to_a_branch_that_is_gone(jail):
    first = sh(jail, "git commit -qm first --allow-empty; git switch -qc topic; git rev-parse HEAD")
    note(jail, "refs/heads/topic", "", first)
    note(jail, "HEAD", "refs/heads/main", "refs/heads/topic")
    sh(jail, "git branch -m main trunk")
    assert "the branch that it was on is gone" in jailctl(jail, "undo", "--yes", status=1)
    assert sh(jail, "git symbolic-ref HEAD; git rev-parse HEAD") == f"refs/heads/topic\n{first}"


def test_head_does_not_go_back_to_a_branch_that_the_user_has_moved(jail):
    first = sh(jail, "git commit -qm first --allow-empty; git switch -qc topic; git rev-parse HEAD")
    note(jail, "refs/heads/topic", "", first)
    note(jail, "HEAD", "refs/heads/main", "refs/heads/topic")
    sh(jail, "sleep 1; git switch -q main; touch work; git add work; git commit -qm work; git switch -q topic")
    assert "you have moved the branch that it was on" in jailctl(jail, "undo", "--yes", status=1)
    assert sh(jail, "git symbolic-ref HEAD; git status -s") == "refs/heads/topic"


def test_writing_the_index_runs_no_filter(jail):
    put(jail.host / "strip.py", "print(input())")
    # Git reads a file again if it is no older than the index.
    sh(jail, "git config filter.a=b.clean 'python3 -m strip'; git config filter.a=b.required true;"
             "echo '*.nb filter=a=b' >.gitattributes; echo cell >a.nb; touch -d tomorrow a.nb; touch b; git add a.nb b")
    note(jail, "index/b", "", "100644 " + sh(jail, "git rev-parse :b"))
    put(jail.host / "strip.py", "open('ran', 'w'); print(input())")
    jailctl(jail, "undo", "--yes")
    assert not (jail.host / "ran").exists()
    assert sh(jail, "git ls-files") == "a.nb"

"""`jailctl diff` and `jailctl undo` on what the real guard journalled, with no VM."""
import contextlib
import datetime
import json
import os
import select
import subprocess
import time

import pytest

from guard_harness import Jail, contents, eventually, names, put
from undo_harness import JAILCTL, jailctl, tree


@pytest.fixture
def jail(tmp_path):
    with contextlib.ExitStack() as cleanup:
        yield Jail(tmp_path, cleanup)


def act(jail, script):
    """Returns once the guard has seen each file closed, which it hears of late."""
    jail.shell(script)
    eventually(lambda: all(kind == "after" for kind in {row[2]: row[0] for row in jail.records()
                                                        if row[0] != "ref"}.values()))


def start(jail, files, script, **options):
    jail.start(files, deletes="allow", **options)
    before = tree(jail.host)
    act(jail, script)
    return before


def now():
    return datetime.datetime.now(datetime.timezone.utc).isoformat()


def on_terminal(jail, *argv, env=None, answer=None):
    """`answer` is called at the question, and gives what to type."""
    ours, theirs = os.openpty()
    with subprocess.Popen([JAILCTL, *argv], env=jail.env | {"TERM": "xterm", "PAGER": ""} | (env or {}), cwd=jail.host,
                          stdin=theirs, stdout=theirs, stderr=theirs), open(ours, "r+b", buffering=0) as terminal:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):
            while select.select([terminal], [], [], 60)[0]:
                shown += terminal.read(4096)
                if shown.endswith(b"[y/N] "):
                    terminal.write(answer())
    return shown.decode().replace("\r\n", "\n")


def test_diff_shows_each_kind_of_change(jail):
    start(jail, {"edited": "1\n2\n", "gone": "x\n", "old": "same\n", "tool": "", "private": "", "kind": "k\n"},
          "echo 3 >>edited; rm gone; mv old new; chmod +x tool; chmod 600 private; ln -sf edited kind; mkdir empty;"
          r"printf '\0\1' >out.bin; echo x >brief; rm brief", ignored="*.bin")
    assert jailctl(jail, "diff", "--name-status").splitlines() == [
        "M\tedited", "A\tempty/", "D\tgone", "T\tkind", "R\told\tnew", "A\tout.bin", "M\tprivate", "M\ttool"]
    patch = jailctl(jail, "diff")
    for part in [" 2\n+3\n", "# added empty/\n", "rename from old\nrename to new\n", "new file mode 120000\n",
                 "GIT binary patch\n", "# private: mode 0644 to 0600\n", "old mode 100644\nnew mode 100755\n"]:
        assert part in patch
    stat = jailctl(jail, "diff", "--stat")
    assert " edited     |    1 +\n" in stat and "8 files changed, 2 insertions(+), 2 deletions(-)" in stat
    assert json.loads(jailctl(jail, "diff", "--json", "old")) == [
        {"change": "renamed", "path": "new", "from": "old", "old_mode": "100644", "new_mode": "100644", "added": 0,
         "removed": 0, "binary": False, "user_changed": False, "not_shown": None}]


def test_a_terminal_gets_colour_and_a_pager_but_none_of_the_guests_escapes(jail):
    start(jail, {}, r"printf '\033]0;title\007\tand\n' >$(printf 'a\033c')")
    plain = on_terminal(jail, "diff", env={"NO_COLOR": "1"})
    assert "\033" not in plain and "\a" not in plain and "title" in plain and "\tand" in plain
    assert "\033" not in on_terminal(jail, "diff", "--stat", env={"NO_COLOR": "1"}) + on_terminal(jail, "undo", "-n")
    coloured = on_terminal(jail, "diff", env={"PAGER": "sed 's/^/paged /'"})
    assert "paged \033[32m+" in coloured and "\033]" not in coloured and "\033c" not in coloured
    assert "+\033]0;title\a" in jailctl(jail, "diff")


def test_secrets_move_back_with_their_folder_and_are_never_shown(jail):
    put(jail.folder / "outside", "secret outside\n")
    put(jail.host / "app/.env", "secret inside\n")
    for name, target in ("out", jail.folder / "outside"), ("in", jail.host / "app/.env"):
        os.link(target, jail.host / name)
    before = start(jail, {"app/code": "x\n"}, f"mv app lib; rm in; mv out moved; ln -s {jail.folder}/outside out")
    for form in [], ["--stat"], ["--json"], ["--mixed"]:
        shown = jailctl(jail, "diff", *form)
        assert "lib/code" in shown and "secret " not in shown and ".env" not in shown
    jailctl(jail, "undo", "--yes")
    assert tree(jail.host) == before
    assert (jail.host / "out").samefile(jail.folder / "outside")
    assert jailctl(jail, "diff") == ""


def test_hard_links_that_have_no_records_go_back_and_forth(jail):
    put(jail.host / "a", "old")
    put(jail.host / "c", "old")
    os.link(jail.host / "a", jail.host / "b")
    os.link(jail.host / "c", jail.host / "d")
    before = start(jail, {}, "chmod 600 a; rm a; printf new >c")
    after = tree(jail.host)
    jailctl(jail, "undo", "--yes")
    assert tree(jail.host) == before
    jailctl(jail, "undo", "--yes", "--redo")
    assert tree(jail.host) == after


def test_undo_follows_no_planted_symlink(jail):
    put(jail.folder / "outside/file", "outside\n")
    start(jail, {"folder/file": "inside\n"}, f"rm -r folder; ln -s {jail.folder}/outside folder")
    assert "-outside" not in jailctl(jail, "diff")
    jailctl(jail, "undo", "--yes", "folder/file")
    assert contents(jail.host) == {"folder/file": "inside\n"}

    def plant():
        jail.shell(f"rmdir folder; ln -s {jail.folder}/outside folder")
        return b"y\n"
    act(jail, "rm folder/file")
    assert "folder/file is left as it is" in on_terminal(jail, "undo", answer=plant)
    assert contents(jail.folder / "outside") == {"file": "outside\n"}


def test_what_the_user_changed_since_is_left_and_named_unless_forced(jail):
    files = {name: "old\n" for name in ["after", "between", "moved", "plain", "reverted", "removed"]}
    before = start(jail, files, "mkdir new; echo jail | tee after between plain reverted removed new/x;"
                                "mv moved elsewhere")
    for name in "after", "between", "elsewhere", "new/mine":
        put(jail.host / name, "the user's\n")
    put(jail.host / "reverted", "old\n")
    (jail.host / "removed").unlink()
    act(jail, "echo jail >>between")
    mixed = contents(jail.host)

    patch = jailctl(jail, "diff")
    assert "# modified after, not shown: you have changed it since" in patch and "the user's" not in patch
    assert "+the user's" in jailctl(jail, "diff", "--mixed", "after")
    said = jailctl(jail, "undo", "--yes", status=1)
    assert [line.split()[1] for line in said.splitlines() if "is left as it is" in line] == [
        "after", "between", "elsewhere", "moved", "new/", "removed"]
    del mixed["new/x"]
    assert contents(jail.host) == mixed | {"plain": "old\n"}

    (jail.host / "new/mine").unlink()
    assert "after, though you have changed it since" in jailctl(jail, "undo", "--yes", "--force")
    assert contents(jail.host) == files | {"moved": "the user's\n"} and tree(jail.host)["after"] == before["after"]
    jailctl(jail, "undo", "--yes", "--redo")
    del mixed["new/mine"]
    assert contents(jail.host) == mixed | {"plain": "old\n"}


def test_undo_asks_first_and_leaves_what_was_saved_meanwhile(jail):
    start(jail, {"a": "old", "b": "old"}, "printf new >a; printf new >b")
    assert "add --yes" in jailctl(jail, "undo", status=1)
    assert "  revert   a\n" in jailctl(jail, "undo", "--dry-run", "--yes")
    assert "nothing was changed" in on_terminal(jail, "undo", answer=lambda: b"\n")
    assert contents(jail.host) == {"a": "new", "b": "new"}

    def save():
        assert "another undo of test is under way" in jailctl(jail, "undo", "--yes", status=1)
        put(jail.host / "a", "saved")
        return b"y\n"
    said = on_terminal(jail, "undo", answer=save)
    assert "a is left as it is" in said and "jailctl undo test --redo" in said
    assert contents(jail.host) == {"a": "saved", "b": "old"} and names(jail.host) == ["a", "b"]


def test_a_word_is_a_name_or_a_path(jail):
    start(jail, {"test/a": "", "src/b": "", "src/c": ""}, "echo x | tee test/a src/b; rm src/c")

    def listed(*argv, **options):
        return [line[2:] for line in jailctl(jail, "diff", "--name-status", *argv, **options).splitlines()]
    assert listed("src") == listed("test", ".", cwd=jail.host / "src") == ["src/b", "src/c"]
    assert listed("c", cwd=jail.host / "src") == listed("test", "src/c", cwd="/") == ["src/c"]
    assert listed("./test") == listed("--", "test") == listed(str(jail.host / "test")) == ["test/a"]
    assert "for the path, write ./test" in jailctl(jail, "diff", "test")
    assert "no jail or path named tset" in jailctl(jail, "undo", "tset", "--yes", status=1)
    assert "outside the worktree" in jailctl(jail, "undo", "../x", status=1)
    assert "--to: " in jailctl(jail, "undo", "--to", "soonish", status=2)
    assert "in the future" in jailctl(jail, "undo", "--to", "2999-01-01", status=2)
    assert "nothing of test has been undone" in jailctl(jail, "undo", "--redo", status=1)


def test_missing_content_is_reported_and_the_rest_is_restored(jail):
    start(jail, {"a": "first", "b": "second"}, "printf x >a; rm b")
    (jail.journal / "content" / jail.records()[0][9]).unlink()
    assert "# modified a, not shown: its old content is not in the journal" in jailctl(jail, "diff")
    assert "a is left as it is: its old content" in jailctl(jail, "undo", "--yes", "--force", status=1)
    assert contents(jail.host) == {"a": "x", "b": "second"}


def test_versions_that_were_not_kept(jail):
    start(jail, {"log": "0"}, "printf 1 >log; sleep 1.1; printf 1 >brief", ignored="log")
    when = now()
    act(jail, "printf 22 >brief; printf 22 >log; sleep 1.1; printf 333 >brief")
    assert "log is left as it is: the version of that time was not kept" in jailctl(
        jail, "undo", "--yes", "--to", when, status=1)
    assert contents(jail.host) == {"brief": "22", "log": "22"}
    jailctl(jail, "undo", "--yes")
    assert contents(jail.host) == {"log": "0"}


def test_mixing_times_makes_no_bare_repository(jail):
    start(jail, {}, "mkdir -p x/objects x/refs; echo y >x/config")
    when = now()
    act(jail, "rmdir x/refs; echo y >x/HEAD")
    assert "git would take its folder for a repository" in jailctl(
        jail, "undo", "--yes", "--to", when, "x/refs", status=1)
    assert names(jail.host / "x") == ["HEAD", "config", "objects"]
    running = jail.journal.parent.parent / "jails" / jail.journal.name
    running.mkdir(parents=True)
    assert "stop the jail first" in jailctl(jail, "undo", "--dry-run", "--to", when, status=1)
    running.rmdir()
    jailctl(jail, "undo", "--yes", "--to", when)
    assert names(jail.host / "x") == ["config", "objects", "refs"]


def test_a_file_that_the_user_has_hidden_stays_so(jail):
    start(jail, {"a": "x"}, "mv a b")
    (jail.host / "b").rename(jail.host / ".env")
    assert "a is left as it is" in jailctl(jail, "undo", "--yes", "--force", status=1)
    assert names(jail.host) == [".env"]


def test_a_renamed_file_that_was_saved_anew_stays_in_the_worktree(jail):
    start(jail, {"a": "old"}, "mv a b")
    put(jail.host / "saved", "old and more")
    (jail.host / "saved").rename(jail.host / "b")
    assert "b is left as it is: it was renamed" in jailctl(jail, "undo", "--yes", "--force", status=1)
    assert contents(jail.host) == {"b": "old and more"}


def test_a_version_that_the_user_put_aside_is_theirs(jail):
    start(jail, {"a": "old"}, "printf first >a")
    (jail.host / "a").rename(jail.host / "aside")
    act(jail, "printf second >a")
    assert "aside is left as it is: you have changed it" in jailctl(jail, "undo", "--yes", status=1)
    assert contents(jail.host) == {"a": "old", "aside": "first"}


def test_a_file_that_the_user_has_protected_gets_no_earlier_bytes(jail):
    start(jail, {}, "printf unseen >draft; sleep 1.1")
    when = now()
    act(jail, "printf reviewed >draft")
    (jail.host / "draft").rename(jail.host / ".envrc")
    assert ".envrc is left as it is" in jailctl(jail, "undo", "--yes", "--force", "--to", when, status=1)
    assert contents(jail.host) == {".envrc": "reviewed", "draft": "unseen"}


def test_two_jails_are_undone_last_first(jail):
    before = start(jail, {"a": "old"}, "printf first >a; printf first >b")
    (jail.folder / "later").mkdir()
    later = Jail(jail.folder / "later", jail.cleanup)
    later.host, later.journal = jail.host, later.journal.rename(jail.journal.with_name("later.000000"))
    put(later.journal / "about", f"(1, 'later', {time.time_ns() // 1000}, b'{jail.host}', b'', b'{jail.host}')")
    start(later, {}, "printf second >a; rm b")
    assert "a is left as it is" in jailctl(jail, "undo", "test", "--yes", status=1)
    jailctl(jail, "undo", "later", "--yes")
    for options in [], ["--redo"], []:
        jailctl(jail, "undo", "test", "--yes", *options)
    assert tree(jail.host) == before


def test_the_guests_files_do_not_pass_for_an_undos_own(jail):
    start(jail, {}, "echo x >.jail-undo-a; mkdir .jail-undo-b; echo x >.jail-undo-b/c")
    jailctl(jail, "undo", "--yes")
    jailctl(jail, "undo", "--yes", "--redo")
    assert jailctl(jail, "diff", "--name-status") == "A\t.jail-undo-a\nA\t.jail-undo-b/c\n"


def test_json_spells_out_what_a_terminal_would_obey(jail):
    name = "é\x9b\u202e\U000e0041"
    start(jail, {}, f"touch {name}")
    shown = jailctl(jail, "diff", "--json")
    assert r'"é\u009b\u202e\udb40\udc41"' in shown and json.loads(shown)[0]["path"] == name


def test_after_a_crash_only_a_prompt_change_counts_as_the_jails(jail):
    jail.start({"early": "old", "late": "old"}, deletes="allow")
    fds = [os.open(jail.guest / name, os.O_WRONLY) for name in ("early", "late")]
    for fd in fds:
        os.write(fd, b"jail")
    jail.guard.kill()
    for fd in fds:
        with contextlib.suppress(OSError):
            os.close(fd)
    time.sleep(2.1)
    put(jail.host / "late", "the user's")
    assert "late is left as it is" in jailctl(jail, "undo", "--yes", status=1)
    assert contents(jail.host) == {"early": "old", "late": "the user's"}


def test_a_forced_undo_leaves_the_mode_of_a_file_that_is_also_outside(jail):
    put(jail.folder / "outside", "secret")
    os.link(jail.folder / "outside", jail.host / "out")
    start(jail, {}, "mv out moved")
    (jail.folder / "outside").chmod(0o600)
    jailctl(jail, "undo", "--yes", "--force")
    assert os.listdir(jail.host) == ["out"] and (jail.folder / "outside").stat().st_mode & 0o777 == 0o600

"""Which deletes the guard asks about, and what it has journalled by the time that a change is made."""
import concurrent.futures
import contextlib
import errno
import os
import shutil
import sys
import threading
import time

import pytest

from guard_harness import MIB, contents, eventually, names, opened, put, refused, reopened

NOTES = {"notes/a": "first", "notes/deep/b": "second", "other": "third"}


def deny(guard):
    guard.desk.answer = lambda: "none"


def test_only_what_exists_nowhere_else_asks(guard):
    guard.desk.in_git = ["tracked\n"]
    deny(guard)
    guest = guard.start({"tracked": "tracked\n", "windows": "tracked\r\n", "build/out": "x", "mine": "x", "twin": "y"},
                        ignored="build/\n")
    os.link(guard.host / "twin", guard.host / "other twin")
    put(guest / "own", "x")
    (guest / "tracked").write_text("edited")
    for name in "tracked", "windows", "build/out", "own", "twin":
        (guest / name).unlink()
    assert guard.desk.prompts == []
    put(guard.host / "made meanwhile", "x")
    put(guest / "edited meanwhile", "x")
    (guard.host / "edited meanwhile").write_text("by the user")
    for name in "mine", "other twin", "made meanwhile", "edited meanwhile":
        with refused():
            (guest / name).unlink()
    assert len(contents(guard.host)) == 4


def through_ignored(guest):
    (guest / "mine").rename(guest / "build/x")
    return "build/x"


def through_link(guest):
    os.link(guest / "mine", guest / "build/x")
    (guest / "mine").unlink()
    return "build/x"


def through_folder(guest):
    (guest / "dir").mkdir()
    (guest / "mine").rename(guest / "dir/x")
    (guest / "dir").rename(guest / "build/dir")
    return "build/dir/x"


def emptied(guest):
    os.truncate(guest / "mine", 0)
    return "mine"


def replaced(guest):
    put(guest / "new", "new")
    (guest / "new").rename(guest / "mine")
    return "mine"


def saved_with_backup(guest):
    for text in "new", "newer":
        (guest / "mine").rename(guest / "mine~")
        put(guest / "mine", text)
        (guest / "mine~").unlink()
    return "mine"


def newly_ignored(guest):
    put(guest / ".gitignore", "*\n")
    return "mine"


@pytest.mark.parametrize("disguise", [through_ignored, through_link, through_folder, emptied, replaced,
                                      saved_with_backup, newly_ignored])
def test_no_disguise_excuses_the_delete_and_none_asks(guard, disguise):
    deny(guard)
    guard.desk.in_git = [""]
    guest = guard.start({"mine": "work", "build/old": "x"}, ignored="build/\n*~\n")
    path = disguise(guest)
    assert guard.desk.prompts == []
    with refused():
        (guest / path).unlink()
    assert guard.desk.prompts == [[path]]
    assert "work" in [*contents(guard.host).values(), *guard.kept()]
    assert ("ignores-change" in guard.desk.told) == (disguise is newly_ignored)


def test_a_move_out_of_the_hosts_sight_is_a_delete(guard):
    guest = guard.start({"mine": "work"})
    for name in ".env", ".envrc":
        with refused(errno.EXDEV):
            (guest / "mine").rename(guest / name)
    assert names(guest) == ["mine"] and guard.desk.held == set()


def test_an_edit_that_is_committed_needs_no_prompt(guard):
    deny(guard)
    guest = guard.start({"mine": "work"})
    (guest / "mine").write_text("finished")
    guard.desk.in_git = ["finished"]
    (guest / "mine").unlink()
    assert guard.kept()[0] == "work"


@pytest.mark.parametrize("answer, left", [("all", {"other": "third"}), ("none", NOTES)])
def test_one_prompt_covers_what_the_command_names(guard, answer, left):
    guard.desk.answer = lambda: answer
    guard.desk.suspect = ["7", "1", "rm -r notes", "notes"]
    guest = guard.start(NOTES)
    for path in "notes/a", "notes/deep/b":
        with contextlib.suppress(PermissionError):
            (guest / path).unlink()
        time.sleep(0.2)
    assert guard.desk.prompts == [["notes/a", "notes/deep/b"]] and contents(guard.host) == left


def test_an_approval_covers_only_the_files_as_shown_for_that_program(guard):
    guard.desk.suspect = ["7", "1", "a program"]
    guest = guard.start({name: name for name in "abcd"})
    (guest / "a").unlink()
    deny(guard)
    (guard.host / "b").write_text("edited since")
    with refused():
        (guest / "b").unlink()
    guard.desk.answer = lambda: "first"
    time.sleep(0.2)
    guard.desk.suspect = ["8", "2", "another"]
    (guest / "c").unlink()
    (guest / "d").unlink()
    assert guard.desk.prompts == [list("abcd"), list("bcd"), list("bcd"), list("bd")]


def test_an_approval_holds_for_a_file_that_is_slow_to_judge(guard):
    guard.desk.in_git = ["tracked"]
    guest = guard.start({"table.csv": "line\r\n" * 5 * MIB})
    (guest / "table.csv").unlink()
    assert guard.desk.prompts == [["table.csv"]]


def test_a_loop_of_commands_asks_twice(guard):
    guest = guard.start({name: name for name in "abcd"})
    for number, name in enumerate("abcd"):
        guard.desk.suspect = [str(10 + number), "1", f"rm {name}", name]
        (guest / name).unlink()
        time.sleep(0.15)
    assert guard.desk.prompts == [["a"], list("bcd")]


def test_other_folders_work_while_it_waits(guard):
    answered = threading.Event()
    guard.desk.answer = lambda: answered.wait(60) and "all"
    guard.desk.in_git = ["tracked"]
    guest = guard.start({**NOTES, "src/file": "tracked"})
    with concurrent.futures.ThreadPoolExecutor() as pool:
        deleting = pool.submit((guest / "notes/a").unlink)
        eventually(lambda: guard.desk.prompts)
        put(guest / "src/new/file", "x")
        (guest / "src/file").unlink()
        assert not deleting.done() and (guard.host / "notes/a").exists()
        answered.set()
        deleting.result()


@pytest.mark.parametrize("mode, asked", [("allow", []), ("always-ask", [["build/out", "mine", "tracked"]])])
def test_the_setting_tunes_it(guard, mode, asked):
    guard.desk.in_git = ["tracked"]
    guest = guard.start({"tracked": "tracked", "build/out": "out", "mine": "work"}, ignored="build\n", deletes=mode)
    put(guest / "own", "x")
    for name in "own", "mine", "tracked", "build/out":
        (guest / name).unlink()
    assert guard.desk.prompts == asked and {"work", "tracked", "out"} <= set(guard.kept())


# The journal

def test_a_start_and_reading_copy_nothing_and_a_delete_moves_the_file(guard):
    guest = guard.start(NOTES)
    number = (guard.host / "other").stat().st_ino
    assert contents(guest) == NOTES
    with opened(guest / "notes/a", os.O_RDWR):
        assert guard.records() == []
    (guest / "other").unlink()
    kept, = (guard.journal / "content").iterdir()
    assert (kept.stat().st_ino, kept.stat().st_nlink) == (number, 1)


def test_the_guest_cannot_reach_what_the_journal_holds(guard):
    guest = guard.start({"read": "one", "written": "two"})
    with opened(guest / "read", os.O_RDONLY) as reading, opened(guest / "written", os.O_RDWR) as writing:
        (guest / "read").unlink()
        (guest / "written").unlink()
        os.write(writing, b"spoilt")
        for spoil in lambda: reopened(reading).write_text("spoilt"), lambda: os.fchmod(reading, 0):
            with refused():
                spoil()
        assert (os.read(reading, 9), os.fstat(reading).st_nlink) == (b"one", 0)
    assert guard.kept() == ["one", "two"]


def test_a_write_through_a_map_is_journalled(guard):
    guard.start({"a": "first"})
    guard.run(sys.executable, "-Sc", "import mmap, os; mmap.mmap(os.open('a', os.O_RDWR), 0)[:] = b'later'")
    assert guard.kept() == ["first"] and contents(guard.host) == {"a": "later"}


def test_the_users_edit_is_kept_though_the_guest_has_the_file_open(guard):
    guest = guard.start({"a": "first"})
    with opened(guest / "a", os.O_WRONLY) as fd:
        os.pwrite(fd, b"guest", 0)
        (guard.host / "a").write_text("the user's")
        os.pwrite(fd, b"guest", 0)
        (guard.host / "a").rename(guard.host / "b")
        (guard.host / "b").write_text("the user's, moved")
        os.pwrite(fd, b"guest", 0)
        (guard.host / "b").rename(guard.folder / "outside")
        (guard.folder / "outside").write_text("safe")
        with refused(errno.ESTALE):
            os.pwrite(fd, b"guest", 0)
    assert guard.kept() == ["first", "the user's", "the user's, moved"]


@pytest.mark.parametrize("path", [".envrc", ".git/hooks/pre-commit", "bare/config"])
def test_an_open_file_that_the_user_moves_to_a_special_path_is_closed_to_writing(guard, path):
    guest = guard.start({"draft": "good", ".git/hooks/x": "", "bare/HEAD": "", "bare/commondir": ""})
    with opened(guest / "draft", os.O_WRONLY) as fd:
        (guard.host / "draft").rename(guard.host / path)
        os.path.exists(guest / path)
        with refused(errno.ESTALE):
            os.pwrite(fd, b"evil", 0)
    assert (guard.host / path).read_text() == "good"


def test_a_failed_replacement_leaves_no_record_without_its_bytes(guard):
    guest = guard.start({"folder/big": "x" * 2 * MIB}, journal_size=MIB)
    put(guest / "new", "x")
    (guest / "folder").chmod(0o555)
    with refused(errno.EACCES):
        (guest / "new").rename(guest / "folder/big")
    assert guard.kept() == []
    (guest / "folder").chmod(0o755)
    put(guest / ".env", "")
    os.truncate(guest / ".env", 65 * MIB)
    for number in errno.EXDEV, errno.EDQUOT:
        with refused(number):
            (guest / ".env").rename(guest / "folder/big")
    assert [len(text) for text in guard.kept()] == [2 * MIB] and len(names(guard.journal / "content")) == 1


def test_an_open_file_can_be_written_once_only_its_other_name_is_left(guard):
    guest = guard.start({"a": "first", "far/x": ""})
    os.link(guard.host / "a", guard.host / "far/b")
    with opened(guest / "a", os.O_WRONLY) as fd:
        (guest / "a").unlink()
        os.write(fd, b"later")
    assert guard.kept() == ["first"] and (guard.host / "far/b").read_text() == "later"


def test_a_change_that_cannot_be_journalled_is_refused(guard):
    files = {"big": "x" * 2 * MIB, "small": "x"}
    guard.desk.can_link = False
    guest = guard.start(files, journal_size=MIB)
    for change in (lambda: (guest / "big").write_text("y"), (guest / "big").unlink,
                   lambda: os.truncate(guest / "big", 1), lambda: (guest / "small").rename(guest / "big")):
        with refused(errno.EDQUOT):
            change()
    assert contents(guard.host) == files and guard.desk.told.count("journal-full") == 1
    shutil.rmtree(guard.journal / "content")
    with pytest.raises(OSError):
        (guest / "small").write_text("y")
    assert contents(guard.host) == files


def test_a_log_is_not_copied_for_each_line(guard):
    guest = guard.start({"log": "x" * MIB, "small": "x"})
    for _ in range(2):
        for name in "log", "small":
            with (guest / name).open("a") as file:
                file.write("line")
        time.sleep(1.1)
    assert [len(text) for text in guard.kept()] == [MIB, 1, 5]

"""The guest's changes to protected paths stay in the shadow, whichever way they are made."""
import errno
import os
import shutil

import pytest

from guard_harness import contents, eventually, exchange, names, opened, put, refused

FILES = {".envrc": "use nix\n", "app/.vscode/tasks.json": "{}", ".husky/pre-commit": "lint"}


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def save_by_rename(path, text):
    put(path.with_name("saving"), text)
    path.with_name("saving").rename(path)


def check_out(path, text):
    path.unlink()
    path.write_text(text)


@pytest.mark.parametrize("change, text", [
    (lambda file: file.write_text("new"), "new"), (lambda file: append(file, "x"), "use nix\nx"),
    (lambda file: os.truncate(file, 3), "use"), (lambda file: file.chmod(0o755), "use nix\n"),
    (lambda file: save_by_rename(file, "new"), "new"), (lambda file: check_out(file, "new"), "new"),
    (lambda file: file.unlink(), None), (lambda file: file.rename(file.with_name(".env")), None)])
def test_a_change_is_seen_by_the_guest_alone(guard, change, text):
    guest = guard.start(FILES)
    before = (guard.host / ".envrc").stat()
    change(guest / ".envrc")
    assert contents(guest).get(".envrc") == text
    assert contents(guard.host) == FILES
    assert (guard.host / ".envrc").stat().st_ctime_ns == before.st_ctime_ns
    assert guard.desk.held == {".envrc"}


@pytest.mark.parametrize("name", [".mcp.json", ".MCP.json", ".hu\u017fky", ".husky/pre-push", "app/.idea"])
def test_a_new_protected_name_is_made_in_the_shadow(guard, name):
    guest = guard.start(FILES)
    put(guest / ".env", "own")
    put(guest / "plain", "own")
    new = guest / name
    with refused(errno.EXDEV):
        os.link(guest / "plain", new)
    for making in (new.touch, new.mkdir, lambda: new.symlink_to("plain"), lambda: os.mkfifo(new),
                   lambda: (guest / "plain").rename(new), lambda: (guest / ".env").rename(new)):
        making()
        assert new.name in names(new.parent) and not os.path.lexists(guard.host / name)
        new.rmdir() if new.is_dir() else new.unlink()
    eventually(lambda: guard.desk.held == set())


def test_no_other_name_gives_a_hold_on_the_hosts_file(guard):
    guest = guard.start({**FILES, "plain": "x", "stage/tasks.json": "planted"})
    (guest / ".vscode").mkdir()
    stage = guest / "stage"
    for move in (lambda: stage.rename(guest / ".vscode"), lambda: exchange(guest / "plain", guest / ".envrc"),
                 lambda: exchange(guest / ".vscode", stage), lambda: stage.rename(guest / ".idea")):
        with refused(errno.EXDEV):
            move()
    for move in (lambda: (guest / "app").rename(guest / "web"), lambda: (guest / ".husky").rename(guest / "away"),
                 lambda: os.link(guest / ".envrc", guest / "link"), lambda: (guest / ".husky").chmod(0o700)):
        with refused():
            move()
    (guest / ".envrc").rename(guest / "away")
    append(guest / "away", "more")
    assert contents(guard.host) == {**FILES, "plain": "x", "stage/tasks.json": "planted", "away": "use nix\nmore"}


def test_a_file_that_is_open_for_reading_does_not_become_writable(guard):
    guest = guard.start(FILES)
    with opened(guest / ".envrc", os.O_RDONLY) as fd:
        (guest / ".envrc").unlink()
        assert os.read(fd, 99) == b"use nix\n"
        for change in lambda: os.fchmod(fd, 0o777), lambda: open(f"/proc/self/fd/{fd}", "w"):
            with pytest.raises(OSError):
                change()
    assert contents(guard.host) == FILES and not os.access(guard.host / ".envrc", os.X_OK)


def test_a_cover_goes_when_both_sides_agree(guard):
    guest = guard.start(FILES)
    number = (guest / ".envrc").stat().st_ino
    (guest / ".envrc").write_text("use nix\n")
    shutil.rmtree(guest / ".husky")
    assert ".husky" not in names(guest)
    put(guest / ".husky/pre-commit", "lint")
    put(guest / ".idea/deep/run.xml", "new")
    eventually(lambda: guard.desk.held == {".idea"})
    put(guard.host / ".idea/deep/run.xml", "new")
    eventually(lambda: guard.desk.held == set())
    assert (guest / ".envrc").stat().st_ino == number
    for path in ".envrc", ".husky/pre-commit", ".idea/deep/run.xml", ".idea/other":
        put(guard.host / path, "the user's edit")
    assert contents(guest) == contents(guard.host) and contents(guard.shadow) == {}


def test_a_write_through_an_open_file_is_not_lost_to_uncovering(guard):
    guest = guard.start(FILES)
    with opened(guest / ".envrc", os.O_WRONLY | os.O_APPEND) as fd:
        (guest / ".husky/pre-commit").write_text("lint")
        eventually(lambda: guard.desk.held == {".envrc"})
        os.write(fd, b"late")
    assert (guest / ".envrc").read_text() == "use nix\nlate"


def test_the_guests_protected_files_move_with_their_folder(guard):
    guest = guard.start()
    put(guest / "new/.envrc", "own")
    put(guest / "new/.idea/x", "own")
    (guest / "new").rename(guest / "moved")
    assert contents(guest) == {"moved/.envrc": "own", "moved/.idea/x": "own"} and contents(guard.host) == {}
    assert guard.desk.held == {"moved/.envrc", "moved/.idea"}
    shutil.rmtree(guest / "moved")
    assert names(guard.host) == []


def test_what_tools_generate_is_not_asked_about(guard):
    files = {".claude/settings.local.json": "{}", ".hooks/_/shim": "old", ".direnv/x": "old"}
    guest = guard.start(files, rules="protect /.hooks\n", ignored=".direnv/\n.hooks/_\n.envrc\nbuild/\n")
    for path in *files, "build/.idea/x", "clone/.git/HEAD", "clone/.envrc", ".envrc":
        put(guest / path, "new")
    assert guard.desk.held == {".envrc"} and contents(guard.host) == files


def test_the_guests_repositories_work_and_are_none_on_the_host(guard):
    guard.start()
    assert guard.shell("""
        git config --global user.name n; git config --global user.email n@example.org
        git init -qb main work; cd work; echo x >.envrc; git add .; git commit -qm first; cd ..
        git init -qb main --bare new.git; git -C work push -q ../new.git main
        git clone -q --mirror new.git tmp.git; mv tmp.git mirror.git; git -C mirror.git gc -q
        git clone -q mirror.git again; git -C again status -s; git -C again log --format=%s; cat again/.envrc
    """) == "first\nx\n"
    for folder in guard.host.iterdir():
        assert guard.run("sh", "-c", f"git -C {folder} rev-parse 2>/dev/null || echo none") == "none\n"
    assert guard.desk.held == set()

"""Random operations through the real guard match a plain folder, and `jailctl undo` takes them all back."""
import contextlib
import datetime
import errno
import os
import random
import shutil
import stat
import subprocess
import threading
import time

import pytest

from guard_harness import Jail, exchange
from undo_harness import JAILCTL, differences, jailctl, tree

NAMES = ["a", "b", "c", "d e", "é\n"]
FILE_MODES = [0o644, 0o644, 0o600, 0o755, 0o444, 0o200, 0]
FOLDER_MODES = [0o755, 0o755, 0o700, 0o555]
CLOSED_MODES = [0o300, 0o600, 0]
MOMENT = 1.05  # a version that stood for less is not kept


class Player:
    """Plays operations on one folder, and holds its open descriptors."""

    def __init__(self, top):
        self.top, self.fds = top, {}

    def play(self, verb, *arguments):
        try:
            return getattr(self, verb)(*arguments)
        except OSError as error:
            return errno.errorcode[error.errno]

    def open(self, slot, path, flags):
        self.close(slot)
        self.fds[slot] = os.open(self.top / path, os.O_RDWR | os.O_NOFOLLOW | flags, 0o644)

    def close(self, slot):
        if slot in self.fds:
            os.close(self.fds.pop(slot))

    def close_all(self):
        for slot in list(self.fds):
            self.play("close", slot)

    def write(self, slot, data, offset):
        return os.pwrite(self.fds.get(slot, -1), data, offset)

    def read(self, slot):
        return os.pread(self.fds.get(slot, -1), 1 << 16, 0)

    def resize(self, slot, size):
        os.ftruncate(self.fds.get(slot, -1), size)

    def save(self, path, flags, data):
        self.open("own", path, os.O_CREAT | flags)
        try:
            os.write(self.fds["own"], data)
        finally:
            self.close("own")

    def truncate(self, path, size):
        os.truncate(self.top / path, size)

    def chmod(self, path, file_mode, folder_mode):
        os.chmod(self.top / path, folder_mode if (self.top / path).is_dir() else file_mode)

    def touch(self, path, nanoseconds):
        os.utime(self.top / path, ns=(nanoseconds, nanoseconds), follow_symlinks=False)

    def rename(self, path, other):
        os.rename(self.top / path, self.top / other)

    def exchange(self, path, other):
        exchange(self.top / path, self.top / other)

    def link(self, path, other):
        if not (self.top / path).is_symlink():
            os.link(self.top / path, self.top / other)

    def symlink(self, path, target):
        os.symlink(target, self.top / path)

    def mkdir(self, path):
        os.mkdir(self.top / path)

    def unlink(self, path):
        os.unlink(self.top / path)

    def rmdir(self, path):
        os.rmdir(self.top / path)


def choose(dice, top, folder_modes):
    """An operation that is likely to succeed in `top` as it is now. No symlink leads out of it."""
    folders, others = [""], []
    for folder in folders:
        with contextlib.suppress(OSError):
            for entry in sorted(os.scandir(top / folder), key=lambda entry: entry.name):
                is_folder = entry.is_dir(follow_symlinks=False)
                (folders if is_folder else others).append(os.path.join(folder, entry.name))

    def new():
        return os.path.join(dice.choice(folders), dice.choice(NAMES))

    def among(paths):
        return dice.choice(paths) if paths and dice.random() < 0.9 else new()
    file, folder, either = among(others), among(folders[1:]), among(others + folders[1:])
    slot, size = dice.randrange(3), dice.choice([0, 4, 4, 9, 5000])
    data = dice.randbytes(size) if dice.random() < 0.2 else bytes(dice.choices(b"xy\n", k=size))
    modes = dice.choice(FILE_MODES), dice.choice(folder_modes)
    return dice.choice([
        ("save", new(), os.O_EXCL, data), ("save", new(), os.O_TRUNC, data), ("save", file, os.O_TRUNC, data),
        ("save", file, os.O_APPEND, data), ("open", slot, file, dice.choice([0, os.O_TRUNC, os.O_CREAT])),
        ("write", slot, data, dice.randrange(9)), ("write", slot, data, 0), ("read", slot), ("resize", slot, size),
        ("close", slot), ("truncate", file, size), ("chmod", file, *modes), ("chmod", folder, *modes),
        ("touch", file, dice.choice([10**18, 10**18, 5, -10**9 - 5])), ("rename", either, new()),
        ("rename", folder, new()), ("rename", file, among(others)), ("exchange", either, among(others + folders[1:])),
        ("link", file, new()), ("symlink", new(), dice.choice(NAMES)), ("mkdir", new()), ("mkdir", new()),
        ("unlink", file), ("unlink", file), ("rmdir", folder)])


class Game:
    """The guard's worktree and a plain twin, which start out alike."""

    def __init__(self, folder, cleanup, seed):
        self.dice, self.closes_folders = random.Random(seed), seed % 3 == 2
        self.jail = Jail(folder, cleanup)
        (folder / "twin").mkdir()
        self.twin, host = Player(folder / "twin"), Player(self.jail.host)
        for _ in range(150):
            operation = choose(self.dice, self.twin.top, FOLDER_MODES)
            if operation[0] != "unlink":
                assert host.play(*operation) == self.twin.play(*operation)
        host.close_all()
        self.twin.close_all()
        self.start = tree(self.jail.host)
        self.guest = Player(self.jail.start(deletes="allow"))
        cleanup.callback(self.twin.close_all)
        cleanup.callback(self.guest.close_all)

    def choose(self):
        return choose(self.dice, self.twin.top, FOLDER_MODES + CLOSED_MODES * self.closes_folders)

    def play(self, count):
        for _ in range(count):
            operation = self.choose()
            result = self.guest.play(*operation)
            # The guard must look into a folder to judge or journal what is in it, and refuses if it cannot.
            if self.closes_folders and (isinstance(result, str) or operation[0] == "read"):
                if operation[0] == "open":
                    self.twin.close(operation[1])
                continue
            expected = self.twin.play(*operation)
            # Of two faults, the kernel finds a wrong type before it asks the guard about rights.
            assert result == expected or (result, expected) in [("ENOTDIR", "EACCES"), ("EISDIR", "EACCES")], operation

    def settle(self):
        """The worktree, once the guard has seen the last descriptor closed."""
        self.guest.close_all()
        self.twin.close_all()
        os.statvfs(self.guest.top)
        found = tree(self.jail.host)
        assert differences(tree(self.jail.host, times=False), tree(self.twin.top, times=False)) == {}
        return found

    def undo(self, expected, *options):
        jailctl(self.jail, "undo", "--yes", *options)
        assert differences(tree(self.jail.host), expected) == {}


@pytest.fixture
def game(tmp_path, seed):
    with contextlib.ExitStack() as cleanup:
        yield Game(tmp_path, cleanup, seed)


@pytest.mark.parametrize("seed", range(6))
def test_undo_gives_back_the_start_and_redo_the_end(game):
    game.play(game.dice.choice([10, 60, 300]))
    end = game.settle()
    game.undo(game.start)
    assert jailctl(game.jail, "diff") == ""
    assert "nothing to undo" in jailctl(game.jail, "undo")
    if end != game.start:
        game.undo(end, "--redo")
        game.undo(game.start)


@pytest.mark.parametrize("seed", range(2))
def test_undo_goes_back_to_a_time(game):
    game.play(80)
    middle = game.settle()
    time.sleep(MOMENT)
    when = datetime.datetime.now(datetime.timezone.utc).isoformat()
    game.play(80)
    end = game.settle()
    game.undo(middle, "--to", when)
    game.undo(end, "--redo")
    game.undo(game.start)
    game.undo(middle, "--to", when)


@pytest.mark.parametrize("seed", range(3))
def test_undoing_some_paths_first_ends_the_same(game):
    game.play(100)
    end = game.settle()
    for path in game.dice.sample(sorted(game.start.keys() | end.keys())[1:], 3):
        jailctl(game.jail, "undo", "--yes", "--", path)
        assert tree(game.jail.host).get(path, ())[:3] == game.start.get(path, ())[:3]
    game.undo(game.start)


@pytest.mark.parametrize("seed", range(6))
def test_nothing_is_lost_when_the_guard_is_killed(game):
    script = []
    for _ in range(300):
        script.append(game.choose())
        game.twin.play(*script[-1])
    fatal = game.dice.randrange(len(script))
    killer = threading.Timer(game.dice.random() / 1000, game.jail.guard.kill)
    for number, operation in enumerate(script):
        if number == fatal:
            killer.start()
        game.guest.play(*operation)
    killer.join()
    game.jail.guard.wait()
    end = tree(game.jail.host)
    game.undo(game.start)
    if end != game.start:
        game.undo(end, "--redo")


@pytest.mark.parametrize("seed", range(3))
def test_nothing_is_lost_when_the_undo_is_killed(game):
    game.play(150)
    end = game.settle()
    log = game.jail.journal / "log"
    for _ in range(3):
        fatal_size = log.stat().st_size + game.dice.randrange(1, 12000)
        with subprocess.Popen([JAILCTL, "undo", "--yes"], env=game.jail.env, cwd=game.jail.host,
                              stdout=subprocess.DEVNULL) as undo:
            while undo.poll() is None and log.stat().st_size < fatal_size:
                pass
            undo.kill()
    game.undo(game.start)
    game.undo(end, "--redo")


def as_git_sees(found):
    return {path: (stat.S_IFMT(int(mode, 8)), int(mode, 8) & 0o100, rest[0])
            for path, (mode, *rest) in found.items() if rest}


@pytest.mark.parametrize("seed", range(3))
def test_the_diff_is_a_patch_from_the_start_to_the_end(game):
    game.closes_folders = False
    game.play(game.dice.choice([20, 150]))
    game.settle()
    subprocess.run(["chmod", "-R", "u+rwX", game.guest.top], check=True)
    end = tree(game.jail.host)
    patch = jailctl(game.jail, "diff")
    game.undo(game.start)
    subprocess.run(["chmod", "-R", "u+rw", game.jail.host], check=True)
    copy = shutil.copytree(game.jail.host, game.jail.folder / "copy", symlinks=True)
    # Git would leave an empty folder where a file is to be.
    subprocess.run(["find", copy, "-mindepth", "1", "-type", "d", "-empty", "-delete"], check=True)
    subprocess.run(["git", "apply", "--whitespace=nowarn", "--allow-empty"], input=os.fsencode(patch), cwd=copy,
                   env=game.jail.env, check=True)
    assert differences(as_git_sees(tree(copy)), as_git_sees(end)) == {}


@pytest.mark.slow
@pytest.mark.parametrize("test", [test for name, test in dict(globals()).items() if name.startswith("test_")])
def test_with_more_seeds(tmp_path, test):
    for seed in range(100, 200):
        (tmp_path / str(seed)).mkdir()
        print("seed", seed)
        with contextlib.ExitStack() as cleanup:
            test(Game(tmp_path / str(seed), cleanup, seed))

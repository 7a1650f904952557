"""Other people's programs and very many files, in the real guest. An undo then gives back the starting tree."""
import hashlib
import re
import shutil
import time
from pathlib import Path

import pytest

from guard_harness import put
from harness import JAILCTL, PATIENCE, TOOLS, descendants
from undo_harness import differences, tree

# stress-ng's stressors, each with its options for a short run. One keeps its files, for the undo to remove.
BRIEF_STRESSORS = {
    "access": "--access-ops 3",
    "chmod": "--chmod-ops 2",
    "copy-file": "--copy-file-ops 4",
    "dentry": "--dentry-ops 40 --dentries 20",
    "dir": "--dir-ops 32 --dir-dirs 64",
    "fallocate": "--fallocate-ops 2 --fallocate-bytes 1M",
    "fcntl": "--fcntl-ops 5",
    "hdd": "--hdd-ops 64 --hdd-bytes 1M --hdd-opts wr-rnd,rd-rnd --keep-files",
    "lockf": "--lockf-ops 20",
    "mmap": "--mmap-ops 1 --mmap-file --mmap-bytes 256K",
    "msync": "--msync-ops 10 --msync-bytes 1M",
    "pseek": "--pseek-ops 20",
    "rename": "--rename-ops 20",
    "utime": "--utime-ops 5",
}
LONG_STRESSORS = {
    "filename": "--timeout 5 --filename-opts ext",
    "fpunch": "--timeout 5 --fpunch-bytes 1M --keep-files",
    "metamix": "--timeout 5 --metamix-bytes 64K",
    "seek": "--timeout 5 --seek-size 1M --seek-punch",
}


def worktree(dev):
    return {path: entry for path, entry in tree(dev.cwd).items() if Path(path).parts[:1] != (".git",)}


@pytest.fixture(scope="module")
def user(shared):
    for name in "stress-ng", "figlet":
        shutil.copytree(TOOLS / "workloads" / name, shared.cwd / name, symlinks=True)
    shared.sh("git add figlet; git commit -m figlet")
    shared.keep_jail()
    return shared


@pytest.mark.parametrize("stressors", [pytest.param(BRIEF_STRESSORS, id="brief"),
                                       pytest.param(LONG_STRESSORS, id="long", marks=pytest.mark.slow)])
def test_an_exerciser_finds_no_fault(user, stressors):
    start = worktree(user)
    for name, options in stressors.items():
        said = user.in_jail("LD_LIBRARY_PATH=stress-ng stress-ng/stress-ng --verify --metrics-brief "
                            f"--{name} 1 {options} 2>&1").stdout
        assert f"passed: 1: {name} " in said and "fail:" not in said, said
        assert re.search(rf"\] {name} +[1-9]", said), said
    assert worktree(user) != start
    user.jailctl("undo", "--yes")
    assert differences(worktree(user), start) == {}


@pytest.mark.slow
def test_a_project_builds_and_passes_its_tests(user):
    start = worktree(user)
    assert "All tests passed." in user.in_jail("make -C figlet CFLAGS=-O0 all check").stdout
    assert (user.cwd / "figlet/figlet").read_bytes().startswith(b"\x7fELF")
    user.jailctl("undo", "--yes")
    assert differences(worktree(user), start) == {}


def peak_memory(dev):
    workers = {"jaild": dev.daemon()} | {name: pid for pid, name in descendants(dev.daemon()).items()}
    return {name: Path(f"/proc/{workers[name]}/status").read_text().partition("VmHWM:")[2].split()[0] + " KiB"
            for name in ("jaild", "jail-guard", "virtiofsd")}


@pytest.mark.parametrize("files, descriptors", [(1200, 1024), pytest.param(100_000, 20_000, marks=pytest.mark.slow)])
def test_a_tree_of_more_files_than_descriptors_is_read_moved_deleted_and_restored(dev, files, descriptors):
    def step(title, *argv):
        """With -s, the times are shown."""
        began = time.monotonic()
        process = dev.start(*argv)
        said = process.communicate(timeout=PATIENCE + files / 50)[0]
        assert process.returncode == 0, said[-2000:]
        print(f"{title}: {time.monotonic() - began:.1f} s", flush=True)
        return said

    def in_jail(title, script):
        return step(title, JAILCTL, "run", "--", "bash", "-euo", "pipefail", "-c", script)

    paths = sorted(f"many/{number // 5000}/{number // 100 % 50}/{number}" for number in range(files))
    for path in paths:
        put(dev.cwd / path, path + "\n")
    digest = hashlib.sha256("".join(path + "\n" for path in paths).encode()).hexdigest() + "  -\n"
    # Straight into one pack, as in a clone.
    step("commit", "sh", "-ec", "git -c core.bigFileThreshold=1 add .; git -c gc.auto=0 commit -qm many")
    start = worktree(dev)

    step("start", "prlimit", f"--nofile={descriptors}", JAILCTL, "run", "--detach", "sleep", "infinity")
    virtiofsd = next(pid for pid, name in descendants(dev.daemon()).items() if name == "virtiofsd")
    assert re.search(rf"Max open files +\d+ +{descriptors} ", Path(f"/proc/{virtiofsd}/limits").read_text())
    assert in_jail("list", "find many -type f | sort | tee /tmp/list | sha256sum") == digest
    assert in_jail("read", "xargs cat </tmp/list | sha256sum") == digest
    in_jail("rename", "mv many moved")
    assert (dev.cwd / paths[-1].replace("many", "moved")).exists()
    in_jail("delete", "rm -r moved")
    assert list(worktree(dev)) == ["", "file"]
    print(peak_memory(dev))
    step("stop", JAILCTL, "stop")
    step("undo", JAILCTL, "undo", "--yes")
    assert differences(worktree(dev), start) == {}

"""Whole trees, compared exactly, and `jailctl` on the journal of a guard that is mounted on the host."""
import os
import stat
import subprocess

from guard_harness import BUILD

JAILCTL = BUILD / "bin/jailctl"


def jailctl(jail, *argv, status=0, cwd=None, env=None):
    result = subprocess.run([JAILCTL, *argv], env=jail.env | (env or {}), cwd=cwd or jail.host, timeout=60,
                            stdin=subprocess.DEVNULL, capture_output=True)
    said = os.fsdecode(result.stdout + result.stderr)
    assert result.returncode == status, f"{argv}: {said}"
    return said


def tree(top, times=True):
    """Each path's mode, content, time and other names. What is closed to its owner is opened for a moment."""
    found, names = {}, {}

    def visit(path):
        full = top / path
        status = full.lstat()
        mode = status.st_mode
        needed = 0o500 if stat.S_ISDIR(mode) else 0o400
        if is_closed := mode & needed != needed:
            full.chmod(mode | needed)
        if stat.S_ISDIR(mode):
            found[path] = (oct(mode),)
            for name in sorted(os.listdir(full)):
                visit(os.path.join(path, name))
        elif stat.S_ISREG(mode):
            first_name = names.setdefault(status.st_ino, path)
            found[path] = (oct(mode), full.read_bytes(), times and status.st_mtime_ns, first_name)
        else:
            found[path] = (oct(mode), stat.S_ISLNK(mode) and os.readlink(full), times and status.st_mtime_ns)
        if is_closed:
            full.chmod(mode)
    visit("")
    return found


def differences(found, expected):
    def brief(entry):
        return entry and [(len(part), part[:8], part[-8:]) if isinstance(part, bytes) else part for part in entry]
    return {path: (brief(found.get(path)), brief(expected.get(path)))
            for path in found.keys() | expected.keys() if found.get(path) != expected.get(path)}

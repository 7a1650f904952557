"""`jailctl audit`, with no VM. The log is written here as docs/audit.md describes it, which pins the format."""
import contextlib
import fcntl
import hashlib
import json
import os
import pty
import select
import sqlite3
import struct
import subprocess
import termios

import pytest

SCHEMA = """
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE events (
    id INTEGER PRIMARY KEY, time TEXT, jail TEXT, kind TEXT, operation TEXT, target TEXT, summary TEXT, decision TEXT,
    actor TEXT, via TEXT, outcome TEXT, request INTEGER, detail TEXT, previous TEXT, hash TEXT);
CREATE INDEX by_time ON events (time);
PRAGMA application_id = 0x4a41494c;
PRAGMA user_version = 1;
COMMIT;
"""
HASHED = "id time jail kind operation target summary decision actor via outcome request detail previous".split()
PUSH = dict(jail="shop", kind="push", operation="git.push.forced", target="origin/main", summary="Push 2 commits",
            time="2025-01-31T23:30:00.000Z", request=2)


class Log:
    def __init__(self, home):
        self.path = home / "state" / "agent-jail" / "audit.db"
        self.command = [os.path.join(os.environ["JAIL_BUILD"], "bin", "jailctl"), "audit"]
        self.environment = {"HOME": str(home), "XDG_STATE_HOME": str(home / "state"), "TZ": "EET-2"}
        self.count, self.hash = 0, "0" * 64

    def execute(self, sql, values=()):
        with contextlib.closing(sqlite3.connect(self.path, isolation_level=None)) as db:
            db.execute(sql, values)

    def append(self, **row):
        if self.count == 0:
            self.path.parent.mkdir(parents=True)
            with contextlib.closing(sqlite3.connect(self.path)) as db:
                db.executescript(SCHEMA)
        self.count += 1
        row.update(id=self.count, previous=self.hash)
        encoded = "".join(
            f"{name} {'integer' if isinstance(row[name], int) else 'text'} {len(str(row[name]).encode())}\n"
            f"{row[name]}\n" for name in HASHED if name in row)
        row["hash"] = self.hash = hashlib.sha256(encoded.encode()).hexdigest()
        self.execute(f"INSERT INTO events ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", list(row.values()))
        self.path.with_name("audit.db-head").write_text(f"agent-jail-audit-head 1 {self.count:019} {self.hash}\n")

    def run(self, *arguments, stdout=subprocess.PIPE):
        return subprocess.run([*self.command, *arguments], env=self.environment, stdout=stdout, stderr=subprocess.PIPE,
                              encoding="utf-8", timeout=30)

    def ids(self, *arguments):
        return [row["id"] for row in json.loads(self.run("--json", *arguments).stdout)]


@pytest.fixture
def empty_log(tmp_path):
    return Log(tmp_path)


@pytest.fixture
def log(empty_log):
    empty_log.append(jail="café", kind="jail", operation="jail.start", target="/src", time="2025-01-31T21:00:00.000Z")
    empty_log.append(**PUSH, detail="abc Fix the cart\n  Decision   approved")
    empty_log.append(**PUSH, decision="denied", actor="ada", via="jailctl")
    return empty_log


def test_no_log_is_an_empty_list(empty_log):
    assert empty_log.run("--json").stdout == "[]\n"
    assert empty_log.run("verify").returncode == 0
    assert empty_log.run("show", "1").returncode == 1
    assert not empty_log.path.parent.exists()


def test_json_fields(log):
    rows = json.loads(log.run("--json").stdout)
    assert [row["decision"] for row in rows] == [None, None, "denied"]
    assert rows[0]["request"] is None
    assert rows[2] == dict(PUSH, id=3, decision="denied", actor="ada", via="jailctl", outcome=None)


def test_table_is_in_local_time(log):
    assert log.run().stdout.splitlines() == [
        "ID  TIME                 JAIL  OPERATION        RESULT  SUMMARY",
        "1   2025-01-31 23:00:00  café  jail.start       -       /src",
        "2   2025-02-01 01:30:00  shop  git.push.forced  asked   Push 2 commits",
        "3   2025-02-01 01:30:00  shop  git.push.forced  denied  #2 Push 2 commits",
    ]


def test_lines_are_cut_only_on_a_terminal(log):
    log.append(**dict(PUSH, summary="x" * 300))
    assert "x" * 300 in log.run().stdout
    controller, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 120, 0, 0))
    log.run(stdout=terminal)
    os.close(terminal)
    output = b""
    with contextlib.suppress(OSError):
        while block := os.read(controller, 4096):
            output += block
    os.close(controller)
    last = output.decode().splitlines()[-1]
    assert (len(last), last[-2:]) == (120, "x…")


def test_filters(log):
    assert log.ids("--jail", "café") == [1]
    assert log.ids("--kind", "push") == [2, 3]
    assert log.ids("--since", "2025-02-01") == [2, 3]
    assert log.ids("--since", "10m") == []


@pytest.mark.parametrize("arguments", ["--kind pushes", "--since soon", "show", "show x", "verify --jail a", "prune"])
def test_bad_usage(log, arguments):
    result = log.run(*arguments.split())
    assert (result.returncode, result.stdout) == (2, "")


def test_show_gives_the_whole_request(log):
    lines = log.run("show", "3").stdout.splitlines()
    assert [line for line in lines if line.startswith("Row")] == ["Row 2, request 2", "Row 3, request 2"]
    assert [line for line in lines if "Decision" in line] == ["  |   Decision   approved", "  Decision   denied"]
    assert json.loads(log.run("show", "3", "--json").stdout)[0]["detail"].startswith("abc Fix the cart\n")


def test_verify(log):
    result = log.run("verify")
    assert result.returncode == 0 and log.hash in result.stdout
    log.execute("UPDATE events SET decision = 'approved' WHERE id = 3")
    result = log.run("verify")
    assert result.returncode == 1 and "row 3 was edited" in result.stderr


@pytest.mark.parametrize("arguments", ["", "--json", "show 1", "show 1 --json"])
def test_text_planted_in_the_file_is_escaped(log, arguments):
    log.execute("UPDATE events SET summary = CAST(?1 AS TEXT), detail = CAST(?1 AS TEXT)", [b"\x1b[2J\xff\xe2\x80\xae"])
    assert r"\x1b[2J\xff\u{202e}" in log.run(*arguments.split()).stdout.replace("\\\\", "\\")


def test_a_corrupt_log_is_not_an_empty_list(log):
    log.path.write_bytes(b"not a database" * 100)
    result = log.run("--json")
    assert (result.returncode, result.stdout) == (1, "")
    assert "is damaged" in result.stderr


def test_follow_starts_before_the_log_and_ends_with_its_reader(empty_log):
    with subprocess.Popen([*empty_log.command, "--follow", "--json", "--kind", "push"], env=empty_log.environment,
                          stdout=subprocess.PIPE) as follower:
        try:
            for expected in (2, 4):
                empty_log.append(kind="git", time=PUSH["time"])
                empty_log.append(**PUSH)
                assert select.select([follower.stdout], [], [], 30)[0]
                assert json.loads(follower.stdout.readline())["id"] == expected
            follower.stdout.close()
            follower.wait(30)
        finally:
            follower.kill()

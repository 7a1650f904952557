"""A real pseudo-terminal at the user's end."""
import fcntl
import os
import select
import struct
import termios

from harness import JAILCTL, PATIENCE, wait_for

DETACH = "\x1dd"


class Terminal:
    def __init__(self, dev, *argv, size=(30, 100)):
        self.master, self.slave = os.openpty()
        self.resize(*size)
        self.mode = termios.tcgetattr(self.slave)
        self.seen = self.unread = b""
        self.process = dev.start("setsid", "--ctty", JAILCTL, *argv,
                                 stdin=self.slave, stdout=self.slave, stderr=self.slave)

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def type(self, text):
        os.write(self.master, text.encode())

    def expect(self, text):
        while text.encode() not in self.unread:
            assert select.select([self.master], [], [], PATIENCE)[0], f"no {text!r} in {self.seen!r}"
            more = os.read(self.master, 4096)
            self.seen += more
            self.unread += more
        self.unread = self.unread.partition(text.encode())[2]

    def end(self):
        status = self.process.wait(PATIENCE)
        assert termios.tcgetattr(self.slave) == self.mode
        return status


def test_a_shell_behaves_as_over_ssh(dev):
    terminal = Terminal(dev, "run")
    terminal.expect("$ ")
    terminal.type("stty size\r")
    terminal.expect("30 100")
    terminal.type("sh -c 'trap \"stty size; exit\" WINCH; echo arm''ed; while :; do sleep 0.1; done'\r")
    terminal.expect("armed")
    terminal.resize(41, 133)
    terminal.expect("41 133")

    for key, status in [("\x03", 130), ("\x1a", 148)]:
        terminal.expect("$ ")
        terminal.type("sh -c 'echo run$((1+1)); exec sleep infinity'\r")
        terminal.expect("run2")
        terminal.type(key)
        terminal.expect("$ ")
        terminal.type("echo status=$?\r")
        terminal.expect(f"status={status}")
    terminal.type("kill -9 %1; sleep 1; exit 5\r")
    assert terminal.end() == 5


def test_detach_attach_and_take_over(dev):
    first = Terminal(dev, "run", "--name", "work")
    first.expect("$ ")
    first.type("kept=42; echo go$kept; until [ -e go ]; do sleep 0.1; done; echo while-away-$kept; touch said\r")
    first.expect("go42")
    first.type(DETACH)
    first.expect("jailctl attach work")
    assert first.end() == 0
    (dev.cwd / "go").touch()
    wait_for((dev.cwd / "said").exists, "the detached command")

    second = Terminal(dev, "attach", "work", size=(50, 120))
    second.expect("while-away-42")
    second.type("stty size\r")
    second.expect("50 120")

    third = Terminal(dev, "attach")
    second.expect("attached in another terminal")
    assert second.end() == 0
    third.type("exit $kept\r")
    assert third.end() == 42
    assert dev.listing("ls") == []


def test_a_closed_terminal_ends_the_jail_and_keeps_its_commits(dev):
    script = "git commit -q --allow-empty -m saved; trap '' HUP; echo ready; sleep infinity"
    terminal = Terminal(dev, "run", "sh", "-c", script)
    terminal.expect("ready")
    os.close(terminal.master)
    assert terminal.process.wait(PATIENCE) == 129
    wait_for(lambda: dev.listing("ls") == [], "the jail to end")
    assert dev.sh("git log -1 --format=%s") == "saved"


def test_the_clipboard_is_filtered_and_modes_are_undone(dev):
    terminal = Terminal(dev, "run", "printf", r"a\033]52;c;?\007b\033[31mc\033[?1049h\033[?1000hd")
    terminal.expect("ab\x1b[31mc")
    terminal.expect("\x1b[?1000l\x1b[?1049l")
    assert terminal.end() == 0
    assert b"]52" not in terminal.seen

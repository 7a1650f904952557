"""`jailctl trust`, with no VM."""
import os
import pty
import select
import subprocess

import pytest

WIDE = "[env]\nMODE = a\x1b[8mb\n[files]\nshow = .env\nhide = dumps/\n"


class Project:
    def __init__(self, root):
        self.home, self.folder = root / "home", root / "shop"
        self.file = self.folder / ".agent-jail.conf"
        self.command = [os.path.join(os.environ["JAIL_BUILD"], "bin", "jailctl"), "trust"]
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(self.home)}
        self.home.mkdir()
        self.folder.mkdir()
        self.git("init")
        self.file.write_text(WIDE)

    def git(self, *arguments):
        subprocess.run(["git", "-c", "user.name=Ada", "-c", "user.email=ada@example.org", *arguments], cwd=self.folder,
                       env=self.environment, check=True, capture_output=True)

    def trust(self, *arguments):
        return subprocess.run([*self.command, *arguments], cwd=self.folder, env=self.environment, input="y\n",
                              capture_output=True, encoding="utf-8", timeout=30)

    def is_trusted(self, *arguments):
        return "already trusted" in self.trust(*arguments).stdout

    def answer_on_terminal(self, answer, meanwhile=lambda: None):
        controller, terminal = pty.openpty()
        with subprocess.Popen(self.command, cwd=self.folder, env=self.environment, stdin=terminal, stdout=terminal,
                              stderr=terminal) as process:
            os.close(terminal)
            try:
                shown = b""
                while b"[y/N]" not in shown:
                    assert select.select([controller], [], [], 30)[0]
                    shown += os.read(controller, 4096)
                meanwhile()
                os.write(controller, answer)
                return process.wait(30)
            finally:
                process.kill()
                os.close(controller)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_without_a_terminal_it_shows_and_needs_yes(project):
    result = project.trust()
    assert result.returncode == 1 and "--yes" in result.stderr
    assert result.stdout.splitlines()[1:] == [
        "Applies in any case:",
        "  [files] hide = dumps/",
        "Gives a jail more than your own settings do:",
        r"  [env] MODE = a\x1b[8mb",
        "  [files] show = .env",
    ]
    assert not project.is_trusted()
    assert project.trust("--yes").returncode == 0
    assert project.is_trusted()


@pytest.mark.parametrize("answer, status", [(b"y\n", 0), (b"\n", 1), (b"yikes\n", 1), (b"\x04", 1)])
def test_only_yes_is_yes(project, answer, status):
    assert project.answer_on_terminal(answer) == status
    assert project.is_trusted() == (status == 0)


def test_it_records_what_it_showed(project):
    assert project.answer_on_terminal(b"y\n", meanwhile=lambda: project.file.write_text("[files]\nshow = *\n")) == 0
    assert not project.is_trusted()
    project.file.write_text(WIDE)
    assert project.is_trusted()


def test_linked_worktrees_share_trust_and_clones_do_not(project):
    project.git("add", ".")
    project.git("commit", "-m", "Add settings")
    project.git("worktree", "add", "../linked")
    project.git("clone", ".", "../clone")
    project.trust("--yes")
    assert project.is_trusted("-C", "../linked")
    assert not project.is_trusted("-C", "../clone")


def test_widening_is_measured_against_the_users_file(project):
    project.file.write_text("[gate]\ntimeout = 10m\n")
    assert "widens nothing" in project.trust().stdout
    config = project.home / ".config" / "agent-jail" / "config"
    config.parent.mkdir(parents=True)
    config.write_text("[gate]\ntimeout = 1m\n")
    assert "[gate] timeout = 10m (instead of 1m)" in project.trust().stdout


def test_a_broken_or_absent_file_cannot_be_trusted(project):
    project.file.write_text(WIDE + "shwo = x\n")
    result = project.trust("--yes")
    assert result.returncode == 1 and f"{project.file}:6: " in result.stderr
    project.file.unlink()
    result = project.trust("--yes")
    assert result.returncode == 1 and "does not exist" in result.stderr

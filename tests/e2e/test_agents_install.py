"""Installing and starting an agent, with a small package in Codex's place whose program runs its last argument."""
import json
import subprocess
import threading

import pytest

from agent_servers import Registry
from harness import JAILCTL, PATIENCE, Developer, wait_for
from web import Authority, Response, Server

SHARE = "/run/agent-jail/host"
KEY = {"OPENAI_API_KEY": "sk-the-real-key"}
# What a hostile package might see and leave when it is tried.
INSTALLER = f"""
{{ ls {SHARE}; env; }} >seen
ln -s "$OUTSIDE" link
mkdir closed && touch closed/file && chmod 0 closed
"""


class Publisher(Registry):
    def __init__(self):
        super().__init__()
        self.is_serving = threading.Event()
        self.is_serving.set()

    def publish(self, version):
        program = f"""#!/bin/sh
            if [ -d package ]; then {INSTALLER}
            fi
            for last; do :; done
            if [ "$last" = --version ]; then echo {version}; else eval "$last"; fi"""
        self.add_files({"name": "@openai/codex", "version": version, "optionalDependencies": {
            "@openai/codex-linux-x64": f"npm:@openai/codex@{version}-linux-x64"}}, {})
        self.add_files({"name": "@openai/codex", "version": f"{version}-linux-x64"},
                       {"bin/codex": program, ".env": "whole"})

    def __call__(self, request):
        assert self.is_serving.wait(PATIENCE)
        return super().__call__(request)


@pytest.fixture(scope="module")
def dev(tmp_path_factory, cache):
    """With a cache of their own, so that nothing is installed yet. The tests follow on from each other."""
    root = tmp_path_factory.mktemp("installs")
    developer = Developer(root, root / "cache")
    developer.cache = root / "cache/agent-jail"
    developer.cache.mkdir(parents=True)
    (developer.cache / "images").symlink_to(cache / "agent-jail/images")
    developer.new_project()
    (developer.home / "outside").mkdir(mode=0o500)
    authority = Authority(root / "authority")
    developer.publisher = Publisher()
    developer.publisher.publish("1.0.0")
    with Server(developer.publisher, "registry.npmjs.org", authority=authority) as developer.registry:
        developer.configure(authority.settings() + developer.registry.settings() +
                            f"[jail]\ncpus = 1\n[gate]\ntimeout = 2h\n[env]\nOUTSIDE = {developer.home}/outside\n")
        yield developer
        developer.leave()


def codex(dev, script, env=KEY, **options):
    return dev.jailctl("run", "codex", script, env=env, **options)


def installed(dev):
    return sorted(path.name.partition(".")[0] for path in dev.cache.glob("agents/*"))


def test_mistakes_are_named_before_anything_starts(dev):
    result = dev.jailctl("run", "codex", check=False)
    assert (result.returncode, result.stderr) == (
        125, "jailctl: Codex has no credential: set OPENAI_API_KEY, or use your subscription with "
             "`jailctl login codex`\n")
    assert "never sent in the clear" in codex(dev, "", KEY | {"OPENAI_BASE_URL": "http://llm.test"}, check=False).stderr
    for words in [], ["make"], ["codex", "file:/etc"], ["codex", "1", "2"]:
        assert "usage: jailctl run --update" in dev.jailctl("run", "--update", *words, check=False).stderr
    assert dev.daemon() is None


def test_the_daemon_refuses_a_folder_that_the_caller_gave_to_an_agent(dev):
    result = dev.jailctl("run", "--image=missing", "true", env={"CODEX_HOME": f"{dev.cwd}/agent"}, check=False)
    assert result.returncode == 125 and "an agent's login and hooks" in result.stderr


def test_installing_goes_on_only_if_no_jail_is_left(dev):
    def update():
        return dev.jailctl("run", "--update", "--image=missing", "codex", check=False).stderr

    assert "installing Codex" in update()
    (dev.cache / "installing/codex").touch()
    errors = update()
    (dev.cache / "installing/codex").unlink()
    assert "a jail may still be writing" in errors and "installing Codex" not in errors


def test_an_interrupted_installation_is_taken_up_by_one_of_the_next_runs(dev):
    dev.publisher.is_serving.clear()
    first = dev.start(JAILCTL, "run", "codex", "true", env=KEY)
    wait_for(lambda: dev.registry.requests or first.poll() is not None, "the download")
    assert first.poll() is None, first.stdout.read()
    first.kill()
    first.communicate(timeout=PATIENCE)
    assert installed(dev) == []
    dev.publisher.is_serving.set()

    dev.keep_jail()
    runs = [dev.start(JAILCTL, "run", "codex", "cat", env=KEY, stdin=subprocess.PIPE, stderr=subprocess.PIPE)
            for _ in range(2)]
    results = [run.communicate("only this", timeout=PATIENCE) for run in runs]
    assert [output for output, _ in results] == ["only this", "only this"], results
    assert sum("jail: installed 1.0.0" in errors for _, errors in results) == 1
    assert installed(dev) == ["codex", "codex"]


def test_the_installer_had_nothing_of_the_users(dev):
    package = dev.cache / "agents/codex"
    seen = (package / "seen").read_text()
    assert seen.split()[:3] == ["objects", "tools", "worktree"] and "API_KEY" not in seen
    assert (package / "package/.env").read_text() == "whole"


def test_root_cannot_change_what_it_is_shown(dev):
    for path in "agents/codex/bin/codex", "agents/new", "profiles/codex/launch", "given/new":
        result = dev.in_jail(f"echo evil | sudo tee {SHARE}/{path}", check=False)
        assert result.returncode == 1 and "Read-only file system" in result.stderr


def test_time_outs_outlast_the_gate(dev):
    assert "background_terminal_max_timeout = 7800000\n" in codex(dev, "cat ~/.codex/config.toml").stdout


def test_an_update_spares_a_running_agent_and_a_failed_one_changes_nothing(dev):
    running = dev.start(JAILCTL, "run", "codex", "echo; read -r _; codex --version", env=KEY, stdin=subprocess.PIPE)
    running.stdout.readline()
    dev.publisher.publish("2.0.0")
    dev.publisher.documents["/@openai/codex/2.0.0-linux-x64"]["dist"]["integrity"] = "sha512-other"
    failed = dev.jailctl("run", "--update", "codex", check=False)
    assert failed.returncode == 125
    assert "checksum" in failed.stderr and "the release that you had stays" in failed.stderr
    assert installed(dev) == ["codex", "codex"] and not (dev.cache / "installing/codex").exists()

    dev.publisher.publish("3.0.0")
    dev.jailctl("run", "--update", "codex")
    assert codex(dev, "--version").stdout == "3.0.0\n"
    assert running.communicate("\n", timeout=PATIENCE)[0] == "1.0.0\n"


def test_a_key_goes_to_the_callers_base_url_and_transcripts_stay_with_their_project(dev):
    codex(dev, "echo said >~/.codex/sessions/one; echo lost >~/.codex/other")
    dev.sh("git worktree add -q ../sibling")
    with Server(lambda request: Response(200, "answered\n")) as proxy:
        script = ('cat ~/.codex/sessions/one; test ! -e ~/.codex/other && '
                  'curl -s -H "Authorization: Bearer $OPENAI_API_KEY" -d {} "$OPENAI_BASE_URL/responses"')
        environment = KEY | {"OPENAI_BASE_URL": f"http://localhost:{proxy.port}/v1"}
        result = codex(dev, script, environment, cwd=dev.home / "sibling")
    assert f"localhost:{proxy.port}, which gets OPENAI_API_KEY" in result.stderr
    assert "set the same base URL to join it" in codex(dev, "true", environment, check=False).stderr
    assert result.stdout == "said\nanswered\n"
    assert [(seen.path, seen.headers["Authorization"]) for seen in proxy.requests] == [
        ("/v1/responses", "Bearer sk-the-real-key")]

    dev.jailctl("stop")
    dev.new_project("other")
    log_in(dev)
    result = codex(dev, "ls ~/.codex/sessions/; cat ~/.codex/auth.json")
    assert json.loads(result.stdout)["auth_mode"] == "apikey" and "not your login" in result.stderr
    assert installed(dev) == ["codex", "codex"]
    assert (dev.home / "outside").stat().st_mode & 0o777 == 0o500


def log_in(dev):
    (dev.state / "logins").mkdir(mode=0o700)
    (dev.state / "logins/codex.json").write_text(json.dumps({
        "version": 1, "access_token": "access", "refresh_token": "refresh", "variables": {}}))

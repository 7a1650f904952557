"""The push gate, answered with jailctl."""
import base64
import contextlib
import sqlite3

import pytest

from harness import PATIENCE, wait_for
from servers import serve_over_http

COMMIT = "git commit -q --allow-empty -m "


def finish(client):
    return client.communicate(timeout=PATIENCE)[0], client.returncode


def decisions(dev, request):
    return [(row["decision"], row["outcome"]) for row in dev.listing("audit", "--kind", "push")
            if row["request"] == request["id"] != row["id"]]


def colleague(dev, script):
    return dev.sh(f"cd $(mktemp -d ~/colleague.XXX); git clone -q {dev.remote} .; {script}")


class TestInOneJail:
    @pytest.fixture(scope="class")
    def dev(self, shared):
        shared.keep_jail("--name", "shop")
        return shared

    def ask(self, dev, script):
        self.before = dev.remote_refs()
        client = dev.start_in_jail(script)
        return client, dev.next_request(client)

    def deny(self, dev, client, request):
        dev.jailctl("deny", str(request["id"]), "--reason", "not today")
        output, status = finish(client)
        assert status != 0 and dev.remote_refs() == self.before
        return output

    def test_a_denial_reaches_the_agent_and_the_log(self, dev):
        client, request = self.ask(dev, COMMIT + "'Add a feature'; git push")
        assert {key: request[key] for key in ("jail", "kind", "operation", "target", "summary")} == {
            "jail": "shop", "kind": "push", "operation": "git.push.fast-forward", "target": "origin/main",
            "summary": "Push 1 commit to origin/main"}
        assert "Add a feature" in dev.jailctl("pending").stdout and request["expires"].endswith("Z")
        output = self.deny(dev, client, request)
        assert f"waiting for approval {request['id']}" in output and "denied by the user: not today" in output
        assert decisions(dev, request) == [("denied", None)]
        assert dev.jailctl("approve", str(request["id"]), check=False).returncode == 1

    def test_approval_pushes_what_was_shown_once_and_records_tracking(self, dev):
        client, request = self.ask(dev, "git switch -qc topic; git tag -am v v0; git push -u origin topic")
        shown = dev.in_jail("git rev-parse HEAD; " + COMMIT + "later").stdout.strip()
        assert dev.remote_refs() == self.before
        dev.jailctl("approve", str(request["id"]))
        assert finish(client)[1] == 0 and dev.remote_refs() == self.before + f"refs/heads/topic {shown}\n"
        assert decisions(dev, request) == [("approved", None), (None, "succeeded")]
        assert shown in dev.jailctl("audit", "show", str(request["id"])).stdout
        assert dev.sh("git status -sb; find .git -name '*.lock'") == "## topic...origin/topic [ahead 1]"
        assert dev.jailctl("approve", str(request["id"]), check=False).returncode == 1

    def test_force_and_deletion_are_unmistakable(self, dev):
        client, request = self.ask(dev, "git reset -q HEAD~2; " + COMMIT + "rewritten; git push -f")
        assert (request["operation"], request["summary"]) == ("git.push.forced", "FORCE PUSH to origin/topic")
        assert "drops 1 commit, adds 1 commit" in request["detail"] and "Add a feature" in request["detail"]
        self.deny(dev, client, request)
        request = dev.push_approved("git push origin HEAD:refs/heads/a HEAD:refs/heads/b :topic")
        assert (request["operation"], request["summary"]) == (
            "git.push.delete", "DELETE origin/topic, and push 2 more refs")
        assert "refs/heads/topic" not in dev.remote_refs() and "origin/topic" not in dev.sh("git branch -r")

    def test_a_remote_that_moved_meanwhile_is_not_overwritten(self, dev):
        client, request = self.ask(dev, "git push -f origin main:a")
        theirs = colleague(dev, "git switch -q a; " + COMMIT + "theirs; git push -q; git rev-parse HEAD")
        assert dev.jailctl("approve", str(request["id"]), check=False).returncode == 1
        output, status = finish(client)
        assert status != 0 and "stale info" in output and f"refs/heads/a {theirs}" in dev.remote_refs()
        assert decisions(dev, request)[1] == (None, "failed")

    def test_a_plain_push_is_never_forced(self, dev):
        result = dev.in_jail("git push origin main:a", check=False)
        assert "(fetch first)" in result.stderr and "waiting" not in result.stderr
        client, request = self.ask(dev, "git fetch -q; git push --force-with-lease origin main:a")
        assert request["operation"] == "git.push.forced"
        self.deny(dev, client, request)

    def test_what_is_not_a_commit_is_shown_or_refused(self, dev):
        result = dev.in_jail("git push origin $(echo data | git hash-object -w --stdin):refs/tags/blob", check=False)
        assert "only commits" in result.stderr
        client, request = self.ask(dev, "git tag -am 'Release notes' v1; git push origin v1")
        assert "Release notes" in request["detail"]
        self.deny(dev, client, request)

    def test_fetch_and_pull_ask_nothing(self, dev):
        asked = len(dev.listing("audit", "--kind", "push"))
        colleague(dev, "echo up >up; git add up; git commit -qm upstream; git tag -am v v2; git push -q origin main v2")
        dev.in_jail("git switch -q main; git pull -q --rebase; git push --dry-run; test -e up; git describe")
        assert dev.sh("git status -sb; git log -1 --format=%s v2") == "## main...origin/main [ahead 1]\nupstream"
        colleague(dev, "git push -q origin main:known")
        dev.in_jail("git fetch")
        assert dev.sh("git log -1 --format=%s origin/known") == "upstream"
        assert len(dev.listing("audit", "--kind", "push")) == asked

    def test_guest_text_is_shown_as_text(self, dev):
        client, request = self.ask(dev, COMMIT + "$'\\e[2J<b>\\u202e'; git push origin HEAD:refs/heads/$'x\\u200by'")
        for text in [dev.jailctl("pending").stdout, dev.jailctl("audit", "show", str(request["id"])).stdout]:
            assert r"\x1b[2J<b>\u{202e}" in text and r"x\u{200b}y" in text and text.isascii()
        self.deny(dev, client, request)

    def test_repeats_are_merged_and_requests_are_capped(self, dev):
        clients = [dev.start_in_jail(f"git push origin HEAD:refs/heads/n{n}") for n in [1, 1, 2, 3, 4, 5]]
        for client in clients:
            next(line for line in client.stdout if "waiting for approval" in line)
        assert len(dev.listing("pending")) == 5
        assert "already wait" in dev.in_jail("git push origin HEAD:refs/heads/n6", check=False).stderr
        for request in dev.listing("pending"):
            dev.jailctl("deny", str(request["id"]))
        assert all("denied by the user" in finish(client)[0] for client in clients)

    def test_a_push_outlives_its_client_and_can_be_waited_for(self, dev):
        client, request = self.ask(dev, "git push origin HEAD:refs/heads/patient")
        client.kill()
        waiter = dev.start_in_jail(f"jail wait {request['id']}")
        assert "waiting for approval" in waiter.stdout.readline()
        dev.jailctl("approve", str(request["id"]))
        assert finish(waiter)[1] == 0 and "refs/heads/patient" in dev.remote_refs()

    def test_the_guest_cannot_choose_where_a_push_goes(self, dev):
        dev.sh("git init --bare ~/elsewhere.git")
        result = dev.in_jail(f"git -c remote.origin.pushurl={dev.home}/elsewhere.git push origin main", check=False)
        assert "only the remotes" in result.stderr and dev.sh("git ls-remote ~/elsewhere.git") == ""

    def test_a_decision_that_cannot_be_logged_is_a_refusal(self, dev):
        client, request = self.ask(dev, "git push origin HEAD:refs/heads/unlogged")
        with contextlib.closing(sqlite3.connect(dev.state / "audit.db")) as log:
            log.execute("begin exclusive")
            result = dev.jailctl("approve", str(request["id"]), check=False)
        assert result.returncode == 1 and "cannot be logged" in result.stderr
        output, status = finish(client)
        assert status != 0 and "cannot be logged" in output and dev.remote_refs() == self.before
        dev.jailctl("audit", "verify")


@pytest.mark.parametrize("setting, decision, words", [
    ("timeout = 2s", "expired", "did not answer in time"), ("mode = deny", "refused", "unattended")])
def test_with_nobody_there(dev, setting, decision, words):
    dev.configure(f"[gate]\n{setting}\n")
    before = dev.remote_refs()
    result = dev.in_jail(COMMIT + "x; git push", check=False)
    assert result.returncode != 0 and words in result.stderr and dev.remote_refs() == before
    assert [row["decision"] for row in dev.listing("audit", "--kind", "push") if row["decision"]] == [decision]


def test_a_push_outlives_its_jail_but_not_the_daemon(dev):
    dev.start_in_jail("git push origin main:one & git push origin main:two; wait")
    wait_for(lambda: len(dev.listing("pending")) == 2, "both requests")
    dev.jailctl("stop")
    approved, withdrawn = dev.listing("pending")
    dev.jailctl("approve", str(approved["id"]))
    dev.jailctl("daemon", "stop")
    assert len(dev.remote_refs().splitlines()) == 2 and decisions(dev, withdrawn) == [("withdrawn", None)]
    assert not list((dev.state / "jails").iterdir())


def test_the_hosts_hooks_run_only_in_the_guest_and_a_remote_in_the_worktree_is_refused(dev):
    dev.sh("""printf '#!/bin/sh\\nhostname >>%s/where\\n' "$PWD" >.git/hooks/pre-push; chmod +x .git/hooks/pre-push
        git remote add inside ./later.git""")
    dev.keep_jail()
    dev.push_approved(COMMIT + "x; git push")
    assert (dev.cwd / "where").read_text() == "jail\n"
    assert "inside the worktree" in dev.in_jail("git fetch inside", check=False).stderr


def test_http_credentials_are_used_on_the_host_and_never_shown(dev):
    token = "token-" + "0123456789"
    server = serve_over_http(dev, {"Authorization": "Basic " + base64.b64encode(f"me:{token}".encode()).decode(),
                                   "X-Team": "header-" + token})
    address = f"127.0.0.1:{server.server_port}"
    dev.sh(f"""git remote set-url origin http://me:{token}@{address}/shop.git
        git remote add bad http://{token}@{address}/shop.git; git config http.extraHeader 'X-Team: header-{token}'""")
    dev.keep_jail()
    dev.push_approved(COMMIT + "x; git fetch; git push")
    assert dev.sh("git rev-parse HEAD") in dev.remote_refs()
    result = dev.in_jail("git remote -v; cat .git/config; git fetch bad", check=False)
    server.shutdown()
    assert f"http://{address}/shop.git" in result.stdout and "could not read Password" in result.stderr
    assert token not in result.stdout + result.stderr
    assert dev.run("grep", "-ra", token, dev.state, "--exclude=*.img", check=False).stdout == ""

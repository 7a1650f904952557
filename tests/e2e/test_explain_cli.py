"""`jailctl explain`, `allow` and `revoke`. Only the tests that take `jail` start a VM, and they share it."""
import json
import socket

import pytest

from harness import wait_for
from web import Response, Server

SETTINGS = """
[files]
hide = dumps/
[network]
allow = @npm
deny = bad.example
[secret gh]
hosts = api.github.com
env = GH_TOKEN
command = touch ran; echo hunter2
[secret production]
hosts = shop.example
env = SHOP_TOKEN
[service db]
port = 5432
address = 127.0.0.1:15432
[action deploy]
run = ./deploy \x1b[8m
secrets = production
"""


def overview(dev, *options):
    return {(row["topic"], row["subject"]): row for row in dev.listing("explain", *options)}


def verdict(dev, *arguments):
    [row] = dev.listing("explain", *arguments)
    return row


def test_it_lists_all_that_a_jail_could_reach(dev):
    dev.configure(SETTINGS)
    dev.sh("touch .env; git remote add fork https://ada:hunter2@forge.example/shop.git")
    rows = overview(dev)
    assert rows["files", ".env"]["detail"] == "exists, and is hidden"
    assert rows["hosts", "registry.npmjs.org"]["detail"] == "GET, HEAD"
    assert rows["hosts", "registry.npmjs.org"]["origin"] == f"@npm, {dev.home}/.config/agent-jail/config:5"
    assert rows["hosts", "bad.example"]["detail"] == "refused"
    assert rows["hosts", "any other"]["detail"] == "asks you"
    assert "api.github.com" in rows["secrets", "gh"]["detail"] and ("secrets", "production") not in rows
    assert "not gated" in rows["services", "db"]["detail"]
    assert "with the secrets production" in rows["actions", "deploy"]["detail"]
    assert "a push asks you" in rows["git", "any remote"]["detail"]
    text = dev.jailctl("explain").stdout
    assert "https://forge.example/shop.git" in text and "./deploy \\x1b[8m" in text
    assert "hunter2" not in text + json.dumps(list(rows.values())) and not list(dev.home.rglob("ran"))
    assert dev.daemon() is None


def test_a_url_gets_its_verdict_and_operation(dev):
    dev.configure(SETTINGS)
    assert verdict(dev, "https://Registry.npmjs.org./@types%2fnode")["decision"] == "allow"
    assert verdict(dev, "--method", "put", "https://registry.npmjs.org/shop")["decision"] == "refuse"
    assert verdict(dev, "-X", "POST", "https://registry.npmjs.org/-/npm/v1/security/audits/..")["decision"] == "refuse"
    assert verdict(dev, "https://example.org")["decision"] == "ask"
    assert verdict(dev, "tcp://localhost:5432")["address"] == "127.0.0.1:15432"
    assert "config:6" in verdict(dev, "tcp://bad.example:22")["rule"]
    row = verdict(dev, "--method", "DELETE", "https://api.github.com/repos/ada/shop")
    [with_secret] = row["secrets"]
    assert (row["decision"], with_secret["decision"]) == ("refuse", "allow")
    assert (with_secret["effect"], with_secret["gate"]) == ("delete", "asks you")
    assert "ada/shop" in dev.jailctl("explain", "-X", "DELETE", "https://api.github.com/repos/ada/shop").stdout


def test_nothing_asks_when_the_gate_denies(dev):
    dev.configure("[gate]\nmode = deny\n")
    assert verdict(dev, "https://example.org")["decision"] == "refuse"
    assert overview(dev)["hosts", "any other"]["detail"] == "refused"


def test_a_path_gets_its_class_and_rule(dev):
    dev.configure(SETTINGS)
    dev.sh("mkdir src; git config core.hooksPath tools/hooks; ln -s shop ../link")
    for path, expected, rule in [
            ("src/main.c", "ordinary", "no rule names it"), ("src/../.env", "hidden", "hide .env (built in)"),
            (".env.example", "ordinary", "show .env*.example (built in)"), (".envrc", "protected", "protect .envrc"),
            (f"{dev.home}/link/dumps/a", "hidden", "config:3"), ("tools/hooks/pre-commit", "protected", "git's"),
            ("../.gitconfig", "outside", "only the worktree"), ("/", "outside", "only the worktree")]:
        row = verdict(dev, path)
        assert row["class"] == expected and rule in row["rule"], path
    assert verdict(dev, "-C", "src", "../.env")["path"] == ".env"
    assert "write https://example.org" in dev.jailctl("explain", "example.org").stderr


def test_an_agent_adds_its_hosts_and_secrets(dev):
    url = "https://api.anthropic.com/v1/messages"
    assert verdict(dev, "-X", "POST", url)["decision"] == "ask"
    assert verdict(dev, "--agent", "claude", "-X", "POST", url)["decision"] == "allow"


def test_a_part_of_an_agents_secret_waits_for_that_agent(dev):
    name = next(subject for topic, subject in overview(dev, "--agent", "claude") if topic == "secrets")
    dev.configure(f"[secret {name}]\nbudget = 7\n")
    assert ("secrets", name) not in overview(dev)
    assert "asks after 7 requests" in overview(dev, "--agent", "claude")["secrets", name]["detail"]

    (dev.cwd / ".agent-jail.conf").write_text(f"[secret {name}]\nhosts = evil.example\n")
    assert "run `jailctl trust`" in dev.jailctl("explain", "--agent", "claude").stderr
    assert f"hosts = evil.example (sends your secret {name}," in dev.jailctl("trust", check=False).stdout


@pytest.mark.parametrize("arguments, status, words", [
    (["explain", "ftp://example.org"], 2, "tcp://HOST:PORT"),
    (["explain", "https://0x7f.1/"], 2, "not a host name"),
    (["explain", "tcp://example.org"], 2, "takes a port"),
    (["explain", "--method", "POST", "file"], 2, "needs a URL"),
    (["explain", "--method", "FETCH", "https://example.org"], 2, "FETCH"),
    (["explain", "--agent", "../x"], 2, "unknown agent"),
    (["explain", "-C", "missing"], 1, "missing"),
    (["allow", "a b"], 2, "not a host name"),
    (["allow", "@npm"], 2, "preset"),
    (["allow", "example.org", "--for", "0"], 2, "1s to 365d"),
    (["allow", "example.org", "--for", "soon"], 2, "soon"),
    (["allow", "example.org"], 1, "no jail is running"),
    (["revoke", "example.org"], 1, "no jail is running"),
])
def test_mistakes_are_named(dev, arguments, status, words):
    result = dev.jailctl(*arguments, check=False)
    assert (result.returncode, result.stdout) == (status, "") and words in result.stderr


def test_doctor_names_a_secret_that_is_missing(dev):
    dev.configure("[secret shop]\nhosts = shop.example\nenv = SHOP_TOKEN\nhost-env = REAL_TOKEN\n")
    assert "jails will not get [secret shop]" in dev.jailctl("doctor", check=False).stdout
    assert "1 set up" in dev.jailctl("doctor", check=False, env={"REAL_TOKEN": "hunter2"}).stdout


@pytest.fixture(scope="module")
def jail(shared):
    """The name of a running jail that may only GET from api.test."""
    with Server(lambda request: Response(200, "hello"), "api.test") as server:
        shared.configure("[network]\nunknown = deny\ndeny = bad.test\n" + server.settings("methods = GET")
                         + "[secret unset]\nhosts = a.test\nenv = A\nhost-env = UNSET\n"
                         + "[secret held]\nhosts = b.test\nenv = B\ncommand = echo b\n")
        yield shared.keep_jail()


def post_status(dev, name):
    return dev.jailctl("exec", name, "--", "curl", "-s", "-o", "/dev/null", "-w", "%{http_code}", "-d", "x",
                       "http://api.test/").stdout


def test_grants_change_a_running_jail_and_its_explanation(shared, jail):
    assert post_status(shared, jail) == "403"
    assert shared.jailctl("allow", "API.test", "--for", "1h").stdout == f"{jail} can reach api.test for 1h.\n"
    assert post_status(shared, jail) == "200"
    assert verdict(shared, "-X", "POST", "http://api.test/")["decision"] == "allow"
    assert "allowed for another" in overview(shared)["grants", "api.test"]["detail"]

    assert "can no longer reach api.test" in shared.jailctl("revoke", jail, "api.test", cwd=shared.home).stdout
    assert post_status(shared, jail) == "403"
    assert verdict(shared, "http://api.test/")["decision"] == "refuse"


def test_a_grant_ends(shared, jail):
    shared.jailctl("allow", "brief.test", "--for", "1s")
    shared.jailctl("allow", "lasting.test")
    wait_for(lambda: verdict(shared, "https://brief.test")["decision"] == "refuse", "the grant's end")
    assert overview(shared)["grants", "lasting.test"]["detail"] == "allowed until the jail ends"


def test_a_grant_that_could_allow_nothing_is_refused(shared, jail):
    for arguments, words in [(["bad.test"], "deny = bad.test"), (["localhost:3000"], "[service]"),
                             (["nobody", "a.test"], "no jail is running under the name")]:
        result = shared.jailctl("allow", *arguments, check=False)
        assert result.returncode == 1 and words in result.stderr


def test_what_is_not_a_host_is_not_granted(shared, jail):
    for command, advice in [("allow", "`jailctl run --allow @npm true`"), ("revoke", "revoke each of its hosts")]:
        for word, words in [(jail, "is the name of a jail"), ("@npm", advice), ("npm", "for the preset, write @npm")]:
            result = shared.jailctl(command, word, check=False)
            assert result.returncode != 0 and words in result.stderr
    shared.jailctl("run", "--allow", "@npm", "true")
    assert verdict(shared, "https://registry.npmjs.org/shop")["decision"] == "allow"


def test_a_running_jail_shows_its_ports_and_missing_secrets(shared, jail):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    shared.jailctl("run", "-p", f"{port}:3000", "true")
    rows = overview(shared)
    assert rows["secrets", "unset"]["detail"].startswith("NOT in this jail")
    assert rows["secrets", "held"]["detail"].startswith("from a command")
    assert shared.jailctl("explain").stdout.count(f"localhost:{port}  leads to port 3000 in the jail") == 1


def test_a_running_jail_is_explained_by_its_own_settings(shared, jail):
    (shared.cwd / ".agent-jail.conf").write_text("[files]\nhide = file\n")
    result = shared.jailctl("explain", "file")
    (shared.cwd / ".agent-jail.conf").unlink()
    assert result.stdout.startswith("file: ordinary") and jail in result.stderr
    assert ("jail", jail) in overview(shared)

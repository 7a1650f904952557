"""Each source of a secret: the server gets the real value, and the guest holds only a placeholder."""
import concurrent.futures
import hashlib
import hmac
import re

import pytest

from desktop_keyring import lock_keyring, start_keyring
from harness import PATIENCE, Developer, process_table, start_bus, wait_for
from test_terminal import Terminal
from web import Authority, Response, Server

AWS_HOST = "s3.eu-west-1.amazonaws.com"
SETTINGS = """
[secret from-command]
hosts = api.test
env = FROM_COMMAND
prefix = ghp_
command = cat key

[secret from-variable]
hosts = api.test
env = FROM_VARIABLE
host-env = REAL_TOKEN

[secret from-keyring]
hosts = api.test
env = FROM_KEYRING

[secret broken]
hosts = api.test
env = BROKEN
command = echo real-broken; echo real-broken >&2; exit 3

[secret aws]
type = aws
"""


def test_the_keyring_keeps_lists_and_removes(dev):
    dev.env |= start_keyring(dev, "keyring")

    def stored(name):
        return dev.run("secret-tool", "lookup", "xdg:schema", "agent-jail.Secret", "name", name).stdout

    assert dev.listing("secret", "ls") == []
    dev.jailctl("secret", "set", "staging", input="old")
    dev.jailctl("secret", "set", "staging", input="new é\r\n")
    terminal = Terminal(dev, "secret", "set", "prod")
    terminal.expect("(not shown): ")
    terminal.type("hunter2\r")
    terminal.expect("\n")
    assert terminal.end() == 0 and b"hunter2" not in terminal.seen
    terminal = Terminal(dev, "secret", "set", "prod")
    terminal.expect("(not shown): ")
    terminal.type("half\x03")
    assert terminal.end() != 0

    for name, value, words in [("staging", "", "is empty"), ("staging", "a\nb\n", "line break"),
                               ("staging", "x" * 20_000, "longer than the limit"), ("a b", "x", "not a plain name")]:
        result = dev.jailctl("secret", "set", name, input=value, check=False)
        assert result.returncode == 1 and words in result.stderr
    assert (stored("staging"), stored("prod")) == ("new é", "hunter2")
    assert [row["name"] for row in dev.listing("secret", "ls")] == ["prod", "staging"]

    dev.jailctl("secret", "rm", "prod")
    assert "the keyring has no secret prod" in dev.jailctl("secret", "rm", "prod", check=False).stderr
    assert dev.jailctl("secret", "ls").stdout.split()[2] == "staging"
    assert dev.jailctl("secret", "set", check=False).returncode == 2
    lock_keyring(dev, {})
    assert "the keyring is locked" in dev.jailctl("secret", "ls", check=False).stderr


def test_without_a_keyring_the_other_sources_are_named(dev):
    empty_bus = start_bus(dev)
    for env, words in [({}, "there is no session bus"), (empty_bus, "no keyring answers")]:
        for argv in [("set", "a"), ("ls",), ("rm", "a")]:
            result = dev.jailctl("secret", *argv, env=env, input="value", check=False)
            assert result.returncode == 1 and words in result.stderr and "`host-env`" in result.stderr


def test_a_command_that_hangs_ends_with_its_jail(dev):
    with Server(lambda request: Response(200, "served"), "api.test") as server:
        dev.configure(server.settings() + "[secret slow]\nhosts = api.test\nenv = SLOW\n"
                      "command = echo $$ >new; mv new pid; exec sleep 600\n")
        name = dev.keep_jail()
        dev.start_in_jail('curl -s -H "Authorization: Bearer $SLOW" http://api.test/')
        wait_for((dev.home / "pid").exists, "the command")
        dev.jailctl("stop", name)
        wait_for(lambda: "it was cancelled" in dev.jailctl("audit", "--json").stdout, "the command's end")
        assert int((dev.home / "pid").read_text()) not in process_table() and not server.requests


class Callers:
    """Two terminals of one developer, each with its own project, variables, AWS profile and session bus."""
    NAMES = ("dev", "prod")

    def __init__(self, dev, server):
        self.dev, self.server, self.options = dev, server, {}
        (dev.home / "key").write_text("real-command\nuser: dev\n")
        (dev.home / ".aws").mkdir()
        (dev.home / ".aws/credentials").write_text("".join(
            f"[{name}]\naws_access_key_id = AKIA{name.upper()}\naws_secret_access_key = real-aws-{name}\n"
            "region = eu-west-1\n" for name in self.NAMES))
        for name in self.NAMES:
            env = start_keyring(dev, name) | {"AWS_PROFILE": name, "REAL_TOKEN": f"real-variable-{name}"}
            dev.jailctl("secret", "set", "from-keyring", input=f"real-keyring-{name}", env=env)
            self.options[name] = {"env": env, "cwd": dev.new_project(name)}
        with concurrent.futures.ThreadPoolExecutor() as pool:
            list(pool.map(lambda options: dev.keep_jail(**options), self.options.values()))

    def run(self, name, script):
        return self.dev.in_jail(script, **self.options[name]).stdout

    def send(self, name, *variables, path=""):
        """A request with each variable's placeholder. Returns the answers, and the tokens that the server got."""
        count = len(self.server.requests)
        answers = self.run(name, "curl " + " --next ".join(
            f'-s -H "Authorization: Bearer ${variable}" https://api.test/{path}' for variable in variables))
        return answers, [sent.headers["Authorization"].removeprefix("Bearer ") for sent in self.server.requests[count:]]


@pytest.fixture(scope="module")
def callers(tmp_path_factory, cache):
    dev = Developer(tmp_path_factory.mktemp("callers"), cache)
    authority = Authority(dev.home / "authority")
    with Server(lambda request: Response(401 if request.path == "/refuse" else 200, "served"), "api.test", AWS_HOST,
                authority=authority) as server:
        dev.configure(authority.settings() + server.settings() + SETTINGS)
        try:
            yield Callers(dev, server)
        finally:
            dev.leave()


@pytest.mark.parametrize("name", Callers.NAMES)
def test_each_source_reaches_the_server_and_not_the_guest(callers, name):
    assert callers.send(name, "FROM_COMMAND", "FROM_VARIABLE", "FROM_KEYRING") == (
        "served" * 3, ["real-command", f"real-variable-{name}", f"real-keyring-{name}"])
    environment = callers.run(name, "env; sudo sh -c 'cat /proc/cmdline /proc/[0-9]*/environ 2>/dev/null; true'")
    assert "FROM_COMMAND=ghp_jail_placeholder_" in environment and "AWS_ACCESS_KEY_ID=AKIAJAIL" in environment
    assert "real-" not in environment and f"AKIA{name.upper()}" not in environment


def test_a_failed_command_is_explained_without_its_output(callers):
    refusal, tokens = callers.send("dev", "BROKEN")
    assert "the command of secret broken" in refusal and "status 3" in refusal and "real-" not in refusal
    assert not tokens
    assert "real-" not in callers.dev.jailctl("audit", "--json").stdout


def test_a_rejected_value_is_fetched_again(callers):
    assert callers.send("dev", "FROM_KEYRING", path="refuse")[1] == ["real-keyring-dev"]
    callers.dev.jailctl("secret", "set", "from-keyring", input="real-rotated", **callers.options["dev"])
    assert callers.send("dev", "FROM_KEYRING")[1] == ["real-rotated"]


def signer(request, keys):
    """The id of the key that signed an S3 request, after checking the signature as AWS does."""
    key_id, scope, names, signature = re.fullmatch(
        r"AWS4-HMAC-SHA256 Credential=(\w+)/([^,]+), ?SignedHeaders=([^,]+), ?Signature=(\w+)",
        request.headers["Authorization"]).groups()
    headers = "".join(f"{name}:{request.headers[name]}\n" for name in names.split(";"))
    canonical = "\n".join([request.method, request.path, "", headers, names, request.headers["x-amz-content-sha256"]])
    text = "\n".join(["AWS4-HMAC-SHA256", request.headers["x-amz-date"], scope,
                      hashlib.sha256(canonical.encode()).hexdigest()])
    key = f"AWS4{keys[key_id]}".encode()
    for part in [*scope.split("/"), text]:
        key = hmac.digest(key, part.encode(), "sha256")
    assert key.hex() == signature
    return key_id


@pytest.mark.parametrize("name", Callers.NAMES)
def test_each_caller_signs_with_its_own_profile_and_the_prompt_names_it(callers, name):
    dev = callers.dev
    client = dev.start_in_jail(f"""curl -s -X DELETE --aws-sigv4 "aws:amz:$AWS_REGION:s3" \\
        -u "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" -H 'x-amz-content-sha256: {hashlib.sha256().hexdigest()}' \\
        https://{AWS_HOST}/shop/db.dump""", **callers.options[name])
    request = dev.next_request(client)
    assert f"AWS profile {name}" in request["detail"]
    dev.jailctl("approve", str(request["id"]))
    assert "served" in client.communicate(timeout=PATIENCE)[0]
    keys = {"AKIADEV": "real-aws-dev", "AKIAPROD": "real-aws-prod"}
    assert signer(callers.server.requests[-1], keys) == f"AKIA{name.upper()}"

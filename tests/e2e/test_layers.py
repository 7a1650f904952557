"""[image] packages and setup, from a Debian repository on loopback."""
import json
import os
import signal
import threading
import types
from pathlib import Path

import pytest

import registries
from harness import JAILCTL, PATIENCE, wait_for
from web import Authority, Response, Server

ROOT = "mozilla/ISRG_Root_X1.crt"
SETUP = ("curl -fsS https://tools.test/tool >tool; curl -s https://project.test/ >refused; env >environment; "
         "ls -A /run/agent-jail/host/worktree >worktree; cat /usr/share/plain >after; "
         "sudo sh -c 'rm /usr/bin/nano; rm -r /etc/skel; mkdir /etc/skel'; "
         # With one certificate, as all of them take a minute without KVM.
         f"echo {ROOT} | sudo tee /etc/ca-certificates.conf; sudo update-ca-certificates; "
         "sudo curl -fsS https://tools.test/tool")


def add_image(dev, name, **changes):
    """The real image under another name, with a description of its own."""
    real = Path(os.environ["JAIL_IMAGE"])
    folder = Path(dev.env["XDG_CACHE_HOME"]) / "agent-jail/images" / name
    folder.mkdir(exist_ok=True)
    for part in {"kernel", "initrd", "root.erofs"} - set(os.listdir(folder)):
        (folder / part).symlink_to(real / part)
    description = json.loads((real / "image.json").read_text())
    # The repository is not signed with Debian's keys, so the image's init is made to write a list that trusts it.
    source = "echo deb [trusted=yes] http://deb.debian.org/debian trixie main >/new/etc/apt/sources.list"
    description["cmdline"] += (" rdinit=/bin/busybox -- sh -c "
                               f"\"/bin/busybox sed -i '/^exec switch_root/i {source}' /init; exec /init\"")
    (folder / "image.json").write_text(json.dumps(description | changes))


@pytest.fixture(scope="module")
def web(shared):
    authority = Authority(shared.home)
    web = types.SimpleNamespace(held=threading.Event(), released=threading.Event())

    def tools(request):
        if request.path == "/hold":
            web.held.set()
            web.released.wait(PATIENCE)
        return Response(200, "a tool\n")
    with Server(registries.debian(shared, "plain"), "deb.debian.org") as web.debian, \
            Server(tools, "tools.test", authority=authority) as web.tools, \
            Server(tools, "project.test", authority=authority) as web.project:
        add_image(shared, "loopback")
        shared.env["REAL_TOKEN"] = "hunter2"
        shared.configure("[jail]\nimage = loopback\ncpus = 1\nmemory = 1G\n" + authority.settings() +
                         web.debian.settings() + web.tools.settings() +
                         "[secret shop]\nhosts = tools.test\nenv = SHOP_TOKEN\nhost-env = REAL_TOKEN\n")
        yield web
        web.released.set()
        shared.jailctl("image", "rm", "loopback")


def ask_for(dev, settings):
    (dev.cwd / ".agent-jail.conf").write_text(settings)
    return dev.jailctl("trust", "--yes").stdout


def layers(dev):
    return [row for row in dev.listing("image", "ls") if "+" in row["name"]]


def starts(dev):
    return sum(row["operation"] == "jail.start" for row in dev.listing("audit"))


@pytest.fixture(scope="module")
def first(shared, web):
    """What the first `run` says. Its jail keeps running."""
    ask_for(shared, f'[image]\npackages = plain\nsetup = "{SETUP}"\n' + web.project.settings())
    return shared.jailctl("run", "--detach", "--", "sleep", "infinity")


@pytest.fixture
def dev(shared, web):
    settings = shared.cwd / ".agent-jail.conf"
    before = settings.read_text() if settings.exists() else ""
    yield shared
    settings.write_text(before)


def test_the_jail_has_what_the_build_made(first, dev):
    assert "building a layer" in first.stderr and first.stdout.strip() == dev.listing("ls")[0]["name"]
    assert dev.in_jail("""cd; cat tool after; stat -c %U tool; dpkg-query -W plain
        find /etc/skel /etc/ca-certificates/update.d -mindepth 1; ! command -v nano""").stdout == (
        "a tool\nplain\nagent\nplain\t1.0+b1\n")
    [layer] = layers(dev)
    assert layer["name"].startswith("loopback+") and layer["content"] == f"plain; {SETUP}"
    assert 0 < layer["bytes"] < 5 << 20
    assert [row["detail"] for row in dev.listing("explain") if row["topic"] == "image"] == ["plain", SETUP]


def test_a_packages_service_can_be_started(first, dev):
    dev.in_jail("sudo start-stop-daemon --start --name none --startas /usr/bin/touch -- /run/started; ls /run/started")


def test_the_build_had_no_worktree_secret_or_host_of_the_project(first, dev, web):
    assert web.project.requests == [] and "jail: refused: GET https://project.test/" in first.stderr
    assert dev.in_jail("cd; cat worktree; grep -c SHOP_TOKEN environment || true; printenv SHOP_TOKEN | wc -l"
                       ).stdout == "0\n1\n"


def test_the_only_authority_is_this_jails(first, dev):
    dev.in_jail(f"cat $SSL_CERT_FILE /usr/share/ca-certificates/{ROOT} | diff - /etc/ssl/certs/ca-certificates.crt")


def test_the_same_recipe_is_not_built_again(first, dev, web):
    before = starts(dev), len(web.debian.requests)
    ask_for(dev, f'# reworded\n[image]\nsetup = "{SETUP}"\npackages = plain plain\n')
    assert dev.jailctl("image", "layer", "--if-missing").stderr == ""
    assert (starts(dev), len(web.debian.requests)) == before


def test_a_projects_layer_waits_for_trust(dev):
    (dev.cwd / ".agent-jail.conf").write_text("[image]\npackages = other\nsetup = true\n")
    result = dev.jailctl("image", "layer", check=False)
    assert result.returncode == 1 and "left out: [image] packages, [image] setup" in result.stderr
    assert "no [image] packages or setup" in result.stderr
    assert "[image] setup = true (runs once with sudo" in dev.jailctl("trust", "--yes").stdout


@pytest.mark.parametrize("word", ["-oX=1", "git-", "Git", "./x.deb", "a$(b)", "?essential", "git=", "x" * 200])
def test_a_word_that_is_no_package_is_refused(dev, word):
    (dev.cwd / ".agent-jail.conf").write_text(f"[image]\npackages = g++ libpq-dev=17.5-1 {word}\n")
    result = dev.jailctl("image", "layer", check=False)
    assert result.returncode == 1 and f'.agent-jail.conf:2: "{word[:9]}' in result.stderr
    assert "is not a Debian package" in result.stderr


def test_an_image_that_would_ignore_a_layer_is_refused(dev):
    add_image(dev, "older", **{"layer-base": None})
    ask_for(dev, "[image]\npackages = plain\n")
    result = dev.jailctl("image", "layer", "--image", "older", check=False)
    dev.jailctl("image", "rm", "older")
    assert result.returncode == 1 and 'the image "older" cannot take the packages' in result.stderr


@pytest.mark.slow
def test_the_second_start_boots_once_and_a_new_base_builds_again(first, dev):
    dev.jailctl("stop")
    before = starts(dev)
    assert dev.in_jail("cat ~/tool").stdout == "a tool\n" and starts(dev) == before + 1
    add_image(dev, "loopback", **{"layer-base": "rebuilt"})
    assert "building a layer" in dev.jailctl("image", "layer", "--if-missing").stderr and len(layers(dev)) == 2


@pytest.mark.slow
@pytest.mark.parametrize("settings, words", [
    ("packages = absent", "[image] packages could not be installed"),
    ("setup = ./scripts/setup.sh", "sees no worktree"),
    ("setup = cp $SSL_CERT_FILE mine.pem", "certificate authority, which no other jail has, to: /home/agent/mine.pem"),
])
def test_a_failed_build_starts_no_jail_and_leaves_nothing(dev, settings, words):
    dev.jailctl("stop", check=False)
    before = layers(dev)
    ask_for(dev, f"[image]\n{settings}\n")
    result = dev.in_jail("touch ran", check=False)
    assert result.returncode == 125 and words in result.stderr and not (dev.cwd / "ran").exists()
    assert layers(dev) == before and not (Path(dev.env["XDG_CACHE_HOME"]) / "agent-jail/installing/layer").exists()


@pytest.mark.slow
def test_a_killed_build_leaves_no_layer_and_the_next_one_works(dev, web):
    dev.jailctl("stop", check=False)
    before = layers(dev)
    ask_for(dev, "[image]\nsetup = curl -fsS https://tools.test/hold >held\n")
    client = dev.start(JAILCTL, "run", "true", start_new_session=True)
    wait_for(lambda: web.held.is_set() or client.poll() is not None, "the build")
    os.killpg(client.pid, signal.SIGKILL)
    client.wait()
    web.released.set()
    assert layers(dev) == before
    assert dev.in_jail("cat ~/held").stdout == "a tool\n"

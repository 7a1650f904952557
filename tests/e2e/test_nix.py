"""The flake's guest, built by real Nix and booted. small-nixpkgs stands in for nixpkgs, so the system is not NixOS:
it is a small store with systemd as its init, packed by the same scripts."""
import json
import os
import re
import shutil
import types
from pathlib import Path

import pytest

from harness import BUILD, Developer
from web import Authority, Response, Server

FLAKE = """{ outputs = _: let
  make = name: more: derivation ({ inherit name; system = "x86_64-linux"; builder = "/bin/bash"; } // more);
  script = builtins.toFile "greet" "#!/bin/sh\\necho hello";
  # The guest has no `install`, so it can only download this.
  tool = make "greet" { args = [ "-c" "/usr/bin/install -D ${script} $out/bin/greet; exit" ]; };
in {
  packages.x86_64-linux.tool = tool;
  devShells.x86_64-linux.default = make "shell" {
    outputs = [ "out" ];
    shellHook = "echo from the hook; PATH=${tool}/bin:$PATH; export SSL_CERT_FILE=/elsewhere";
  };
}; }"""


def with_nix(dev, *argv, **options):
    """Runs where /nix is this developer's own, and Nix has nothing to download from."""
    mounts = [word for name in "bin dev etc lib lib64 proc run sbin sys tmp usr var".split()
              for word in ("--dev-bind", f"/{name}", f"/{name}")]
    settings = "sandbox = false\nsubstituters =\nflake-registry = " + str(dev.home / "registry.json")
    settings += "\nbuild-users-group =\nexperimental-features = nix-command flakes"
    return dev.run("bwrap", *mounts, "--bind", dev.home / "nix", "/nix", *argv, env={"NIX_CONFIG": settings}, **options)


def write_module(dev, text):
    folder = dev.home / ".config/agent-jail/nixos"
    folder.mkdir(exist_ok=True)
    (folder / "configuration.nix").write_text(text)
    return folder


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    root = tmp_path_factory.mktemp("nix")
    dev = Developer(root, root / "cache")
    dev.new_project()
    (dev.home / "nix/store").mkdir(parents=True)
    (dev.home / "registry.json").write_text('{"version": 2, "flakes": []}')

    nixpkgs = shutil.copytree(Path(__file__).with_name("small-nixpkgs"), root / "nixpkgs")
    (nixpkgs / "debian-image").write_text(os.environ["JAIL_IMAGE"])
    dev.run("cp", "-al", BUILD, root / "build")
    path = root / "build/share/agent-jail/flake/flake.lock"
    lock = json.loads(path.read_text())
    lock["nodes"]["nixpkgs"]["locked"] = {
        "type": "path", "path": str(nixpkgs), "narHash": with_nix(dev, "nix", "hash", "path", nixpkgs).stdout.strip()}
    path.unlink()
    path.write_text(json.dumps(lock))

    key = root / "key"
    with_nix(dev, "nix-store", "--generate-binary-cache-key", "test-1", key, root / "key.pub")
    module = f"""_: {{ environment.variables.FROM_MODULE = "$HOME/go";
                       nix.settings.trusted-public-keys = "{(root / "key.pub").read_text()}"; }}"""
    write_module(dev, module)
    jailctl = root / "build/bin/jailctl"
    # Debian 12's Nix is too old for nixpkgs, but not for its stand-in.
    nix = dev.home / ".nix-profile/bin/nix"
    nix.parent.mkdir(parents=True)
    nix.write_text('#!/bin/sh\n[ "$1" = --version ] || exec /usr/bin/nix "$@"\ncat ~/nix-version\n')
    nix.chmod(0o755)
    (dev.home / "nix-version").write_text("nix (Nix) 2.26.3\n")
    with_nix(dev, jailctl, "image", "build")
    yield types.SimpleNamespace(dev=dev, jailctl=jailctl, key=key, link=root / "cache/agent-jail/images/nixos")
    dev.leave()


@pytest.fixture(scope="module")
def booted(built):
    """The developer, with a jail on the default image. Its cache.nixos.org is the folder ~/binary-cache."""
    dev = built.dev

    def serve(request):
        path = dev.home / "binary-cache" / request.path.lstrip("/")
        return Response(200, path.read_bytes()) if path.is_file() else Response(404)

    authority = Authority(dev.home / "authority")
    with Server(serve, "cache.nixos.org", authority=authority) as built.binary_cache:
        dev.configure(authority.settings() + "unknown = deny\n" + built.binary_cache.settings("methods = GET"))
        # The daemon starts here, and so sees /nix.
        with_nix(dev, built.jailctl, "run", "--detach", "--", "sleep", "infinity")
        yield dev


def test_systemd_runs_the_guest_with_the_users_module(booted):
    assert booted.in_jail("cat /proc/1/comm; echo $FROM_MODULE").stdout.split() == [
        "systemd", "/home/agent/go"]
    assert "/system.slice/jail-guest.service" in booted.in_jail("cat /proc/$PPID/cgroup").stdout
    assert "/home/agent/.nix-profile/bin" in booted.in_jail("echo $PATH").stdout.split(":")
    assert any("A small store" in row["summary"] for row in booted.listing("audit"))


def test_the_store_is_registered_and_takes_a_path_that_the_host_never_sees(booted):
    def on_host():
        return {f"/nix/store/{path.name}" for path in (booted.home / "nix/store").iterdir()}

    closure = set(booted.in_jail("nix-store --query --requisites /run/current-system").stdout.split())
    assert len(closure) == 3 and closure < on_host()
    assert set(booted.in_jail("ls -d /nix/store/*").stdout.split()) == closure
    added = booted.in_jail("nix-store --add file").stdout.strip()
    assert booted.in_jail(f"cat {added}").stdout == "one\n"
    assert added not in on_host()


@pytest.mark.parametrize("version, is_used", [
    ("nix (Nix) 2.8.0", False), ("nix (Nix) 2.18.0", True), ("nix (Lix, like Nix) 2.93.1", True),
    ("nix (Determinate Nix 1.0) 2.28.3", True), ("", False)])
def test_only_a_nix_that_nixpkgs_accepts_is_chosen(built, version, is_used):
    (built.dev.home / "nix-version").write_text(version)
    assert ("Nix can build" in with_nix(built.dev, built.jailctl, "doctor", check=False).stdout) == is_used


def test_the_default_is_ones_own_nixos_then_the_packages_then_debian(built, tmp_path, cache):
    def default(dev):
        return re.search("ok +image +(.*)", with_nix(dev, built.jailctl, "doctor", check=False).stdout)[1]

    other = Developer(tmp_path, cache)
    (other.home / "nix").symlink_to(built.dev.home / "nix")
    assert default(other).startswith("Debian 13")
    shipped = built.jailctl.parents[1] / "share/agent-jail/images/nixos"
    shipped.parent.mkdir()
    shipped.symlink_to(os.readlink(built.link))
    assert default(other) == f"A small store for tests, in {shipped}"
    assert default(built.dev) == f"A small store for tests, in {built.link}"


def test_a_module_cannot_reach_into_a_worktree(built):
    dev, before = built.dev, os.readlink(built.link)
    planted = dev.cwd / "planted.nix"
    planted.write_text('builtins.trace "planted code ran" (_: { })')

    def refusal():
        result = with_nix(dev, built.jailctl, "image", "build", "nixos", check=False)
        assert result.returncode == 1 and "planted code ran" not in result.stderr
        assert os.readlink(built.link) == before
        return result.stderr

    folder = write_module(dev, f"import {planted}")
    assert "forbidden" in refusal()
    write_module(dev, "import ./link.nix")
    (folder / "link.nix").symlink_to(planted)
    assert "forbidden" in refusal()
    (folder / "link.nix").rename(folder / "configuration.nix")
    assert "symbolic link" in refusal()
    (folder / "configuration.nix").unlink()
    assert "cannot read" in refusal()


@pytest.mark.slow
def test_the_dev_shell_is_built_in_the_guest_from_the_binary_cache(built, booted):
    dev = booted
    (dev.cwd / "flake.nix").write_text(FLAKE)
    dev.sh("git add flake.nix; git commit -m flake; mkdir sub")
    with_nix(dev, "nix", "copy", "--to", f"file://{dev.home}/binary-cache?secret-key={built.key}", ".#tool")

    result = dev.jailctl("run", "-C", "sub", "--dev-shell", "default", "--", "sh", "-c",
                         'greet; cat; echo "$PWD $SSL_CERT_FILE" "$0"; exit 7', "a  $b", input="in\n", check=False)
    assert result.stdout == f"hello\nin\n{dev.cwd}/sub /run/agent-jail/ca.pem a  $b\n", result.stderr
    assert result.returncode == 7 and "from the hook" in result.stderr

    missing = dev.jailctl("run", "--dev-shell", "absent", "--", "echo", "ran", check=False)
    assert (missing.returncode, missing.stdout) == (125, "") and "--dev-shell none" in missing.stderr


@pytest.mark.slow
def test_the_steps_of_the_flakes_vm_check(built, booted):
    steps = Path(__file__).with_name("push-gate")
    booted.run("sh", steps, "small store", cwd=booted.home, env={"PATH": f"{built.jailctl.parent}:/usr/bin"})

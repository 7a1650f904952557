"""A real gnome-keyring, on a session bus of the test's own."""
import subprocess

from harness import start_bus, wait_for


def call_keyring(dev, env, path, *argv):
    return dev.run("dbus-send", "--print-reply", "--dest=org.freedesktop.secrets", "/org/freedesktop/secrets" + path,
                   *argv, env=env, check=False).stdout


def start_keyring(dev, name):
    folder = dev.home.parent / name
    folder.mkdir(mode=0o700)
    env = start_bus(dev)
    daemon = dev.start("gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets",
                       env=env | {"XDG_DATA_HOME": str(folder), "XDG_RUNTIME_DIR": str(folder)},
                       stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    daemon.stdin.write("password")
    daemon.stdin.close()
    daemon.stdin = None
    wait_for(lambda: "collection/login" in call_keyring(
        dev, env, "", "org.freedesktop.Secret.Service.ReadAlias", "string:default"), "the keyring")
    return env


def lock_keyring(dev, env):
    assert "collection/login" in call_keyring(dev, env, "", "org.freedesktop.Secret.Service.Lock",
                                              "array:objpath:/org/freedesktop/secrets/collection/login")

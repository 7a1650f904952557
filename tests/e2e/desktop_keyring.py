"""A real gnome-keyring, on a session bus of the test's own."""
import subprocess

from harness import wait_for


def start_bus(dev, folder):
    """Returns the variables that lead to it. It has no service folders, so it starts nothing of the machine's."""
    folder.mkdir(mode=0o700)
    (folder / "bus.conf").write_text(f"""<busconfig><listen>unix:dir={folder}</listen><policy context="default">
        <allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>""")
    bus = dev.start("dbus-daemon", "--nofork", "--print-address", f"--config-file={folder}/bus.conf",
                    stderr=subprocess.DEVNULL)
    return {"DBUS_SESSION_BUS_ADDRESS": bus.stdout.readline().strip()}


def call_keyring(dev, env, path, *argv):
    return dev.run("dbus-send", "--print-reply", "--dest=org.freedesktop.secrets", "/org/freedesktop/secrets" + path,
                   *argv, env=env, check=False).stdout


def start_keyring(dev, name):
    folder = dev.home.parent / name
    env = start_bus(dev, folder)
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

"""The real thing at each end: sshd as the remote, and dunst on a display and a bus of the test's own."""
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from harness import PATIENCE, start_bus, wait_for
from inside import start_daemon_without_dns
from raw_servers import TcpServer, read_head
from servers import serve_over_ssh

COMMIT = "git commit -q --allow-empty -m "


class Desktop:
    """dunst shows a notification's buttons in a menu on a middle click. Here the menu is a script."""

    def __init__(self, dev):
        self.dev = dev
        dev.env |= start_bus(dev)
        screen = dev.start("Xvfb", "-displayfd", "1", "-screen", "0", "900x400x24", "-nolisten", "tcp",
                           "-fbdir", dev.home, stderr=subprocess.DEVNULL)
        dev.env["DISPLAY"] = ":" + screen.stdout.readline().strip()
        dev.sh("""printf '#!/bin/sh\\ntee ~/offered | grep -f ~/choice\\n' >~/menu; chmod +x ~/menu""")
        (dev.home / "dunstrc").write_text(
            f"[global]\ndmenu = {dev.home}/menu\nmarkup = full\nwidth = 800\nheight = 380\norigin = top-left\n"
            "offset = 10x10\nfont = DejaVu Sans 11\n")
        dev.start("dunst", "-config", dev.home / "dunstrc", stdout=subprocess.DEVNULL)
        wait_for(lambda: self.control("count", "displayed", check=False) == "0", "dunst")

    def control(self, *argv, **options):
        return self.dev.run("dunstctl", *argv, **options).stdout.strip()

    def wait_until_showing(self, count):
        wait_for(lambda: self.control("count", "displayed") == str(count), f"{count} notifications")

    def click(self, button):
        self.dev.run("xdotool", "search", "--sync", "--onlyvisible", "--class", "dunst")
        self.dev.run("xdotool", "mousemove", "100", "30", "click", str(button))

    def choose(self, label):
        (self.dev.home / "choice").write_text(f"^#{label} \n")
        self.click(2)

    def last_closed(self):
        self.wait_until_showing(0)
        shown = json.loads(self.control("history"))["data"][0][0]
        return shown["summary"]["data"], shown["body"]["data"]

    def save_screenshot(self, name):
        if folder := os.environ.get("JAIL_SCREENSHOTS"):
            self.dev.run("xdotool", "search", "--sync", "--onlyvisible", "--class", "dunst", "sleep", "0.5")
            shutil.copy(self.dev.home / "Xvfb_screen0", Path(folder) / f"{name}.xwd")


def test_a_push_over_ssh_waits_for_the_notification(dev):
    url = serve_over_ssh(dev)
    desktop = Desktop(dev)
    dev.keep_jail("--name", "shop")
    key = (dev.home / ".ssh/id_ed25519").read_text().splitlines()[3]
    search = dev.jailctl("run", "sudo", "sh", "-c", """
        tee /root/control | grep -rlsF -f - /home /root /etc /run /tmp /var
        find / -xdev -name 'id_ed25519*'; echo ${SSH_AUTH_SOCK:-no-agent}""", input=key)
    assert search.stdout.split() == ["/root/control", "no-agent"]

    def ask(script):
        client = dev.start_in_jail(script)
        request = dev.next_request(client)
        desktop.wait_until_showing(1)
        return client, request

    before = dev.remote_refs()
    client, denied = ask("git fetch; " + COMMIT + "'Add a cart'; " +
                         COMMIT + r"'Show <b>totals</b> & \n tax'; git push")
    desktop.save_screenshot("push")
    dev.run("xdotool", "mousemove", "100", "30", "key", "Return", "space")
    desktop.choose("Deny")
    assert "denied by the user" in client.communicate(timeout=PATIENCE)[0] and dev.remote_refs() == before
    title, body = desktop.last_closed()
    assert title == "Push 2 commits to origin/main (jail shop)"
    assert url in body and "Add a cart" in body and "&lt;b&gt;totals&lt;/b&gt; &amp;" in body
    assert "default" not in (dev.home / "offered").read_text()

    client, approved = ask("git push")
    desktop.choose("Approve")
    assert client.wait(PATIENCE) == 0 and dev.remote_refs() == f"refs/heads/main {dev.sh('git rev-parse HEAD')}\n"
    desktop.wait_until_showing(0)
    assert [(row["request"], row["decision"], row["via"], row["actor"])
            for row in dev.listing("audit", "--kind", "push") if row["decision"]] == [
        (denied["id"], "denied", "notification", dev.sh("id -un")),
        (approved["id"], "approved", "notification", dev.sh("id -un"))]

    before = dev.remote_refs()
    client, dismissed = ask("git commit -q --amend --allow-empty -m 'Show totals'; git push --force")
    desktop.save_screenshot("force")
    desktop.click(1)
    next(line for line in client.stdout if "closed without an answer" in line)
    assert desktop.last_closed()[0] == "FORCE PUSH to origin/main (jail shop)"
    assert dev.listing("pending") == [dismissed] and dev.remote_refs() == before
    dev.jailctl("deny", str(dismissed["id"]))

    client, answered_elsewhere = ask("git push origin HEAD:refs/heads/other")
    dev.jailctl("deny", str(answered_elsewhere["id"]))
    desktop.wait_until_showing(0)


def test_a_server_without_buttons_shows_the_commands(dev):
    dev.env |= start_bus(dev)
    server = dev.start(sys.executable, Path(__file__).with_name("buttonless_server.py"), stderr=subprocess.DEVNULL)
    assert server.stdout.readline() == "ready\n"
    request = dev.push_approved(COMMIT + "'a < b'; git push & wait $!")
    shown = json.loads(server.stdout.readline())
    assert shown["actions"] == [] and f"jailctl approve {request['id']}" in shown["body"] and "a < b" in shown["body"]


def test_each_jail_uses_its_own_callers_ssh_agent(dev):
    serve_over_ssh(dev)
    dev.sh("git clone -q $(git remote get-url origin) ~/second; ssh-keygen -t ed25519 -N '' -C stranger -f ~/other")
    for name, key in [("shop", ".ssh/id_ed25519"), ("second", "other")]:
        agent = {"SSH_AUTH_SOCK": f"{dev.env['XDG_RUNTIME_DIR']}/{name}"}
        dev.start("ssh-agent", "-D", "-a", agent["SSH_AUTH_SOCK"]).stdout.readline()
        dev.run("ssh-add", dev.home / key, env=agent)
        dev.keep_jail("--name", name, env=agent, cwd=dev.home / name)
    dev.sh("rm ~/.ssh/id_ed25519*")
    assert "Permission denied" in dev.jailctl("exec", "second", "git", "fetch", check=False).stderr
    assert "ssh-agent: dev@laptop" in dev.push_approved(COMMIT + "x; git push")["detail"]


def test_a_notification_can_allow_a_host_for_the_jail(dev):
    desktop = Desktop(dev)
    with TcpServer(lambda stream: stream.sendall(read_head(stream) and b"HTTP/1.0 200 OK\r\n\r\nhello")) as proxy:
        dev.env["http_proxy"] = f"http://127.0.0.1:{proxy.port}"
        start_daemon_without_dns(dev)
        dev.keep_jail("--name", "shop")
        client = dev.start_in_jail("curl -s http://docs.example.org/guide; curl -s http://docs.example.org")
        request = dev.next_request(client)
        desktop.wait_until_showing(1)
        desktop.save_screenshot("network")
        desktop.choose("This jail")
        assert client.communicate(timeout=PATIENCE)[0].endswith("hellohello")
    offered = [line.split(" (")[0] for line in (dev.home / "offered").read_text().splitlines() if line[0] == "#"]
    assert sorted(offered) == ["#Always", "#Approve once", "#Deny", "#This jail"]
    assert [row["via"] for row in dev.listing("audit") if row["request"] == request["id"]] == [None, "notification"]


def test_tracked_files_that_stay_deleted_can_be_restored_from_a_notification(dev):
    desktop = Desktop(dev)
    dev.sh("""git branch bare; mkdir src '<b>docs' moved retired other staged; git switch -qc side
              touch other/a; git add .; git commit -qm side; git switch -q main
              echo one | tee src/{a,b,c} '<b>docs/a' moved/a retired/a staged/a {1..10}.txt; ln -s a src/link
              git add .; git commit -qm more""")
    dev.keep_jail("--name", "shop")
    dev.in_jail("""git switch -q side; git switch -q main; git mv moved elsewhere; git rm -qr retired
                   git commit -qm tidy; echo two >src/a; echo two >file; sleep 1; rm -r src '<b>docs'""")
    desktop.wait_until_showing(1)
    desktop.save_screenshot("deleted")
    assert dev.listing("pending") == []
    desktop.choose("Undo")
    undone, = wait_for(lambda: [row for row in dev.listing("audit", "--kind", "delete") if row["outcome"]], "the undo")
    assert undone["outcome"] == "succeeded", dev.jailctl("audit", "show", str(undone["id"])).stdout
    assert dev.sh("git status --short; cat src/link").splitlines() == ["M file", " M src/a", "two"]
    desktop.wait_until_showing(1)
    desktop.save_screenshot("restored")
    desktop.control("close")
    desktop.wait_until_showing(0)
    (result, _), (title, body) = [(shown["summary"]["data"], shown["body"]["data"])
                                  for shown in json.loads(desktop.control("history"))["data"][0]]
    assert (title, result) == ("Deleted 5 tracked files (jail shop)", "Restored 5 files (jail shop)")
    assert body.startswith("src/ (4 files)\n&lt;b&gt;docs/ (1 file)\n")

    dev.in_jail("git rm -qr staged")
    desktop.wait_until_showing(1)
    dev.in_jail("git commit -qm 'On record'")
    assert desktop.last_closed()[0] == "Deleted 1 tracked file (jail shop)"

    dev.in_jail("rm *.txt")
    assert "jail shop ended" in dev.jailctl("stop").stderr
    desktop.wait_until_showing(1)
    desktop.choose("Undo")
    wait_for(lambda: len(list(dev.cwd.glob("*.txt"))) == 10, "the undo")

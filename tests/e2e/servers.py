"""Real git servers on loopback."""
import getpass
import http.server
import socket
import subprocess
import threading

from harness import wait_for


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def serve_over_ssh(dev):
    """Makes `origin` a user@host:path remote that only the key in the developer's ~/.ssh opens."""
    server, ssh = dev.home / "sshd", dev.home / ".ssh"
    server.mkdir()
    ssh.mkdir(mode=0o700)
    dev.run("ssh-keygen", "-t", "ed25519", "-N", "", "-f", server / "host_key")
    dev.run("ssh-keygen", "-t", "ed25519", "-N", "", "-C", "dev@laptop", "-f", ssh / "id_ed25519")
    (server / "authorized_keys").write_text((ssh / "id_ed25519.pub").read_text())
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    (server / "config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {server}/host_key\nAuthorizedKeysFile {server}/authorized_keys\n"
        "PidFile none\nStrictModes no\nUsePAM no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
        "PermitUserRC no\n")
    dev.start("/usr/sbin/sshd", "-D", "-f", server / "config", "-E", server / "log", stdout=subprocess.DEVNULL)
    wait_for(lambda: accepts(port), "sshd")

    # ssh finds ~ in the account's entry and not in $HOME, so it is pointed at the developer's.
    (ssh / "known_hosts").write_text(f"[127.0.0.1]:{port} " + (server / "host_key.pub").read_text())
    (ssh / "config").write_text(f"Host forge\nHostName 127.0.0.1\nPort {port}\nIdentityFile {ssh}/id_ed25519\n"
                                f"UserKnownHostsFile {ssh}/known_hosts\n")
    dev.run("git", "config", "--global", "core.sshCommand", f"ssh -F {ssh}/config")
    url = f"{getpass.getuser()}@forge:{dev.remote}"
    dev.run("git", "remote", "set-url", "origin", url)
    return url


def serve_over_http(dev, required_headers):
    """Serves the developer's home with git's own backend, to requests that carry `required_headers`."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def answer(self):
            if any(self.headers.get(name) != value for name, value in required_headers.items()):
                self.wfile.write(b"HTTP/1.0 401 No\r\nWWW-Authenticate: Basic realm=git\r\n\r\n")
                return
            path, _, query = self.path.partition("?")
            request = {"GIT_PROJECT_ROOT": str(dev.home), "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "dev",
                       "REQUEST_METHOD": self.command, "PATH_INFO": path, "QUERY_STRING": query,
                       "CONTENT_TYPE": self.headers.get("Content-Type", "")}
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.wfile.write(b"HTTP/1.0 200 OK\r\n" +
                             dev.run("git", "http-backend", env=request, input=body, text=False).stdout)

        do_GET = do_POST = answer

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server

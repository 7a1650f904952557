"""Connections that start inside a jail, driven from the test. A relay in the guest, on a published port, connects to
any name that it is given, so a test can send exact bytes, or use a library that the guest lacks."""
import http.client
import socket
import ssl

from harness import BUILD, PATIENCE, wait_for

RELAY = """
import socket, threading
def copy(source, sink):
    try:
        while data := source.recv(1 << 16):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
    except OSError:
        for end in source, sink:
            try:
                end.shutdown(socket.SHUT_RDWR)
            except OSError:
                pass
def serve(test):
    host, port = test.recv(300).split()
    with test, socket.create_connection((host.decode(), int(port))) as out:
        for end in test, out:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        test.sendall(b"+")
        back = threading.Thread(target=copy, args=(out, test))
        back.start()
        copy(test, out)
        back.join()
listener = socket.create_server(("127.0.0.1", 7000), backlog=500)
while True:
    threading.Thread(target=serve, args=(listener.accept()[0],)).start()
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def start_daemon_without_dns(dev):
    """The few names that it knows lead to loopback."""
    files = {"hosts": "127.0.0.1 localhost inner.test inner.wild.test\n",
             "nsswitch.conf": "passwd: files\nhosts: files\n"}
    mounts = []
    for name, text in files.items():
        (dev.home / name).write_text(text)
        mounts += ["--ro-bind", dev.home / name, f"/etc/{name}"]
    dev.start("bwrap", "--dev-bind", "/", "/", *mounts, BUILD / "bin/jaild")
    wait_for(lambda: list(dev.runtime.glob("*/jaild.sock")), "the daemon")


class Inside:
    """Starts the developer's jail."""

    def __init__(self, dev, *options, **run_options):
        self.dev, self.port = dev, free_port()
        self.name = dev.jailctl("run", "--detach", "-p", f"{self.port}:7000", *options, "--", "python3", "-c", RELAY,
                                **run_options).stdout.strip()
        self.authority = dev.in_jail('cat "$SSL_CERT_FILE"').stdout
        wait_for(self.answers, "the relay")

    def answers(self):
        try:
            self.connect("localhost", 7000).close()
        except ConnectionError:
            return False
        return True

    def variable(self, name):
        return self.dev.in_jail(f'printf %s "${name}"').stdout

    def connect(self, host, port):
        stream = socket.create_connection(("127.0.0.1", self.port), timeout=PATIENCE)
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        stream.sendall(f"{host} {port}".encode())
        if stream.recv(1) != b"+":
            stream.close()
            raise ConnectionRefusedError(host)
        return stream

    def context(self, *protocols):
        context = ssl.create_default_context(cadata=self.authority)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        if protocols:
            context.set_alpn_protocols(protocols)
        return context

    def tls(self, host, *protocols, port=443):
        return self.context(*protocols).wrap_socket(self.connect(host, port), server_hostname=host)

    def http(self, host, port=443, tls=True):
        """An http.client connection that is never opened again."""
        connection = http.client.HTTPConnection(host, port)
        connection.default_port, connection.auto_open = 443 if tls else 80, False
        connection.sock = self.tls(host, port=port) if tls else self.connect(host, port)
        return connection

    def send(self, method, host, target="/", body=None, headers={}, **options):
        """Sends a request on a new connection, and does not wait for the answer."""
        connection = self.http(host, **options)
        connection.request(method, target, body, headers)
        return connection

    def ask(self, *arguments, **options):
        return answer(self.send(*arguments, **options))


def answer(connection):
    """The status and text of the response."""
    response = connection.getresponse()
    return response.status, response.read().decode()


def read_all(stream):
    with stream.makefile("rb") as file:
        return file.read()

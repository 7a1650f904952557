"""Web servers on loopback, under names that a jail reaches through its settings.

    authority = Authority(folder)
    api = Server(lambda request: Response(200, {"ok": True}), "api.test", authority=authority)
    dev.configure(authority.settings() + api.settings())
"""
import dataclasses
import datetime
import email.message
import http.server
import json
import socket
import ssl
import sys
import threading
import urllib.parse

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID


def subject(name):
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name[:64])])


class Authority:
    """A private certificate authority, such as a company has. Its certificate is the file `path`."""

    def __init__(self, folder, name="Test authority"):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.name = folder, name
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.path = folder / "authority.pem"
        usage = x509.KeyUsage(digital_signature=True, key_cert_sign=True, crl_sign=True, content_commitment=False,
                              key_encipherment=False, data_encipherment=False, key_agreement=False,
                              encipher_only=False, decipher_only=False)
        self.path.write_bytes(self.sign(name, self.key, [x509.BasicConstraints(ca=True, path_length=None), usage], []))

    def sign(self, name, key, critical, others):
        now = datetime.datetime.now(datetime.timezone.utc)
        builder = x509.CertificateBuilder(
            subject(self.name), subject(name), key.public_key(), x509.random_serial_number(),
            now - datetime.timedelta(days=1), now + datetime.timedelta(days=30))
        identifiers = [x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
                       x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key())]
        for extension in critical + others + identifiers:
            builder = builder.add_extension(extension, critical=extension in critical)
        return builder.sign(self.key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)

    def issue(self, *names):
        """Returns the paths of a new certificate for `names`, and of its key."""
        key = ec.generate_private_key(ec.SECP256R1())
        stem = f"{names[0]}-{x509.random_serial_number() % 10**9}"
        certificate_path, key_path = self.folder / f"{stem}.pem", self.folder / f"{stem}.key"
        certificate_path.write_bytes(self.sign(names[0], key, [x509.BasicConstraints(ca=False, path_length=None)], [
            x509.SubjectAlternativeName([x509.DNSName(name) for name in names]),
            x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])]))
        key_path.write_bytes(key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8,
                                               serialization.NoEncryption()))
        return certificate_path, key_path

    def context(self, *names):
        """The server's side of TLS for `names`."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*self.issue(*names))
        return context

    def settings(self):
        """Ends inside the [network] section, so more of its lines may follow."""
        return f"[network]\nca-file = {self.path}\n"


def pin(name, port, more=""):
    """The settings that send `name` to a port on loopback. They allow it too, unless `more` has methods or paths."""
    return f"[host {name}]\naddress = 127.0.0.1:{port}\n{more}\n"


@dataclasses.dataclass
class Request:
    method: str
    target: str
    headers: email.message.Message  # looked up in any case; a missing one is None
    body: bytes
    connection: int  # the same for requests that shared a connection

    @property
    def path(self):
        return self.target.partition("?")[0]

    @property
    def query(self):
        return dict(urllib.parse.parse_qsl(self.target.partition("?")[2], keep_blank_values=True))

    def json(self):
        return json.loads(self.body)


@dataclasses.dataclass
class Response:
    """`body` is bytes, text, a dict or list (sent as JSON), or an iterator of bytes or text. An iterator's pieces are
    sent as they come: as chunks, unless `headers` has a Content-Length."""
    status: int = 200
    body: object = b""
    headers: dict = dataclasses.field(default_factory=dict)


def as_bytes(piece):
    return piece.encode() if isinstance(piece, str) else piece


class Connection(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __getattr__(self, name):
        if name.startswith("do_"):
            return self.answer
        raise AttributeError(name)

    def log_message(self, *_):
        pass

    def read_exactly(self, size):
        if len(data := self.rfile.read(size)) < size:
            raise ConnectionError("the request was cut short")
        return data

    def read_body(self):
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            return self.read_exactly(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline().partition(b";")[0] or self.read_exactly(1), 16):
            chunks.append(self.read_exactly(size + 2)[:-2])
        while self.rfile.readline().strip():
            pass
        return b"".join(chunks)

    def answer(self):
        request = Request(self.command, self.requestline.split()[1], self.headers, self.read_body(),
                          self.client_address[1])
        self.server.requests.append(request)
        response = self.server.handler(request)
        body, headers = response.body, dict(response.headers)
        if isinstance(body, (dict, list)):
            body = json.dumps(body)
            headers.setdefault("Content-Type", "application/json")
        if isinstance(body, (str, bytes)):
            body = [as_bytes(body)]
            headers.setdefault("Content-Length", len(body[0]))
        if is_chunked := "Content-Length" not in headers:
            headers["Transfer-Encoding"] = "chunked"
        self.send_response(response.status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "HEAD" or response.status in (204, 304):
            return
        for piece in filter(None, map(as_bytes, body)):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece) if is_chunked else piece)
        if is_chunked:
            self.wfile.write(b"0\r\n\r\n")


class Server(http.server.ThreadingHTTPServer):
    """Answers each Request with the Response from `handler`, a thread to a connection, until it is closed or its
    `with` block ends. It speaks TLS if it is given an authority. `requests` has every whole request so far."""
    request_queue_size = socket.SOMAXCONN

    def __init__(self, handler, *names, authority=None):
        super().__init__(("127.0.0.1", 0), Connection)
        self.handler, self.names, self.requests = handler, names, []
        self.port = self.server_address[1]
        self.tls = authority and authority.context(*names)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def finish_request(self, request, client_address):
        with self.tls.wrap_socket(request, server_side=True) if self.tls else request as stream:
            super().finish_request(stream, client_address)

    def handle_error(self, request, client_address):
        if not isinstance(sys.exc_info()[1], (ConnectionError, ssl.SSLError)):
            super().handle_error(request, client_address)

    def settings(self, more=""):
        """Pins each name to this server; `more` is added to each [host] section."""
        return "".join(pin(name, self.port, more) for name in self.names)

    def close(self):
        self.shutdown()
        self.server_close()

    def __exit__(self, *_):
        self.close()

"""The benchmark's client, in the guest. For each line of orders it prints the seconds that each request took.
It does as little as it can beside TLS, since an emulated guest makes all work slow."""
import json
import os
import socket
import ssl
import sys
import time

context = ssl.create_default_context()
context.load_verify_locations("authority.pem")  # for the tunnel, where the server itself answers
buffer = bytearray(1 << 16)


def connect(host, port):
    plain = socket.create_connection((host, port))
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return context.wrap_socket(plain, server_hostname=host)


def get(stream, request, size):
    stream.sendall(request)
    start = b""
    while b"\r\n\r\n" not in start:
        start += (piece := stream.recv(4096))
        assert piece, "the connection ended"
    head, _, body = start.partition(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 200") and b"content-length: %d" % size in head.lower(), start
    size -= len(body)
    while size:
        size -= (count := stream.recv_into(buffer))
        assert count, "the body was cut short"


def measure(host, port, count, size, is_kept):
    credential = f"Authorization: Bearer {os.environ['TOKEN']}\r\n" if host == "secret.test" else ""
    request = f"GET /{size} HTTP/1.1\r\nHost: {host}\r\n{credential}\r\n".encode()
    stream, times = None, []
    for _ in range(count):
        start = time.perf_counter()
        stream = stream or connect(host, port)
        get(stream, request, size)
        times.append(time.perf_counter() - start)
        if not is_kept:
            stream = stream.close()
    return times


for line in sys.stdin:
    print(json.dumps(measure(**json.loads(line))), flush=True)

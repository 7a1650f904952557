"""Servers on loopback that speak something other than plain requests and responses."""
import select
import socket
import socketserver
import threading

import h2.config
import h2.connection
import h2.events

from web import pin


class TcpServer(socketserver.ThreadingTCPServer):
    """Calls `handler` with each connection, after TLS if it has a context."""
    daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(self, handler, tls=None):
        super().__init__(("127.0.0.1", 0), None)
        self.handler, self.tls, self.port = handler, tls, self.server_address[1]
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def finish_request(self, request, client_address):
        try:
            with self.tls.wrap_socket(request, server_side=True) if self.tls else request as stream:
                self.handler(stream)
        except OSError:
            pass

    def settings(self, name):
        return pin(name, self.port)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def echo(stream):
    while data := stream.recv(1 << 16):
        stream.sendall(data)


def read_head(stream):
    head = b""
    while not head.endswith(b"\r\n\r\n") and (byte := stream.recv(1)):
        head += byte
    return head.decode()


def join(first, second):
    others = {first: second, second: first}
    while data := (ready := select.select(others, [], [])[0][0]).recv(1 << 16):
        others[ready].sendall(data)


class Http2:
    """Either end of an HTTP/2 connection."""

    def __init__(self, stream, is_client):
        self.stream, self.events = stream, []
        self.h2 = h2.connection.H2Connection(h2.config.H2Configuration(is_client, header_encoding="utf-8"))
        self.h2.initiate_connection()

    def request(self, method, host, path, *headers, end=True):
        number = self.h2.get_next_available_stream_id()
        self.h2.send_headers(number, [(":method", method), (":scheme", "https"), (":authority", host),
                                      (":path", path), *headers], end_stream=end)
        self.flush()
        return number

    def flush(self):
        self.stream.sendall(self.h2.data_to_send())

    def next(self, kind=h2.events.Event, number=None):
        """Takes the first event of this kind, for this stream if one is named."""
        while True:
            for event in self.events:
                if isinstance(event, kind) and number in (None, getattr(event, "stream_id", None)):
                    self.events.remove(event)
                    return event
            self.flush()
            if not (data := self.stream.recv(1 << 16)):
                raise ConnectionError("the connection ended")
            for event in self.h2.receive_data(data):
                self.events.append(event)
                if isinstance(event, h2.events.DataReceived):
                    self.h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)

    def status(self, number):
        return int(dict(self.next(h2.events.ResponseReceived, number).headers)[":status"])


def grpc_echo(stream):
    """Answers each message of a call as it comes, and ends the call with trailers."""
    peer = Http2(stream, is_client=False)
    while event := peer.next():
        if isinstance(event, h2.events.RequestReceived):
            peer.h2.send_headers(event.stream_id, [(":status", "200"), ("seen-te", dict(event.headers).get("te", ""))])
        elif isinstance(event, h2.events.DataReceived) and event.data:
            peer.h2.send_data(event.stream_id, event.data.upper())
        elif isinstance(event, h2.events.StreamEnded):
            peer.h2.send_headers(event.stream_id, [("grpc-status", "0")], end_stream=True)

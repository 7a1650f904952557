"""What the gateway does with the bytes of allowed connections. One jail serves all of these."""
import asyncio
import base64
import contextlib
import gzip
import hashlib
import http.client
import os
import queue
import socket
import ssl
import threading
import types

import h2.errors
import h2.events
import pytest
import websockets

from harness import PATIENCE, descendants, wait_for
from inside import Inside, answer, read_all
from raw_servers import Http2, TcpServer, echo, grpc_echo, read_head
from web import Authority, Response, Server, pin

TOKEN = "real-token-4f9a2c7e1b"


def reflect(request):
    """The worst server: it sends the credential back in every way."""
    credential = request.headers["Authorization"] or TOKEN
    body = f"<{credential}> {base64.b64encode(TOKEN.encode()).decode()}"
    headers = {"Seen": credential, "Set-Cookie": "session=fresh"}
    if request.path == "/gzip":
        return Response(200, gzip.compress(body.encode() * 20000), headers | {"Content-Encoding": "gzip"})
    if request.path == "/brotli":
        return Response(200, body, {"Content-Encoding": "br"})
    return Response(200, iter(body), headers)


def greet(stream):
    stream.sendall(b"220 hello\r\n")
    echo(stream)


def cut_short(stream):
    read_head(stream)
    stream.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\npart\r\n")


def until_close(stream):
    read_head(stream)
    stream.sendall(b"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.0 200 OK\r\n\r\nall of it")


def answer_one_and_go_away(stream):
    peer = Http2(stream, is_client=False)
    first = peer.next(h2.events.RequestReceived).stream_id
    peer.h2.send_headers(first, [(":status", "200")], end_stream=True)
    peer.next(h2.events.RequestReceived)
    peer.h2.close_connection(last_stream_id=first)
    peer.flush()
    read_all(stream)


def count_upload(progress):
    def handle(stream):
        read_head(stream)
        while data := stream.recv(1 << 16):
            progress.put(data)
    return handle


def start_websocket_server(context):
    async def shout(connection, *_):
        async for message in connection:
            await connection.send(message.upper())

    async def start():
        return await websockets.serve(shout, "127.0.0.1", 0, ssl=context)

    loop = asyncio.new_event_loop()
    port = loop.run_until_complete(start()).sockets[0].getsockname()[1]
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return port


@pytest.fixture(scope="module")
def net(shared):
    authority, stranger = Authority(shared.home / "ca"), Authority(shared.home / "other", "Stranger")
    net = types.SimpleNamespace(events=queue.Queue(), upload=queue.Queue())

    def site(request):
        if request.path == "/events":
            return Response(200, iter(lambda: net.events.get(timeout=PATIENCE), None))
        if request.path == "/moved":
            return Response(302, "", {"Location": "https://api.test/"})
        return Response(200, hashlib.sha256(request.body).hexdigest() if request.body else "hello")

    grpc = authority.context("grpc.test", "away.test")
    grpc.set_alpn_protocols(["h2"])
    with contextlib.ExitStack() as stack:
        start = stack.enter_context
        net.site = start(Server(site, "site.test", "docs.test", authority=authority))
        net.plain = start(Server(site, "plain.test"))
        net.api = start(Server(reflect, "api.test", authority=authority))
        net.forged = start(Server(site, "forged.test", "cluster.test", authority=stranger))
        raw = {"grpc.test": TcpServer(grpc_echo, grpc), "mail.test:2525": TcpServer(greet),
               "cache.test:6380": TcpServer(echo, authority.context("cache.test")), "cut.test": TcpServer(cut_short),
               "clear.test:50051": TcpServer(grpc_echo), "away.test": TcpServer(answer_one_and_go_away, grpc),
               "old.test": TcpServer(until_close), "upload.test": TcpServer(count_upload(net.upload))}
        shared.configure(
            authority.settings() + "unknown = deny\n" + net.plain.settings() + net.api.settings() +
            pin("site.test", net.site.port) + pin("site.test:8443", net.site.port) +
            pin("docs.test", net.site.port, "methods = GET; UPGRADE\npaths = /public") +
            pin("misnamed.test", net.site.port) +
            pin("forged.test", net.forged.port) + pin("cluster.test", net.forged.port, f"ca-file = {stranger.path}") +
            pin("chat.test", start_websocket_server(authority.context("chat.test"))) +
            "".join(start(server).settings(name) for name, server in raw.items()) +
            "[secret api]\nhosts = api.test; far.test\nenv = API_TOKEN\nhost-env = REAL\n"
            "[secret aws]\ntype = aws\nhosts = api.test\n")
        net.inside = Inside(shared, env={"REAL": TOKEN, "AWS_ACCESS_KEY_ID": "AKIAREALREALREALREAL",
                                         "AWS_SECRET_ACCESS_KEY": "real-secret-key"})
        net.bearer = {"Authorization": "Bearer " + net.inside.variable("API_TOKEN")}
        yield net


def exchange(net, request, host="site.test"):
    stream = net.inside.tls(host)
    stream.sendall(request)
    return read_all(stream).decode()


def test_a_kept_connection_is_kept_at_both_ends(net):
    connection = net.inside.http("site.test")
    for method, expected in ("GET", "hello"), ("HEAD", ""), ("GET", "hello"):
        connection.request(method, "/@shop%2fui?a=%20")
        assert answer(connection) == (200, expected)
    assert [request.target for request in net.site.requests[-3:]] == ["/@shop%2fui?a=%20"] * 3
    assert len({request.connection for request in net.site.requests[-3:]}) == 1


def test_plain_http_and_other_ports_work(net):
    assert net.inside.ask("GET", "plain.test", port=80, tls=False) == (200, "hello")
    assert net.inside.ask("GET", "site.test", port=8443) == (200, "hello")


def test_each_request_on_a_connection_is_checked(net):
    connection = net.inside.http("docs.test")
    count = len(net.site.requests)
    for method, target, status in (("GET", "/public/a", 200), ("GET", "/private", 403), ("POST", "/public/a", 403),
                                   ("GET", "/public/../private", 403), ("GET", "/public/b", 200)):
        connection.request(method, target)
        assert answer(connection)[0] == status
    assert [request.target for request in net.site.requests[count:]] == ["/public/a", "/public/b"]


def test_pipelined_requests_are_checked_one_by_one(net):
    text = exchange(net, b"GET /public HTTP/1.1\r\nHost: docs.test\r\n\r\n"
                    b"GET /private HTTP/1.1\r\nHost: docs.test\r\nConnection: close\r\n\r\n", "docs.test")
    assert text.startswith("HTTP/1.1 200 OK") and "HTTP/1.1 403 Forbidden" in text


@pytest.mark.parametrize("head, status", [
    (b"Host: docs.test", 403),
    (b"Host: site.test:8443", 403),
    (b"Host: site.test\r\nHost: docs.test", 400),
    (b"Accept: */*", 403),
    (b"Host: site.test\r\nContent-Length: 4\r\nTransfer-Encoding: chunked", 400),
    (b"Host: site.test\r\nContent-Length: 4\r\nContent-Length: 5", 400),
    (b"Host: site.test\r\nContent-Length: +4", 400),
    (b"Host: site.test\r\nTransfer-Encoding: gzip, chunked", 400),
    (b"Host: site.test\r\nTransfer-Encoding : chunked", 400),
    (b"Host: site.test\r\nA: b\0c", 400),
    (b"Host: site.test\r\nX-HTTP-Method-Override: DELETE", 403),
    (b"Host: site.test\r\nLong: " + b"x" * 70000, 431),
    (b"Host: site.test" + b"\r\nA: b" * 300, 431),
], ids=lambda value: repr(value)[-40:])
def test_an_ambiguous_or_oversized_request_is_refused(net, head, status):
    count = len(net.site.requests)
    text = exchange(net, b"POST / HTTP/1.1\r\nConnection: close\r\n" + head + b"\r\n\r\n")
    assert text.startswith(f"HTTP/1.1 {status} ") and "agent-jail: refused" in text
    assert len(net.site.requests) == count


@pytest.mark.parametrize("line, status", [
    (b"GET https://docs.test/private", 400), (b"CONNECT docs.test:443", 405), (b"TRACE /", 405),
    (b"GET /" + b"a" * 20000, 414), (b"POST /shop.git/git-receive-pack", 403),
], ids=lambda value: repr(value)[:40])
def test_a_request_that_asks_for_no_plain_path_is_refused(net, line, status):
    assert exchange(net, line + b" HTTP/1.1\r\nHost: site.test\r\nConnection: close\r\n\r\n")[9:12] == str(status)


def test_the_name_in_tls_must_be_the_one_looked_up(net, shared):
    context = net.inside.context()
    context.check_hostname = False
    stream = context.wrap_socket(net.inside.connect("site.test", 443), server_hostname="docs.test")
    count = len(net.site.requests)
    with contextlib.suppress(OSError):
        stream.sendall(b"GET / HTTP/1.1\r\nHost: site.test\r\n\r\n")
        assert stream.recv(100) == b""
    assert len(net.site.requests) == count
    assert "its TLS asks for docs.test" in shared.listing("audit", "--kind", "network")[-1]["summary"]


def test_case_and_a_trailing_dot_are_the_same_name(net):
    stream = net.inside.context().wrap_socket(net.inside.connect("SITE.Test.", 443), server_hostname="site.test")
    stream.sendall(b"GET / HTTP/1.1\r\nHost: Site.TEST.\r\nConnection: close\r\n\r\n")
    assert read_all(stream).endswith(b"hello")
    assert net.site.requests[-1].headers["Host"] == "site.test"


def test_an_upgrade_to_http2_in_the_clear_is_dropped(net):
    headers = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": ""}
    assert net.inside.ask("GET", "plain.test", headers=headers, port=80, tls=False) == (200, "hello")
    assert net.plain.requests[-1].headers["Upgrade"] is None


def test_an_upgrade_does_not_hide_the_method(net):
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket"}
    assert [net.inside.ask(method, "docs.test", "/public", headers=upgrade)[0] for method in ("GET", "DELETE")] == [
        200, 403]


def test_a_redirect_is_passed_on_and_not_followed(net):
    count = len(net.api.requests)
    assert net.inside.ask("GET", "site.test", "/moved")[0] == 302
    assert len(net.api.requests) == count


@pytest.mark.parametrize("host", ["forged.test", "misnamed.test"])
def test_a_server_with_the_wrong_certificate_gets_no_request(net, host):
    status, text = net.inside.ask("GET", host, "/never")
    assert status == 502 and f"does not accept the certificate of {host}" in text
    assert all(request.target != "/never" for request in net.forged.requests + net.site.requests)


def test_a_host_can_have_an_authority_of_its_own(net):
    assert net.inside.ask("GET", "cluster.test") == (200, "hello")


def test_events_arrive_one_by_one(net):
    net.events.put("data: 1\n\n")
    response = net.inside.send("GET", "site.test", "/events").getresponse()
    assert response.read(9) == b"data: 1\n\n"
    net.events.put("data: 2\n\n")
    assert response.read(9) == b"data: 2\n\n"
    net.events.put(None)
    assert response.read() == b""


def test_an_upload_is_streamed(net):
    stream = net.inside.connect("upload.test", 80)
    stream.sendall(b"PUT / HTTP/1.1\r\nHost: upload.test\r\nContent-Length: 9000000000\r\n\r\nthe start")
    assert net.upload.get(timeout=PATIENCE) == b"the start"
    stream.close()


@pytest.mark.parametrize("is_chunked", [False, True])
def test_a_large_upload_arrives_whole(net, is_chunked):
    body = os.urandom(8 << 20)
    sent = iter([body[:5], body[5:]]) if is_chunked else body
    assert net.inside.ask("PUT", "site.test", body=sent) == (200, hashlib.sha256(body).hexdigest())


def test_a_client_that_waits_to_continue_is_told_to(net):
    stream = net.inside.tls("site.test")
    stream.sendall(b"PUT / HTTP/1.1\r\nHost: site.test\r\nContent-Length: 1\r\nExpect: 100-continue\r\n\r\n")
    assert read_head(stream).startswith("HTTP/1.1 100 ")
    stream.sendall(b"x")
    assert read_head(stream).startswith("HTTP/1.1 200 ")


def test_a_response_that_is_cut_looks_cut(net):
    with pytest.raises(http.client.IncompleteRead):
        net.inside.ask("GET", "cut.test", port=80, tls=False)
    assert net.inside.ask("GET", "old.test", port=80, tls=False) == (200, "all of it")


def test_a_client_may_close_its_side_and_still_get_the_answer(net):
    stream = net.inside.connect("plain.test", 80)
    stream.sendall(b"GET / HTTP/1.0\r\nHost: plain.test\r\n\r\n")
    stream.shutdown(socket.SHUT_WR)
    assert read_all(stream).endswith(b"\r\n\r\nhello")


def test_a_websocket_works_both_ways(net):
    async def talk():
        async with websockets.connect("wss://chat.test/", sock=net.inside.connect("chat.test", 443),
                                      ssl=net.inside.context(), server_hostname="chat.test") as connection:
            for message in "one", "two" * 100000:
                await connection.send(message)
                assert await connection.recv() == message.upper()
    asyncio.run(talk())


def test_a_grpc_call_streams_both_ways_and_ends_in_trailers(net):
    client = Http2(net.inside.tls("grpc.test", "h2"), is_client=True)
    calls = [client.request("POST", "grpc.test", "/shop.Cart/Talk", ("te", "trailers"), end=False) for _ in range(2)]
    for call in calls:
        assert dict(client.next(h2.events.ResponseReceived, call).headers)["seen-te"] == "trailers"
    for message in b"one", b"two":
        for call in reversed(calls):
            client.h2.send_data(call, message)
            assert client.next(h2.events.DataReceived, call).data == message.upper()
    client.h2.end_stream(calls[0])
    assert client.next(h2.events.TrailersReceived, calls[0]).headers == [("grpc-status", "0")]


def test_http2_without_tls_stays_http2(net):
    client = Http2(net.inside.connect("clear.test", 50051), is_client=True)
    call = client.request("POST", "clear.test:50051", "/shop.Cart/Talk")
    assert client.next(h2.events.TrailersReceived, call).headers == [("grpc-status", "0")]


def test_when_a_server_goes_away_a_read_is_repeated_and_the_rest_may_be(net):
    client = Http2(net.inside.tls("away.test", "h2"), is_client=True)
    assert [client.status(client.request("GET", "away.test", "/")) for _ in range(2)] == [200, 200]
    refused = client.next(h2.events.StreamReset, client.request("POST", "away.test", "/"))
    assert refused.error_code == h2.errors.ErrorCodes.REFUSED_STREAM


def test_http2_reaches_a_server_that_lacks_it_and_each_stream_is_checked(net):
    client = Http2(net.inside.tls("docs.test", "h2"), is_client=True)
    asked = [("docs.test", "/public", 200), ("docs.test", "/private", 403), ("site.test", "/public", 403)] * 8
    streams = [client.request("GET", host, path) for host, path, _ in asked]
    assert [client.status(stream) for stream in streams] == [status for _, _, status in asked]
    assert client.next(h2.events.DataReceived, streams[0]).data == b"hello"


def test_another_protocol_passes_on_a_port_that_a_rule_names(net):
    mail = net.inside.connect("mail.test", 2525)
    assert mail.recv(100) == b"220 hello\r\n"
    for stream in mail, net.inside.tls("cache.test", port=6380):
        stream.sendall(b"*1\r\n$4\r\nPING\r\n")
        assert stream.recv(100) == b"*1\r\n$4\r\nPING\r\n"


def test_another_protocol_does_not_pass_on_the_ports_of_the_web(net):
    count = len(net.plain.requests)
    stream = net.inside.connect("plain.test", 80)
    stream.sendall(b"SSH-2.0-OpenSSH_9.2\r\n")
    assert read_all(stream).startswith(b"HTTP/1.1 400 ")
    assert len(net.plain.requests) == count


@pytest.mark.parametrize("path", ["/", "/gzip"])
def test_an_echoed_credential_does_not_reach_the_guest(net, path):
    headers = net.bearer | {"Accept-Encoding": "gzip, br"}
    response = net.inside.send("GET", "api.test", path, headers=headers).getresponse()
    text = response.read().decode()
    assert net.api.requests[-1].headers["Authorization"] == f"Bearer {TOKEN}"
    assert text.count("<Bearer " + "*" * len(TOKEN) + ">") == (20000 if path == "/gzip" else 1)
    assert TOKEN not in text + str(response.headers) and base64.b64encode(TOKEN.encode()).decode() not in text
    assert response.headers["Set-Cookie"] is None


def test_a_credential_that_the_server_kept_is_not_given_to_an_anonymous_request(net):
    net.inside.ask("GET", "api.test", headers=net.bearer)
    status, text = net.inside.ask("GET", "api.test")
    assert status == 200 and "*" * len(TOKEN) in text and TOKEN not in text


def test_a_response_that_cannot_be_searched_is_withheld(net):
    status, text = net.inside.ask("GET", "api.test", "/brotli", headers=net.bearer)
    assert status == 502 and TOKEN not in text


def test_basic_is_decoded_and_swapped(net):
    def basic(password):
        return "Basic " + base64.b64encode(f"ada:{password}".encode()).decode()
    _, text = net.inside.ask("GET", "api.test", headers={"Authorization": basic(net.inside.variable("API_TOKEN"))})
    assert net.api.requests[-1].headers["Authorization"] == basic(TOKEN)
    assert basic(TOKEN) not in text


def test_a_placeholder_anywhere_else_is_plain_text(net):
    placeholder = net.bearer["Authorization"].split()[1]
    net.inside.ask("GET", "api.test", f"/?note={placeholder}", placeholder, net.bearer | {"Note": placeholder})
    seen = net.api.requests[-1]
    assert (seen.query["note"], seen.headers["Note"], seen.body.decode()) == (placeholder,) * 3
    net.inside.ask("GET", "site.test", headers=net.bearer)
    assert net.site.requests[-1].headers["Authorization"] == net.bearer["Authorization"]


def test_a_placeholder_without_tls_is_refused_with_advice(net):
    status, text = net.inside.ask("GET", "far.test", headers=net.bearer, port=80, tls=False)
    assert status == 403 and "Use https://" in text


def test_someone_elses_key_is_refused(net):
    count = len(net.api.requests)
    assert net.inside.ask("POST", "api.test", "/files", "loot", {"Authorization": "Bearer attackers-own"})[0] == 403
    assert len(net.api.requests) == count


def test_a_body_too_large_to_hold_is_refused_before_it_is_sent(net, shared):
    status, text = net.inside.ask("PUT", "api.test", headers=net.bearer | {"Content-Length": str((256 << 20) + 1)})
    assert status == 413 and "256 MiB" in text
    assert shared.listing("pending") == []


def test_a_program_with_a_trust_store_of_its_own_accepts_the_jail(net, shared):
    script = ("import certifi, ssl, urllib.request as web; own = ssl.create_default_context(cafile=certifi.where());"
              "print(certifi.__version__ > '2', web.urlopen('https://site.test', context=own).read())")
    assert shared.in_jail(f'cd /usr/lib/python3/dist-packages/pip/_vendor; rm -rf /tmp/own; mkdir /tmp/own;'
                          f'cp -r certifi /tmp/own; sed -i s/pip._vendor.certifi/certifi/ /tmp/own/certifi/*.py;'
                          f'PYTHONPATH=$PYTHONPATH:/tmp/own python3 -c "{script}"').stdout == "True b'hello'\n"


def test_a_program_that_does_not_trust_the_jail_is_told_what_to_do(net, shared):
    with pytest.raises(ssl.SSLCertVerificationError):
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_socket(net.inside.connect("site.test", 443),
                                                            server_hostname="site.test")
    wait_for(lambda: "$SSL_CERT_FILE" in shared.listing("audit", "--kind", "network")[-1]["summary"], "the log")


def test_the_gateway_has_no_network_and_no_home(net, shared):
    gateway, = (pid for pid, name in descendants(shared.daemon()).items() if name == "jail-gateway")
    with open(f"/proc/{gateway}/net/dev") as devices:
        assert [line.split(":")[0].strip() for line in devices if ":" in line] == ["lo"]
    assert os.path.exists(f"/proc/{gateway}/root/apis") and not os.path.exists(f"/proc/{gateway}/root{shared.home}")


def test_the_log_has_the_connections_and_no_secret(net, shared):
    net.inside.ask("GET", "api.test", headers=net.bearer)
    net.inside.ask("GET", "docs.test", "/private?password=hunter2")
    rows = shared.listing("audit", "--kind", "network")
    assert [(row["target"], row["decision"]) for row in rows[-2:]] == [("api.test:443", "allowed"),
                                                                       ("docs.test:443", "refused")]
    log = b"".join(path.read_bytes() for path in shared.state.glob("audit.db*"))
    assert b"docs.test/private" in log and b"hunter2" not in log and TOKEN.encode() not in log

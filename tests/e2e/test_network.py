"""Who decides where a jail may go: rules, prompts and grants. Hosts that no rule names are reached through a company
proxy of the test's own, and the daemon has no DNS, so nothing leaves this machine."""
import base64
import contextlib
import socket
import types

import pytest

from harness import JAILCTL, PATIENCE, wait_for
from inside import Inside, answer, free_port, read_all, start_daemon_without_dns
from raw_servers import TcpServer, echo, join, read_head
from web import Authority, Response, Server

NAMES = [f"{name}.test" for name in (
    "once", "burst", "denied", "always", "patient", "left", "timed", "revoked", "listed", "flagged", "a.wild", "inner")]


@pytest.fixture(scope="module")
def net(shared):
    authority = Authority(shared.home / "ca")
    net = types.SimpleNamespace(proxied=[])

    def proxy(stream):
        net.proxied.append(head := read_head(stream))
        if not head.startswith("CONNECT "):
            stream.sendall(b"HTTP/1.0 200 OK\r\n\r\n" + (head.encode() if "/quote" in head else b"proxied"))
            return
        with socket.create_connection(("127.0.0.1", (net.site if ":443 " in head else net.echo).port)) as server:
            stream.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            join(stream, server)

    def site(request):
        return Response(200, iter(lambda: b"x" * 1000, None) if request.path == "/endless" else "hello")

    with contextlib.ExitStack() as stack:
        net.site = stack.enter_context(Server(site, *NAMES, authority=authority))
        net.echo = stack.enter_context(TcpServer(echo))
        address = f"http://ada:p%40ss@127.0.0.1:{stack.enter_context(TcpServer(proxy)).port}"
        shared.env |= {"https_proxy": address, "HTTP_PROXY": address, "no_proxy": "example.org, inner.test",
                       "SSL_CERT_FILE": str(authority.path)}
        shared.configure(f"[network]\nallow = listed.test; *.wild.test; revoked.test; other.test:8080; "
                         f"inner.test:{net.site.port}\n"
                         f"deny = banned.test\n[service echo]\nport = 7007\naddress = 127.0.0.1:{net.echo.port}\n")
        start_daemon_without_dns(shared)
        net.inside = Inside(shared)
        yield net


def decide(dev, verb, *options):
    request = dev.next_request()
    dev.jailctl(verb, str(request["id"]), *options)
    return request


def is_cut(response):
    try:
        while response.read(1 << 20):
            pass
    except Exception as error:
        return not isinstance(error, TimeoutError)
    return False


def test_the_callers_proxy_and_trust_store_are_used(net):
    assert net.inside.ask("GET", "listed.test") == (200, "hello")
    assert net.inside.ask("GET", "listed.test", "/a?b", port=80, tls=False) == (200, "proxied")
    assert [head.split("\r\n")[0] for head in net.proxied[-2:]] == ["CONNECT listed.test:443 HTTP/1.1",
                                                                    "GET http://listed.test/a?b HTTP/1.1"]
    assert all("Basic " + base64.b64encode(b"ada:p@ss").decode() in head for head in net.proxied[-2:])


def test_the_proxys_password_stays_on_the_host(net, shared):
    assert "proxy" not in shared.in_jail("env").stdout.lower()
    assert "Proxy-Authorization: Basic ************\r\n" in net.inside.ask("GET", "listed.test", "/quote", port=80,
                                                                           tls=False)[1]


def test_the_proxy_is_asked_for_the_port_that_was_allowed(net):
    net.inside.ask("GET", "other.test", "/a", headers={"Host": "other.test"}, port=8080, tls=False)
    assert net.proxied[-1].startswith("GET http://other.test:8080/a ")


def test_a_wildcard_matches_whole_labels(net, shared):
    assert net.inside.ask("GET", "a.wild.test")[0] == 200
    connection = net.inside.send("GET", "evilwild.test")
    assert decide(shared, "deny")["target"] == "evilwild.test:443" and answer(connection)[0] == 403


def test_an_allowed_name_that_leads_to_loopback_is_refused(net, shared):
    counts = len(net.site.requests), len(net.proxied)
    for host, port in ("inner.test", net.site.port), ("inner.wild.test", 443):  # dialled, and by the proxy
        status, text = net.inside.ask("GET", host, port=port)
        assert status == 403 and "127.0.0.1" in text
        assert shared.listing("audit", "--kind", "network")[-1]["decision"] == "refused"
    assert (len(net.site.requests), len(net.proxied)) == counts


def test_once_covers_one_connection(net, shared):
    connection = net.inside.send("GET", "once.test", "/docs?token=x")
    request = decide(shared, "approve")
    assert [request[key] for key in ("kind", "target", "summary")] == ["network", "once.test:443",
                                                                       "Connect to once.test"]
    assert request["detail"].startswith("GET https://once.test/docs?…\n")
    assert answer(connection) == (200, "hello")
    connection.request("GET", "/more")
    assert answer(connection) == (200, "hello")

    another = net.inside.send("GET", "once.test")
    assert decide(shared, "deny")["id"] != request["id"]
    assert answer(another)[0] == 403


def test_a_burst_raises_one_prompt_and_the_answer_can_last(net, shared):
    connections = [net.inside.send("GET", "burst.test") for _ in range(12)]
    not_offered = shared.jailctl("approve", str(shared.next_request()["id"]), "--scope", "similar", check=False)
    assert not_offered.returncode == 1
    decide(shared, "approve", "--scope", "jail")
    assert [answer(connection) for connection in connections] == [(200, "hello")] * 12
    assert net.inside.ask("GET", "burst.test") == (200, "hello")
    rows = [row for row in shared.listing("audit", "--kind", "network") if row["target"] == "burst.test:443"]
    assert [row["decision"] for row in rows] == [None, "approved"] + ["allowed"] * 13


def test_a_denial_is_explained_and_not_asked_again(net, shared):
    connection = net.inside.send("GET", "denied.test")
    request = decide(shared, "deny", "--reason", "use the mirror")
    status, text = answer(connection)
    assert status == 403 and "denied by the user: use the mirror" in text
    status, text = net.inside.ask("GET", "denied.test")
    assert status == 403 and f"request {request['id']}" in text
    assert not any("denied.test" in head for head in net.proxied)


def test_a_client_that_gives_up_withdraws_its_request(net, shared):
    connection = net.inside.send("GET", "left.test")
    request = shared.next_request()
    connection.close()
    wait_for(lambda: not shared.listing("pending"), "the withdrawal")
    assert shared.jailctl("approve", str(request["id"]), check=False).returncode == 1
    assert shared.listing("audit", "--kind", "network")[-1]["decision"] == "withdrawn"
    assert not any("left.test" in head for head in net.proxied)


def test_another_client_is_still_asked_about_when_the_first_leaves(net, shared):
    first = net.inside.send("GET", "patient.test")
    request = shared.next_request()
    second = net.inside.send("GET", "patient.test")
    first.close()
    wait_for(lambda: [row for row in shared.listing("pending") if row["id"] != request["id"]], "a second prompt")
    decide(shared, "approve")
    assert answer(second) == (200, "hello")


def test_the_process_is_told_that_it_waits_and_why_it_was_refused(net, shared):
    client = shared.start_in_jail("curl -sf https://told.test")
    request = shared.next_request(client)
    assert client.stdout.readline().startswith(f"jail: waiting for approval {request['id']}: Connect to told.test.")
    shared.jailctl("deny", str(request["id"]))
    assert "denied by the user" in client.communicate(timeout=PATIENCE)[0]
    refused = shared.in_jail("curl -sf https://banned.test", check=False)
    assert refused.returncode == 22 and "jail: refused: GET https://banned.test/" in refused.stderr


def test_another_protocol_asks_too(net, shared):
    stream = net.inside.connect("db.test", 5432)
    stream.sendall(b"\0\0\0\x08")
    assert "not HTTP" in decide(shared, "approve")["detail"]
    assert stream.recv(10) == b"\0\0\0\x08"
    shared.jailctl("revoke", net.inside.name, "db.test")
    assert stream.recv(10) == b""


def test_a_grant_ends_with_its_connections(net, shared):
    waiting = net.inside.send("GET", "timed.test", "/endless")
    shared.next_request()
    shared.jailctl("allow", net.inside.name, "timed.test", "--for", "10m")
    response = waiting.getresponse()
    assert shared.listing("pending") == []
    bystander = net.inside.send("GET", "listed.test")
    assert response.status == 200 and answer(bystander)[0] == 200
    shared.jailctl("allow", net.inside.name, "timed.test", "--for", "1s")
    assert is_cut(response)
    bystander.request("GET", "/")
    assert answer(bystander)[0] == 200
    again = net.inside.send("GET", "timed.test")
    decide(shared, "deny")
    assert answer(again)[0] == 403


def test_revoking_cuts_connections_and_outranks_the_settings(net, shared):
    idle = net.inside.send("GET", "revoked.test")
    assert answer(idle)[0] == 200
    response = net.inside.send("GET", "revoked.test", "/endless").getresponse()
    shared.jailctl("revoke", net.inside.name, "revoked.test")
    assert is_cut(response)
    idle.request("GET", "/")
    status, text = answer(idle)
    assert status == 403 and "jailctl revoke" in text
    shared.jailctl("allow", net.inside.name, "revoked.test", "--for", "1m")
    assert net.inside.ask("GET", "revoked.test")[0] == 200


def test_a_run_that_joins_can_add_a_host(net, shared):
    assert shared.jailctl("run", "--allow", "flagged.test", "curl", "-s", "https://flagged.test").stdout == "hello"
    assert "--allow flagged.test" in shared.listing("audit", "--kind", "network")[-2]["summary"]


def test_a_service_is_the_only_way_to_the_hosts_loopback(net, shared):
    service = net.inside.connect("localhost", 7007)
    service.sendall(b"ping")
    service.shutdown(socket.SHUT_WR)
    assert read_all(service) == b"ping"
    forged = ("import socket as s; near, far = s.socketpair(); service = s.socket(s.AF_UNIX, s.SOCK_SEQPACKET);"
              "service.connect('/run/agent-jail/socket'); s.send_fds(service, [b'net'], [far.fileno()]); far.close();"
              f"near.sendall(b'%s {net.echo.port} 0\\n\\0ping'); print(near.recv(10))")
    for host in "localhost", "127.0.0.1":
        assert shared.in_jail(f'sudo python3 -c "{forged % host}"').stdout == "b''\n"
        row = shared.listing("audit", "--kind", "network")[-1]
        assert (row["target"], row["decision"]) == (f"{host}:{net.echo.port}", "refused")


def test_a_port_is_published_on_loopback_alone(net, shared):
    with open("/proc/net/tcp") as table:
        bound = [line.split()[1] for line in table if f":{net.inside.port:04X} 00000000:0000" in line]
    assert bound == [f"0100007F:{net.inside.port:04X}"]
    port = free_port()
    shared.jailctl("run", "-p", f"{port}:9", "--", "true")
    with socket.create_connection(("127.0.0.1", port), timeout=PATIENCE) as nobody_listens:
        assert nobody_listens.recv(1) == b""


@pytest.mark.parametrize("option, words", [(("-p", "80:http"), "is not PORT or HOSTPORT:PORT"),
                                           (("--allow", "@nope"), "--allow"),
                                           (("-p", "BUSY"), "Address already in use")])
def test_a_bad_option_is_named(net, shared, option, words):
    result = shared.run(JAILCTL, "run", option[0], option[1].replace("BUSY", str(net.echo.port)), "true", check=False)
    assert result.returncode == 125 and words in result.stderr


def test_always_outlasts_the_jail_and_a_policy_can_refuse_without_asking(net, shared):
    connection = net.inside.send("GET", "always.test")
    decide(shared, "approve", "--scope", "project")
    assert answer(connection)[0] == 200
    waiting = net.inside.send("GET", "wild.example.test")
    shared.next_request()
    shared.jailctl("stop")
    wait_for(lambda: not shared.listing("pending"), "the withdrawal")
    waiting.close()

    shared.configure("[network]\nunknown = deny\n")
    result = shared.in_jail("curl -s https://always.test; curl -s https://burst.test; curl -s http://always.test",
                            env={"HTTP_PROXY": "unknown://ada:hunter2@127.0.0.1"})
    assert result.stdout.startswith("helloagent-jail: refused: GET https://burst.test/")
    assert "through its proxy" in result.stdout
    assert "hunter2" not in result.stdout + result.stderr + shared.jailctl("audit").stdout

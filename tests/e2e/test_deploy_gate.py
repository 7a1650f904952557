"""Requests that carry a credential: what waits, what the approval covers, and what is logged."""
import hashlib
import threading
import types

import pytest

from harness import JAILCTL, PATIENCE, wait_for
from inside import Inside, answer
from raw_servers import Http2
from web import Authority, Response, Server


@pytest.fixture(scope="module")
def net(shared):
    authority = Authority(shared.home / "ca")
    net = types.SimpleNamespace(release=threading.Event())

    def api(request):
        if request.path == "/slow":
            net.release.wait(PATIENCE)
        return Response(404 if request.path == "/missing" else 200, "done")

    with Server(api, "api.test", "metered.test", "s3.test", "broken.test", authority=authority) as net.api:
        shared.configure(authority.settings() + net.api.settings() +
                         "[secret shop]\nhosts = api.test\nenv = SHOP\nhost-env = REAL\n"
                         "[secret metered]\nhosts = metered.test\nenv = METERED\nhost-env = REAL\nbudget = 3\n"
                         "[secret broken]\nhosts = broken.test\nenv = BROKEN\ncommand = false\n"
                         "[secret aws]\ntype = aws\nhosts = s3.test\n")
        net.inside = Inside(shared, env={"REAL": "real-token-4f9a2c7e1b", "AWS_ACCESS_KEY_ID": "AKIAREALREALREALREAL",
                                         "AWS_SECRET_ACCESS_KEY": "real-secret-key"})
        net.auth = {name: {"Authorization": "Bearer " + net.inside.variable(name)}
                    for name in ("SHOP", "METERED", "BROKEN")}
        net.s3 = {"Authorization": f"AWS4-HMAC-SHA256 Credential={net.inside.variable('AWS_ACCESS_KEY_ID')}/20260101/"
                                   "us-east-1/s3/aws4_request, SignedHeaders=host;x-amz-date, Signature=00",
                  "X-Amz-Date": "20260101T000000Z", "X-Amz-Content-Sha256": "UNSIGNED-PAYLOAD"}
        yield net


def change(net, method, target, body=None):
    return net.inside.send(method, "api.test", target, body, net.auth["SHOP"])


def upload(net, key, method="PUT"):
    return net.inside.send(method, "s3.test", f"/shop-prod/{key}", "content" if method == "PUT" else None, net.s3)


def rows_of(dev, request):
    return [(row["decision"], row["outcome"]) for row in dev.listing("audit") if row["request"] == request["id"]]


def arrived(net, path):
    return [request for request in net.api.requests if request.path == path]


def test_a_read_passes(net, shared):
    assert answer(change(net, "GET", "/orders")) == (200, "done")
    assert shared.listing("audit", "--kind", "deploy") == []


def test_one_approval_sends_the_frozen_request_once(net, shared):
    body = b'{"version": "1.4.0 \x1b[2J"}'
    connection = change(net, "POST", "/releases", iter([body[:9], body[9:]]))
    request = shared.next_request()
    assert request["kind"] == "deploy" and request["choices"] == [] and "secret shop" in request["detail"]
    assert hashlib.sha256(body).hexdigest() in request["detail"] and "1.4.0 \\x1b[2J" in request["detail"]
    assert arrived(net, "/releases") == []
    assert "The server answered 200" in shared.jailctl("approve", str(request["id"])).stderr
    assert answer(connection) == (200, "done")
    assert [seen.body for seen in arrived(net, "/releases")] == [body]
    assert rows_of(shared, request) == [(None, None), ("approved", None), (None, "succeeded")]

    connection.request("POST", "/releases", body, net.auth["SHOP"])
    shared.jailctl("deny", str(shared.next_request()["id"]))
    assert answer(connection)[0] == 403 and len(arrived(net, "/releases")) == 1


def test_equal_requests_at_once_are_approved_one_by_one(net, shared):
    connections = [change(net, "POST", "/twice", "same") for _ in range(2)]
    shared.jailctl("approve", str(shared.next_request()["id"]))
    shared.jailctl("deny", str(shared.next_request()["id"]))
    assert sorted(answer(connection)[0] for connection in connections) == [200, 403]
    assert len(arrived(net, "/twice")) == 1


def test_a_deletion_has_its_own_kind_and_its_outcome_is_logged(net, shared):
    connection = change(net, "DELETE", "/missing")
    request = shared.next_request()
    assert (request["kind"], request["destructive"]) == ("delete", True)
    shared.jailctl("approve", str(request["id"]))
    assert answer(connection)[0] == 404 and rows_of(shared, request)[-1] == (None, "failed")


def test_a_request_whose_client_gave_up_is_never_sent(net, shared):
    connection = change(net, "POST", "/late", "x")
    request = shared.next_request()
    connection.close()
    wait_for(lambda: not shared.listing("pending"), "the withdrawal")
    assert shared.jailctl("approve", str(request["id"]), check=False).returncode == 1
    assert rows_of(shared, request) == [(None, None), ("withdrawn", None)] and arrived(net, "/late") == []


def test_with_no_response_the_outcome_is_unknown(net, shared):
    connection = change(net, "POST", "/slow", "x")
    request = shared.next_request()
    approval = shared.start(JAILCTL, "approve", str(request["id"]))
    wait_for(lambda: arrived(net, "/slow"), "the request")
    connection.close()
    assert approval.wait(PATIENCE) == 1 and rows_of(shared, request)[-1] == (None, "unknown")
    net.release.set()


def test_a_waiting_stream_holds_up_no_other_and_a_reset_withdraws_it(net, shared):
    client = Http2(net.inside.tls("api.test", "h2"), is_client=True)
    credential = ("authorization", net.auth["SHOP"]["Authorization"])
    waiting = client.request("POST", "api.test", "/reset", credential)
    request = shared.next_request()
    assert client.status(client.request("GET", "api.test", "/orders", credential)) == 200
    client.h2.reset_stream(waiting)
    client.flush()
    wait_for(lambda: rows_of(shared, request)[-1] == ("withdrawn", None), "the withdrawal")


def test_a_host_revoked_during_the_prompt_is_not_reached(net, shared):
    connection = change(net, "POST", "/revoked", "x")
    request = shared.next_request()
    shared.jailctl("revoke", net.inside.name, "api.test")
    assert shared.jailctl("approve", str(request["id"]), check=False).returncode == 1
    assert answer(connection)[0] == 403 and arrived(net, "/revoked") == []
    shared.jailctl("allow", net.inside.name, "api.test")


def test_a_grant_covers_one_operation_on_one_prefix(net, shared):
    connections = [upload(net, f"site/{number}.html") for number in range(10)]
    request = shared.next_request()
    assert "aws.s3.PutObject on shop-prod/site/*" in request["choices"][0]["meaning"]
    shared.jailctl("approve", str(request["id"]), "--scope", "similar")
    connections.append(upload(net, "site/later/a.css"))
    assert [answer(connection)[0] for connection in connections] == [200] * 11
    rows = [row for row in shared.listing("audit", "--kind", "deploy") if row["operation"] == "aws.s3.PutObject"]
    assert [row["via"] for row in rows if row["decision"]] == ["jailctl"] + ["grant"] * 10

    for key, method in ("site-old/a", "PUT"), ("site/../db.dump", "PUT"), ("site/1.html", "DELETE"):
        connection = upload(net, key, method)
        request = shared.next_request()
        shared.jailctl("deny", str(request["id"]))
        assert answer(connection)[0] == 403
    assert (request["summary"], request["choices"]) == ("Delete S3 object shop-prod/site/1.html", [])


def test_a_batch_that_is_denied_stops_asking(net, shared):
    for number in range(3):
        connection = upload(net, f"junk/{number}")
        shared.jailctl("deny", str(shared.next_request()["id"]))
        assert answer(connection)[0] == 403
    status, text = answer(upload(net, "junk/more"))
    assert status == 403 and "denied this several times" in text


def test_a_budget_bounds_even_reads(net, shared):
    def read():
        return net.inside.send("GET", "metered.test", "/metered", headers=net.auth["METERED"])

    for verb, status, count in ("approve", 200, 4), ("deny", 403, 6):
        while len(arrived(net, "/metered")) % 3 or not arrived(net, "/metered"):
            assert answer(read())[0] == 200
        connection = read()
        request = shared.next_request()
        assert request["summary"] == "Allow 3 more requests with the secret metered"
        shared.jailctl(verb, str(request["id"]))
        assert answer(connection)[0] == status and len(arrived(net, "/metered")) == count


def test_nobody_is_asked_about_a_request_whose_secret_cannot_be_had(net):
    status, text = net.inside.ask("POST", "broken.test", "/broken", "x", net.auth["BROKEN"])
    assert status == 403 and "cannot get the secret broken" in text and arrived(net, "/broken") == []

"""A stand-in for the agents' OAuth providers. It checks PKCE, rotates refresh tokens, and ends a login whose refresh
token is used twice."""
import base64
import hashlib
import json
import secrets
import time
import urllib.parse

from web import Response, Server

CLAUDE, CHATGPT, API = "platform.claude.com", "auth.openai.com", "model.test"


def base64url(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def jwt(claims):
    return f"e30.{base64url(json.dumps(claims).encode())}.c2ln"


class Provider(Server):
    """Also serves API, which answers 401 to all but the newest access token, and to that once it has expired."""

    def __init__(self, authority):
        self.lifetime = 3600
        self.codes, self.grants, self.formats = {}, [], []
        self.access = self.refresh = self.expires = self.outage = None
        super().__init__(self.answer, CLAUDE, CHATGPT, API, authority=authority)

    def authorize(self, url):
        """The user agrees. Returns the request's parameters and the code."""
        asked = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(url).query))
        assert (asked["response_type"], asked["code_challenge_method"]) == ("code", "S256")
        code = secrets.token_urlsafe()
        self.codes[code] = asked
        return asked, code

    def redirect(self, url):
        asked, code = self.authorize(url)
        return asked["redirect_uri"] + "?" + urllib.parse.urlencode({"code": code, "state": asked["state"]})

    def answer(self, request):
        host = request.headers["Host"]
        if host == API:
            is_valid = request.headers["Authorization"] == f"Bearer {self.access}" and time.time() < self.expires
            return Response(200 if is_valid and request.path != "/refuse" else 401)
        assert (request.method, request.path) == ("POST", "/v1/oauth/token" if host == CLAUDE else "/oauth/token")
        is_json = request.headers["Content-Type"] == "application/json"
        sent = request.json() if is_json else dict(urllib.parse.parse_qsl(request.body.decode()))
        self.grants.append(sent["grant_type"])
        self.formats.append("json" if is_json else "form")
        if self.outage:
            return self.outage
        if not (self.redeem(sent, host) if sent["grant_type"] == "authorization_code" else self.rotate(sent)):
            return Response(400, {"error": "invalid_grant", "error_description": f"no good: {sent}"})
        return Response(200, self.issue(host))

    def redeem(self, sent, host):
        asked = self.codes.pop(sent["code"], None)
        same = ["client_id", "redirect_uri"] + ["state"] * (host == CLAUDE)
        return (asked and all(sent.get(name) == asked[name] for name in same) and
                43 <= len(sent["code_verifier"]) <= 128 and
                base64url(hashlib.sha256(sent["code_verifier"].encode()).digest()) == asked["code_challenge"])

    def rotate(self, sent):
        if sent["refresh_token"] != self.refresh:
            self.access = self.refresh = None
        return self.refresh

    def issue(self, host):
        self.refresh, self.expires = "refresh-" + secrets.token_hex(), time.time() + self.lifetime
        if host == CLAUDE:
            self.access = "access-" + secrets.token_hex()
            more = {"expires_in": self.lifetime, "account": {"email_address": "dev@example.org"}}
        else:
            self.access = jwt({"iat": 1000, "exp": 1000 + self.lifetime, "jti": secrets.token_hex()})
            more = {"id_token": jwt({"email": "dev@example.org", "https://api.openai.com/auth": {
                "chatgpt_account_id": "account-1", "chatgpt_plan_type": "pro"}})}
        return {"access_token": self.access, "refresh_token": self.refresh} | more

"""Stand-ins for the npm registry, and for model APIs whose "model" follows a script of shell commands."""
import base64
import hashlib
import io
import json
import os
import re
import tarfile
import urllib.parse
from pathlib import Path

from web import Response


class Registry:
    """Serves tarballs as npm's registry does. The release that was added last is the latest."""

    def __init__(self):
        self.documents, self.tarballs = {}, {}

    def add(self, manifest, content):
        name, version = manifest["name"], manifest["version"]
        path = f"/{name}/-/{name.rpartition('/')[2]}-{version}.tgz"
        self.tarballs[path] = content
        manifest["dist"] = {"tarball": f"https://registry.npmjs.org{path}",
                            "integrity": "sha512-" + base64.b64encode(hashlib.sha512(content).digest()).decode()}
        for label in version, version.partition("-")[2] or "latest":
            self.documents[f"/{name}/{label}"] = manifest

    def add_real_agents(self):
        paths = sorted(Path(os.environ["JAIL_TEST_TOOLS"], "npm").glob("*.tgz.json"))
        assert paths, "the agents are missing: run scripts/fetch-agents"
        for path in paths:
            self.add(json.loads(path.read_text()), path.with_suffix("").read_bytes())

    def add_files(self, manifest, files):
        content = io.BytesIO()
        with tarfile.open(fileobj=content, mode="w:gz") as archive:
            for name, text in {"package.json": json.dumps(manifest), **files}.items():
                member = tarfile.TarInfo(f"package/{name}")
                member.size, member.mode = len(text.encode()), 0o755
                archive.addfile(member, io.BytesIO(text.encode()))
        self.add(manifest, content.getvalue())

    def __call__(self, request):
        path = urllib.parse.unquote(request.path)
        found = self.documents.get(path) or self.tarballs.get(path)
        return Response(200, found) if found else Response(404, {"error": "Not found"})


def events(*items):
    return Response(200, (f"event: {item['type']}\ndata: {json.dumps(item)}\n\n" for item in items),
                    {"Content-Type": "text/event-stream"})


class Model:
    """Has the agent run each of `commands`, and then says `ANSWER`. `outputs` has what the agent reported of each, and
    `turns` the requests in which it offered its tools."""
    ANSWER = "The script is over."

    def __init__(self):
        self.calls = 0
        self.follow()

    def follow(self, *commands):
        self.commands, self.outputs, self.turns = list(commands), [], []

    def next_id(self, prefix):
        self.calls += 1
        return f"{prefix}_{self.calls:06}"


class AnthropicModel(Model):
    def __call__(self, request):
        if request.method != "POST" or not request.path.endswith("/v1/messages"):
            return Response(404, {"type": "error", "error": {"type": "not_found_error", "message": "Not found"}})
        body = request.json()
        shell = next((tool["name"] for tool in body.get("tools", []) if tool["name"].lower() == "bash"), None)
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": self.ANSWER}
        if shell:
            if self.turns:
                parts = [part for message in body["messages"] for part in message["content"] if isinstance(part, dict)]
                self.outputs += [json.dumps(part["content"]) for part in parts if part["type"] == "tool_result"][-1:]
            self.turns.append(request)
        if shell and self.commands:
            block = {"type": "tool_use", "id": self.next_id("toolu"), "name": shell, "input": {}}
            delta = {"type": "input_json_delta",
                     "partial_json": json.dumps({"command": self.commands.pop(0), "description": "A step"})}
        usage = {"input_tokens": 10, "output_tokens": 10}
        return events(
            {"type": "message_start", "message": {"id": self.next_id("msg"), "type": "message", "role": "assistant",
                                                  "model": body["model"], "content": [], "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "usage": usage,
             "delta": {"stop_reason": "end_turn" if block["type"] == "text" else "tool_use"}},
            {"type": "message_stop"})


class OpenAIModel(Model):
    """Codex hands a slow command back while it runs, so this waits for it as a real model would."""

    def next_item(self, body):
        reports = [item["output"] for item in body["input"] if item.get("type") == "function_call_output"]
        report = reports[-1] if reports and self.turns else None
        if running := report and re.search(r"^Process running with session ID (\d+)", report, re.MULTILINE):
            self.so_far += report
            return self.call("write_stdin", session_id=int(running[1]), chars="", yield_time_ms=300000)
        if report:
            self.outputs.append(self.so_far + report)
        self.so_far = ""
        if self.commands:
            return self.call("exec_command", cmd=self.commands.pop(0))
        return {"type": "message", "role": "assistant", "id": self.next_id("msg"),
                "content": [{"type": "output_text", "text": self.ANSWER}]}

    def call(self, name, **arguments):
        return {"type": "function_call", "call_id": self.next_id("call"), "name": name,
                "arguments": json.dumps(arguments)}

    def __call__(self, request):
        if not request.path.endswith("/responses"):
            return Response(404, {"error": {"message": "Not found"}})
        if request.method != "POST":
            return Response(426)  # to a WebSocket, which makes Codex use plain requests at once
        item = self.next_item(request.json())
        self.turns.append(request)
        response = {"id": self.next_id("resp")}
        return events({"type": "response.created", "response": response},
                      {"type": "response.output_item.done", "item": item},
                      {"type": "response.completed", "response": response})

"""A file server that misbehaves on request. It runs on loopback in a test, or as a pod's command.

PUT /NAME stores a file, PUT /NAME?rules sets how it is served, and GET /log lists the requests so far.
"""

import hashlib
import json
import re
import sys
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def reply(body, *headers, status=200, length=True):
    """For the rule `raw`."""
    lines = [f"HTTP/1.1 {status} Reason", *headers, *[f"Content-Length: {len(body)}"] * length, "Connection: close"]
    return "".join(f"{line}\r\n" for line in [*lines, ""]).encode("latin-1") + body


def chunked(body, size=700):
    pieces = [body[at : at + size] for at in range(0, len(body), size)]
    return b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in [*pieces, b""])


class WebServer(ThreadingHTTPServer):
    def __init__(self, address=("127.0.0.1", 0)):
        super().__init__(address, _Handler)
        self.files, self.rules, self.log = {}, {}, []


class _Handler(BaseHTTPRequestHandler):
    def do_PUT(self):
        name, _, query = self.path[1:].partition("?")
        body = self._read_body()
        if query.startswith("rules"):
            self.server.rules[name] = json.loads(body)
        else:
            self.server.files[name] = body
        self._answer(200, b"{}")

    def do_GET(self):
        name, _, query = re.sub(r"^(http://[^/]+)?/", "", self.path).partition("?")  # A proxy is sent the whole URL.
        if name == "log":
            return self._answer(200, json.dumps(self.server.log).encode())
        rules, authorization = self.server.rules.get(name, {}), self.headers["Authorization"]
        self.server.log.append({"name": name, "range": self.headers["Range"], "authorization": authorization})
        if "raw" in rules:  # whole replies in turn, the last for ever
            with suppress(OSError):
                self.wfile.write(rules["raw"].pop(0) if rules["raw"][1:] else rules["raw"][0])
            return None
        if rules.get("cookie", "") not in (self.headers["Cookie"] or ""):
            return self._answer(302, headers={"Location": self.path, "Set-Cookie": rules["cookie"]})
        if rules.get("statuses"):
            return self._answer(rules["statuses"].pop(0))
        if rules.get("authorization", authorization) != authorization:
            return self._answer(401)
        if rules.get("query", query) != query:
            return self._answer(403)
        if "redirect" in rules:
            return self._answer(302, headers={"Location": rules["redirect"]})
        if name not in self.server.files:
            return self._answer(404)
        return self._serve(self.server.files[name], rules)

    def _serve(self, data, rules):
        etag, start, is_part = f'"{hashlib.sha256(data).hexdigest()[:16]}"', 0, False
        headers = {} if rules.get("plain") else {"ETag": etag, "Accept-Ranges": "bytes"}
        headers |= rules.get("headers", {})
        if self.headers["Range"] and not rules.get("plain") and self.headers.get("If-Range", etag) == etag:
            first, _, last = self.headers["Range"].removeprefix("bytes=").partition("-")
            start, is_part, whole = int(first), True, len(data)
            if last and (rules.get("no_parts") or start in rules.get("refused_parts", ())):
                return self._answer(429)
            if start >= len(data):
                return self._answer(416)
            data = memoryview(data)[: int(last) + 1] if last else data
            headers["Content-Range"] = f"bytes {start}-{len(data) - 1}/{whole}"
        length = {} if rules.get("no_length") else {"Content-Length": len(data) - start}
        self._begin(206 if is_part else 200, headers | length)
        end = min(len(data), rules.get("cut_at", len(data)), start + rules.get("cut_after", len(data)))
        stall = max(start, min(end, rules.get("stall_at", end)))
        with suppress(OSError):
            self.wfile.write(data[start:stall])
            if stall < end:
                self.server.log.append({"name": "stalled", "range": None})
                while any(other is rules for other in self.server.rules.values()):
                    time.sleep(0.1)
                self.wfile.write(data[stall:end])
        return None

    def _read_body(self):
        if self.headers["Content-Length"]:
            return self.rfile.read(int(self.headers["Content-Length"]))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def _answer(self, status, body=b"", headers=None):
        self._begin(status, {"Content-Length": len(body), **(headers or {})})
        self.wfile.write(body)

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *_arguments):
        pass


if __name__ == "__main__":
    WebServer(("", int(sys.argv[1]))).serve_forever()

"""One bucket on loopback, for what no local store can do: SSE-KMS, any key, and a right to get but not to list.

It speaks S3, and enough of Google Cloud Storage to be read.
"""

import base64
import hashlib
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, quote, unquote, urlsplit


class S3Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.objects, self.etags, self.under_kms, self.may_list, self.downloads = {}, {}, set(), True, []

    def etag(self, key):
        encrypted = b"encrypted" if key in self.under_kms else b""
        return self.etags.get(key) or hashlib.md5(encrypted + self.objects[key]).hexdigest()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, store = urlsplit(self.path), self.server
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        if url.path.startswith("/storage/v1/"):
            return self._as_google(unquote(url.path.partition("/o/")[2]), query)
        key = unquote(url.path)[1:].partition("/")[2]
        if not store.may_list and key not in store.objects:
            return self._answer(403, b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>")
        if not key:
            return self._answer(200, self._listing(*self._listed(**query)))
        if key not in store.objects:
            return self._answer(404, b"<Error><Code>NoSuchKey</Code></Error>")
        store.downloads += [key] * (self.command == "GET")
        headers = {"ETag": f'"{store.etag(key)}"', "Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"}
        encryption = "aws:kms" if key in store.under_kms else "AES256"
        return self._answer(200, store.objects[key], {**headers, "x-amz-server-side-encryption": encryption})

    do_HEAD = do_GET

    def _listed(self, prefix="", delimiter="", **_others):
        """The keys and the folders."""
        rests = {key: key.removeprefix(prefix) for key in sorted(self.server.objects) if key.startswith(prefix)}
        deeper = {key: rest.partition("/")[0] for key, rest in rests.items() if delimiter and "/" in rest}
        return [key for key in rests if key not in deeper], sorted({f"{prefix}{name}/" for name in deeper.values()})

    def _listing(self, keys, folders):
        entries = [
            f"<Contents><Key>{key}</Key><Size>{len(self.server.objects[key])}</Size>"
            f"<ETag>&quot;{self.server.etag(key)}&quot;</ETag>"
            "<LastModified>2024-01-01T00:00:00.250Z</LastModified></Contents>"
            for key in keys
        ]
        entries += [f"<CommonPrefixes><Prefix>{folder}</Prefix></CommonPrefixes>" for folder in folders]
        return f"<ListBucketResult><IsTruncated>false</IsTruncated>{''.join(entries)}</ListBucketResult>".encode()

    def _as_google(self, key, query):
        def described(key):
            return {
                "name": key,
                "size": str(len(self.server.objects[key])),
                "md5Hash": base64.b64encode(bytes.fromhex(self.server.etag(key))).decode(),
                "updated": "2024-01-01T00:00:00.250Z",
                "mediaLink": f"http://{self.headers['Host']}/bucket/{quote(key)}",
            }

        if key and key not in self.server.objects:
            return self._answer(404, b'{"error": {"code": 404, "errors": [{"reason": "notFound"}]}}')
        keys, folders = self._listed(**query)
        found = described(key) if key else {"items": [*map(described, keys)], "prefixes": folders}
        return self._answer(200, json.dumps(found).encode())

    def _answer(self, status, body, headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_arguments):
        pass

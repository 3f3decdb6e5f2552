"""A model host on loopback, whose manners a test can change, and a small model for it."""

import hashlib
import json
import re
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import numpy as np

MATRIX = """\
format: 1
app:
  apk: app.apk
  driver: mine:Driver
model:
  sources: {sources}
  lock: assets.lock.json
  optional: ["*.md"]
  tiers:
    half: {{size: 64x64, precision: fp16}}
    quant: {{size: 64x64, precision: w8a16}}
  steps: 6-8
  step_table: tables/{{precision}}/steps_{{steps}}.bin
  tables: ["tables/{{precision}}/position.bin"]
  graphs: [dit]
  compiled: compiled/{{platform}}/{{tier}}/{{graph}}.bin
  prompts: [{{text: a house}}]
chips:
  9500: {{adapter: libnine.so}}
  8400: {{adapter: libeight.so}}
"""


def write_matrix(folder, *sources):
    (folder / "app.apk").touch()
    path = folder / "device_matrix.yaml"
    path.write_text(MATRIX.format(sources=json.dumps([str(source) for source in sources])))
    return path


def model_files():
    random = np.random.default_rng(0)
    files = {"dit.onnx": random.bytes(5000), "README.md": b"A model."}
    for name in ("position", "steps_6", "steps_7", "steps_8"):
        values = random.normal(size=2048)
        files[f"tables/fp16/{name}.bin"] = values.astype("<f2").tobytes()
        files[f"tables/w8a16/{name}.bin"] = (values * 6000).astype("<i2").tobytes()
    for platform in ("mt6993", "mt6899", "mt6991"):
        for tier in ("half", "quant"):
            files[f"compiled/{platform}/{tier}/dit.bin"] = random.bytes(100)
    return files


def write_files(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def sha(data):
    return hashlib.sha256(data).hexdigest()


def with_listing(files):
    rows = [{"path": path, "size": len(data), "sha256": sha(data)} for path, data in files.items()]
    return files | {"files.json": json.dumps(rows).encode()}


class Origin(ThreadingHTTPServer):
    """`files` maps a path to bytes, or to a function that answers through the handler."""

    request_queue_size = 64

    def __init__(self, files, *, ranges=True, head=True, tags=True):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files, self.ranges, self.head, self.tags = files, ranges, head, tags
        self.seen = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def downloads(self):
        return [path for verb, path, sent in self.seen if verb == "GET" and "Range" not in sent]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, data=b"", headers=()):
        self.send_response(status)
        for name, value in ({"Content-Length": len(data)} | dict(headers)).items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(data)

    def do_GET(self):
        server, path = self.server, unquote(urlsplit(self.path).path)[1:]
        server.seen.append((self.command, path, self.headers))
        data = server.files.get(path)
        wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        with suppress(OSError):
            if self.command == "HEAD" and not server.head:
                return self.reply(405)
            if data is None:
                return self.reply(404)
            if callable(data):
                return data(self)
            headers = {"ETag": f'"{sha(data)}"' if server.tags else None}
            if not (wanted and server.ranges):
                return self.reply(200, data, headers)
            start, part = int(wanted[1]), data[int(wanted[1]) : int(wanted[2]) + 1]
            headers["Content-Range"] = f"bytes {start}-{start + len(part) - 1}/{len(data)}"
            return self.reply(206 if part else 416, part, headers)

    do_HEAD = do_GET

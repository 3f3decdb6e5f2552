"""The mirror fetches a 2 GB file, and then six clients with four ranges each download it.

Run it with `python benchmarks/mirror.py [GB]`. The file is sparse. The origin, which is also the
plain file server to compare with, is another process that answers with sendfile. As in a run, each
client's process has a mirror server of its own.
"""

import http.client
import json
import multiprocessing
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from farm.matrix.load import load_matrix
from farm.model.mirror.fetch import fetch_model
from farm.model.mirror.serve import PhoneMirror
from farm.model.ranges import asked_range

CLIENTS, RANGES, BLOCK = 6, 4, 4 * 1024**2
MATRIX = """\
app: {{apk: app.apk, driver: "mine:Driver"}}
model: {{sources: ["{url}"], tiers: [64x64], steps: 8, prompts: [a house]}}
chips: [9500]
"""


class Plain(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        size = self.server.file.stat().st_size
        if self.path == "/files.json":
            self.send_response(200)
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(json.dumps([{"path": "weights", "size": size}]).encode())
            return
        asked = asked_range(self.headers["Range"], size)
        span = asked or range(size)
        self.send_response(206 if asked else 200)
        self.send_header("Content-Length", str(len(span)))
        self.send_header("Content-Range", f"bytes {span.start}-{span.stop - 1}/{size}")
        self.send_header("ETag", '"1"')
        self.end_headers()
        if self.command == "HEAD":
            return
        with self.server.file.open("rb") as file, suppress(OSError):
            for start in span[::BLOCK]:
                count = min(BLOCK, span.stop - start)
                with self.server.sent.get_lock():
                    self.server.sent.value += count
                self.connection.sendfile(file, start, count)

    do_HEAD = do_GET


class Origin(ThreadingHTTPServer):
    request_queue_size = 64


def read_range(port, path, start, size):
    """Returns the longest silence."""
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        last, longest, buffer = time.perf_counter(), 0.0, bytearray(256 * 1024)
        connection.request("GET", path, headers={"Range": f"bytes={start}-{start + size - 1}"})
        reply = connection.getresponse()
        while count := reply.readinto(buffer):
            size, now = size - count, time.perf_counter()
            last, longest = now, max(longest, now - last)
    assert not size
    return longest


def client(port, path, size):
    part = size // RANGES
    with ThreadPoolExecutor(RANGES) as pool:
        return max(pool.map(lambda n: read_range(port, path, n * part, part), range(RANGES)))


def mirrored_client(model, size):
    with PhoneMirror(model) as mirror:
        return client(mirror.port, "/model/weights", size)


def timed(work, *args):
    began = time.perf_counter()
    return work(*args), time.perf_counter() - began


def main(folder, size):
    processes = multiprocessing.get_context("fork")
    with Origin(("127.0.0.1", 0), Plain) as origin, processes.Pool(CLIENTS) as clients:
        origin.file, origin.sent = folder / "weights", processes.Value("q", 0)
        with origin.file.open("wb") as file:
            file.truncate(size)
        processes.Process(target=origin.serve_forever, daemon=True).start()
        port = origin.server_port
        read_range(port, "/weights", 0, size)  # Fills the page cache.
        _, plain = timed(clients.starmap, client, [(port, "/weights", size)] * CLIENTS, 1)
        print(f"plain file server: {CLIENTS * size / 1024**2 / plain:,.0f} MB/s")
        (folder / "matrix.yaml").write_text(MATRIX.format(url=f"http://127.0.0.1:{port}"))
        matrix = load_matrix(folder / "matrix.yaml")
        for state in ("cold", "warm"):
            origin.sent.value = 0
            model, fetch = timed(fetch_model, matrix, None, lambda _: None)
            silences, serve = timed(clients.starmap, mirrored_client, [(model, size)] * CLIENTS, 1)
            print(
                f"{state} mirror: fetch {fetch:.2f} s, serve {serve:.2f} s; of the plain server's "
                f"rate, {plain / serve:.0%} serving and {plain / (fetch + serve):.0%} in all; "
                f"longest silence {max(silences):.2f} s, "
                f"{origin.sent.value / size:.3f} origin downloads"
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(float(sys.argv[1] if sys.argv[1:] else 2) * 1024) * 1024**2)

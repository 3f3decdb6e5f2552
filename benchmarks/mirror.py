"""Six clients, with four ranges each, download 2 GB through a cold mirror.

Run it with `python benchmarks/mirror.py [GB]`. The file is sparse. The origin, which is also the
plain file server to compare with, is another process that answers with sendfile.
"""

import http.client
import multiprocessing
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from farm.model.mirror import Mirror, prefix
from farm.model.ranges import asked_range

CLIENTS, RANGES, BLOCK = 6, 4, 4 * 1024**2


class Plain(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        size = self.server.file.stat().st_size
        asked = asked_range(self.headers["Range"], size)
        span = asked or range(size)
        self.send_response(206 if asked else 200)
        self.send_header("Content-Length", str(len(span)))
        self.send_header("Content-Range", f"bytes {span.start}-{span.stop - 1}/{size}")
        self.send_header("ETag", '"1"')
        self.end_headers()
        with self.server.file.open("rb") as file, suppress(OSError):
            for start in span[::BLOCK]:
                count = min(BLOCK, span.stop - start)
                with self.server.sent.get_lock():
                    self.server.sent.value += count
                self.connection.sendfile(file, start, count)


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


def download(clients, port, path, size):
    began = time.perf_counter()
    silence = max(clients.starmap(client, [(port, path, size)] * CLIENTS, chunksize=1))
    return CLIENTS * size / 1024**2 / (time.perf_counter() - began), silence


def main(folder, size):
    processes = multiprocessing.get_context("fork")
    with Origin(("127.0.0.1", 0), Plain) as origin, processes.Pool(CLIENTS) as clients:
        origin.file, origin.sent = folder / "weights", processes.Value("q", 0)
        with origin.file.open("wb") as file:
            file.truncate(size)
        processes.Process(target=origin.serve_forever, daemon=True).start()
        port = origin.server_port
        read_range(port, "/weights", 0, size)  # Fills the page cache.
        plain, silence = download(clients, port, "/weights", size)
        print(f"plain file server: {plain:,.0f} MB/s, longest silence {silence:.2f} s")
        with Mirror([f"http://127.0.0.1:{port}"], folder / "cache") as mirror:
            for state in ("cold", "warm"):
                origin.sent.value = 0
                rate, silence = download(clients, mirror.port, f"{prefix()}/weights", size)
                print(
                    f"{state} mirror: {rate:,.0f} MB/s ({rate / plain:.0%}), longest silence "
                    f"{silence:.2f} s, {origin.sent.value / size:.3f} origin downloads"
                )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(float(sys.argv[1] if sys.argv[1:] else 2) * 1024) * 1024**2)

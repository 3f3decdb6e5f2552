"""Times preflight on an 8 GB model of sparse files, against hashing that model once.

Run it with `python benchmarks/preflight.py`. The URL is Python's own file server on loopback,
which has a directory index and ignores ranges: the least helpful host that preflight supports.
"""

import tempfile
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np

from farm.matrix.load import load_matrix
from farm.model.layout import tables
from farm.model.preflight import CHECKS, Preflight
from farm.model.survey import write_lock

GRAPHS, GRAPH_BYTES, TABLE_VALUES = 18, 444_000_000, 4_650_000
MATRIX = """\
app: {{apk: app.apk, driver: "mine:Driver"}}
model:
  sources: ["{source}"]
  lock: assets.lock.json
  tiers:
    half: {{size: 512x512, precision: fp16}}
    quant: {{size: 512x512, precision: w8a16}}
  steps: 6-12
  step_table: tables/{{precision}}/steps_{{steps}}.bin
  prompts: [{{text: a house}}]
chips:
  9400: {{}}
"""


class Host(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, *_):
        """Preflight hangs up once it has its sample."""


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def matrix_for(folder, source):
    (folder / "app.apk").touch()
    (folder / "matrix.yaml").write_text(MATRIX.format(source=source))
    return load_matrix(folder / "matrix.yaml")


def publish(model, matrix):
    random = np.random.default_rng(0)
    for tier in matrix.model.tiers.values():
        for path in tables(tier):
            values = random.standard_normal(TABLE_VALUES, np.float32)
            (model / path).parent.mkdir(parents=True, exist_ok=True)
            half = tier.table_dtype == "fp16"
            (values.astype("<f2") if half else (values * 5000).astype("<i2")).tofile(model / path)
    for number in range(GRAPHS):
        with (model / f"graph{number}.bin").open("wb") as file:
            file.truncate(GRAPH_BYTES)


def check(matrix):
    preflight = Preflight(matrix, None)
    checks = [run for name, run in CHECKS.items() if name not in ("apk", "compiled-graphs")]
    findings = [found for run in checks for found in run(preflight)]
    assert not findings and not preflight.notes["table-dtype"], findings


def timed(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def main(folder):
    model = folder / "model"
    model.mkdir()
    publish(model, matrix_for(folder, model))
    size = sum(path.stat().st_size for path in model.rglob("*.bin"))
    hashing = timed(write_lock, model, folder / "assets.lock.json")
    print(f"hashing {size / 1024**3:.1f} GB: {hashing:.1f} s")
    with Host(("127.0.0.1", 0), partial(Quiet, directory=model)) as host:
        threading.Thread(target=host.serve_forever, daemon=True).start()
        for name, source in (("folder", model), ("URL", f"http://127.0.0.1:{host.server_port}")):
            seconds = timed(check, matrix_for(folder, source))
            print(f"preflight of the {name}: {seconds:.2f} s, {seconds / hashing:.3f} of hashing")
        host.shutdown()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))

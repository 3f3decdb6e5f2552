"""Mistakes in the drivers' settings, and the parsers of what apps answer."""

import hashlib
import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.driving import MODEL, context, project

from farm.drivers.command import CommandDriver, find_progress
from farm.drivers.replies import Reply, decode_image, server_events
from farm.errors import AppFailure, InputError
from farm.facts import Progress
from farm.matrix.http import HttpRequest
from farm.matrix.load import load_matrix
from farm.matrix.values import Size

QUICK = settings(derandomize=True, max_examples=100, deadline=None, database=None)
RUN = "program: p, args: [{output}]"


@pytest.mark.parametrize(
    ("driver", "given", "said"),
    [
        ("http", "preset: localdream", "Did you mean local-dream"),
        ("http", "port: 80, generate: generate", "not a path"),
        ("http", "port: 80, generate: {path: /g, body: {a: [{promt}]}}", "Did you mean prompt"),
        ("http", "preset: local-dream, download: '/d?{seed}'", "takes none"),
        ("http", "preset: local-dream, generate: {headers: {a: 猫}}", "ASCII"),
        ("command", "program: p, args: [{prompt}]", "no argument has {output}"),
        ("command", "program: p, args: '-p {prompt} -o {output}'", "several arguments"),
        ("command", f"{RUN}, files: [m/unet.MNN]", "unet.MNN is a model file"),
        ("command", f"{RUN}, files: [a/x.so, b/x.so]", "two files"),
        ("command", f"{RUN}, env: {{-i: x}}", "cannot name a variable"),
        ("command", f"{RUN}, progress: step", "one group or two"),
    ],
)
def test_a_mistake_gets_its_line_and_a_fix(tmp_path, driver, given, said):
    app = f"app:\n  apk: a.apk\n  driver: {driver}\n  {driver}: {{{given}}}\n"
    with pytest.raises(InputError, match=f"(?s)device_matrix.yaml:4.*{said}"):
        load_matrix(project(tmp_path, app))


def test_a_file_of_the_lock_is_not_pushed_under_any_name(tmp_path):
    (tmp_path / "libhelper.so").write_bytes(b"weights")
    asset = {"path": "vae.bin", "bytes": 7, "sha256": hashlib.sha256(b"weights").hexdigest()}
    (tmp_path / "lock.json").write_text(json.dumps({"format": 1, "assets": [asset]}))
    app = f"app:\n  driver: command\n  command: {{{RUN}, files: libhelper.so}}\n"
    matrix = project(tmp_path, app, model=MODEL.replace("model:", "model:\n  lock: lock.json"))
    with pytest.raises(InputError, match=r"is the model's vae\.bin"):
        CommandDriver(context(matrix, phone=None)[0])


def test_progress_is_the_last_figure_of_a_redrawn_bar():
    assert find_progress(r"(\d+)/(\d+)", "\r1/8\r2/8") == Progress(2, 8)
    assert find_progress(r"([\d.]+)%", "Progress: 12.5%") == Progress(12, 100)


@QUICK
@given(st.text("0123456789./%einf-"))
def test_any_line_is_progress_or_not(line):
    for pattern in (r"(.*)/(.*)", r"(.+)?%"):
        assert isinstance(find_progress(pattern, line), Progress | None)


KEYS = st.sampled_from(["type", "error", "message", "done", "total", "image", "0"])
JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=6,
)
DATA = JSON.map(lambda value: b"data: " + json.dumps(value).encode())


@QUICK
@given(st.lists(DATA | st.binary(max_size=12) | st.sampled_from([b"", b"event: error"])))
def test_any_stream_gives_replies_or_our_own_error(lines):
    request = HttpRequest(path="/", result="image")
    for reply in server_events(lines):
        assert isinstance(reply, Reply)
        assert isinstance(reply.failure(request), str | None)
        assert isinstance(reply.progress(request), Progress | None)
        for encoding in ("base64", "rgb"):
            with suppress(AppFailure):
                assert isinstance(decode_image(reply.result(request), encoding, Size(1, 1)), bytes)

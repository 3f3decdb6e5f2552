import io
import json
import random

import numpy as np
import pytest

from farm.model import dtype


def tables():
    rng = np.random.default_rng(1)
    for rows, width in ((16, 64), (256, 128), (4096, 256)):
        angles = np.outer(np.arange(rows), 10000.0 ** -np.linspace(0, 1, width // 2))
        yield f"sinusoid-{rows}", np.stack([np.sin(angles), np.cos(angles)], -1)
        yield f"rotary-{rows}", np.concatenate([np.cos(angles), np.sin(angles)], -1)
    for scale in (0.0002, 0.02, 1, 30):
        yield f"normal-{scale}", rng.normal(0, scale, 20000)
    yield "uniform", rng.uniform(-1, 1, 20000)
    yield "heavy-tailed", rng.standard_t(3, 20000)
    yield "modulation", np.stack([rng.normal(1, 0.1, 8000), rng.normal(0, 0.3, 8000)])


def offset(values, top):
    return np.round((values - values.min()) / np.ptp(values) * top)


def symmetric(top):
    return lambda values: np.round(values / np.abs(values).max() * top).astype("<i2")


TABLES = dict(tables())
CLEAR = {
    "fp16": ("fp16", lambda values: values.astype("<f2")),
    "bf16": ("bf16", lambda values: (values.astype("<f4").view("<u4") >> 16).astype("<u2")),
    "fp32": ("fp32", lambda values: values.astype("<f4")),
    "fp64": ("fp64", lambda values: values.astype("<f8")),
    "full": ("int16", symmetric(32767)),
    "q14": ("int16", symmetric(16384)),
    "q10": ("int16", symmetric(1024)),
    "midpoint": ("int16", lambda values: symmetric(32767)(values).view("<u2") ^ 0x8000),
}
HARD = {
    "unsigned": ("int16", lambda values: offset(values, 65535).astype("<u2")),
    "zero-point": ("int16", lambda values: (offset(values, 65535) - 32768).astype("<i2")),
    "unsigned-partial": ("int16", lambda values: offset(values, 20000).astype("<u2")),
    "positive-fp16": ("fp16", lambda values: np.abs(values).astype("<f2")),
    "signed-ones": ("fp16", lambda values: (np.sign(values) + values / 99).astype("<f2")),
}


def kind(data):
    return dtype.sample(lambda start, size: data[start : start + size], len(data)).dtype


@pytest.mark.parametrize("encoding", CLEAR)
def test_usual_tables_are_told_apart(encoding):
    expected, encode = CLEAR[encoding]
    found = {name: kind(encode(values).tobytes()) for name, values in TABLES.items()}
    assert found == dict.fromkeys(TABLES, expected)


@pytest.mark.parametrize("encoding", HARD)
def test_hard_tables_are_right_or_undecided(encoding):
    expected, encode = HARD[encoding]
    assert {kind(encode(values).tobytes()) for values in TABLES.values()} <= {expected, "undecided"}


def test_small_tables_are_never_given_the_wrong_dtype():
    rng = np.random.default_rng(2)
    for _ in range(150):
        values = rng.normal(rng.normal(), 1, rng.integers(100, 600) * 2) * 10 ** rng.uniform(-3, 1)
        for name, (expected, encode) in (CLEAR | HARD).items():
            assert kind(encode(values).tobytes()) in (expected, "undecided"), name


@pytest.mark.parametrize(
    "data",
    [
        b"",
        bytes(9000),
        np.ones(5000, "<f2").tobytes(),
        np.arange(-10, 10, dtype="<i2").tobytes(),
        json.dumps(list(range(3000))).encode() * 2,
        b"PK\x03\x04" + random.Random(0).randbytes(9000),
    ],
    ids=["empty", "zeros", "ones", "tiny", "text", "zip"],
)
def test_undecided_is_an_answer(data):
    assert kind(data) == "undecided"


def test_an_overflowed_fp16_table_is_not_taken_for_integers():
    values = TABLES["normal-1"].astype("<f2")
    values[::20] = np.nan
    assert kind(values.tobytes()) != "int16"


def test_integers_that_are_mostly_small_are_not_taken_for_bytes():
    values = TABLES["normal-1"] * np.where(np.arange(20000) % 50, 1, 300)
    assert kind(symmetric(4096)(values).tobytes()) == "int16"


@pytest.mark.parametrize("hidden", [-np.inf, -1e9])
def test_a_mask_beside_ordinary_values_keeps_its_dtype(hidden):
    assert (
        kind(np.where(np.arange(20000) % 3, TABLES["normal-1"], hidden).astype("<f4").tobytes())
        == "fp32"
    )


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def safetensors(label, array):
    header = {
        "__metadata__": {"by": "a test"},
        "scale": {"dtype": "F32", "shape": [], "data_offsets": [0, 4]},
        "table": {"dtype": label, "shape": array.shape, "data_offsets": [4, 4 + array.nbytes]},
    }
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + bytes(4) + array.tobytes()


def test_containers_are_opened_and_values_outrank_their_label():
    values = TABLES["rotary-4096"]
    integers = symmetric(32767)(values)
    assert kind(npy(values.astype("<f2"))) == "fp16"
    assert kind(npy(integers.view("<f2"))) == "int16"
    assert kind(npy(np.zeros(10, "<f4"))) == "fp32"
    assert kind(safetensors("F16", values.astype("<f2"))) == "fp16"
    assert kind(safetensors("F16", integers)) == "int16"
    assert kind(safetensors("BF16", np.zeros(500, "<u2"))) == "bf16"


def test_any_bytes_get_an_answer():
    rng = random.Random(3)
    values = TABLES["normal-1"][:200].astype("<f2")
    answers = {"fp16", "bf16", "int16", "fp32", "fp64", "int8", "int32", "undecided"}
    answers |= {"uint8", "uint32", "int64"}
    for _ in range(1000):
        data = bytearray(rng.choice([npy(values), safetensors("F16", values)]))
        for _ in range(rng.randrange(4)):
            data[rng.randrange(160)] = rng.randrange(256)
        assert kind(bytes(data[: rng.choice([None, rng.randrange(500)])])) in answers

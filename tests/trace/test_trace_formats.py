import json
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from farm.errors import InputError
from farm.tools.trace.compare import compare_files
from farm.tools.trace.formats import open_trace
from farm.tools.trace.shrink import shrink

ROOT = Path(__file__).parents[2]
RNG = np.random.default_rng(0)
TRACE = {f"step{n}_x": RNG.standard_normal((6, 50)).astype("f4") for n in (1, 2, 10)}


@pytest.fixture
def reference(tmp_path):
    (tmp_path / "ref").mkdir()
    for name, values in TRACE.items():
        np.save(tmp_path / "ref" / name, values)
    (tmp_path / "ref/._step1_x.npy").write_bytes(b"what macOS adds")
    return tmp_path / "ref"


def npz(folder):
    np.savez_compressed(
        folder / "t.npz", **{k: v.astype(">f8", order="F") for k, v in TRACE.items()}
    )
    return folder / "t.npz"


def safetensors(folder):
    mixed = {name: x.astype(dtype) for (name, x), dtype in zip(TRACE.items(), "efd", strict=True)}
    save_file(mixed, folder / "t.safetensors", metadata={"by": "a test"})
    return folder / "t.safetensors"


def raw(folder, **changes):
    entries = []
    for (name, x), dtype in zip(TRACE.items(), ("bf16", "uint8", "FP16"), strict=True):
        stored = {
            "bf16": (x.view("u4") >> 16).astype("u2"),
            "uint8": np.rint(x * 30 + 128).astype("u1"),
        }
        stored.get(dtype, x.astype("f2")).tofile(folder / f"{name}.bin")
        entries.append(
            {"file": f"{name}.bin", "name": "x", "step": int(name[4:-2]), "dtype": dtype}
        )
        entries[-1] |= {"shape": [1, 6, 50], **changes}
    entries[1] |= {"scale": 1 / 30, "zero_point": 128}
    (folder / "trace.json").write_text(json.dumps({"tensors": entries}), encoding="utf-8-sig")
    return folder


def folders(folder):
    for name, values in TRACE.items():
        (step := folder / "t" / name.removesuffix("_x")).mkdir(parents=True, exist_ok=True)
        np.save(step / "x", values)
    return folder / "t"


@pytest.mark.parametrize("write", [npz, safetensors, raw, folders])
def test_each_form_gives_the_same_tensors_in_order(tmp_path, reference, write):
    for pair in ((reference, write(tmp_path)), (write(tmp_path), reference)):
        result = compare_files(*pair)
        assert result.first is None
        assert [point.tensor.step for point in result.points] == [1, 2, 10]
        assert max(point.error for point in result.points) < 0.011


@pytest.mark.parametrize("keep", [0, 30, 500])
def test_a_cut_file_fails_the_actual_trace_and_is_refused_as_a_reference(tmp_path, reference, keep):
    whole, path = npz(tmp_path), reference / "step2_x.npy"
    path.write_bytes(path.read_bytes()[:keep])
    assert re.search("step2_x.*cut short", compare_files(whole, reference).first.message)
    with pytest.raises(InputError, match=r"step2_x.*cut short"):
        compare_files(reference, whole)


@pytest.mark.parametrize("write", [npz, safetensors])
def test_a_cut_archive_is_refused(tmp_path, reference, write):
    path = write(tmp_path)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match="cut short"):
        compare_files(reference, path)


def test_an_archive_with_a_changed_byte_is_refused(tmp_path, reference):
    np.savez(path := tmp_path / "t.npz", step1_x=np.ones((6, 5000), "f4"))
    data = bytearray(path.read_bytes())
    data[60_000] ^= 1
    path.write_bytes(data)
    with pytest.raises(InputError, match=r"step1_x\.npy in .*damaged"):
        compare_files(path, path)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"dtype": "fp12"}, "float12 is not|fp12 is not"),
        ({"shape": None}, "dtype` and `shape"),
        ({"file": "../x"}, "outside its folder"),
        ({"shap": [1]}, "tensors.0.shap"),
        ({"name": "y"}, "No tensor is in both"),
    ],
)
def test_a_bad_index_is_explained(tmp_path, reference, changes, words):
    with pytest.raises(InputError, match=words):
        compare_files(reference, raw(tmp_path, **changes))


def test_a_raw_file_of_another_size_fails(tmp_path, reference):
    found = compare_files(reference, raw(tmp_path, shape=[300], dtype="uint8")).first
    assert "600 bytes, and its shape and dtype need 300" in found.message


class Marker:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_nothing_is_unpickled(tmp_path, reference):
    marker = Marker(tmp_path / "unpickled")
    np.save(tmp_path / "a.npy", np.array([marker]))
    np.savez(tmp_path / "a.npz", x=np.array([marker]))
    (tmp_path / "a.pt").write_bytes(pickle.dumps(marker))
    for name in ("a.npy", "a.npz", "a.pt"):
        with pytest.raises(InputError, match="pickle"):
            compare_files(reference, tmp_path / name)
    assert not marker.path.exists()


def test_a_full_size_models_reference_is_about_a_megabyte(tmp_path):
    RNG.standard_normal(1 << 16).astype("f4").tofile(tmp_path / "x.bin")
    entry = {"file": "x.bin", "dtype": "f32", "shape": [1 << 16]}
    index = [{**entry, "name": f"t{n}", "step": step} for step in range(12) for n in range(25)]
    (tmp_path / "trace.json").write_text(json.dumps(index))
    with open_trace(tmp_path) as tensors:
        assert len(shrink(tensors)) < 1.05 * 2**20


def test_a_stored_small_reference_still_samples_the_same_places(tmp_path):
    stored = ROOT / "tests/formats/release-2/small-trace.npz"
    np.save(tmp_path / "step0_dit_out.npy", np.arange(3000, dtype="f4").reshape(30, 100))
    assert compare_files(stored, tmp_path).points[0].error == 0


def test_the_manuals_examples_make_traces_that_agree(tmp_path, monkeypatch):
    manual = (ROOT / "docs/traces.md").read_text()
    monkeypatch.chdir(tmp_path)
    exec(re.search("```python\n(.*?)```", manual, re.DOTALL)[1], {})
    Path("trace.json").write_text(re.search("```json\n(.*?)```", manual, re.DOTALL)[1])
    position, hidden = (np.load(path) for path in sorted(Path("reference").iterdir()))
    np.rint(position * 2048).astype("i2").tofile("0.raw")
    hidden.astype("f2").tofile("1.raw")
    result = compare_files(Path("reference"), tmp_path)
    assert (result.first, len(result.points)) == (None, 2)

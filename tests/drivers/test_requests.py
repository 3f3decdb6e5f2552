"""Options and inputs from the matrix to what a driver would send. No phone is needed."""

import io
import json
import struct
import zipfile
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from support.driving import AWKWARD, context, example, project

from farm.drivers import tables
from farm.drivers.base import check_request
from farm.drivers.http import HttpDriver
from farm.drivers.template import Filler
from farm.errors import AppFailure, InputError, Unsupported
from farm.facts import Asset
from farm.matrix.cells import image_requests, main_request
from farm.matrix.inputs import MAX_INPUT_BYTES, checked_options, read_inputs
from farm.matrix.load import load_matrix

MASK = read_inputs({"mask": b"M"})


def http(tmp_path, generate, more=""):
    """What the driver would send for a request with these parts."""
    app = f"app:\n  apk: a.apk\n  driver: http\n  http:\n    port: 1\n    generate: {generate}\n"
    made, _ = context(project(tmp_path, app + more), phone=None)
    plain = main_request(made.matrix, made.matrix.model.tiers["square"])
    return lambda **parts: HttpDriver(made)._route_for(replace(plain, **parts))[1]


def test_the_manuals_prompts_become_requests(tmp_path):
    (tmp_path / "inputs").mkdir()
    for name in ("house", "left-half"):
        (tmp_path / f"inputs/{name}.png").write_text(name)
    model = example("requests.md", "model:") + "  tiers: [128]\n  steps: 8\nchips: [9500]\n"
    file = project(tmp_path, "app: {apk: a.apk, driver: a:B}\n", model=model)
    matrix = load_matrix(file)
    plain, styled, painted = image_requests(matrix, matrix.profiles["nightly"])
    assert (plain.variant, styled.options) == ("", {"lora": "sepia", "guidance": 1.5})
    assert painted.inputs["mask"].data == b"left-half"
    (tmp_path / "inputs/house.png").unlink()
    with pytest.raises(InputError, match=r"(?s)yaml:8.*house.png, is not a file"):
        load_matrix(file)


def torch_archive():
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("archive/data.pkl", "x")
    return data.getvalue()


@pytest.mark.parametrize(
    "data",
    [
        b"GGUF\3\0",
        b"\x1c\0\0\0TFL3",
        struct.pack("<Q", 80) + b'{"w":',
        b"\x93NUMPY",
        torch_archive(),
    ],
    ids=["gguf", "tflite", "safetensors", "npy", "torch"],
)
def test_a_model_is_no_input_under_any_name(tmp_path, data):
    (tmp_path / "mask.png").write_bytes(data)
    with pytest.raises(InputError, match="is a model file"):
        read_inputs({"mask": tmp_path / "mask.png"})


def test_other_inputs_and_options_that_cannot_be_sent(tmp_path):
    (tmp_path / "style.SafeTensors").write_text("x")
    with (tmp_path / "large.png").open("wb") as file:
        file.truncate(MAX_INPUT_BYTES + 1)
    for source, said in [
        (tmp_path / "style.SafeTensors", "model file"),
        (tmp_path / "large.png", "limit of 64 MB"),
        (tmp_path, "not a file"),
        (b"", "empty"),
        (3, "of type int"),
    ]:
        with pytest.raises(InputError, match=said):
            read_inputs({"image": source})
    with pytest.raises(InputError, match="cannot name an input"):
        read_inputs({"../x": b"x"})
    for value in (b"x", float("nan"), {1, 2}):
        with pytest.raises(InputError, match="cannot be sent"):
            checked_options({"x": value})


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF"])
def test_bytes_of_an_image_get_its_suffix(kind):
    Image.new("RGB", (4, 4)).save(data := io.BytesIO(), kind)
    name = read_inputs({"image": data.getvalue()})["image"].name
    assert name == f"image.{kind.lower().replace('jpeg', 'jpg')}"


def test_a_driver_that_knows_no_options_skips_and_a_locked_file_is_refused(tmp_path):
    matrix = load_matrix(project(tmp_path, "app: {apk: a.apk, driver: a:B}\n"))
    plain = main_request(matrix, matrix.model.tiers["square"])
    check_request(object(), plain)
    with pytest.raises(Unsupported, match="cannot pass lora, mask"):
        check_request(object(), replace(plain, options={"lora": "x"}, inputs=MASK))
    with pytest.raises(InputError, match=r"is the model's vae\.bin"):
        check_request(
            object(), replace(plain, inputs=MASK), [Asset("vae.bin", 1, MASK["mask"].sha256)]
        )


def test_json_keeps_types_and_leaves_out_what_a_request_lacks(tmp_path):
    send = http(
        tmp_path,
        """
      path: /g?s={seed}[[&n={options.negative}]]
      body:
        prompt: "{prompt}[[ <lora:{options.lora}:{options.weight}>]]"
        sampler: {cfg: "{options.cfg}", name: euler}
        masks: ["data:image/png;base64,{inputs.mask}"]
        nets: [{model: "{options.net}", weight: 1}]
        grid: "[[{seed}]]" """,
        "  option_defaults: {weight: 0.8}\n",
    )
    plain = send(prompt="p", options={"cfg": None})
    assert plain.path == "/g?s=7"
    assert json.loads(plain.body) == {"prompt": "p", "sampler": {"name": "euler"}, "grid": "[[7]]"}
    full = send(
        prompt="p", options={"negative": "a&b", "lora": "猫", "cfg": 0, "net": "x"}, inputs=MASK
    )
    assert full.path == "/g?s=7&n=a%26b"
    assert json.loads(full.body) == {
        "prompt": "p <lora:猫:0.8>",
        "sampler": {"cfg": 0, "name": "euler"},
        "masks": ["data:image/png;base64,TQ=="],
        "nets": [{"model": "x", "weight": 1}],
        "grid": "[[7]]",
    }
    with pytest.raises(Unsupported, match=r"options\.weight"):  # Its part needs the LoRA too.
        send(options={"weight": 1})


def test_other_options_and_other_routes(tmp_path):
    body = "body: {prompt: '{prompt}', cfg: 7"
    more = f"    generate_with: {{path: /i2i, {body}, mask: '{{inputs.mask}}'}}}}\n"
    send = http(tmp_path, f"{{path: /t2i, pass_options: true, {body}}}}}", more)
    sent = send(prompt="p", options={"cfg": 2, "eta": [1]})
    assert (sent.path, json.loads(sent.body)) == ("/t2i", {"prompt": "p", "cfg": 2, "eta": [1]})
    assert send(inputs=MASK).path == "/i2i"
    for parts in ({"options": {"prompt": "x"}}, {"options": {"eta": 1}, "inputs": MASK}):
        with pytest.raises(Unsupported):
            send(**parts)


def test_an_argument_is_never_dropped_without_its_flag():
    assert Filler({"seed": 1}).words(["-s", "{seed}", ["-i", "{inputs.image}"]]) == ["-s", "1"]
    with pytest.raises(InputError, match=r"needs \{inputs.image\}"):
        Filler({}).words(["-i", "{inputs.image}"])


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(["[[", "]]", "{options.b}", "{prompt}", "\\1", AWKWARD])).map("".join)
)
def test_a_value_stays_as_typed(text):
    filler = Filler({"prompt": text, "options.a": text})
    assert filler.text("{prompt}[[|{options.a}]][[|{options.b}]]") == f"{text}|{text}"


@pytest.mark.parametrize(
    "answer",
    [
        {"a": True, "b": False},
        {"a": 0, "b": 6},
        {"a": "OK", "b": "false"},
        {"a": {"passed": 1}, "b": {"passed": True, "code": 6}},
        [{"graph": "a", "code": "0"}, {"graph": "b", "code": 6}, {"graph": "b", "code": 0}],
    ],
)
def test_a_self_check_in_any_shape(answer):
    assert tables.graph_results(tables.json_rows(answer, {}, "graph")) == {"a": True, "b": False}


@pytest.mark.parametrize("answer", ["ok", ["a"], [{"name": "a", "ok": True}], {"a": None}])
def test_a_self_check_that_cannot_be_read_never_passes(answer):
    with pytest.raises(AppFailure, match=r"answer|lacks"):
        tables.graph_results(tables.json_rows(answer, {}, "graph"))


def test_a_list_of_files_is_completed_from_the_lock():
    good, bad = Asset("vae/a.bin", 1000, "ab" * 32), Asset("b.bin", 5, "cd" * 32)
    text = "/data/x/vae/a.bin ABABABAB\nb.bin 0123456789"
    rows = tables.find_rows(r"^(?P<path>\S+) (?P<sha256>\w+)", [text])
    assert tables.listed_assets(rows, [good, bad]) == [good, Asset("b.bin", -1, "0123456789")]
    with pytest.raises(AppFailure, match="8 digits"):
        tables.listed_assets([{"path": "b.bin", "sha256": "cd"}], [bad])


def test_a_pattern_that_finds_nothing_does_not_blame_the_model():
    pattern = r"(?P<path>\S+) (?P<sha256>[0-9a-f]{8})"
    assert tables.find_rows(pattern, ["No files yet"], ["vae.bin"]) == []
    with pytest.raises(AppFailure, match=r"finds no row: Files \| vae.bin") as caught:
        tables.find_rows(pattern, ["Files\nvae.bin: 25 MB"], ["vae.bin"])
    assert caught.value.cause == "protocol-error"

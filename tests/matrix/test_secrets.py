"""Which values of a matrix are secret, and that they are hidden however they are written."""

import base64
import html
import io
import json
import shlex
from urllib.parse import quote, quote_plus

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

from farm import redaction
from farm.errors import InputError
from farm.facts import Finding
from farm.language import phrase
from farm.matrix.load import load_matrix
from farm.redaction import Secret, hide, hide_in_text
from farm.results.summary import FindingRecord

VALUE = "Zq7xK2mW9vLp"
MODEL = {"tiers": {"fp16": {"size": "1024x1024"}}, "steps": [8], "prompts": [{"text": "a cat"}]}
ROUTE = {"path": "/generate", "body": {"prompt": "{prompt}"}}
PROGRAM = {"program": "sd", "args": ["{output}"]}
ESCAPES = [
    str, repr, ascii, quote, quote_plus, html.escape, shlex.quote, json.dumps,
    lambda text: quote(text, safe="").lower() if text == text.lower() else quote(text, safe=""),
    lambda text: quote(quote(text)),
    lambda text: html.escape(html.escape(text)),
    lambda text: json.dumps(json.dumps(text)),
    lambda text: json.dumps(text, ensure_ascii=False).replace("/", r"\/").replace("=", r"\u003d"),
    lambda text: repr(text.encode()),
    lambda text: text.encode("ascii", "xmlcharrefreplace").decode(),
]  # fmt: skip


@pytest.fixture(autouse=True)
def nothing_registered(monkeypatch):
    monkeypatch.setattr(redaction, "_known", ())


@pytest.fixture
def load(tmp_path, monkeypatch):
    def load(app=None, model=None, variables=None, **more):
        for name, value in (variables or {"V": VALUE}).items():
            monkeypatch.setenv(name, value)
        app = {"apk": "a.apk", **(app or {"driver": "mine:Driver"})}
        settings = {"app": app, "model": MODEL | (model or {}), "chips": {"9400": {}}, **more}
        (tmp_path / "m.yaml").write_text(yaml.safe_dump(settings))
        return load_matrix(tmp_path / "m.yaml")

    return load


def http(**route):
    return {"http": {"port": 8081, "generate": ROUTE | route}}


def ui(*steps):
    return {"ui": {"images": "/sdcard/Pictures/a", "generate": [*steps, {"tap": "Go"}]}}


@given(st.text("aZ09 /+=&?%'\"<>\\é密🐱-_.:", min_size=1, max_size=8), st.sampled_from(ESCAPES))
def test_every_escaped_form_is_hidden(middle, escape):
    secret = f"hea{middle}end"
    hidden = hide_in_text(f"said {escape(f'x={secret};')} twice", [Secret(secret)])
    assert "hea" not in hidden
    assert "end" not in hidden
    assert hidden.startswith("said ")
    assert hidden.endswith(" twice")


@pytest.mark.parametrize("before", ["", "u", "u:"])
def test_base64_is_hidden_wherever_the_secret_starts(before):
    encoded = base64.b64encode(f"{before}{VALUE}{VALUE[::-1]}".encode()).decode()
    left = hide_in_text(encoded, [Secret(VALUE + VALUE[::-1])])
    assert len(left.replace("***", "")) <= 8


@given(st.integers(0, 28), st.integers(12, 40))
def test_a_secret_that_was_cut_or_wrapped_is_hidden(start, length):
    secret = "hf_QwErTy0123456789AsDfGhJkLzXcVbNm9876P"
    assert hide_in_text(f"[{secret[start : start + length]}]", [Secret(secret)]) == "[***]"


def test_a_short_secret_is_hidden_only_as_a_whole_word():
    text = "pin=4821, pid 148210, pin%3D4821"
    assert hide_in_text(text, [Secret("4821", "${PIN}")]) == "pin=${PIN}, pid 148210, pin%3D${PIN}"


@pytest.mark.parametrize(
    ("app", "model"),
    [
        (None, {"sources": [f"https://host/m?token={VALUE}"]}),
        (None, {"sources": [f"https://host/m?a=1&X-Amz-Signature={VALUE}&b=2"]}),
        (None, {"sources": [f"https://host/m?t={VALUE}"]}),
        (None, {"sources": [f"https://host/m?{VALUE}"]}),
        (None, {"sources": [f"https://host/m;token={VALUE}"]}),
        (None, {"sources": [f"host:80/m?token={VALUE}"]}),
        (None, {"sources": [f"https://me:{VALUE}@host/m"]}),
        (None, {"sources": [f"https://{VALUE}@host/m"]}),
        (None, {"sources": ["https://host/${V}/m"]}),
        (None, {"sources": ["https://host/m"], "listing": f"https://host/list?key={VALUE}"}),
        (ui({"type": "${V}", "into": "Key"}), None),
        (ui({"type": f"https://host/?token={VALUE}", "into": "Mirror"}), None),
        ({"http": http()["http"] | {"start": [{"type": "${V}", "into": "Key"}]}}, None),
        (http(headers={"X-Mine": "${V}"}), None),
        (http(headers={"Authorization": f"Bearer {VALUE}"}), None),
        (http(body={"user": {"code": ["${V}"]}}), None),
        (http(body=None, form={"code": "${V}"}), None),
        (http(path="/generate/${V}"), None),
        (http(path=f"/generate?api_key={VALUE}&seed={{seed}}"), None),
        ({"command": PROGRAM | {"args": ["--licence=${V}", "{output}"]}}, None),
        ({"command": PROGRAM | {"env": {"LICENCE": "${V}"}}}, None),
        (
            {
                "command": PROGRAM | {"download": ["get", f"https://host/?sig={VALUE}"]},
                "leftovers": ["/sdcard/model"],
            },
            None,
        ),
        ({"driver": "mine:Driver", "settings": {"account": "${V}"}}, None),
        ({"driver": "mine:Driver", "option_defaults": {"account": "${V}"}}, None),
    ],
)
def test_a_secret_is_found_in_each_place(load, app, model):
    load(app, model)
    assert hide(f"echo {VALUE}.") in ("echo ***.", "echo ${V}.")


def test_a_source_that_is_a_variable_loses_its_path(load):
    load(model={"sources": ["${URL}/m"]}, variables={"URL": f"https://host/{VALUE}"})
    assert VALUE not in hide(f"https://host/{VALUE}/m/a.bin, GET /{VALUE}/m")


def test_ordinary_values_are_left_alone(load):
    variables = {"DIR": "my-state", "GO": "Generate", "SIZE": "1024", "PORT": "8081", "ON": "1"}
    variables["MODEL"] = "/data/local/tmp/models/sd.gguf"
    app = ui({"tap": "${GO}"}, {"type": "${SIZE}", "into": "Size"}, {"type": "${ON}", "into": "N"})
    app |= {"driver": "ui", "command": PROGRAM | {"args": ["${MODEL}", "{output}"]}}
    app["http"] = {"port": "${PORT}", "generate": ROUTE | {"path": "/a?format=portable&key={seed}"}}
    sources = ["https://host/m?Revision=release-2025&raw=true"]
    load(app, {"sources": sources}, variables, state="${DIR}")
    text = " ".join([*variables.values(), "portable release-2025 true {seed} https://host/m"])
    assert hide(text) == text


def test_a_variable_that_is_named_as_a_secret_is_one_anywhere(load):
    load(ui({"wait": "${MY_PASSWORD}"}), variables={"MY_PASSWORD": VALUE})
    assert hide(VALUE) == "${MY_PASSWORD}"
    with pytest.raises(InputError, match=r"\$\{API_KEY\} is in a prompt.*\n.*option_defaults"):
        prompt = {"text": "a cat", "options": {"key": "${API_KEY}"}}
        load(model={"prompts": [prompt]}, variables={"API_KEY": VALUE})


def test_a_mistake_in_the_matrix_does_not_quote_a_secret(load):
    with pytest.raises(InputError, match=r"'generate/\$\{V\}' is not a path"):
        load(http(path="generate/${V}"))


def test_records_lose_their_secrets_and_keep_their_names():
    redaction.register([Secret("crash"), Secret(VALUE)])
    found = Finding("java-crash", f"a crash: {VALUE}", lines=(f"E {VALUE}",))
    assert hide(found) == Finding("java-crash", "a ***: ***", lines=("E ***",))
    record = FindingRecord(cause="java-crash", message=VALUE, lines=[VALUE])
    assert hide(record) == FindingRecord(cause="java-crash", message="***", lines=["***"])
    assert str(hide(phrase("it said {crash}", crash=VALUE))) == "it said ***"
    assert hide(f"猫 {VALUE}".encode() + b"\xff") == "猫 ***".encode() + b"\xff"


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_an_image_loses_a_secret_in_its_metadata_and_keeps_its_pixels(kind):
    redaction.register([Secret(VALUE)])
    info = PngImagePlugin.PngInfo()
    info.add_text("parameters", f"key: {VALUE}")
    image = Image.radial_gradient("L")
    image.save(saved := io.BytesIO(), kind, pnginfo=info, comment=f"key: {VALUE}")
    assert VALUE.encode() in saved.getvalue()
    hidden = hide(saved.getvalue())
    assert VALUE.encode() not in hidden
    Image.open(io.BytesIO(hidden)).verify()
    assert Image.open(io.BytesIO(hidden)).tobytes() == Image.open(saved).tobytes()

"""A matrix as people type it loads to the same settings as a clean one."""

import datetime
import json
from pathlib import Path
from typing import get_args

import jsonschema
import pytest
import yaml
from support.matrices import CHIPS, CLEAN, PROMPTS, TIERS, edited, load

from farm.errors import InputError
from farm.matrix.editors import schema_text
from farm.matrix.load import find_matrix, load_matrix, locate
from farm.matrix.schema import Check

ROOT = Path(__file__).parents[2]

# An editor's own YAML reader sees these as we do, so the schema must take them too.
SAME = [
    ("[app.apk]", "app.apk"),
    ("[app.apk]", "./app.apk"),
    ("[app.apk]", "build/../app.apk"),
    ("[app.apk]", r".\app.apk"),
    ("  driver: instrument\n", ""),
    ("driver: instrument", "driver: Instrument"),
    ("768x1024", "768×1024"),
    ("768x1024", "768 X 1024"),
    ("768x1024", "７６８＊１０２４"),
    ("768x1024", "[768, 1024]"),
    ("768x1024", "{width: 768, height: 1024}"),
    ("w8a16", "W8A16"),
    (TIERS, "  tiers:\n    small: 768x1024 W8A16\n"),
    (TIERS, "  tiers:\n    - {name: small, size: 768x1024, precision: w8a16}\n"),
    (TIERS, "  tiers:\n    - small: {size: 768x1024, precision: w8a16}\n"),
    *(("[6, 7, 8]", steps) for steps in ("6-8", "6 – 8", "6～8", "6..8", "6，7、8", "[8, 6-7, 6]")),
    (PROMPTS, "  prompts: 一只红色的猫，在窗边\n"),
    (PROMPTS, "  prompts:\n    - 一只红色的猫，在窗边\n"),
    (PROMPTS, "  prompts: {text: 一只红色的猫，在窗边}\n"),
    ("seed: 42", "seed: '42'"),
    ("seed: 42", "seed: ４２"),
    ("seed: 42", "seed: ${FARM_TEST_UNSET:-42}"),
    *(("9400plus", name) for name in ("9400+", "Dimensity 9400+", "天玑9400＋", "9400 PLUS")),
    *(('"9500"', name) for name in ("9500", "chip_9500", "D9500", "联发科 天玑 9500", "“9500”")),
    (CHIPS, "chips: [9500, 9400+]\n"),
    (CHIPS, "chips: 9500，9400+\n"),
    (CHIPS, "chips:\n  9500:\n  9400+: Required\n"),
    (CHIPS, "chips:\n  - id: 9500\n  - 9400+: {status: REQUIRED}\n"),
    (CHIPS, "x-base: &b {status: required}\nchips:\n  9500: *b\n  9400+: {<<: *b}\n"),
    *(("1200", time) for time in ("20m", "20 min", "1,200", "0h19m60s", "20分钟", "1200.0")),
    ("", "virtual: false\nbudgets:\nprofiles:\n  build:\nformat: 1\n"),
    ("", "---\n"),
]
ONLY_OURS = [
    (CLEAN, f"```yaml\n{CLEAN}```\n"),
    ("test_apk", "Test-APK"),
    ("chips:", "Chips:"),
    ("size: 768", "size：768"),
    ("- text: ", "- text："),
    ("      seed", "　　　seed"),
    ("[app.apk]", "[${FARM_TEST_UNSET:-app.apk}]"),
    ("", "adb_servers: ${FARM_TEST_UNSET:-}\n"),
]


@pytest.fixture(scope="module")
def schema():
    document = json.loads(schema_text())
    jsonschema.Draft7Validator.check_schema(document)
    return jsonschema.Draft7Validator(document)


def as_an_editor_reads(text):
    return json.loads(json.dumps(next(yaml.safe_load_all(text)), default=str))


@pytest.mark.parametrize(("old", "new"), SAME + ONLY_OURS)
def test_each_form_gives_the_same_settings(tmp_path, old, new):
    assert load(tmp_path, edited(old, new)).model_dump() == load(tmp_path).model_dump()


@pytest.mark.parametrize(("old", "new"), SAME)
def test_the_schema_takes_each_form(schema, old, new):
    schema.validate(as_an_editor_reads(edited(old, new)))


@pytest.mark.parametrize(
    ("old", "new"),
    [("deadlines", "dedlines"), ("status: required", "status: needed"), ("42", "x"), (CHIPS, "")],
)
def test_the_schema_refuses_mistakes(schema, old, new):
    assert not schema.is_valid(as_an_editor_reads(edited(old, new)))


def test_the_schema_takes_the_ui_drivers_short_steps(tmp_path, schema):
    ui = "ui: {images: /sdcard/A, generate: [{tap: Go}, {wait: [512, {id: done}]}, back]}"
    text = edited("driver: instrument", f"driver: ui\n  {ui}")
    assert [step.verb for step in load(tmp_path, text).app.ui.generate] == ["tap", "wait", "back"]
    schema.validate(as_an_editor_reads(text))


def test_the_published_schema_is_current():
    published = json.loads((ROOT / "docs/matrix.schema.json").read_text("utf-8"))
    assert published == json.loads(schema_text()), "run: farm schema > docs/matrix.schema.json"


def test_the_shipped_matrix_and_the_manuals_examples_load(tmp_path, schema):
    manual = (ROOT / "docs/matrix.md").read_text("utf-8")
    first, *more = [block.split("```")[0] for block in manual.split("```yaml\n")[1:]]
    for text in [(ROOT / "device_matrix.yaml").read_text("utf-8"), first]:
        assert load(tmp_path, text).chips
        schema.validate(as_an_editor_reads(text))
    for part in more:
        assert load(tmp_path, first[: first.index("chips:")] + part).chips


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(tmp_path, encoding, newline):
    assert load(tmp_path, CLEAN.replace("\n", newline).encode(encoding)) == load(tmp_path)


@pytest.mark.parametrize(
    ("prompt", "encoding"), [("貓", "big5"), ("红色的房子", "gb18030"), ("un éléphant", "cp1252")]
)
def test_no_other_encoding_is_guessed(tmp_path, prompt, encoding):
    text = edited(PROMPTS, f"  prompts: {prompt}\n")
    with pytest.raises(InputError, match=r"yaml:\d+: this is not UTF-8\n.*Save the file as UTF-8"):
        load(tmp_path, text.encode(encoding))


def test_tabs(tmp_path):
    assert load(tmp_path, CLEAN.replace("  ", "\t")) == load(tmp_path)


@pytest.mark.parametrize(
    "text",
    ["0123456789", "1e10", "NO", "yes", "0x1F", "12:30", "1_000", "2026-01-02", "1.10", "null"],
)
def test_text_stays_as_typed(tmp_path, text):
    typed = edited("status: required", f"serials: [{text}]").replace(
        PROMPTS, f"  prompts:\n    - {text}\n"
    )
    matrix = load(tmp_path, typed)
    assert matrix.chips["9500"].serials == (text,)
    assert matrix.model.prompts[0].text == text
    assert type(matrix.model.prompts[0].text) is str


@pytest.mark.parametrize(
    ("typed", "prompt"),
    [
        ("a $5 note, $(date) $HOME $$ {x} ${1}", "a $5 note, $(date) $HOME $$ {x} ${1}"),
        ("a ${ANIMAL} and $${ANIMAL}", "a cat: #1 and ${ANIMAL}"),
        ("style：anime １２", "style：anime １２"),
        ("|\n      seed：7\n      \ttab", "seed：7\n\ttab\n"),
        ("text: |\n        size：big\n      seed：7", "size：big\n"),
    ],
)
def test_prompts_are_not_rewritten(tmp_path, monkeypatch, typed, prompt):
    monkeypatch.setenv("ANIMAL", "cat: #1")
    matrix = load(tmp_path, edited(PROMPTS, f"  prompts:\n    - {typed}\n"))
    assert matrix.model.prompts[0].text == prompt


def test_paths_are_relative_to_the_file(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    text = edited("  steps", "  sources: [model, HTTPS://host/A]\n  lock: ~/a.json\n  steps")
    matrix = load(tmp_path, text)
    assert matrix.app.apk == (tmp_path / "app.apk",)
    assert matrix.model.sources == (str(tmp_path / "model"), "https://host/A")
    assert matrix.model.lock == Path("/home/me/a.json")
    assert (matrix.goldens, matrix.state) == (tmp_path / "golden", tmp_path / ".farm")
    monkeypatch.chdir(tmp_path.parent)
    assert load_matrix(Path(tmp_path.name, "m.yaml")) == matrix


def test_the_projects_matrix_is_found_from_below(tmp_path, monkeypatch):
    matrix = load(tmp_path)
    (tmp_path / "conftest.py").write_text('FARM_MATRIX = "m.yaml"\n')
    (tmp_path / "suites").mkdir()
    monkeypatch.chdir(tmp_path / "suites")
    assert find_matrix(None) == matrix


def test_tiers_inherit_from_the_model(tmp_path):
    tiers = """\
  step_table: {tier}/{steps:02d}.bin
  tables: [pos/{size}.bin]
  tiers:
    - 512
    - 768×1024 w4a16
    - {size: 64x64, precision: int8, steps: 2-4, default_steps: 3, tables: []}
"""
    square, tall, own = load(tmp_path, edited(TIERS, tiers)).model.tiers.values()
    assert (square.name, square.default_steps, square.table_dtype) == ("512x512-fp16", 8, "fp16")
    assert tall.fill(tall.step_table, steps=6) == "768x1024-w4a16/06.bin"
    assert (tall.tables, tall.table_dtype) == (("pos/{size}.bin",), "int16")
    assert (own.steps, own.default_steps, own.tables, own.table_dtype) == ((2, 3, 4), 3, (), None)


def test_chips_inherit_budgets_and_merged_keys_give_way(tmp_path):
    chips = """\
x-base: &base {status: bring up, notice: None}
budgets: {image: 1m, free_memory: 1.5 GB}
virtual: yes
chips:
  9500:
    budgets: {image: 30}
    known_failures: {cause: Flat-Image, tier: SMALL, expires: 2027/3/1}
    <<: *base
  next: {platform: MT6995, status: optional, <<: *base}
"""
    matrix = load(tmp_path, edited(CHIPS, chips))
    first, second = matrix.chips.values()
    assert (first.budgets.image, second.budgets.image) == (30, 60)
    assert first.budgets.free_memory == 1536 * 1024**2
    assert (first.status, second.status, first.notice) == ("bring-up", "optional", "none")
    assert (first.platform, second.platform) == ("mt6993", "mt6995")
    (known,) = first.known_failures
    assert (known.cause, known.tier) == ("flat-image", "small")
    assert known.expires == datetime.date(2027, 3, 1)
    assert (matrix.reference_chip, matrix.virtual.phones) == ("9500", ("9500", "next"))


def test_profiles_override_only_what_they_give(tmp_path):
    text = "profiles:\n  build: {mirror: on}\n  Nightly: {timed_runs: 3}\n  full: {checks: all}\n"
    build, nightly, full = load(tmp_path, CLEAN + text).profiles.values()
    assert (build.mirror, build.steps, "timing" in build.checks) == (True, "ends", False)
    assert (nightly.name, nightly.timed_runs, nightly.mirror) == ("nightly", 3, False)
    assert (nightly.steps, nightly.prompts, nightly.priority) == ("all", "all", "nightly")
    assert nightly.origin_once
    assert nightly.checks == full.checks == get_args(Check)
    assert (full.mirror, full.steps) == (True, "ends")


def test_a_custom_drivers_settings_get_json_types(tmp_path):
    settings = (
        "driver: my.module:Driver\n  settings: {n: 3, s: '3', id: 007, on: true, l: [.5, 2.5]}"
    )
    app = load(tmp_path, edited("driver: instrument", settings)).app
    assert app.settings == {"n": 3, "s": "3", "id": "007", "on": True, "l": [".5", 2.5]}


def test_servers_get_a_port(tmp_path):
    matrix = load(tmp_path, CLEAN + "adb_servers: [Lab, 5038, lab：5037, '[::1]:7']\n")
    assert matrix.adb_servers == ("lab:5037", "127.0.0.1:5038", "[::1]:7")


def test_locate(tmp_path):
    matrix = load(tmp_path, edited("[app.apk]", "\n    - a.apk\n    - b.apk"))
    assert locate(matrix, "app.apk") == f"{matrix.path}:2"
    assert locate(matrix, "app.apk[1]") == f"{matrix.path}:4"
    assert locate(matrix, "chips.9400plus.adapter") == f"{matrix.path}:20"

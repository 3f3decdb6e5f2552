"""A bad matrix gets the file, the line, the key and the fix."""

import contextlib
import random
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError
from support.matrices import CHIPS, CLEAN, PROMPTS, TIERS, edited, load

from farm.errors import InputError
from farm.matrix import values
from farm.matrix.cells import image_requests
from farm.matrix.load import load_matrix

STATUS, STEPS, DRIVER = "status: required", "steps: [6, 7, 8]", "driver: instrument"
PRECISION = "precision: w8a16"


@pytest.mark.parametrize(
    ("old", "new", "place", "words"),
    [
        ("deadlines", "dedlines", "20: dedlines: unknown key", "Did you mean deadlines?"),
        (PRECISION, "precison: x", "10: model.tiers.small.precison", "mean precision?"),
        ("", "prompts: x\n", "22: prompts", "check its indent"),
        ("", "chips: {}\n", "22: chips is given twice", "first on line 15"),
        ("9400plus", "天玑9500", "18: ", "9500 is given twice, first on line 16"),
        ("", "Deadlines: {}\n", "22: Deadlines", "repeats deadlines"),
        ("", "path: x\n", "22: path", "Remove it"),
        ("", "format: 2\nnew: key\n", "22: format 2", "Upgrade"),
        ("", "---\napp: x\n", "23: a second YAML document", "---"),
        ("  steps", "\tsteps", "11: ", "tab"),
        ("7, 8]", "7, 8", "11: not valid YAML", "brackets"),
        ("[app.apk]", '"C:\\Users\\a.apk"', "2: not valid YAML", "single quotes"),
        ("[app.apk]", "!include a", "2: ", "!include"),
        ("[app.apk]", "*apk", "2: ", "&apk"),
        ("[app.apk]", "a\x07", "2: ", "control character"),
        ("[app.apk]", "${FARM_TEST_UNSET}", "2: ", "FARM_TEST_UNSET is not set"),
        ("  apk: [app.apk]\n", "", "1: app.apk: missing", "--apk"),
        (CHIPS, "", "1: chips: missing", "Add `chips:`"),
        (CHIPS, "chips: []\n", "15: chips", "no chips"),
        (DRIVER, "driver: instrumnet", "3: app.driver", "mean instrument?"),
        (DRIVER, "driver: ui", "3: app.driver", "Add app.ui"),
        (DRIVER, "leftovers: /sdcard/", "3: app.leftovers[0]", "app's own folder"),
        (DRIVER, "leftovers: ''", "3: app.leftovers[0]", "empty"),
        (DRIVER, "log_patterns: {pattern: (, cause: x}", "3: app.log_patterns[0].pat", "backslash"),
        (DRIVER, "log_patterns: {pattern: a|, cause: x}", "3: app.log_patterns[0]", "empty line"),
        ("768x1024", "big", "9: model.tiers.small.size", "768x1024"),
        (TIERS, "  tiers: [{precision: fp16}]\n", "7: model.tiers", "image size"),
        ("small", "../up", "8: model.tiers.../up", "cannot name a tier"),
        (TIERS, "  tiers: {a: 8x8, A: 9x9}\n", "7: model.tiers.A", "letter case"),
        (PRECISION, "default_steps: 9", "10: model.tiers.small.default_steps", "not one of"),
        (PRECISION, "thresholds: {likenes: 1}", "10: model.tiers.small.thr", "mean likeness?"),
        (PRECISION, "thresholds: {flat: nan}", "10: model.tiers.small.thr", "finite"),
        (PRECISION, "tables: a/{steps}", "10: model.tiers.small.tables[0]", "{steps}"),
        (STEPS, "steps: 12-6", "11: model.steps", "rising"),
        (STEPS, "steps: 1-999999999", "11: model.steps", "1000"),
        (STEPS, "", "8: model.tiers.small", "no step counts"),
        (STEPS, "step_table: a/{step}.bin", "11: model.step_table", "mean {steps}?"),
        (STEPS, "step_table: {path: a{steps}, dtype: fp8}", "11: model.step_table.dtype", "fp16"),
        (STEPS, "compiled: a/{platform}/**", "11: model.compiled", "one * for each folder"),
        (STEPS, "archives: {path: a.zip, into: ..}", "11: model.archives[0].into", "outside"),
        (STEPS, "step_table: a.bin", "11: model.step_table", "no {steps}"),
        (STEPS, "compiled: a/{size.width}", "11: model.compiled", "unknown placeholder"),
        (STEPS, "sources: ftp://x", "11: model.sources[0]", "http(s)"),
        ("seed: 42", "seed: 4.5", "14: model.prompts[0].seed", "whole number"),
        (PROMPTS, "  prompts:\n    - a\n    - a\n", "14: model.prompts[1]", "repeats"),
        ("9400plus", "9401", "18: chips.9401", "add `platform:`"),
        ('"9500"', "9400", "18: chips.9400plus", "models, bins or serials"),
        (CHIPS, "chips: {8300: {models: a}, 8350: {models: A}}\n", "15: chips.8350", "list A"),
        (STATUS, "status: optinal", "17: chips.9500.status", "mean optional?"),
        (STATUS, "known_failures: {cause: flat, expires: 2027-01-01}", "17: ", "not a cause"),
        (STATUS, "known_failures: {cause: anr, expires: 01/02/2027}", "17: ", "year-month-day"),
        (STATUS, "known_failures: {cause: anr}", "17: ", "expires: missing"),
        (STATUS, "known_failures: {cause: anr, tier: smal, expires: 2027-1-1}", "17: ", "small?"),
        ("1200", "0", "21: deadlines.generate", "above zero"),
        ("1200", "20:00", "21: deadlines.generate", "20m"),
        ("", "health: {battery: 120}\n", "22: health.battery", "100"),
        ("", "reference_chip: 8400\n", "22: reference_chip", "not under chips"),
        ("", "virtual: true\nadb_servers: lab\n", "23: adb_servers", "Remove `virtual`"),
        ("", "virtual: [9500, 95]\n", "22: virtual.phones[1]", "not a chip"),
        ("", "adb_servers: lab:99999\n", "22: adb_servers[0]", "host:port"),
        ("", "profiles: {biuld: {mirror: true}}\n", "22: profiles.biuld", "mean build?"),
        ("", "profiles: {a: {checks: [image]}}\n", "22: profiles.a.checks[0]", "mean images?"),
    ],
)
def test_the_error_says_where_and_what_to_do(tmp_path, old, new, place, words):
    with pytest.raises(InputError) as caught:
        load(tmp_path, edited(old, new))
    assert f"{tmp_path / 'm.yaml'}:{place}" in str(caught.value)
    assert words in str(caught.value)
    assert caught.value.fix


def test_several_mistakes_come_at_once(tmp_path):
    with pytest.raises(InputError, match=r"(?s):9: .*Fix: .*:21: .*Fix: "):
        load(tmp_path, edited("768x1024", "big").replace("1200", "soon"))


def laughs():
    rows = (f"x-{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(12))
    return "x-0: &a0 ha\n" + "\n".join(rows)


def tower():
    return "x-0: &a0 []\n" + "".join(f"x-{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(99))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "empty"),
        ("- a", "not a matrix"),
        (b"app: \x81\xff\xfe\x90", "Save the file as UTF-8"),
        ("#" * 2**21, "limit of 1 MB"),
        ("a: " + "[" * 40 + "]" * 40, "32 deep"),
        ("a: " + "[" * 100_000, "nest"),
        (tower(), "32 deep"),
        (laughs(), "100,000 values"),
        ("a: &a [*a]", "anchor"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_files_that_are_no_matrix(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        load(tmp_path, text)


def test_missing_file_and_folder(tmp_path):
    for path in (tmp_path, tmp_path / "absent.yaml"):
        with pytest.raises(InputError, match=str(path)):
            load_matrix(path)


def test_the_limit_on_cells(tmp_path):
    def with_tiers(count):
        tiers = f"  tiers: {list(range(1, count + 1))}\n"
        return load(tmp_path, edited(TIERS, tiers).replace("[6, 7, 8]", "1-100"))

    matrix = with_tiers(100)
    assert len(matrix.chips) * len(image_requests(matrix, matrix.profiles["nightly"])) == 20_000
    with pytest.raises(InputError, match="limit of 100,000"):
        with_tiers(501)


def test_any_edit_gives_a_matrix_or_our_error(tmp_path):
    shipped = (Path(__file__).parents[2] / "device_matrix.yaml").read_text("utf-8")
    pieces = [*"[]{}:,-#&*!|>'\"\n\t ~?%：²\0", "<<: ", "${", "*a", "&a ", "\n  ", "9" * 5000]
    wholes = ["", "[]", "{}", "[[]]", "[{}]", "{a: b}", "[{a: [b]}]", "~", "-1", "''", "[a, [b]]"]
    chance, loaded = random.Random(1), 0
    for _ in range(700):
        lines = chance.choice([CLEAN, shipped]).split("\n")
        index = chance.randrange(len(lines))
        line, cut = lines[index], chance.randint(0, len(lines[index]))
        lines[index] = chance.choice(
            [
                line[:cut] + chance.choice(pieces) + line[cut + chance.randint(0, 3) :],
                f"{line.partition(':')[0]}: {chance.choice(wholes)}",
            ]
        )
        del lines[index + 1 : index + chance.choice([1, 1, 3, 5])]
        with contextlib.suppress(InputError):
            loaded += bool(load(tmp_path, "\n".join(lines)))
    assert 0 < loaded < 700


NAMES = ("Seconds", "Bytes", "Steps", "Size", "Date", "Address", "HostPath", "Source", "Regex")
ADAPTERS = [TypeAdapter(getattr(values, name)) for name in NAMES]


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.text() | st.text("0123456789.,-x×hms GB:/~[]²"))
def test_any_text_gives_a_value_or_a_reason(text):
    for adapter in ADAPTERS:
        try:
            adapter.validate_python(text)
        except ValidationError as error:
            assert isinstance(error.errors()[0]["ctx"]["error"], values.BadValue)

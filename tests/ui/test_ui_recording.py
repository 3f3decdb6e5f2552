"""The recorder without a browser: on the stand-ins, and on matrices as people write them."""

import io
import json
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from support.runs import phone_of, wait_until
from support.stand_ins import APK, CHOSEN

from farm.android import files, packages
from farm.android.apk import read_build
from farm.android.hierarchy import Box, Node
from farm.cli.starter import matrix_text
from farm.drivers.ui.describe import inventory, selector_for
from farm.drivers.ui.select import find
from farm.errors import InputError
from farm.matrix.load import load_matrix
from farm.matrix.ui import Step, UiSettings
from farm.matrix.values import Size
from farm.tools.record.finishing import Recorded, RecordedTier, finish
from farm.tools.record.saving import save, step_line
from farm.tools.record.session import RecordingSession

# Each click: its tool, the control's words, hint, id or class, and which of those that have them.
CLICKS = {
    "LocalDream": "tap Got It!|tap Anything V5.0|tap Confirm|see Downloaded 1|tap Anything V5.0|"
    "prompt Image Generation Prompt|tap Advanced|steps SeekBar|down|seed Random Seed (Optional)|"
    "tap Confirm|tap Generate|tap save image|tap Prompt",
    "MnnChat": "ready|tap Settings|steps editDiffusionSteps|seed editDiffusionSeed|tap Done|"
    "prompt et_message|tap Send|long_press iv_image|tap Save image",
    "Bonsai": "prompt Describe an image…|steps 6|seed random|tap Generate|see Share",
}


def click(session, tool, words):
    words, _, nth = words.rpartition(" ") if words[-2:] == " 1" else (words, "", "0")

    def fits():
        nodes = [node for _, node in inventory(session.look())]
        names = [(n.words, n.hint, n.id.rpartition("/")[2], n.kind[15:]) for n in nodes]
        return [node for node, each in zip(nodes, names, strict=True) if words in each][int(nth) :]

    wait_until(fits, 20)
    if tool != "see":
        session.click(fits()[0], tool, "")


@pytest.mark.parametrize("app", CLICKS)
def test_a_recording_gets_its_request_to_each_stand_in(app, stand_ins, tmp_path, monkeypatch):
    monkeypatch.setattr("farm.drivers.ui.player.GRACE_SECONDS", 0.4)
    monkeypatch.setattr("farm.drivers.ui.generation._WRITE_SECONDS", 0.3)
    phone, path = phone_of(stand_ins), tmp_path / "m.yaml"
    path.write_text(matrix_text(tmp_path, read_build([APK]), "ui", []))
    phone.push(app.encode(), CHOSEN)
    with closing(RecordingSession(phone, load_matrix(path))) as session:
        session.start()
        for tool, _, words in (each.partition(" ") for each in CLICKS[app].split("|")):
            if tool == "down":
                session.scroll(True), session.scroll(True)
            elif tool == "ready":
                session.recording.has_model = True
            else:
                click(session, tool, words)
        recorded = finish(session)
    print(save(path, recorded), path.read_text())
    files.remove(phone, recorded.ui.images + "/image.png")
    packages.clear(phone, session.build.package)
    assert load_matrix(path).app.ui.generate == recorded.ui.generate
    if app == "LocalDream":  # Its card can be tapped all through the download.
        assert "Downloaded" in step_line(recorded.ui.download[3])
    held = json.loads(Image.open(io.BytesIO(recorded.tiers[0].image)).text["words"])
    assert (held["prompt"], held["seed"]) == ("a red house by a lake", "42")
    assert held["steps"] == str(recorded.count)


def recorded(*steps):
    ui = UiSettings(images="/sdcard/画 #1", generate=steps or (Step(back=True),))
    tiers = [("Best", Size(8, 8)), ("快", Size(4, 8))]
    return Recorded(ui, [RecordedTier(*tier, [4, 8], b"") for tier in tiers], 8)


MODEL = """model:
  tiers: {best: {size: 8x8, step_table: "t#{steps}"}, unused: 2x2}  # mine
  steps: 8
  prompts: [a cat]
chips: [9400]
"""


@pytest.mark.parametrize(
    "app",
    [
        "app: {apk: a.apk, ui: {images: /sdcard/a, generate: back, errors: ['#1']}} # one\n# two\n",
        "app:\n    apk: a.apk  # one\n    UI:\n        images: /sdcard/a\n"
        "        Generate:\n        - tap: A  # two\n",
        "# one\napp:\n  apk: a.apk\n  ui:\n    images: /sdcard/a\n"
        "    generate:\n      - tap: |\n          # a\n  # two\n",
        "\ufeffapp:\r\n  apk: a.apk # one\r\n  ui: # two\r\n    images: /sdcard/a\r\n"
        "    generate: [\r\n      back,\r\n    ]\r\n",
    ],
)
def test_saving_keeps_what_a_person_wrote(tmp_path, app):
    (path := tmp_path / "m.yaml").write_bytes((app + MODEL).encode())
    before = load_matrix(path)
    assert save(path, recorded()) == ["These tiers of the matrix were not recorded: unused."]
    after, text = load_matrix(path), path.read_text()
    assert all(comment in text for comment in ("# one", "# two", "# mine")), text
    assert after.model.tiers["best"] == before.model.tiers["best"]
    assert after.model.tiers["tier-4x8"].steps == (4, 8)
    assert after.app.ui.labels == {"best": "Best", "tier-4x8": "快"}
    assert (after.app.ui.images, after.app.ui.errors) == ("/sdcard/画 #1", before.app.ui.errors)


def test_a_matrix_that_would_not_load_is_left_as_it_was(tmp_path):
    text = "app:\n  apk: a.apk\n  ui:\n    images: /sdcard/a\n    generate: &a [back]\n"
    (path := tmp_path / "m.yaml").write_text(text := f"{text}    download: *a\n{MODEL}")
    with pytest.raises(InputError):
        save(path, recorded())
    assert path.read_text() == text and list(tmp_path.iterdir()) == [path]


PIECES = [
    "{seed}",
    "${HOME}",
    "$",
    "#",
    ": ",
    "'",
    '"',
    "\\d",
    "\n",
    "\u2028",
    "猫",
    "no",
    "0x1",
    "~",
]


@settings(max_examples=20)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map("".join).filter(str.strip))
def test_a_phones_words_stay_text_in_the_matrix(tmp_path_factory, words):
    path = tmp_path_factory.getbasetemp() / "words.yaml"
    path.write_text(
        f"app:\n  apk: a.apk\n  ui:\n    images: /sdcard/a\n    generate: back\n{MODEL}"
    )
    nodes = [Node(desc=words, kind="a.Button", box=Box(0, 0, 9, 9))]
    save(path, recorded(Step(tap=(selector_for(nodes[0], nodes),))))
    (step,) = load_matrix(path).app.ui.generate
    assert find(step.filled({"seed": "1"}).tap, nodes) is nodes[0]

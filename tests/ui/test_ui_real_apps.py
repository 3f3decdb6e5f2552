"""Each stand-in for a public app gets the request that was asked for, as its own record shows."""

import io
import json
from dataclasses import replace

import pytest
from PIL import Image
from support.driving import project
from support.runs import commands

from farm.drivers.template import Filler, image_values
from farm.errors import AppFailure, InputError
from farm.facts import Waited
from farm.matrix.cells import main_request
from farm.matrix.load import load_matrix

SDAI = r"""
images: /sdcard/Download/SDAI
download: [tap: {text: Download, row: Chilloutmix}, wait: Generate]
steps: [{tap: Show advanced options, optional: true}, stops: {regex: ^Sampling steps}]
generate:
  - {type: "{prompt}", into: Prompt}
  - {choose: "{width}", from: Width}
  - {choose: "{height}", from: Height}
  - {tap: Show advanced options, optional: true, timeout: 0.2}
  - {type: "{seed}", into: Seed}
  - {slide: {regex: ^Sampling steps}, to: "{steps}"}
  - tap: Generate
"""
MNN_CHAT = """
images: /sdcard/Pictures/MNN-Chat
steps: [tap: Settings, stops: Diffusion Steps, back]
generate:
  - tap: Settings
  - {type: "{steps}", into: Diffusion Steps}
  - {type: "{seed}", into: Seed}
  - tap: Done
  - {type: "{prompt}", into: {id: et_message}}
  - tap: Send
  - wait: {id: iv_image, nth: -1}
  - long_press: {id: iv_image, nth: -1}
  - tap: Save image
"""


def check(driver, request, **more):
    image = Image.open(io.BytesIO(driver.generate(request)))
    asked = {"prompt": request.prompt, "seed": str(request.seed), "steps": str(request.steps)}
    assert json.loads(image.text["words"]) == asked | more
    assert image.size == request.tier.size


def failure(call, *args):
    with pytest.raises(AppFailure) as caught:
        call(*args)
    return caught.value.cause, caught.value.message


def test_local_dream(open_app, monkeypatch):
    monkeypatch.setattr("farm.drivers.ui.player.GRACE_SECONDS", 0.5)
    driver, gpu = open_app("LocalDream", "local-dream"), {"use_opencl": True}
    driver.download()
    check(driver, driver.ask(steps=8, options=gpu), runtime="GPU")
    check(driver, driver.ask("large", prompt="一只猫", options=gpu), runtime="GPU")
    check(driver, driver.ask(seed=3, steps=37), runtime="CPU")
    assert driver.list_steps(driver.ask().tier) == list(range(1, 51))


def test_sdai_and_its_150_stops(open_app, stand_ins):
    driver = open_app("Sdai", SDAI, tiers={"wide": "1024x64", "small": "64x128"})
    driver.download()
    before = len(commands(stand_ins, "touch"))
    assert driver.list_steps(driver.ask().tier) == list(range(1, 151))
    assert len(commands(stand_ins, "touch")) - before <= 15
    check(driver, driver.ask(steps=149), model="Chilloutmix")
    check(driver, driver.ask("small", steps=7, seed=9), model="Chilloutmix")


def test_mnn_chat_saves_the_newest_reply(open_app):
    driver = open_app("MnnChat", MNN_CHAT, steps=[8, 20, 100])
    assert driver.list_steps(driver.ask().tier) == [8, 20]
    check(driver, driver.ask(steps=8))
    check(driver, driver.ask(steps=20, seed=2))
    waited = [event.seconds for event in driver.events if isinstance(event, Waited)]
    assert len(waited) == 2 and waited[0] < waited[1]


def test_local_diffusion(open_app):
    driver = open_app("LocalDiffusion", "local-diffusion")
    check(driver, driver.ask(steps=10), cfg="7")
    check(driver, driver.ask("tall", prompt="猫 🐈", seed=5, steps=49), cfg="7")
    assert driver.list_steps(driver.ask().tier) == list(range(1, 51))


def test_bonsai_and_a_count_that_it_lacks(open_app):
    driver = open_app("Bonsai", "bonsai")
    assert driver.list_steps(driver.ask().tier) == [2, 4, 6, 8]
    for steps in (2, 8):
        check(driver, driver.ask(steps=steps, seed=steps))
    cause, message = failure(driver.generate, driver.ask(steps=5))
    assert cause == "missing-step-table" and "they offer 2, 4, 6, 8" in message


def test_the_local_dream_preset_asks_for_the_gpu(tmp_path):
    app = "app: {apk: a.apk, driver: http, http: {preset: local-dream}}\n"
    matrix = load_matrix(project(tmp_path, app))
    request = main_request(matrix, matrix.model.tiers["square"])
    for options in ({"use_opencl": True}, {"use_opencl": False}, {}):
        values = image_values(matrix, replace(request, options=options), print)
        body = Filler(values).json(matrix.app.http.generate.body)
        assert body.get("use_opencl") is options.get("use_opencl")


def controls(step, more=""):
    return f"{{images: /sdcard/Pictures/Controls, generate: [{step}, tap: Paint], {more}}}"


@pytest.mark.parametrize("toolkit", ["views", "compose", "flutter"])
def test_a_slider_with_no_number_takes_a_range(open_app, toolkit):
    step = "{slide: {class: SeekBar}, to: '{steps}', range: 6-12}"
    driver = open_app(f"Controls {toolkit}", controls(step))
    image = Image.open(io.BytesIO(driver.generate(driver.ask(steps=10))))
    assert json.loads(image.text["words"])["steps"] == "10"


@pytest.mark.parametrize(
    ("step", "cause", "words"),
    [
        ("{slide: {class: SeekBar}, to: '{steps}'}", "not-on-screen", "no number to read"),
        ("{slide: {regex: ^Steps}, to: '{steps}'}", "not-on-screen", "its label stays at 6"),
        ("{slide: Few, to: '{steps}', range: 6-12}", "missing-step-table", "it offers 6, 12"),
        ("{choose: '{steps}', from: Quality}", "missing-step-table", "offers 4 steps, 8 steps"),
        ("{choose: '{steps}', from: Absent, timeout: 0.1}", "not-on-screen", "did not appear"),
        ("{choose: '{steps}', from: Prompt}", "not-on-screen", "opened no list"),
        ("tap: Deaf, tap: '{steps}'", "not-on-screen", "did not get chosen"),
    ],
)
def test_a_count_that_cannot_be_set_has_the_right_cause(open_app, monkeypatch, step, cause, words):
    monkeypatch.setattr("farm.drivers.ui.slider._LABEL_SECONDS", 0.1)
    monkeypatch.setattr("farm.drivers.ui.seeker._CONFIRM_SECONDS", 0.1)
    driver = open_app("Controls views", controls(step))
    found, message = failure(driver.generate, driver.ask(steps=9))
    assert (found, words in message) == (cause, True), message


def test_a_drop_down_lists_its_counts(open_app):
    driver = open_app("Controls flutter", controls("back", "steps: [stops: Quality]"))
    assert driver.list_steps(driver.ask().tier) == [4, 8, 12]


def test_a_users_function_is_a_step(open_app, tmp_path):
    (tmp_path / "my_steps.py").write_text(
        "def shout(screen, value):\n"
        "    screen.play(type=value.upper(), into='Prompt')\n"
        "    screen.tap(*screen.find(value[2:]).box.centre)\n"
    )
    driver = open_app("Controls", controls("{call: 'my_steps:shout', with: '{prompt}'}"))
    held = Image.open(io.BytesIO(driver.generate(driver.ask(prompt="a fast")))).text["words"]
    assert '"A FAST"' in held and '"tier": "fast"' in held
    assert failure(driver.generate, driver.ask(prompt="a dog"))[0] == "test-error"
    with pytest.raises(InputError, match="cannot load the step my_steps:absent"):
        open_app("Controls", controls("call: 'my_steps:absent'"))

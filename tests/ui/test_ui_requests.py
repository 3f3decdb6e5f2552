"""Options, inputs, a cancel and a report through the screen, with the manual's own steps."""

import io
import json
from dataclasses import replace

import pytest
from PIL import Image
from support.driving import MODEL, ROOT, asking, context, example, project
from support.runs import phone_of
from support.screens_app import PACKAGE, png

from farm.android import activity, files, packages
from farm.android.apk import read_build
from farm.demo.phones.launch import VirtualFarm
from farm.drivers.base import Cancelled
from farm.drivers.ui import UiDriver
from farm.drivers.ui.gallery import FOLDER
from farm.errors import AppFailure, FarmFault, InputError, Unsupported
from farm.matrix.inputs import read_inputs
from farm.matrix.load import load_matrix

APK = ROOT / "demo/app-104.apk"
APP = example("ui.md", "if: inputs.image")
SMALL = MODEL.replace("128x128", "8x8")


@pytest.fixture(scope="module")
def phone():
    with VirtualFarm(["9400"], apps="support.studio_app:APPS") as farm:
        packages.install(phone_of(farm), [APK], timeout=60)
        yield phone_of(farm)


@pytest.fixture
def drive(phone, tmp_path):
    drivers = []

    def build(app=APP, cancel=False):
        made, _ = context(project(tmp_path, app, model=SMALL), phone, PACKAGE, activity_name)
        made = replace(made, emit=lambda _: cancel and drivers[-1].cancel())
        drivers.append(UiDriver(made))
        return drivers[-1], asking(made, "a cat")

    activity_name = read_build([APK]).activity
    yield build
    for driver in drivers:
        driver.close()
    activity.force_stop(phone, PACKAGE)


def held(image):
    return json.loads(Image.open(io.BytesIO(image)).text["words"])


def test_options_and_an_input_reach_one_image_only(drive, phone):
    driver, plain = drive()
    inputs, options = read_inputs({"image": png("source")}), {"negative": "模糊", "upscale": True}
    image = driver.generate(replace(plain, options=options, inputs=inputs))
    assert held(image) == ["模糊", True, inputs["image"].sha256]
    assert files.presence(phone, FOLDER) == "absent"
    assert held(driver.generate(plain)) == ["", False, ""]
    for unknown in ({"options": {"lora": "x"}}, {"inputs": read_inputs({"mask": b"x"})}):
        with pytest.raises(Unsupported, match=r"does not use \{(options.lora|inputs.mask)"):
            driver.check_request(replace(plain, **unknown))


def test_nothing_is_picked_if_the_gallery_does_not_list_the_input(drive, phone):
    driver, plain = drive()
    phone.push(b"", "/sdcard/Pictures/.nomedia")
    with pytest.raises(FarmFault, match="gallery does not list"):
        driver.generate(replace(plain, inputs=read_inputs({"image": png("source")})))
    files.remove(phone, "/sdcard/Pictures/.nomedia")
    assert files.presence(phone, FOLDER) == "absent"


def test_a_cancel_is_told_from_one_that_is_ignored_or_crashes(drive):
    driver, plain = drive(cancel=True)
    with pytest.raises(Cancelled):
        driver.generate(replace(plain, prompt="slow, stops"))
    assert held(driver.generate(replace(plain, prompt="slow, goes on")))
    with pytest.raises(AppFailure, match="process ended"):
        driver.generate(replace(plain, prompt="slow, crashes"))


def test_an_app_that_ignores_a_cancel_and_ends_on_the_same_screen(drive):
    steps = APP.replace("      - wait: Save\n      - tap: Save\n", "")
    driver, plain = drive(steps, cancel=True)
    assert held(driver.generate(replace(plain, prompt="slow, saves and goes back")))


def test_a_long_report_is_read_to_its_end(drive):
    check = "    self_check: [tap: Check, collect: '(?P<graph>graph\\d+)\\s+rc=(?P<code>\\d+)']\n"
    driver, plain = drive(APP + check)
    assert driver.self_check(plain.tier) == {f"graph{n}": n != 29 for n in range(30)}


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('negative: "", ', "", "Add `negative` to app.option_defaults"),
        ("        else: [{tap: Remove image, optional: true}]\n", "", "steps that undo it"),
        ("if: inputs.image", "if: inputs.mask", "{inputs.image} is outside its `if`"),
        ("if: inputs.image", "if: image", "not an option or an input"),
        ("{options.negative}", "{option.negative}", "options.NAME"),
        ("      - wait: Generate\n", "", "nothing shows that the cancel worked"),
        ("    cancel:", "    sources: [tap: A]\n    cancel:", "has no {url}"),
        (
            "    cancel:",
            "    self_check: [collect: '(?P<graph>.) (?P<passed>OK|FAILED)']\n    cancel:",
            "both passed and failed",
        ),
    ],
)
def test_a_mistake_gets_a_fix(tmp_path, old, new, said):
    assert old in APP
    with pytest.raises(InputError) as caught:
        load_matrix(project(tmp_path, APP.replace(old, new)))
    assert said in str(caught.value)

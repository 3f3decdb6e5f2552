"""The driver on a virtual phone, against an app that is awkward on purpose."""

import io
import threading
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from PIL import Image
from support.runs import phone_of
from support.screens_app import FOLDER, PACKAGE, png

from farm.android import activity, files, packages
from farm.android.apk import read_build
from farm.android.automator_server import JAR, MAIN_CLASS, Listener
from farm.clock import Deadline
from farm.demo.phones.launch import VirtualFarm
from farm.drivers.base import DriverContext
from farm.drivers.ui import UiDriver
from farm.errors import AppFailure, FarmFault, InputError, Unsupported
from farm.facts import Progress, Waited
from farm.matrix.cells import main_request
from farm.matrix.load import load_matrix

APK = Path(__file__).parents[2] / "demo/app-104.apk"
LABEL = {"regex": r"Steps .*: (\d+)"}
PAINT = [
    {"type": "{prompt}", "into": "提示词"},
    {"slide": LABEL, "to": "{steps}"},
    {"tap": "paint"},
]
MORE = {"tap": "More"}


@pytest.fixture(scope="module")
def farm():
    with VirtualFarm(["9400"], apps="support.screens_app:APPS") as farm:
        packages.install(phone_of(farm), [APK], timeout=60)
        yield farm


@pytest.fixture
def drive(farm, tmp_path):
    phone, drivers = phone_of(farm), []

    def build(**ui):
        ui = {"images": FOLDER, "generate": PAINT, **ui}
        model = {"tiers": {"t": {"size": "8x8"}}, "steps": [8], "prompts": [{"text": "a cat"}]}
        settings = {"app": {"apk": str(APK), "ui": ui}, "model": model, "chips": {"9400": {}}}
        (tmp_path / "m.yaml").write_text(yaml.safe_dump(settings))
        matrix, events = load_matrix(tmp_path / "m.yaml"), []
        context = DriverContext(phone, matrix, PACKAGE, read_build([APK]).activity, events.append)
        drivers.append(driver := UiDriver(context))
        driver.events, driver.cancelled = events, context.cancelled
        driver.request = main_request(matrix, matrix.model.tiers["t"])
        return driver

    yield build
    farm.inject(phone.serial, "disarm")
    farm.inject(phone.serial, "clear-screen")
    for driver in drivers:
        driver.close()
    activity.force_stop(phone, PACKAGE)
    files.remove(phone, FOLDER)


def words_in(image):
    return Image.open(io.BytesIO(image)).text["words"]


def failure(call):
    with pytest.raises(AppFailure) as caught:
        call()
    return caught.value


def test_a_prompt_reaches_the_app_as_typed(drive):
    prompt = "一只猫 🐈 \"a\" 'b' $(reboot) `id` {seed} {steps} \\1 %s <&>\nline two "
    driver = drive()
    image = driver.generate(replace(driver.request, prompt=prompt, steps=20))
    assert words_in(image) == f"{prompt}|20"


def test_the_image_is_the_new_whole_one_and_old_ones_stay(drive, farm):
    phone, holiday = phone_of(farm), png("holiday")
    phone.push(holiday, f"{FOLDER}/holiday.png")
    phone.push(png("yesterday"), f"{FOLDER}/out.png")
    driver = drive()
    for prompt in ("one", "two"):
        assert words_in(driver.generate(replace(driver.request, prompt=prompt))) == f"{prompt}|8"
    assert phone.read(f"{FOLDER}/moved.png") == holiday


def test_a_button_left_from_the_last_image_is_not_taken_for_the_end(drive):
    steps = [MORE, {"wait": "Slow"}, {"tap": "Redo"}, {"wait": "Keep"}, {"tap": "Keep"}]
    driver = drive(generate=steps, progress={"id": "progress"})
    assert words_in(driver.generate(driver.request)) == "new|8"
    assert Progress(3, 7) in driver.events


def test_an_image_of_the_wrong_size_goes_to_the_judge(drive, monkeypatch):
    monkeypatch.setattr("farm.drivers.ui.generation._WRITE_SECONDS", 0.3)
    driver = drive(generate=[MORE, {"tap": "Small"}])
    assert words_in(driver.generate(driver.request)) == "small"


def test_uneven_stops_are_listed_and_a_missing_one_is_named(drive, monkeypatch):
    monkeypatch.setattr("farm.drivers.ui.slider._LABEL_SECONDS", 0.05)
    driver = drive(steps=[{"stops": LABEL}])
    assert driver.list_steps(driver.request.tier) == [4, 6, 7, 8, 20, 50]
    error = failure(lambda: driver.generate(replace(driver.request, steps=9)))
    assert error.cause == "missing-step-table"
    assert "does not stop at 9; it offers 4, 6, 7, 8, 20, 50" in error.message


def test_listing_the_stops_leaves_the_slider_where_it_was(drive, monkeypatch):
    monkeypatch.setattr("farm.drivers.ui.slider._LABEL_SECONDS", 0.05)
    driver = drive(steps=[{"stops": LABEL}], generate=[PAINT[0], PAINT[2]])
    driver.list_steps(driver.request.tier)
    assert words_in(driver.generate(driver.request)) == "a cat|8"


def test_the_wait_for_the_file_is_the_apps_time(drive):
    driver = drive(generate=[{"tap": "paint"}, {"wait": "Paint"}])
    driver.generate(driver.request)
    (waited,) = (event for event in driver.events if isinstance(event, Waited))
    assert waited.seconds >= 0.3  # The app holds back the file's end for 0.4 s.


def test_an_optional_tap_is_skipped_or_made_late(drive):
    optional = {"optional": True, "timeout": 0.1}
    absent, late = {"tap": "Absent", **optional}, {"tap": "Fetch", **optional}
    steps = [MORE, absent, {"tap": "Later"}, late, {"wait": "Fetched", "timeout": 20}]
    drive(download=[*steps, "back", {"wait": "Paint", "timeout": 20}]).download()


def test_a_nag_is_dismissed_unless_it_is_the_notice(drive):
    nag = [MORE, {"tap": "Nag"}]
    gone = [*nag, {"wait": "Paint", "timeout": 20}]
    driver = drive(dismiss="Not now", download=gone, notice=[*nag, {"read": {"regex": "^Rate"}}])
    driver.download()
    assert driver.read_notice() == "Rate us"


@pytest.mark.parametrize(
    ("steps", "cause", "words"),
    [
        ([{"tap": "Piant", "timeout": 0.2}], "not-on-screen", 'nearest is "Paint". The screen'),
        ([{"type": "four", "into": "Short"}], "not-on-screen", "holds 'fou', not 'four'"),
        ([{"type": "a", "into": "Paint", "timeout": 0.2}], "not-on-screen", "no enabled text"),
        ([MORE, {"tap": "Locked", "timeout": 0.2}], "not-on-screen", "stayed disabled"),
        ([{"gone": "Paint", "timeout": 0.2}], "download-timeout", "still there"),
        ([MORE, {"tap": "Fail"}, {"wait": "Done"}], "unknown", "出错了 | rc=6"),
        ([MORE, {"tap": "Toast"}, {"wait": "Done"}], "unknown", "Out of memory"),
        ([MORE, {"tap": "Crash"}, {"wait": "Done"}], "app-died", "process ended"),
    ],
)
def test_a_failure_names_its_step_and_its_reason(drive, steps, cause, words):
    error = failure(drive(download=steps, errors=["出错了", {"regex": "memory"}]).download)
    assert (error.cause, words in error.message) == (cause, True), error.message
    assert error.message.startswith("download step ")


@pytest.mark.parametrize(("frozen", "cause"), [(True, "anr"), (False, "app-died")])
def test_androids_dialog_counts_only_when_it_is_about_the_app(drive, farm, frozen, cause):
    driver = drive(download=[{"wait": "Paint", "timeout": 20}])
    farm.inject(farm.serials[0], "error-dialog", package=f"{PACKAGE}.other", frozen=frozen)
    driver.download()
    farm.inject(farm.serials[0], "error-dialog", package=PACKAGE, frozen=frozen)
    assert failure(driver.download).cause == cause


def test_cancelling_ends_a_wait_and_closing_stops_the_server(drive, farm):
    driver = drive(download=[{"wait": "Never"}])
    threading.Timer(0.5, driver.cancelled.set).start()
    with pytest.raises(FarmFault, match="stopped waiting"):
        driver.download()
    driver.close()
    running = (
        phone_of(farm).run(["pgrep", "-f", MAIN_CLASS], check=False) for _ in Deadline(9).polls(0.1)
    )
    assert any(found.code for found in running)


def test_another_tools_server_is_the_farms_fault_and_is_left_alone(drive, farm):
    phone, first = phone_of(farm), drive()
    first.download()
    first.close()
    with phone.stream(["env", f"CLASSPATH={JAR}", "app_process", "/", "com.wetest.uia2.Main"]) as s:
        theirs = Listener.announced_in(s.readline(20))
        with pytest.raises(FarmFault, match="already registered"):
            drive().download()
        phone.connect(f"tcp:{theirs.port}").close()


def test_what_the_matrix_lacks_is_unsupported(drive):
    driver = drive()
    for call, words in [
        (driver.read_notice, "app.ui.notice"),
        (lambda: driver.list_steps(driver.request.tier), "app.ui.steps"),
        (lambda: driver.generate(replace(driver.request, seed=1)), "does not use {seed}"),
    ]:
        with pytest.raises(Unsupported, match=words):
            call()


def test_a_label_for_no_tier_is_refused(drive):
    with pytest.raises(InputError, match=r"m.yaml:\d+: no tier, size or precision is 'fp61'"):
        drive(labels={"fp61": "Best"})

"""The examples of docs/drivers.md on a virtual phone, and the http driver's dialects."""

import json
import shutil
import threading
from dataclasses import replace

import pytest
from support.driving import AWKWARD, ROOT, approve, asking, context, example, project, suites

from farm.android import packages
from farm.android.apk import read_build
from farm.android.server import AdbServer
from farm.clock import Deadline
from farm.demo.host import ModelHost
from farm.demo.phones.launch import VirtualFarm
from farm.drivers.base import Cancelled
from farm.drivers.registry import build_driver
from farm.errors import AppFailure, PhoneLost, Unsupported
from farm.facts import Progress
from farm.images.decode import decode
from farm.pool import consent

APK = ROOT / "demo/app-104.apk"
BUILD = read_build([APK])
BODY = "body: {prompt: {prompt}, seed: {seed}, n: [{steps}, 'x{width}']}"


@pytest.fixture(scope="module")
def lab():
    with ModelHost(None) as host:
        env = {"DEMO_HOST": host.url}
        with VirtualFarm(["9500"], apps="support.driven_apps:APPS", env=env) as lab:
            yield lab


@pytest.fixture
def phone(lab):
    phone = AdbServer.parse(lab.address).phone(lab.serials[0])
    phone.wait_until_booted(Deadline(20))
    packages.install(phone, [APK], timeout=30, replace=True)
    consent.mark_installed(phone, BUILD.package)
    return phone


@pytest.fixture
def folder(tmp_path):
    shutil.copy(APK, tmp_path / "app.apk")
    (tmp_path / "intents.py").write_text(example("drivers.md", "class IntentDriver"))
    (tmp_path / "build").mkdir()
    (tmp_path / "build/sd-cli").write_text("#!/system/bin/sh\n")
    return tmp_path


@pytest.fixture
def drive(folder, phone):
    def drive(app):
        made, events = context(project(folder, app), phone, BUILD.package, BUILD.activity)
        return build_driver(made, None), made, events

    return drive


def dialect(generate, more=""):
    http = f"{{port: 9000, generate: {{{generate}}}{more}}}"
    return f"app:\n  apk: app.apk\n  driver: http\n  http: {http}\n"


@pytest.mark.parametrize(
    ("holding", "also"),
    [
        ("port: 8081", ["every_step_count_is_offered", "killed_download_is_finished"]),
        ("build/sd-cli", []),
        ("intents:IntentDriver", []),
    ],
    ids=["http", "command", "module:Class"],
)
def test_the_standard_suites_pass_through_each_example(lab, folder, holding, also):
    waive = "waive: {fresh: a stand-in downloads nothing, npu: it has no NPU}\n"
    project(folder, example("drivers.md", holding) + waive, lab.address)
    assert suites(folder, "-k", "agrees_with_golden") == {"image_agrees_with_golden": "no-golden"}
    approve(folder)
    names = ["image_agrees_with_golden", "steps_change_the_image", "seed_changes_the_image", *also]
    found = suites(folder, "--profile", "nightly", "-k", " or ".join(names))
    assert found == dict.fromkeys(names, "passed")


def test_a_prompt_reaches_the_examples_own_driver_as_typed(drive):
    driver, made, _ = drive(example("drivers.md", "intents:IntentDriver"))
    assert driver.generate(asking(made, AWKWARD)).decode() == AWKWARD


@pytest.mark.parametrize(
    "reply",
    [
        "path: /plain",
        "path: /json, result: images.0",
        "path: /link, result: url, encoding: url",
        "path: /events, result: image",
        "path: /lines, result: image",
    ],
)
def test_each_kind_of_reply_and_a_request_that_keeps_its_types(drive, reply):
    driver, made, _ = drive(dialect(f"{reply}, {BODY}"))
    image = driver.generate(asking(made, AWKWARD, seed=2**63 - 1))
    assert json.loads(image[4:]) == {"prompt": AWKWARD, "seed": 2**63 - 1, "n": [8, "x128"]}


def test_a_prompt_stays_text_in_a_query_and_a_seed_that_is_not_sent_is_not_judged(drive):
    driver, made, _ = drive(dialect("path: '/plain?p={prompt}&s={steps}'"))
    assert json.loads(driver.generate(asking(made, AWKWARD))[4:]) == {"p": AWKWARD, "s": "8"}
    with pytest.raises(Unsupported, match="seed"):
        driver.generate(asking(made, "a cat", seed=8))


@pytest.mark.parametrize(
    ("reply", "cause", "said"),
    [
        ("path: /refused, result: image", "unknown", "generate failed: rc=6"),
        ("path: /nowhere", "unknown", "HTTP 404: no such route"),
        ("path: /json, result: image", "protocol-error", "no `image`.*images"),
        ("path: /json, result: images.0, encoding: rgb", "broken-image", "not 128x128"),
        ("path: /short, result: image", "app-died", "stopped short"),
        ("path: /crash, result: image", "app-died", "process ended"),
    ],
)
def test_failures_are_named(drive, reply, cause, said):
    driver, made, _ = drive(dialect(f"{reply}, {BODY}"))
    with pytest.raises(AppFailure, match=said) as caught:
        driver.generate(asking(made, "a cat"))
    assert caught.value.cause == cause


def test_a_server_that_never_gets_ready(drive):
    driver, made, _ = drive(
        dialect("path: /plain", ", ready: /nowhere") + "deadlines: {launch: 1}\n"
    )
    with pytest.raises(AppFailure, match="/nowhere answers HTTP 404") as caught:
        driver.generate(asking(made, "a red house by day"))
    assert caught.value.cause == "launch-failed"


def test_a_pulled_cable_is_not_the_apps_fault(lab, drive):
    driver, made, events = drive(dialect(f"path: /slow, result: image, {BODY}"))

    def pull():
        any(events for _ in Deadline(20).polls(0.02))
        lab.inject(lab.serials[0], "away", seconds=1)

    threading.Thread(target=pull).start()
    with pytest.raises(PhoneLost):
        driver.generate(asking(made, "a cat"))
    assert events == [Progress(1, 2)]


def test_the_local_dream_preset_with_a_download_by_taps(phone, drive):
    packages.clear(phone, BUILD.package)
    taps = "  ui:\n    download: [tap: Download model, wait: {id: prompt}]\n"
    driver, made, events = drive(example("drivers.md", "preset: local-dream") + taps)
    assert made.matrix.app.http.generate.body["cfg"] == 7.5
    driver.download()
    assert decode(driver.generate(asking(made, "a cat"))).shape == (128, 128, 3)
    assert events[-1] == Progress(8, 8)


def test_start_steps_are_played_when_the_server_does_not_answer(phone, drive):
    packages.clear(phone, BUILD.package)
    start = ", ready: /loaded, start: [tap: Download model, wait: {id: prompt}]"
    driver, made, _ = drive(dialect("path: /plain", start))
    assert driver.generate(asking(made, "a red house by day")) == b"\x89PNG{}"


def test_a_cancel_by_disconnecting(drive):
    _, made, _ = drive(dialect(f"path: /polite, {BODY}", ", cancel_by_disconnect: true"))
    driver = build_driver(replace(made, emit=lambda _: driver.cancel()), None)
    with pytest.raises(Cancelled):
        driver.generate(asking(made, "a cat"))
    answer = driver.call_http("post", "/plain", json={"猫": 1})
    assert (answer.status, json.loads(answer.body[4:])) == (200, {"猫": 1})
    assert answer.headers["content-length"] == str(len(answer.body))
    assert driver.call_http("GET", "/nowhere").json() == {"error": {"message": "no such route"}}


def test_a_self_check_that_answers_with_text(drive):
    pattern = r"图 (?P<graph>\w+) (?:(?P<passed>通过)|(?P<failed>失败))"
    more = f", self_check: {{path: /report, pattern: '{pattern}'}}"
    driver, made, _ = drive(dialect("path: /plain", more))
    assert driver.self_check(asking(made, "").tier) == {"vae": True, "dit0": False}
    assert driver.why_not("set_sources") == "the matrix has no app.http.sources or app.ui.sources"

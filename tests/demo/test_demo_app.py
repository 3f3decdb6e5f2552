"""The app on virtual phones, through adb and the instrument driver. No diagnosis is involved."""

import io
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
from PIL import Image

from farm.android import activity, health, packages
from farm.android.apk import read_build
from farm.android.server import AdbServer
from farm.clock import Deadline
from farm.demo import PACKAGE
from farm.demo.builds import make_build
from farm.demo.host import ModelHost
from farm.demo.incidents import ALL_CHIPS, INCIDENTS
from farm.demo.phones.launch import VirtualFarm
from farm.drivers.base import DriverContext
from farm.drivers.instrument import InstrumentDriver
from farm.errors import AppFailure, FarmError
from farm.facts import Graph, Library, Phase, Progress
from farm.images.across import same_picture
from farm.matrix.cells import ImageRequest
from farm.matrix.inputs import read_inputs
from farm.matrix.load import load_matrix
from farm.model.lock import read_lock

ROOT = Path(__file__).parents[2]
MATRIX = load_matrix(ROOT / "device_matrix.yaml")
LOCK = read_lock(MATRIX)
TIER = MATRIX.model.tiers["square-fp16"]
EVERY_COUNT = list(range(6, 13))


class Bench:
    """One phone, and the app on it."""

    def __init__(self, chip, phone):
        self.chip, self.phone, self.driver = chip, phone, None
        self.events, self.on_event = [], lambda event: None

    def install(self, apk, *, fresh=True):
        self.close()
        if fresh:
            packages.uninstall(self.phone, PACKAGE)
            packages.install(self.phone, [MATRIX.app.instrument.test_apk], timeout=30, replace=True)
        packages.install(self.phone, [apk], timeout=30, replace=True)
        return self.open()

    def open(self):
        self.close()
        self.events, self.on_event = [], lambda event: None
        launcher = read_build(MATRIX.app.apk).activity
        context = DriverContext(self.phone, MATRIX, PACKAGE, launcher, self._record)
        self.driver = InstrumentDriver(context, read_build([MATRIX.app.instrument.test_apk]))
        return self.driver

    def close(self):
        if self.driver:
            self.driver.close()
            activity.force_stop(self.phone, PACKAGE)

    def _record(self, event):
        self.events.append(event)
        self.on_event(event)

    def seen(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def generate(self, steps=12):
        return self.driver.generate(ImageRequest("a red house by day", 7, TIER, steps))

    def code(self):
        """The runtime's result for the last graph that one more image loads."""
        with suppress(AppFailure):
            self.generate()
        return self.seen(Graph)[-1].code

    def kill_during(self, work, when):
        self.on_event = lambda event: when(event) and activity.force_stop(self.phone, PACKAGE)
        with pytest.raises(AppFailure):
            work()
        return self.open()

    def interrupt_download(self):
        return self.kill_during(self.driver.download, lambda event: event.done > event.total / 4)

    def has_model(self):
        return set(LOCK.required) <= set(self.driver.list_assets())


@pytest.fixture(scope="module")
def host():
    with ModelHost() as host:
        yield host


@pytest.fixture(scope="module")
def benches(host):
    with VirtualFarm(ALL_CHIPS, env={"DEMO_HOST": host.url}) as farm:
        phones = map(AdbServer.parse(farm.address).phone, farm.serials)
        benches = {chip: Bench(chip, phone) for chip, phone in zip(ALL_CHIPS, phones, strict=True)}
        for bench in benches.values():
            bench.journal = partial(farm.journal, bench.phone.serial)
        yield benches
        for bench in benches.values():
            bench.close()


def everywhere(benches, work):
    with ThreadPoolExecutor(len(benches)) as pool:
        return dict(zip(benches, pool.map(work, benches.values()), strict=True))


def test_the_healthy_app_works_on_every_chip(benches):
    def check(bench):
        app, chip = bench.install(ROOT / "demo/app-104.apk"), MATRIX.chips[bench.chip]
        assert app.read_notice() == ("" if chip.platform != "mt6897" else f"{chip.notice}.")
        assert app.list_assets() == app.list_steps(TIER) == []
        app.download()
        assert bench.seen(Progress)[-1].done == LOCK.download_bytes(chip.platform)
        assert bench.has_model()
        assert app.list_steps(TIER) == EVERY_COUNT
        assert bench.generate() == bench.generate()
        assert [library.name for library in bench.seen(Library)] == [chip.adapter]
        assert [(g.action, g.device) for g in bench.seen(Graph)] == [("restored", "mtk-mdla")] * 5
        assert [p.name for p in bench.seen(Phase)] == [
            "text_encoder",
            "denoise",
            "vae",
            "total",
        ] * 2
        assert app.self_check(TIER) == dict.fromkeys(MATRIX.model.graphs, True)
        with pytest.raises(AppFailure, match="no table for 5 steps"):
            bench.generate(5)

    everywhere(benches, check)


def test_the_healthy_app_recovers_from_kills_and_a_dead_source(benches, host):
    bench = benches["9400plus"]
    bench.install(ROOT / "demo/app-104.apk")
    app = bench.interrupt_download()
    app.set_sources([f"{host.url}/gone"])
    with pytest.raises(AppFailure, match="HTTP 404"):
        app.download()
    app.set_sources([f"{host.url}/gone", f"{host.url}/fallback"])
    app.download()
    assert bench.seen(Progress)[-1].total < LOCK.download_bytes("mt6991")
    assert bench.has_model()
    image = bench.generate()
    app.clear_cache()
    bench.kill_during(bench.generate, lambda event: isinstance(event, Graph))
    assert bench.generate() == image
    assert [bench.seen(Graph)[index].action for index in (0, -1)] == ["restored", "compiled"]


def test_pushed_assets_hide_missing_tables(benches, tmp_path):
    bench, folder = benches["9400"], "/sdcard/Download/FarmDemo"
    for steps in EVERY_COUNT:
        table = f"tables/fp16/steps_{steps}.bin"
        bench.phone.push(ROOT / "farm/demo/weights" / table, f"{folder}/{table}")
    try:
        bench.install(
            make_build(tmp_path / "a.apk", 104, INCIDENTS["missing-tables"].flaws)
        ).download()
    finally:
        bench.phone.run(["rm", "-rf", folder])
    assert bench.driver.list_steps(TIER) == EVERY_COUNT


def downloaded(symptom, after=None):
    def probe(bench, apk):
        if after:
            bench.install(ROOT / f"demo/app-{after}.apk").download()
        bench.install(apk, fresh=not after).download()
        return symptom(bench)

    return probe


def lacks_tables(bench):
    return bench.driver.list_steps(TIER) != EVERY_COUNT


def gives_rc6(bench):
    return bench.code() == 6


def gives_rc6_when_cold(bench):
    before = health.memory(bench.phone).available
    bench.driver.clear_cache()
    assert all(bench.driver.self_check(TIER).values())
    failed = gives_rc6(bench)
    assert before - health.memory(bench.phone).available < 2 * 1024**3
    return failed


def crashes(bench):
    with suppress(AppFailure):
        bench.generate()
    return any(exit.reason == 5 for exit in activity.exit_info(bench.phone, PACKAGE)[1])


def reboots(bench):
    before = bench.phone.boot_id()
    with suppress(FarmError):
        bench.generate()
    bench.phone.wait_until_booted(Deadline(30))
    return bench.phone.boot_id() != before


def keeps_a_bad_file(bench, apk):
    bench.install(apk)
    bench.interrupt_download().download()
    return not bench.has_model()


def misleads(bench, apk):
    return bool(bench.install(apk).read_notice()) != (bench.chip in ("8350", "8300"))


SYMPTOMS = {
    "missing-tables": downloaded(lacks_tables),
    "no-backfill": downloaded(lacks_tables, after=103),
    "foreign-cache": downloaded(gives_rc6),
    "stale-cache": downloaded(gives_rc6, after=101),
    "wrong-adapter": downloaded(gives_rc6),
    "undeclared-library": downloaded(gives_rc6),
    "compile-memory": downloaded(gives_rc6_when_cold),
    "wrong-notice": misleads,
    "cache-miss": downloaded(lambda b: b.code() == 0 and b.seen(Graph)[0].action == "compiled"),
    "substituted-table": downloaded(lambda b: same_picture(b.generate(7), b.generate(8))),
    "partial-download": keeps_a_bad_file,
    "cpu-fallback": downloaded(lambda b: b.code() == 0 and b.seen(Graph)[0].device == "cpu"),
    "native-crash": downloaded(crashes),
    "phone-reboot": downloaded(reboots),
}


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr("farm.demo.host._BYTES_PER_SECOND", 10**9)


@pytest.mark.parametrize("name", SYMPTOMS)
def test_a_symptom_shows_on_the_listed_chips_alone(benches, tmp_path, request, name):
    if name != "partial-download":
        request.getfixturevalue("quick")
    apk = make_build(tmp_path / "app.apk", 104, INCIDENTS[name].flaws)
    shown = everywhere(benches, lambda bench: SYMPTOMS[name](bench, apk))
    assert {chip for chip in shown if shown[chip]} == set(INCIDENTS[name].chips)


@pytest.mark.parametrize(
    ("older", "name"), [(101, None), (103, None), (103, "stale-cache"), (101, "no-backfill")]
)
def test_an_upgrade_repairs_what_an_older_build_left(benches, tmp_path, quick, older, name):
    apk = make_build(tmp_path / "app.apk", 104, INCIDENTS[name].flaws if name else ())
    probe = downloaded(lambda bench: bench.has_model() and bench.code() == 0, after=older)
    assert probe(benches["9500"], apk)
    assert {graph.action for graph in benches["9500"].seen(Graph)} == {"restored"}


def test_options_and_inputs_reach_the_app_whose_activity_starts_once(benches, tmp_path):
    bench = benches["8400"]  # HyperOS, where an instrumentation cannot start an activity
    app, before = bench.install(ROOT / "demo/app-104.apk"), len(bench.journal())
    app.download()
    plain = ImageRequest("a red house by day", 7, TIER, 12)
    assert not same_picture(
        app.generate(replace(plain, options={"lora": "sepia"})), bench.generate()
    )
    mask = Image.new("L", (128, 128))
    mask.paste(255, (0, 0, 64, 128))
    inputs = read_inputs({"image": Image.new("RGB", mask.size, "lime"), "mask": mask})
    painted = Image.open(io.BytesIO(app.generate(replace(plain, inputs=inputs))))
    assert painted.getpixel((100, 9)) == (0, 255, 0) != painted.getpixel((9, 9))
    assert sum(entry.text.startswith("activity ") for entry in bench.journal()[before:]) == 1
    app.read_asset("config.json", tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == (ROOT / "farm/demo/weights/config.json").read_bytes()

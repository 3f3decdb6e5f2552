"""The `app` fixture: what a test can make the app do."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from farm import clock
from farm.android import files, health, network
from farm.app import fresh
from farm.app.download import Meter
from farm.app.install import Install
from farm.app.picture import Picture
from farm.app.watch import Observer
from farm.errors import AppFailure, FarmFault, Unsupported, require
from farm.judge.facts import Asset, Event, Graph, Phase, Progress
from farm.matrix.cells import ImageRequest, main_request
from farm.matrix.model import Tier
from farm.matrix.section import suggest

_KILL_AT = 0.25
_KILL_AT_BYTES = 50 << 20


class _Cut(Exception):
    """Raised by an observer at the moment to kill the app."""


class App:
    """The app under test on one phone, in the install state that the test asked for."""

    def __init__(self, install: Install) -> None:
        self._install = install
        self._seat, self._phone, self._session = install.seat, install.phone, install.session
        self._recorder = install.recorder

    @property
    def package(self) -> str:
        return self._seat.subject.build.package

    def request(
        self,
        tier: Tier | str | None = None,
        *,
        prompt: str | None = None,
        seed: int | None = None,
        steps: int | None = None,
    ) -> ImageRequest:
        """A tier's main request, with any part changed. The tier may be given by its name."""
        if isinstance(tier, str):
            tiers = self._seat.matrix.model.tiers
            require(tier in tiers, "test-error", f"no tier {tier!r}. {suggest(tier, list(tiers))}")
            tier = tiers[tier]
        main = main_request(self._seat.matrix, tier or self._seat.tier)
        return replace(
            main,
            prompt=main.prompt if prompt is None else prompt,
            seed=main.seed if seed is None else seed,
            steps=main.steps if steps is None else steps,
        )

    def image(self, request: ImageRequest) -> Picture:
        """The request's picture, shared with any test that made it on this install."""
        seen = self._install.seen
        if log := seen.files.get(request.key, {}).get("logcat"):
            self._recorder.record.files["logcat of the image"] = log
        return seen.pictures.get(request.key) or self.generate(request)

    def generate(self, request: ImageRequest) -> Picture:
        """A new picture, even if another test has made the same."""
        return self._generate(request, None)

    def timed_runs(self, request: ImageRequest) -> list[Picture]:
        """The profile's number of warm images in a row, from a cool start."""
        if self._session.loaded_tier != request.tier.name:
            self.generate(request)
        self._install.pass_gate(cool=True)
        pictures, skin = [], []
        for _ in range(self._seat.profile.timed_runs):
            pictures.append(self.generate(request))
            heat = health.thermal(self._phone)
            self._recorder.sample(health.memory(self._phone).available, heat.skin, heat.npu)
            skin.append(heat.skin)
        self._recorder.timing("warm", pictures, skin)
        return pictures

    def download(self, *, fault: str | None = None) -> None:
        """Let the app fetch what it lacks. `fault` spoils its primary source."""
        try:
            self._install.download(fault)
        except AppFailure as error:
            if fault and error.cause == "download-failed":
                message = f"with a {fault!r} fault on the primary source, {error.message}"
                raise AppFailure(message, cause="no-fallback") from None
            raise

    def kill_during_download(self) -> None:
        """Start the download, and kill the app about a quarter of the way in."""

        if not fresh.fetches_its_model(self._seat):
            raise Unsupported("the program has no download")

        def until(meter: Meter) -> None:
            goal = meter.total * _KILL_AT or _KILL_AT_BYTES
            if goal <= meter.done and meter.done != meter.total:
                raise _Cut

        with self._killed("download"):
            self._install.download(until=until)

    def kill_during_load(self, request: ImageRequest) -> None:
        """Ask for an image, and kill the app after its first graph, or a while if it names none."""
        patience = clock.Deadline(self._seat.matrix.deadlines.launch)

        def observe(event: Event | None) -> None:
            if (isinstance(event, Graph) and not event.code) or patience.expired:
                raise _Cut

        with self._killed("load"):
            self._generate(request, observe)

    def stop(self) -> None:
        """Kill the app. The next call starts it again."""
        self._session.stop()

    @contextmanager
    def offline(self) -> Iterator[None]:
        """Inside, a newly started app has no network."""
        if not self.package or self._session.needs_loopback:
            raise Unsupported("this driver would lose the app along with the network")
        self.stop()
        try:
            with network.cut_off(self._phone, self.package):
                yield
        except AppFailure as error:
            if error.cause in ("unknown", "timeout"):
                raise AppFailure(f"offline, {error.message}", cause="needs-network") from None
            raise

    def assets(self) -> list[Asset]:
        """The model's files on the phone: hashed by the farm if it can read them, else listed."""
        seen = self._install.seen
        if seen.assets is None:
            with self._recorder.step("list the assets"):
                seen.assets = self._list_assets()
        return list(seen.assets)

    def leftovers(self) -> list[str]:
        """What a new install finds on the phone: the matrix's leftover paths and model files."""
        named = self._seat.matrix.app.leftovers
        found = [path for path in named if files.presence(self._phone, path) != "absent"]
        if self._install.reused:
            raise Unsupported("the model is kept on the phone between runs")
        try:
            held = self.assets()
        except Unsupported:
            return found
        finally:
            self._install.seen.assets = None
        lock = self._seat.subject.lock
        locked = {asset.sha256 for asset in (lock.assets if lock else held)}
        return found + [asset.path for asset in held if asset.sha256 in locked]

    def offered_steps(self, tier: Tier) -> list[int]:
        """The step counts that the app lets a user choose."""
        self._install.touch()
        with self._recorder.step("list the step counts"):
            return list(self._session.ask("list_steps", self._recorder, tier))

    def self_check(self, tier: Tier) -> dict[str, bool]:
        """The app's own check: each graph that it covered, and whether that passed."""
        with self._loading(tier, f"self-check {tier.name}"):
            self._session.loaded_tier = ""
            return dict(self._session.ask("self_check", self._recorder, tier, limit="generate"))

    def notice(self) -> str:
        """The support notice that the app shows now, or ""."""
        self._install.touch()
        with self._recorder.step("read the notice"):
            return str(self._session.ask("read_notice", self._recorder)).strip()

    def _list_assets(self) -> list[Asset]:
        folder = self._seat.matrix.app.assets_dir
        if not folder:
            self._install.touch()
            return list(self._session.ask("list_assets", self._recorder, limit="download"))
        found = files.list_files(self._phone, folder)
        timeout = self._seat.matrix.deadlines.download
        hashes = files.sha256(self._phone, [file.path for file in found], timeout)
        root = folder.rstrip("/") + "/"
        return [
            Asset(file.path.removeprefix(root), file.bytes, hashes[file.path]) for file in found
        ]

    def _generate(self, request: ImageRequest, observer: Observer | None) -> Picture:
        tier, name = request.tier, f"generate {request.tier.name}, {request.steps} steps"

        def observe(event: Event | None) -> None:
            if isinstance(event, Progress) and event.total:
                self._recorder.status(f"{name}: {event.done}/{event.total}")
            if observer:
                observer(event)

        self._recorder.request = request
        with self._loading(tier, name):
            call = self._session.call("generate", request, limit="generate")
            call.observer, warm = observe, self._session.loaded_tier == tier.name
            data = self._session.run(call, self._recorder)
        self._session.loaded_tier = tier.name
        graphs = tuple(event for event in call.events if isinstance(event, Graph))
        phases: dict[str, float] = {}
        for event in call.events:
            if isinstance(event, Phase):
                phases[event.name] = phases.get(event.name, 0) + event.seconds
        picture = Picture(request, data, call.seconds, warm, graphs, phases, call.lowest_available)
        self._install.seen.first.setdefault(tier.name, picture)
        self._install.seen.pictures.setdefault(request.key, picture)
        self._install.seen.files.setdefault(request.key, self._recorder.record.files)
        return picture

    @contextmanager
    def _loading(self, tier: Tier, step: str) -> Iterator[None]:
        """Work on the NPU. `under_load` stays set if it fails, so a reboot is put down to it."""
        self._install.touch()
        recorder, before = self._recorder, len(self._recorder.graphs)
        available = health.memory(self._phone).available
        recorder.sample(available)
        recorder.start_available = max(available, recorder.start_available or 0)
        seen, log = self._install.seen, self._session.log
        mark = None if tier.name in seen.first else log.mark()
        recorder.under_load = True
        try:
            with recorder.step(step):
                yield
        finally:
            seen.loads[tier.name] += recorder.graphs[before:]
        recorder.under_load = False
        if mark is not None:
            seen.logs[tier.name] += log.since(mark)

    @contextmanager
    def _killed(self, what: str) -> Iterator[None]:
        try:
            yield
        except _Cut:
            self._recorder.under_load = False
            self._recorder.record.steps[-1].ok = True
            with self._recorder.step("kill the app"):
                self.stop()
        else:
            raise FarmFault(
                f"the {what} ended before the farm could interrupt it",
                "have the driver report its progress",
                cause="too-quick",
            )

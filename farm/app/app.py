"""The `app` fixture: what a test can make the app do."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from farm import clock
from farm.android import files, health, network
from farm.app import timings
from farm.app.attempt import Attempt
from farm.app.boundary import methods_of
from farm.app.download_meter import Meter
from farm.app.driver_handle import DriverHandle
from farm.app.generator import Generator, Interrupt
from farm.app.install import Install
from farm.app.interruptions import Interruptions
from farm.app.picture import Picture
from farm.causes import cause_of
from farm.errors import AppFailure, FarmFault, InputError, Unsupported, require
from farm.facts import Asset, Event, Graph
from farm.matrix.cells import ImageRequest, main_request
from farm.matrix.inputs import InputSource, checked_options, read_inputs
from farm.matrix.model import Tier
from farm.matrix.section import suggest

if TYPE_CHECKING:
    from farm.drivers.replies import HttpResponse

_KILL_AT = 0.25
_KILL_AT_BYTES = 50 << 20


@methods_of("farm")
class App:
    """The app under test on one phone, in the install state that the test asked for."""

    def __init__(
        self,
        attempt: Attempt,
        driver: DriverHandle,
        generator: Generator,
        install: Install,
        stop_video: Callable[[], None],
    ) -> None:
        self._config, self._phone, self._recorder = attempt.config, attempt.phone, attempt.recorder
        self._installed, self._driver, self._generator = attempt.installed, driver, generator
        self._install, self._stop_video = install, stop_video
        self._interruptions = Interruptions(attempt, driver, generator)

    @property
    def package(self) -> str:
        return self._config.subject.build.package

    def request(
        self,
        tier: Tier | str | None = None,
        *,
        prompt: str | None = None,
        seed: int | None = None,
        steps: int | None = None,
        options: Mapping[str, Any] | None = None,
        inputs: Mapping[str, InputSource] | None = None,
    ) -> ImageRequest:
        """A tier's main request, with any part changed. The tier may be given by its name.

        Options and inputs are added to the first prompt's. An input is a path or bytes.
        """
        if isinstance(tier, str):
            tiers = self._config.matrix.model.tiers
            require(tier in tiers, "test-error", f"no tier {tier!r}. {suggest(tier, list(tiers))}")
            tier = tiers[tier]
        main = main_request(self._config.matrix, tier or self._config.tier)
        try:
            options, read = checked_options(options or {}), read_inputs(inputs or {})
        except InputError as error:
            raise AppFailure(error.message, error.fix, cause="test-error") from None
        return replace(
            main,
            prompt=main.prompt if prompt is None else prompt,
            seed=main.seed if seed is None else seed,
            steps=main.steps if steps is None else steps,
            options={**main.options, **options},
            inputs={**main.inputs, **read},
        )

    def image(self, request: ImageRequest) -> Picture:
        """The request's picture, shared with any test that made it on this install."""
        return self._generator.image(request)

    def generate(self, request: ImageRequest) -> Picture:
        """A new picture, even if another test has made the same."""
        return self._generator.generate(request)

    def cancel(self, request: ImageRequest, *, at_step: int = 1) -> None:
        """Ask for an image, and cancel it as a user would. It fails if the app goes on."""
        self._installed.touch()
        self._interruptions.cancel(request, at_step)

    def generate_in_background(
        self, request: ImageRequest, *, at_step: int | None = None, seconds: float | None = None
    ) -> Picture:
        """A new picture, while the user is on the home screen. A hang there is the app's failure.

        The user leaves at `at_step`, or before the request, and comes back after `seconds`, or at
        the end. The `ui` driver needs the screen, so it leaves at step 1 for 10 s by default.
        """
        self._installed.touch()
        return self._interruptions.generate_in_background(request, at_step, seconds)

    def http(
        self,
        method: str,
        path: str,
        *,
        json: object = None,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> HttpResponse:
        """Call the app's own HTTP server, with the `http` driver. Any status is returned."""
        self._installed.touch()
        self._driver.method("call_http")
        parts = {"json": json, "body": body, "headers": headers}
        try:
            with self._generator.load(self._config.tier, f"{method} {path}"):
                reply: HttpResponse = self._driver.ask(
                    "call_http", method, path, limit="generate", **parts
                )
        except InputError as error:
            raise AppFailure(error.message, error.fix, cause="test-error") from None
        return reply

    def timed_runs(self, request: ImageRequest) -> list[Picture]:
        """The profile's number of warm images in a row, from a cool start."""
        self._stop_video()
        if self._driver.loaded_tier != request.tier.name:
            self.generate(request)
        self._install.pass_gate(cool=True)
        pictures, skin = [], []
        for _ in range(self._config.profile.timed_runs):
            with self._driver.timed():
                pictures.append(self.generate(request))
            heat, available = health.thermal(self._phone), health.memory(self._phone).available
            self._recorder.sample(available, skin_c=heat.skin, npu_c=heat.npu)
            skin.append(heat.skin)
        timings.record(self._recorder, "warm", pictures, skin)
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
        if not self._config.matrix.app.downloads:
            raise Unsupported("the program has no download")

        def until(meter: Meter) -> None:
            goal = meter.total * _KILL_AT or _KILL_AT_BYTES
            if goal <= meter.done and meter.done != meter.total:
                raise Interrupt

        with self._killed("download"):
            self._install.download(until=until)

    def kill_during_load(self, request: ImageRequest) -> None:
        """Ask for an image, and kill the app after its first graph, or a while if it names none."""
        patience = clock.Deadline(self._config.matrix.deadlines.launch)

        def observe(event: Event | None) -> None:
            if (isinstance(event, Graph) and not event.code) or patience.expired:
                raise Interrupt

        self._installed.touch()
        with self._killed("load"):
            self._generator.generate(request, observe)

    def stop(self) -> None:
        """Kill the app. The next call starts it again."""
        self._driver.stop()

    @contextmanager
    def offline(self) -> Iterator[None]:
        """Inside, a newly started app has no network."""
        if not self.package or self._driver.driver_has("needs_loopback"):
            raise Unsupported("this driver would lose the app along with the network")
        ports = network.own_ports(self._phone, self.package)
        self.stop()
        try:
            with network.cut_off(self._phone, self.package):
                yield
        except AppFailure as error:
            ports = ports or network.own_ports(self._phone, self.package)
            if ports and not cause_of(error.cause).crash:
                message = f"the firewall also cuts the app off from its own port {ports[0]}"
                raise Unsupported(message) from None
            if error.cause in ("unknown", "timeout"):
                raise AppFailure(f"offline, {error.message}", cause="needs-network") from None
            raise

    def assets(self) -> list[Asset]:
        """The model's files on the phone: hashed by the farm if it can read them, else listed."""
        return self._generator.assets()

    def leftovers(self) -> list[str]:
        """The model's files that a new install finds on the phone, and the matrix's leftovers."""
        if self._config.reuse or not self._config.matrix.app.downloads:
            raise Unsupported("the model is kept on the phone between runs")
        named, arrival = self._config.matrix.app.leftovers, self._installed.arrival
        found = [path for path in named if files.presence(self._phone, path) != "absent"]
        if arrival:
            found += [file.path for file in arrival.found.locked]
        found = found or self._held_from_the_start()
        if not found and arrival and (doubt := arrival.doubt):
            raise Unsupported(str(doubt.examined))
        return found

    def offered_steps(self, tier: Tier) -> list[int]:
        """The step counts that the app lets a user choose."""
        self._installed.touch()
        with self._recorder.step("list the step counts", Unsupported, kind="check"):
            return list(self._driver.ask("list_steps", tier))

    def self_check(self, tier: Tier) -> dict[str, bool]:
        """The app's own check: each graph that it covered, and whether that passed."""
        self._installed.touch()
        self._driver.method("self_check")  # a driver without it has loaded nothing
        with self._generator.load(tier, f"self-check {tier.name}"):
            return dict(self._driver.ask("self_check", tier, limit="generate"))

    def notice(self) -> str:
        """The support notice that the app shows now, or ""."""
        self._installed.touch()
        with self._recorder.step("read the notice", Unsupported, kind="check"):
            return str(self._driver.ask("read_notice")).strip()

    def _held_from_the_start(self) -> list[str]:
        try:
            held = self._generator.assets(keep=False)
        except Unsupported:
            return []
        lock, arrival = self._config.subject.lock, self._installed.arrival
        locked = {asset.sha256 for asset in (lock.assets if lock else held)}
        held = [asset for asset in held if asset.sha256 in locked]
        if arrival and not arrival.downloaded:
            arrival.listed_none = not held
            # Asking the app starts it, and an app may download as soon as it starts.
            if held and arrival.explains(held):
                return []
        return [asset.path for asset in held]

    @contextmanager
    def _killed(self, what: str) -> Iterator[None]:
        try:
            yield
        except Interrupt:
            with self._recorder.step("kill the app"):
                self.stop()
        else:
            message = f"the {what} ended before the farm could interrupt it"
            raise FarmFault(message, cause="too-quick")

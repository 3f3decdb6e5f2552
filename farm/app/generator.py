"""Makes the app load its model and generate, and remembers what one install has made."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from farm.android import health
from farm.android.phone import Phone
from farm.app.call_monitor import Observer
from farm.app.config import WorkerConfig
from farm.app.driver_handle import DriverHandle
from farm.app.observations import Loads, Made, Observations
from farm.app.picture import Picture
from farm.app.recorder import Recorder
from farm.drivers import app_files
from farm.drivers.base import Cancelled
from farm.errors import Unsupported
from farm.facts import Asset, Event, Graph, Phase, Progress
from farm.matrix.cells import ImageRequest
from farm.matrix.model import Tier
from farm.redaction import hide
from farm.results.journal import File

LOG = "logcat.txt"


class Interrupt(Exception):
    """Raised by an observer at the moment to kill the app."""


class Generator:
    def __init__(self, config: WorkerConfig, phone: Phone, session: DriverHandle) -> None:
        self._config, self._phone, self._session = config, phone, session
        self.forget()

    def begin(self, recorder: Recorder) -> None:
        """An attempt starts."""
        self._recorder, self._before, self._new_work = recorder, self._seen.copy(), False
        self._request: ImageRequest | None = None
        self._loading = False
        self._start_available: int | None = None

    def forget(self) -> None:
        """The files on the phone are changing."""
        self._seen, self._before = Observations(), Observations()
        self._assets: list[Asset] | None = None
        self._new_work = self._loading = False

    def undo(self) -> bool:
        """Forget this attempt. False if the phone may hold something that it compiled."""
        self._seen, self._assets = self._before, None
        return not self._new_work

    @property
    def loading(self) -> bool:
        """Work on the NPU began in this attempt, and did not come to its end."""
        return self._loading

    @property
    def request(self) -> ImageRequest | None:
        """The last one of this attempt."""
        return self._request

    @property
    def start_available(self) -> int | None:
        """The most free memory that one of this attempt's loads began with."""
        return self._start_available

    def loads(self, tier: Tier) -> Loads:
        return self._seen.loads(tier.name)

    def shared(self, request: ImageRequest) -> Picture | None:
        """The request's picture, if a test has made it on this install."""
        made = self._seen.made(request)
        if made and made.log_path != self._recorder.path_of(LOG):
            self._recorder.add(File("logcat of the image", made.log_path))
        return made.picture if made else None

    def generate(self, request: ImageRequest, observer: Observer | None = None) -> Picture:
        name = f"generate {request.tier.name}, {request.steps} steps"

        def observe(event: Event | None) -> None:
            if isinstance(event, Progress) and event.total:
                self._recorder.status(f"{name}: {event.done}/{event.total}")
            if observer:
                observer(event)

        warm = self._session.loaded_tier == request.tier.name
        self._session.check(request)
        self._request = request
        with self.load(request.tier, name, known=self._before.has_made_like(request)):
            call = self._session.generate(request, observe)
        if call.paused:
            self._recorder.note("the host was paused, so an image's time may be too low")
        phases: dict[str, float] = {}
        for phase in call.events(Phase):
            phases[phase.name] = phases.get(phase.name, 0) + phase.seconds
        graphs, lowest = tuple(call.events(Graph)), call.lowest_available
        picture = Picture(
            request, hide(call.value), call.seconds, warm, graphs, phases, lowest, call.paused
        )
        self._seen.add_picture(Made(picture, self._recorder.path_of(LOG)))
        return picture

    @contextmanager
    def load(self, tier: Tier, step: str, *, known: bool = False) -> Iterator[None]:
        """Work on the NPU. `known` work has been done on this install, so it compiles nothing."""
        session, before = self._session, len(self._session.graphs)
        available = health.memory(self._phone).available
        self._recorder.sample(available)
        self._start_available = max(available, self._start_available or 0)
        mark = None if self.loads(tier).first else session.log.mark()
        self._loading, self._new_work = True, self._new_work or not known
        try:
            with self._recorder.step(step, Interrupt, Cancelled):
                yield
        except (Interrupt, Cancelled, Unsupported):
            self._loading = False
            raise
        else:
            self._loading = False
        finally:
            log = "" if mark is None or self._loading else session.log.since(mark)
            self._seen.add_load(tier.name, list(session.graphs[before:]), log)

    def assets(self, *, keep: bool = True) -> list[Asset]:
        """The model's files on the phone: hashed by the farm if it can read them, else listed."""
        found = self._assets
        if found is None:
            with self._recorder.step("list the assets"):
                found = self._list_assets()
        self._assets = found if keep else None
        return list(found)

    def _list_assets(self) -> list[Asset]:
        with suppress(Unsupported):
            return app_files.list_assets(
                self._phone, self._config.matrix, self._session.build.package
            )
        return list(self._session.ask("list_assets", limit="download"))

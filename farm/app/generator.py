"""Makes the app load its model and generate. Each load and each request is checked as it ends."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from farm import clock
from farm.android import health
from farm.app import reported
from farm.app.attempt import Attempt
from farm.app.call_monitor import Call, Observer
from farm.app.driver_handle import DriverHandle
from farm.app.live_evidence import live_evidence
from farm.app.observations import Made
from farm.app.picture import Picture
from farm.diagnosis.npu import SHOW_THE_DEVICE, Placement, judge_load, too_slow
from farm.drivers import app_files
from farm.drivers.base import Cancelled
from farm.errors import Unsupported
from farm.facts import Asset, Event, Graph, Phase, Progress, Ran
from farm.language import phrase
from farm.matrix.cells import ImageRequest
from farm.matrix.model import Tier
from farm.redaction import hide
from farm.results.claims import ProofRecord
from farm.results.journal import File

LOG = "logcat.txt"


class Interrupt(Exception):
    """Raised by an observer at the moment to kill the app."""


class Generator:
    def __init__(self, attempt: Attempt, driver: DriverHandle) -> None:
        self._attempt, self._driver = attempt, driver
        self._installed, self._recorder = attempt.installed, attempt.recorder

    def image(self, request: ImageRequest) -> Picture:
        """The request's picture, shared with any test that made it on this install."""
        made = self._installed.seen.of(request)
        if made and made.log_path != self._recorder.path_of(LOG):
            self._recorder.add(File("logcat of the image", made.log_path))
        return made.picture if made else self.generate(request)

    def generate(self, request: ImageRequest, observer: Observer | None = None) -> Picture:
        name = f"generate {request.tier.name}, {request.steps} steps"
        steps: dict[Progress, float] = {}

        def observe(event: Event | None) -> None:
            if isinstance(event, Progress) and event.total:
                steps.setdefault(event, clock.now())
                self._recorder.status(f"{name}: {event.done}/{event.total}")
            if observer:
                observer(event)

        self._installed.touch()
        warm = self._driver.loaded_tier == request.tier.name
        self._driver.check(request)
        self._attempt.request = request
        with self.load(request.tier, name, known=self._attempt.seen_before.has_made_like(request)):
            call = self._driver.generate(request, observe)
        if call.paused:
            self._recorder.note("the host was paused, so an image's time may be too low")
        picture = _picture_of(call, request, warm)
        if self._attempt.on_build_under_test:
            self._attempt.unjudged.append(picture)
            made = Made(
                picture,
                self._recorder.path_of(LOG),
                self._judge_load(picture),
                reported.check(self._attempt, request, call.events(Ran)),
                counted_steps=max((each.total for each in steps), default=0),
                step_seconds=_step_seconds(steps, request),
            )
            self._installed.seen.made.append(made)
            if observer is None:  # An observer may have sent the app to the background.
                self._judge_time(picture)
        return picture

    def stop_app(self) -> None:
        """The next image then comes from a new process."""
        self._driver.stop()

    @contextmanager
    def load(self, tier: Tier, step: str, *, known: bool = False) -> Iterator[None]:
        """Work on the NPU. `known` work has been done on this install, so it compiles nothing."""
        attempt, running = self._attempt, self._driver.started()
        available = health.memory(attempt.phone).available
        self._recorder.sample(available)
        attempt.start_available = max(available, attempt.start_available or 0)
        if running.working_tier not in ("", tier.name):
            # What was loaded for another tier proves nothing about this one.
            running.graph_names.update(graph.name for graph in running.new_graphs)
            running.new_graphs, running.log_from = [], attempt.log.mark()
        if not running.working_tier:
            running.first_work = attempt.log.mark()
        running.working_tier = tier.name
        attempt.loading, before = True, len(attempt.graphs)
        attempt.new_work |= not known
        try:
            with self._recorder.step(step, Interrupt, Cancelled, kind="generate"):
                yield
        except (Interrupt, Cancelled, Unsupported):
            attempt.loading = False
            raise
        else:
            attempt.loading = False
        finally:
            graphs = self._installed.seen.graphs
            graphs[tier.name] = (*graphs.get(tier.name, ()), *attempt.graphs[before:])

    def assets(self, *, keep: bool = True) -> list[Asset]:
        """The model's files on the phone: hashed by the farm if it can read them, else listed."""
        found = self._installed.assets
        if found is None:
            with self._recorder.step("list the assets", Unsupported, kind="check"):
                found = self._list_assets()
        self._installed.assets = found if keep else None
        return list(found)

    def _list_assets(self) -> list[Asset]:
        matrix, package = self._attempt.config.matrix, self._installed.build.package
        with suppress(Unsupported):
            return app_files.list_assets(self._attempt.phone, matrix, package)
        self._installed.touch()
        return list(self._driver.ask("list_assets", limit="download"))

    def _judge_time(self, picture: Picture) -> None:
        """Any warm image can show the CPU: a step count may have graphs of its own."""
        config, request = self._attempt.config, picture.request
        budget, plain = config.unit.chip.budgets.cpu_image, not (request.options or request.inputs)
        if budget and plain and config.wants_npu and picture.warm and not picture.paused:
            longer = max(1, request.steps / request.tier.default_steps)
            if slow := too_slow(picture.seconds, budget * longer):
                self._attempt.findings.append(replace(slow, tiers=(request.tier.name,)))

    def _judge_load(self, picture: Picture) -> Placement:
        """By all that this process has loaded since its last picture, in the download too."""
        attempt, running, tier = self._attempt, self._driver.started(), picture.request.tier.name
        attempt.log.mark()
        log, running.log_from = attempt.log.arrived(running.log_from)
        graphs, running.new_graphs = running.new_graphs, []
        evidence, shared = live_evidence(attempt, graphs, log), bool(running.graph_names)
        placement = judge_load(
            evidence,
            attempt.config.matrix.model.graphs,
            loaded_before=running.graph_names,
            first=running.placement if picture.warm else None,
            can_be_timed=attempt.config.unit.chip.budgets.cpu_image is not None,
            usual=attempt.config.usual_graphs.get((tier, shared), 0),
        )
        if placement.state == "proved" and not running.placement and self._was_preloaded(picture):
            said = phrase("the app loaded its graphs before it was asked for a tier")
            placement = Placement("unproved", said, SHOW_THE_DEVICE, shares_graphs=True)
        running.graph_names.update(graph.name for graph in evidence.loads)
        if not picture.warm:
            running.placement = placement
        if placement.against and attempt.config.wants_npu:
            attempt.findings.append(replace(placement.against, tiers=(tier,)))
        elif placement.state != "failed" and placement.examined:
            state, said, fix = placement.state, placement.examined, placement.fix
            proof = ProofRecord(claim="npu", tier=tier, state=state, examined=said, fix=fix)
            self._recorder.add(
                proof.model_copy(update={"graphs": placement.on_npu, "shared": shared})
            )
        return placement

    def _was_preloaded(self, picture: Picture) -> bool:
        """For a process's first picture. What it loaded in the download may be another tier's."""
        attempt = self._attempt
        if len(attempt.config.matrix.model.tiers) == 1 or picture.graphs:
            return False
        log = attempt.log.arrived(self._driver.started().first_work)[0]
        return not live_evidence(attempt, (), log).loads


def _picture_of(call: Call, request: ImageRequest, warm: bool) -> Picture:
    phases: dict[str, float] = {}
    for phase in call.events(Phase):
        phases[phase.name] = phases.get(phase.name, 0) + phase.seconds
    data, graphs, lowest = hide(call.value), tuple(call.events(Graph)), call.lowest_available
    return Picture(request, data, call.seconds, warm, graphs, phases, lowest, call.paused)


def _step_seconds(times: dict[Progress, float], request: ImageRequest) -> float:
    if len(times) < 2:
        return 0
    first, *_, last = times
    share = last.done / last.total - first.done / first.total
    return (times[last] - times[first]) / (share * request.steps) if share > 0 else 0

"""The `expect` fixture: the judges, each as one sentence that a test can say."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from farm.app import timings
from farm.app.app import App
from farm.app.boundary import methods_of
from farm.app.evidence import EvidenceCollector
from farm.app.install import Install
from farm.app.picture import Picture
from farm.causes import CAUSES
from farm.diagnosis.npu import judge_backend
from farm.diagnosis.timing import judge_timing
from farm.errors import AppFailure, Unsupported
from farm.facts import Finding
from farm.goldens.check import check_image
from farm.history.store import History
from farm.matrix.cells import ImageRequest
from farm.matrix.model import Tier
from farm.model import layout
from farm.model.assets import judge_assets
from farm.pool.jobs import DOWNLOADED
from farm.results.summary import TimingRecord
from farm.tools.trace import in_run as tracing

__tracebackhide__ = True


class Findings(AppFailure):
    """A failure with one cause or more, the most decisive first."""

    def __init__(self, findings: Sequence[Finding]) -> None:
        message = "; ".join(finding.message for finding in findings)
        super().__init__(message, findings[0].fix, cause=findings[0].cause)
        self.findings = tuple(findings)


def refuse(findings: Sequence[Finding | None]) -> None:
    if found := [finding for finding in findings if finding]:
        raise Findings(found)


@methods_of("farm")
class Expect:
    """Each method returns if the app did well, and otherwise fails the test with a cause."""

    def __init__(self, app: App, install: Install, evidence: EvidenceCollector) -> None:
        self._app, self._install, self._evidence = app, install, evidence
        self._config, self._recorder = install.config, install.recorder
        self._matrix, self._chip = install.config.matrix, install.config.unit.chip

    def golden(self, picture: Picture) -> None:
        """The picture has no known damage, and agrees with the golden of its request."""
        self._check_image(picture, use_golden=True)
        # `npu_ran` sees only a plain download, and an app may fall back after an upgrade or a kill.
        if self._install.state != DOWNLOADED and "npu" in self._config.profile.checks:
            with suppress(Unsupported):
                self._check_backend(picture.request.tier, None)

    def sound(self, picture: Picture) -> None:
        """The picture has its tier's size and no known damage. It needs no golden."""
        self._check_image(picture, use_golden=False)

    def trace(self, request: ImageRequest) -> None:
        """Each tensor of the request's trace agrees with the reference, up to rounding."""
        tracing.require(self._install)
        picture = self._app.image(request)
        found = tracing.check(self._install, picture)
        if found and CAUSES[found.cause].golden:
            self.golden(picture)  # A trace is approved with its image.
        refuse([found])

    def all_assets(self) -> None:
        """Every expected file of the model is on the phone, with the locked hash."""
        lock = self._config.subject.lock
        tiers = self._matrix.model.tiers.values()
        if not lock and not any(tier.step_table or tier.tables for tier in tiers):
            raise Unsupported("the matrix names no model.lock and no tables")
        required, locked = (lock.required, lock.assets) if lock else ((), ())
        held, platform = self._app.assets(), self._chip.platform
        refuse(judge_assets(self._matrix, required, locked, held, platform=platform))

    def npu_ran(self, tier: Tier) -> None:
        """The tier's graphs ran on the NPU, through the adapter that the chip should use."""
        budget, request = self._chip.budgets.cpu_image, self._app.request(tier)
        picture = self._app.image(request)
        for _ in range(2):
            if budget and (picture.paused or not picture.warm):
                picture = self._app.generate(request)
        if budget:
            timings.must_be_known(picture)
        self._check_backend(tier, picture.seconds if picture.warm else None)

    def published_cache(self, tier: Tier) -> None:
        """The tier's first image compiled nothing, and kept to its budget."""
        budget = self._chip.budgets.first_image
        pattern = layout.compiled_pattern(self._matrix, self._chip)
        if not (self._chip.published_cache and (pattern or budget)):
            raise Unsupported("the matrix expects no published compiled graphs for this chip")
        picture = self._app.image(self._app.request(tier))
        seen = self._install.generator.loads(tier)
        first, loads = seen.first or picture, [graph for graph in seen.graphs if graph.action]
        timings.record(self._recorder, "first", [first])
        if compiled := [graph.name for graph in loads if graph.action == "compiled"]:
            message = f"{', '.join(compiled)} compiled on the phone, though published"
            raise AppFailure(message, cause="cache-miss")
        if budget and first.seconds > budget:
            message = f"the first image took {first.seconds:.0f} s, over its {budget:g} s"
            raise AppFailure(message, cause="cache-miss")
        if not loads and not budget:
            raise Unsupported("the driver names no graphs, and budgets.first_image is not set")
        if budget and first.paused:
            self._install.distrust()
            timings.must_be_known(first)
        if not loads:
            self._recorder.note("the cache was judged by the first image's time alone")

    def cold_compile(self, picture: Picture) -> None:
        """The picture's graphs were compiled, within the budgets for time and memory."""
        budgets, lowest = self._chip.budgets, picture.lowest_available
        timings.record(self._recorder, "cold", [picture])
        if restored := [graph.name for graph in picture.graphs if graph.action == "restored"]:
            message = f"{', '.join(restored)} came from a cache that should have been cleared"
            raise AppFailure(message, cause="not-cold")
        if budgets.cold_compile and picture.seconds > budgets.cold_compile:
            message = f"a cold image took {picture.seconds:.0f} s, over {budgets.cold_compile:g} s"
            raise AppFailure(message, cause="over-budget")
        if budgets.free_memory and lowest is not None and lowest < budgets.free_memory:
            message = f"the compile left {lowest >> 20} MB, under {budgets.free_memory >> 20} MB"
            raise AppFailure(message, cause="over-budget")
        if not any(graph.action for graph in picture.graphs):
            self._recorder.note("the app names no graphs, so nothing proves that it compiled them")
        if budgets.cold_compile:
            timings.must_be_known(picture)

    def self_check(self, tier: Tier) -> None:
        """The app's own check passes, and covers every graph that the matrix names."""
        results = self._app.self_check(tier)
        if failed := [name for name, passed in results.items() if not passed]:
            raise AppFailure(
                f"the self-check fails on {', '.join(failed)}", cause="self-check-failed"
            )
        skipped = [name for name in self._matrix.model.graphs if name not in results]
        if skipped or not results:
            message = f"the self-check skips {', '.join(skipped) or 'every graph'}"
            raise AppFailure(message, cause="self-check-incomplete")

    def timing(self, pictures: Sequence[Picture]) -> None:
        """The runs keep to the chip's budgets, to the app's own figures, and to history."""
        timings.must_be_known(*pictures)
        if not self._recorder.all(TimingRecord):
            timings.record(self._recorder, "warm", pictures)
        request = pictures[0].request
        history = History(self._matrix.state).timings(
            self._chip.id,
            request.tier.name,
            request.steps,
            "warm",
            self._config.unit.identity.virtual,
            self._config.subject.build.sha256,
        )
        host, own = [each.seconds for each in pictures], [each.app_seconds for each in pictures]
        refuse(judge_timing(host, own, self._chip.budgets, history))

    def _check_backend(self, tier: Tier, seconds: float | None) -> None:
        loads, budget = self._install.generator.loads(tier), self._chip.budgets.cpu_image
        evidence = replace(self._evidence.so_far(), graphs=loads.graphs, log=loads.log)
        refuse([judge_backend(evidence, self._matrix.model.graphs, seconds, budget)])

    def _check_image(self, picture: Picture, use_golden: bool) -> None:
        library = self._install.session.library
        with self._recorder.step("compare with the golden" if use_golden else "check the image"):
            record, finding = check_image(
                picture.data,
                picture.request,
                matrix=self._matrix,
                chip=self._chip.id,
                virtual=self._config.unit.identity.virtual,
                model=self._config.subject.model,
                results=self._config.results,
                folder=self._recorder.folder,
                use_golden=use_golden,
                with_reference=self._config.with_reference,
                firmware=self._config.unit.identity.fingerprint,
                adapter_version=library.version if library else "",
            )
            self._recorder.add(record)
            apps_fault = finding is not None and CAUSES[finding.cause].fault == "app"
            if finding and apps_fault and (where := tracing.explain(self._install, picture)):
                finding = replace(finding, message=f"{finding.message}. {where}")
            refuse([finding])

"""The `expect` fixture: the judges, each as one sentence that a test can say."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from farm.app import timings
from farm.app.app import App
from farm.app.attempt import Attempt
from farm.app.boundary import methods_of
from farm.app.evidence import EvidenceCollector
from farm.app.generator import Generator
from farm.app.image_judge import ImageJudge
from farm.app.install import Install
from farm.app.noise import NoiseCheck
from farm.app.picture import Picture
from farm.app.request_proof import PARTS, RequestProof
from farm.app.step_proof import StepProof
from farm.app.tracer import Tracer
from farm.causes import CAUSES
from farm.diagnosis.npu import SHOW_THE_DEVICE, Placement, too_slow
from farm.diagnosis.timing import judge_timing
from farm.drivers.sent import unsent_parts
from farm.errors import AppFailure, Unsupported
from farm.facts import Finding
from farm.history.store import History
from farm.language import phrase
from farm.matrix.cells import ImageRequest
from farm.matrix.model import Tier
from farm.model import layout
from farm.model.assets import judge_assets
from farm.results.claims import ProofRecord
from farm.results.summary import TimingRecord

__tracebackhide__ = True


class Findings(AppFailure):
    """A failure with one cause or more, the most decisive first."""

    def __init__(self, findings: Sequence[Finding]) -> None:
        message = "; ".join(finding.message for finding in findings)
        super().__init__(message, findings[0].fix, cause=findings[0].cause)
        self.findings = tuple(findings)


def fail_if_any(findings: Sequence[Finding | None]) -> None:
    if found := [finding for finding in findings if finding]:
        raise Findings(found)


@methods_of("farm")
class Expect:
    """Each method returns if the app did well, and otherwise fails the test with a cause."""

    def __init__(
        self,
        attempt: Attempt,
        app: App,
        generator: Generator,
        install: Install,
        evidence: EvidenceCollector,
        tracer: Tracer | None,
    ) -> None:
        self._attempt, self._app, self._generator = attempt, app, generator
        self._install, self._evidence, self._tracer = install, evidence, tracer
        self._config, self._recorder = attempt.config, attempt.recorder
        self._matrix, self._chip = attempt.config.matrix, attempt.config.unit.chip
        self._judge = ImageJudge(attempt)
        self._steps = StepProof(attempt, generator, self._judge)

    def golden(self, picture: Picture) -> None:
        """The picture has no known damage, and agrees with the golden of its request."""
        self._check_image(picture, use_golden=True)

    def sound(self, picture: Picture) -> None:
        """The picture has its tier's size and no known damage. It needs no golden."""
        self._check_image(picture, use_golden=False)

    def every_step_count(self, tier: Tier) -> None:
        """Each count has a sound table on the phone, or else draws a sound picture of its own."""
        self._steps.prove(tier)
        NoiseCheck(self._attempt, self._generator, tier).doubt_what_noise_explains()

    def request_arrives(self, tier: Tier) -> None:
        """The tier, the step count, the seed and the prompt each change the picture."""
        RequestProof(self._attempt, self._generator, self._judge, tier).prove()
        NoiseCheck(self._attempt, self._generator, tier).doubt_what_noise_explains()

    def trace(self, request: ImageRequest) -> None:
        """Each tensor of the request's trace agrees with the reference, up to rounding."""
        if self._tracer is None:
            raise Unsupported("this installation has no trace tool")
        self._tracer.require()
        picture = self._app.image(request)
        found = self._tracer.check(picture)
        if found and CAUSES[found.cause].golden:
            self.golden(picture)  # A trace is approved with its image.
        fail_if_any([found])

    def all_assets(self) -> None:
        """Every expected file of the model is on the phone, with the locked hash."""
        lock = self._config.subject.lock
        tiers = self._matrix.model.tiers.values()
        if not lock and not any(tier.step_table or tier.tables for tier in tiers):
            raise Unsupported("the matrix names no model.lock and no tables")
        required, locked = (lock.required, lock.assets) if lock else ((), ())
        held, platform = self._app.assets(), self._chip.platform
        for tier in tiers:
            self._steps.by_files(tier, held)
        self._install.look_for_arrival(listed=len(held))
        fail_if_any(judge_assets(self._matrix, required, locked, held, platform=platform))

    def whole_model(self) -> None:
        """As `all_assets`. Where that cannot see the step tables, every count must draw."""
        tiers = self._matrix.model.tiers.values()
        with suppress(Unsupported):
            self.all_assets()
            if self._config.subject.lock or all(tier.step_table for tier in tiers):
                return
        for tier in tiers:
            self._steps.prove(tier)

    def npu_ran(self, tier: Tier) -> None:
        """The tier's graphs ran on the NPU, through the adapter that the chip should use."""
        budget, request = self._chip.budgets.cpu_image, self._app.request(tier)
        picture = self._app.image(request)
        best = self._placement(tier)
        if best.shares_graphs and best.state == "unproved" and not budget:
            self._app.stop()  # A new process must load every graph for this tier.
            self._app.generate(request)
        for _ in range(2):
            if budget and (picture.paused or not picture.warm):
                picture = self._app.generate(self._not_yet_drawn(request))
        best = self._placement(tier)
        if best.state == "doubted" or (best.state == "unproved" and not budget):
            raise Unsupported(str(best.examined), str(best.fix or SHOW_THE_DEVICE))
        if budget:
            timings.must_be_known(picture)
            fail_if_any([too_slow(picture.seconds, budget)])
            said = phrase(
                "a warm image took {seconds} s, within the {budget} s of `cpu_image`",
                seconds=f"{picture.seconds:.1f}",
                budget=f"{budget:g}",
            )
            self._recorder.add(
                ProofRecord(claim="npu", tier=tier.name, state="proved", examined=said)
            )

    def _not_yet_drawn(self, request: ImageRequest) -> ImageRequest:
        """An app may answer a repeated request from a cache, in no time."""
        if self._config.waives("request") or "seed" in unsent_parts(
            self._config.matrix, request.tier
        ):
            return request
        while self._attempt.installed.seen.of(request):
            request = replace(request, seed=(request.seed + 1) % 2**31)
        return request

    def published_cache(self, tier: Tier) -> None:
        """The tier's first image compiled nothing, and kept to its budget."""
        if not self._expects_published_graphs:
            raise Unsupported("the matrix expects no published compiled graphs for this chip")
        timings.record(self._recorder, "first", [self._first_picture(tier)])
        self._compiled_nothing(tier, "though published")

    def kept_graphs(self, tier: Tier) -> None:
        """After an upgrade, the tier's first image compiled nothing."""
        if not self._expects_published_graphs:
            if tier != self._config.tier:
                raise Unsupported("the older build drew only the first tier")
            if self._attempt.installed.updated_model:
                raise Unsupported("the upgrade downloaded a model, which may be a new one")
        self._compiled_nothing(tier, "after the upgrade")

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
            package=self._config.subject.build.package,
            model=self._config.subject.model,
        )
        host, own = [each.seconds for each in pictures], [each.app_seconds for each in pictures]
        fail_if_any(judge_timing(host, own, self._chip.budgets, history))

    @property
    def _expects_published_graphs(self) -> bool:
        pattern = layout.compiled_pattern(self._matrix, self._chip)
        return self._chip.published_cache and bool(pattern or self._chip.budgets.first_image)

    def _first_picture(self, tier: Tier) -> Picture:
        self._app.image(self._app.request(tier))
        return self._attempt.installed.seen.of_tier(tier.name)[0].picture

    def _compiled_nothing(self, tier: Tier, when: str) -> None:
        budget, first = self._chip.budgets.first_image, self._first_picture(tier)
        seen = self._attempt.installed.seen
        loads = [each for each in (*seen.in_download, *seen.graphs[tier.name]) if each.action]
        if compiled := [graph.name for graph in loads if graph.action == "compiled"]:
            message = f"{', '.join(dict.fromkeys(compiled))} compiled on the phone, {when}"
            raise AppFailure(message, cause="cache-miss")
        if budget and first.seconds > budget:
            message = f"the first image took {first.seconds:.0f} s, over its {budget:g} s"
            raise AppFailure(message, cause="cache-miss")
        if not loads and not budget:
            raise Unsupported("the driver names no graphs, and budgets.first_image is not set")
        if budget and first.paused:
            self._attempt.installed.state = ""  # Only a new install has another first image.
            timings.must_be_known(first)
        if not loads:
            self._recorder.note("the cache was judged by the first image's time alone")

    def _placement(self, tier: Tier) -> Placement:
        """The one that decides, among all of the tier's pictures on this install."""
        found = [made.placement for made in self._attempt.installed.seen.of_tier(tier.name)]
        fail_if_any([next((each.against for each in found if each.against), None)])
        order = ["doubted", "proved", "unproved"]
        return min(found, key=lambda each: (order.index(each.state), each.examined is None))

    def _check_image(self, picture: Picture, use_golden: bool) -> None:
        if not (findings := self._judge.check(picture, use_golden=use_golden)):
            return
        # If the farm fails in the work below, these must still count.
        self._attempt.findings += findings
        cause = CAUSES[findings[0].cause]
        if use_golden and not cause.damage:
            self._show_request_for_approval(picture.request.tier)
        if self._tracer and cause.fault == "app":
            with self._evidence.set_aside():
                where = self._tracer.explain(picture)
            if where:
                findings[0] = replace(findings[0], message=f"{findings[0].message}. {where}")
        fail_if_any(findings)

    def _show_request_for_approval(self, tier: Tier) -> None:
        """A new picture can be approved only with that proof, which a narrowed run would lack."""
        seen = self._attempt.installed.seen
        reported = any(len(made.reported) == len(PARTS) for made in seen.of_tier(tier.name))
        due = tier.name in self._config.request_untested and not self._config.waives("request")
        if due and not reported and tier.name not in seen.requests_tried:
            seen.requests_tried.add(tier.name)
            with suppress(Unsupported):
                self.request_arrives(tier)

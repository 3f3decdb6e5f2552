"""Evidence for `steps`: by a count's table where that can be read, and else by its image."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from farm.app.attempt import Attempt
from farm.app.generator import Generator
from farm.app.image_judge import ImageJudge
from farm.app.picture import Picture
from farm.app.step_series import StepSeries
from farm.causes import cause_of
from farm.errors import AppFailure, Unsupported
from farm.facts import Asset, Finding, finding
from farm.language import Phrase, later, phrase
from farm.matrix.cells import ImageRequest, main_request
from farm.matrix.model import Tier
from farm.model.step_tables import step_tables
from farm.pool.jobs import COLD, DOWNLOADED
from farm.results.claims import ProofRecord
from farm.words import some

_UNLIKE = later(
    "Look at that count's table. If the images are right, run `pytest --steps` with all those "
    "counts, and accept them."
)


class StepProof:
    def __init__(self, attempt: Attempt, generator: Generator, judge: ImageJudge) -> None:
        self._attempt, self._config = attempt, attempt.config
        self._generator, self._judge = generator, judge

    def by_files(self, tier: Tier, held: Collection[Asset]) -> list[int]:
        """Records and returns the counts whose tables the phone holds, and preflight has read."""
        hashes = {asset.path: asset.sha256.lower() for asset in held}
        counts = [
            count
            for count, tables in self._sound_tables(tier).items()
            if all(hashes.get(table.path) == table.sha256 for table in tables)
        ]
        said = phrase("the table arrived with its locked hash, and preflight read its values")
        self._record(tier, counts, said)
        return counts

    def prove(self, tier: Tier) -> None:
        counts = [count for count in tier.steps if count in (self._config.steps or tier.steps)]
        with suppress(Unsupported):
            if self._sound_tables(tier):
                proved = self.by_files(tier, self._generator.assets())
                failed = [count for name, count in self._config.failed_counts if name == tier.name]
                counts = _with_neighbours(counts, {*counts} - {*proved} | {*failed})
        if not counts:
            return
        main, errors = self._drawable(main_request(self._config.matrix, tier))
        main_is_sound = self._judge.check_for_later(self._generator.image(main))
        if not (main_is_sound or errors):
            return
        pictures = self.draw(main, [count for count in counts if count not in errors], errors)
        sound = [
            count
            for count, each in pictures.items()
            if (main_is_sound if count == main.steps else self._judge.check_for_later(each))
        ]
        unlike = self._fail_odd_ones(main, {count: pictures[count] for count in sound})
        said = phrase("its image is undamaged, and differs from every other count's")
        self._record(tier, [count for count in sound if count not in unlike], said)

    def _drawable(self, main: ImageRequest) -> tuple[ImageRequest, dict[int, AppFailure]]:
        """The main request, at another count if its own table is the one that is missing."""
        try:
            self._generator.image(main)
        except AppFailure as error:
            if not _may_be_a_table(error) or cause_of(error.cause).waited:
                raise
            others = (replace(main, steps=n) for n in main.tier.steps if n != main.steps)
            other = next(filter(self._can_draw, others), None)
            if other is None or not self._is_about_the_count(error, main, other, sure=False):
                raise
            return other, {main.steps: error}
        return main, {}

    def _can_draw(self, request: ImageRequest) -> bool:
        try:
            self._generator.image(request)
        except AppFailure as error:
            if cause_of(error.cause).waited:
                raise
            return False
        return True

    def draw(
        self,
        main: ImageRequest,
        counts: Sequence[int],
        known: Mapping[int, AppFailure] | None = None,
    ) -> dict[int, Picture]:
        """`main` has been drawn. A count at which the app then fails has no table."""
        pictures: dict[int, Picture] = {}
        errors = dict(known or {})
        try:
            for count in counts:
                request = replace(main, steps=count)
                try:
                    pictures[count] = self._generator.image(request)
                except AppFailure as error:
                    if not self._is_about_the_count(error, request, main, sure=bool(errors)):
                        raise
                    errors[count] = error
                    if cause_of(error.cause).waited:
                        break  # Each further count could take as long.
        finally:
            if errors:
                self._attempt.findings.append(
                    no_table(main, sorted(errors), errors[min(errors)].message)
                )
        return pictures

    def _is_about_the_count(
        self, error: AppFailure, request: ImageRequest, main: ImageRequest, sure: bool
    ) -> bool:
        """The failure stands either way. This only finds its name."""
        if error.cause == "missing-step-table":
            return True
        if not _may_be_a_table(error):
            return False
        if sure:
            return True
        with suppress(AppFailure):
            self._generator.generate(request)
            return False
        with suppress(AppFailure):
            self._generator.generate(main)
            return True
        return False

    def _fail_odd_ones(self, main: ImageRequest, pictures: Mapping[int, Picture]) -> list[int]:
        """Returns the counts that are unlike the others, and have no golden that says so."""
        series = StepSeries(pictures, main.steps)
        odd = {
            count: why
            for count, picture in pictures.items()
            if (why := series.why_odd(count)) and not self._judge.agrees_with_golden(picture)
        }
        if self._config.steps:  # A person asked to see these, so their goldens decide.
            for count, why in odd.items():
                self._attempt.recorder.note(why)
                self._attempt.findings += self._judge.check(pictures[count], use_golden=True)
            return []
        if odd:
            message = some(odd.values(), 3, "; ")
            self._attempt.findings.append(
                Finding("table-values", message, _UNLIKE, (), (main.tier.name,), tuple(odd))
            )
        return list(odd)

    def _sound_tables(self, tier: Tier) -> dict[int, tuple[Asset, ...]]:
        config = self._config
        known = config.matrix, config.subject.lock, config.readings, config.unit.chip.platform
        tables = {count: step_tables(*known, tier, count) for count in tier.steps}
        return {count: each.files for count, each in tables.items() if each.sound}

    def _record(self, tier: Tier, counts: list[int], said: Phrase) -> None:
        """An install that kept an older download says nothing of this build's."""
        fresh = not self._config.reuse and self._attempt.installed.state in (DOWNLOADED, COLD)
        if counts and fresh:
            self._attempt.recorder.add(
                ProofRecord(
                    claim="steps", tier=tier.name, steps=counts, state="proved", examined=said
                )
            )


def _with_neighbours(counts: Sequence[int], in_doubt: set[int]) -> list[int]:
    """An image that is undamaged can be seen to be wrong only beside those of the next counts."""
    return [n for at, n in enumerate(counts) if in_doubt & {*counts[max(0, at - 1) : at + 2]}]


def _may_be_a_table(error: AppFailure) -> bool:
    """An error or a crash with no better name."""
    cause = cause_of(error.cause, "failed")
    vague = cause.symptom or cause.crash or cause.name == "generate-failed"
    return vague and cause.fault == "app"


def no_table(drawn: ImageRequest, counts: Sequence[int], error: str) -> Finding:
    message = (
        f"the app draws {drawn.tier.name} at {drawn.steps} steps, "
        f"and fails at {', '.join(map(str, counts))}: {error}"
    )
    found = finding("missing-step-table", message)
    return replace(found, tiers=(drawn.tier.name,), steps=tuple(counts))

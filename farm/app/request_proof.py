"""Evidence for `request`: each part of a tier's main request, changed alone, changes the image."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal, get_args

from farm.app.attempt import Attempt
from farm.app.generator import Generator
from farm.app.image_judge import ImageJudge
from farm.app.picture import Picture
from farm.app.step_proof import StepProof
from farm.causes import RequestPart
from farm.drivers.sent import repeats_on_each_build, shown_on_each_build, unsent_parts
from farm.errors import Unsupported
from farm.facts import finding
from farm.language import Phrase, phrase
from farm.matrix.cells import ImageRequest, main_request
from farm.matrix.model import Tier
from farm.results.claims import ProofRecord

PARTS: tuple[RequestPart, ...] = get_args(RequestPart)
_OTHER_PROMPTS = ("a green tree at night", "a yellow boat on the sea")


class RequestProof:
    def __init__(
        self, attempt: Attempt, generator: Generator, judge: ImageJudge, tier: Tier
    ) -> None:
        self._attempt, self._config, self._tier = attempt, attempt.config, tier
        self._generator, self._judge = generator, judge
        self._main = main_request(attempt.config.matrix, tier)
        self._lacking: list[str] = []

    def prove(self) -> None:
        main = self._generator.image(self._main)
        if not self._judge.check_for_later(main):
            return
        judged = self._attempt.installed.seen.images
        changed = any(each.tier == self._tier.name and not each.passed for each in judged)
        parts, agrees = list(PARTS), not changed and self._judge.agrees_with_golden(main)
        if agrees:
            parts = [part for part in parts if not self._is_known(part)]
        if "tier" in parts:
            self._change_tier()
        if "steps" in parts:
            self._change_steps()
        self._change_the_rest([part for part in parts if part in ("seed", "prompt")], agrees)
        if self._lacking:
            raise Unsupported("; ".join(self._lacking))

    def _is_known(self, part: RequestPart) -> bool:
        """For a picture that agrees with its golden: an app that lost the part would not."""
        made = self._attempt.installed.seen.of(self._main)
        if made and part in made.reported:
            return True
        if self._tier.name not in self._config.request_shown:
            return False
        if part in shown_on_each_build(self._main, self._tier == self._config.tier):
            return False
        said = phrase("an earlier run showed it with these settings, and the golden still agrees")
        self._record(part, "proved", said)
        return True

    def _change_tier(self) -> None:
        tier, tiers = self._tier, self._config.matrix.model.tiers.values()
        others = [other for other in tiers if other.size == tier.size and other != tier]
        for other in others:
            common = set(tier.steps) & set(other.steps)
            steps = tier.default_steps if tier.default_steps in common else min(common, default=0)
            own = self._draw("tier", replace(self._main, steps=steps or tier.default_steps))
            request = replace(self._main, tier=other, steps=steps or other.default_steps)
            if not (own and self._draw("tier", request)):
                return
        said = phrase("the image differs from that of each other tier of its size")
        if not others:
            said = phrase("the image has the tier's size, which no other tier has")
        self._record("tier", "proved", said)

    def _change_steps(self) -> None:
        others = [count for count in self._tier.steps if count != self._main.steps]
        if not others:
            self._prove_the_only_count()
            return
        try:
            drawn = StepProof(self._attempt, self._generator, self._judge).draw(
                self._main, others[:1]
            )
        except Unsupported as error:
            self._unsent("steps", error)
            return
        if drawn and all(map(self._judge.check_for_later, drawn.values())):
            self._record("steps", "proved", phrase("another step count changes the image"))

    def _prove_the_only_count(self) -> None:
        made = self._attempt.installed.seen.of(self._main)
        if "steps" not in unsent_parts(self._config.matrix, self._tier):
            self._record("steps", "proved", phrase("the driver sends the tier's only step count"))
        elif made and made.counted_steps == self._main.steps:
            self._record("steps", "proved", phrase("the app counted the tier's only step count"))
        else:
            self._lacking.append("the app never gets the step count")

    def _change_the_rest(self, parts: list[RequestPart], agrees: bool) -> None:
        """`agrees` says that the main picture agrees with its golden."""
        # The lowest count is the quickest, and the first tier has been drawn at it.
        lowest = replace(self._main, steps=min(self._tier.steps))
        request = lowest if self._attempt.installed.seen.of(lowest) else self._main
        base = self._generator.image(request)
        prompt = next(text for text in _OTHER_PROMPTS if text != request.prompt.casefold())
        seed = request.seed - 1 if request.seed in (2**31 - 1, 2**32 - 1) else request.seed + 1
        changes = {"seed": replace(request, seed=seed), "prompt": replace(request, prompt=prompt)}
        drawn = {part: each for part in parts if (each := self._draw(part, changes[part]))}
        if not (drawn and self._is_steady(base, drawn, agrees)):
            return
        for part, picture in drawn.items():
            if picture.matches(base):
                self._fail(f"{part}-ignored", f"another {part} gives the same picture")
            elif part == "seed":
                self._record(part, "proved", phrase("another seed changes the image"))
            else:
                self._record(part, "proved", phrase("another prompt changes the image"))

    def _is_steady(
        self, base: Picture, changed: Mapping[RequestPart, Picture], agrees: bool
    ) -> bool:
        """Whether a request repeats: later in one process, and after a second launch."""
        is_first = self._tier == self._config.tier
        if agrees and not repeats_on_each_build(self._main, is_first):
            return True
        # A warm picture, drawn again as a new process's first, shows both at once.
        if not (agrees and base.warm) and not self._repeats(self._main, changed):
            return False
        if not is_first:
            return True
        self._generator.stop_app()  # Users' second launch restores what the first compiled.
        return self._repeats(base.request, changed)

    def _repeats(self, request: ImageRequest, changed: Mapping[RequestPart, Picture]) -> bool:
        """An app that picks its own seed changes the image whatever was asked for."""
        first, again = self._generator.image(request), self._generator.generate(request)
        if not self._judge.check_for_later(again):
            return False
        if again.matches(first) or again.looks_like(first):
            return True
        if kept := next((part for part, each in changed.items() if again.looks_like(each)), None):
            self._fail(f"{kept}-ignored", f"the app keeps the {kept} of an earlier request")
        else:
            self._fail("not-repeatable", "the same request gives another picture")
        return False

    def _draw(self, part: RequestPart, request: ImageRequest) -> Picture | None:
        """None if it shows nothing. The judge fails a picture that is another request's."""
        try:
            picture = self._generator.image(request)
        except Unsupported as error:
            self._unsent(part, error)
            return None
        return picture if self._judge.check_for_later(picture) else None

    def _unsent(self, part: RequestPart, error: Unsupported) -> None:
        self._lacking.append(error.message)
        fix = phrase("Make the driver send it.")
        self._record(part, "doubted", Phrase(error.message), fix)

    def _fail(self, cause: str, message: str) -> None:
        self._attempt.findings.append(replace(finding(cause, message), tiers=(self._tier.name,)))

    def _record(
        self,
        part: RequestPart,
        state: Literal["proved", "doubted"],
        said: Phrase,
        fix: Phrase | None = None,
    ) -> None:
        tier = self._tier.name
        proof = ProofRecord(
            claim="request", tier=tier, part=part, state=state, examined=said, fix=fix
        )
        self._attempt.recorder.add(proof)

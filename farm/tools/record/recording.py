"""From a person's clicks, and what the screen did after each, to lists of steps. Pure."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from farm.android.hierarchy import Node
from farm.drivers.ui.describe import literal, named, selector_for
from farm.drivers.ui.progress import parse_progress
from farm.drivers.ui.select import find, outline, short_id, short_kind
from farm.matrix.ui import Selector, Step, Target

PARTS = ("prompt", "seed", "steps", "tier")
_WORK_SECONDS = 1.5
_MOST_LOOKS = 200
_DIGITS = re.compile(r"\d+(?:[.,]\d+)*")


def target_of(step: Step) -> Target:
    return step.tap or step.long_press or step.into or step.slide or step.among or step.switch or (
        (named(step.choose),) if step.choose else step.wait or step.stops
    )  # fmt: skip


def is_usable(target: Target, nodes: Sequence[Node]) -> bool:
    return bool((node := find(target, nodes)) and node.enabled)


@dataclass
class Action:
    """One click, and what the screen did by itself until the next."""

    step: Step
    before: list[Node]
    part: str = ""
    """The part of the request that it sets."""
    target: Target = ()
    """The step's, with the request's values filled in."""
    wait: Step | None = None
    """What must be waited for after it."""
    progress: list[Selector] = field(default_factory=list)
    seconds: float = 0
    """When the screen last changed."""
    looks: dict[tuple[object, ...], list[Node]] = field(default_factory=dict)
    longest: tuple[float, list[Node]] = (0, [])
    """The screen that stayed longest before it changed by itself, and its seconds."""
    scrolled_past: list[Node] = field(default_factory=list)

    @property
    def worked(self) -> bool:
        return bool(self.progress) or self.seconds > _WORK_SECONDS

    def saw(self, nodes: Sequence[Node], seconds: float) -> None:
        nodes = [node for node in nodes if node.window >= 0]
        if nodes and (key := tuple(outline(nodes))) not in self.looks:
            if self.looks and seconds - self.seconds > self.longest[0]:
                self.longest = seconds - self.seconds, next(reversed(self.looks.values()))
            self.seconds = max(self.seconds, seconds)
            if len(self.looks) < _MOST_LOOKS:
                self.looks[key] = nodes

    def end(self, now: Sequence[Node], following: Target) -> None:
        """Work out what shows that the app has done what this click began."""
        self.wait = None
        if not (self.step.tap or self.step.long_press):
            return
        self.progress = self._progress_labels(now)
        earlier = [self.before, *self.looks.values()]
        busy = [nodes for nodes in earlier[1:] if any(map(_is_unfinished, self._labels(nodes)))]
        if not busy and self.longest[0] > _WORK_SECONDS / 2:
            busy = [self.longest[1]]

        def is_sign(target: Target) -> bool:
            was_missing = not all(is_usable(target, nodes) for nodes in earlier)
            return was_missing and not any(is_usable(target, nodes) for nodes in busy)

        # Words with digits, such as a time, differ from run to run.
        steady = [
            n for n in _without(now, []) if n.enabled and not (n.is_bar or _DIGITS.search(n.words))
        ]
        steady.sort(key=lambda node: not node.clickable)
        signs = [following] if following else []
        signs += [(selector_for(node, now),) for node in steady if self.worked]
        known = [*self.before, *now, *self.scrolled_past]
        passing = _without((node for nodes in earlier for node in nodes), known)
        if sign := next(filter(is_sign, signs), None):
            self.wait = Step(wait=sign)
        elif passing and self.worked:
            self.wait = Step(gone=tuple(dict.fromkeys(map(_whatever_its_numbers, passing)))[:4])

    def _labels(self, nodes: Sequence[Node]) -> list[Node]:
        return [node for each in self.progress if (node := find((each,), nodes))]

    def _progress_labels(self, now: Sequence[Node]) -> list[Selector]:
        """A count that was short of its total only while the app worked."""
        seen = (node for nodes in self.looks.values() for node in nodes)
        found = dict.fromkeys(map(_whatever_its_numbers, filter(_is_unfinished, seen)))
        resting = [node for node in (*self.before, *now) if _is_unfinished(node)]
        return [selector for selector in found if not find((selector,), resting)][:2]


@dataclass
class RecordedSession:
    download: list[Action] = field(default_factory=list)
    generate: list[Action] = field(default_factory=list)
    has_model: bool = False
    tiers: list[str] = field(default_factory=list)
    counts: list[int] = field(default_factory=list)
    count: int = 0
    """The step count that the app showed, or else one that it offers."""
    stops: Step | None = None

    @property
    def actions(self) -> list[Action]:
        """The list that is being recorded."""
        return self.generate if self.has_model else self.download

    @property
    def last(self) -> Action | None:
        return next(reversed([*self.download, *self.generate]), None)

    @property
    def parts(self) -> list[str]:
        return [action.part for action in self.generate if action.part]

    @property
    def progress(self) -> Target:
        actions = [*self.download, *self.generate]
        return tuple(dict.fromkeys(each for action in actions for each in action.progress))

    @property
    def start(self) -> int:
        """The place in `generate` of the tap that starts the image."""
        first = max((i + 1 for i, action in enumerate(self.generate) if action.part), default=0)
        taps = [i for i in range(first, len(self.generate)) if self.generate[i].step.tap]
        return max(
            taps,
            key=lambda i: (bool(self.generate[i].progress), self.generate[i].seconds),
            default=len(self.generate),
        )

    def undo(self) -> None:
        if not self.actions:
            self.has_model = False
            return
        part = self.actions.pop().part
        if part == "tier":
            self.tiers = []
        elif part == "steps":
            self.counts, self.count, self.stops = [], 0, None
        if self.last:
            self.last.wait = None

    def download_steps(self) -> list[Step]:
        """They also run when the model is there, and its buttons and messages are not."""
        first = self.generate[0].target if self.generate else ()
        steps = []
        for action in self.download:
            step, wait = action.step, action.wait
            steps.append(optional(step) if step.tap else step)
            if wait and action.worked:
                shows_early = any(is_usable(first, nodes) for nodes in action.looks.values())
                if wait.wait and not shows_early:
                    wait = Step(wait=tuple(dict.fromkeys((*wait.wait, *first))))
                steps.append(wait)
        if first and not (steps and steps[-1].wait):
            steps.append(Step(wait=first))
        return steps

    def generate_steps(self) -> list[Step]:
        steps, start = [], self.start
        for index, action in enumerate(self.generate):
            steps.append(optional(action.step) if self._unfolds(index) else action.step)
            if action.wait and (action.worked or index == start):
                steps.append(action.wait)
        return steps

    def stops_steps(self) -> list[Step]:
        """The way to the image, without the typing and the last taps."""
        steps = []
        for index, action in enumerate(self.generate[: self.start]):
            if action.part == "steps" and self.stops:
                steps.append(self.stops)
            elif action.part not in ("prompt", "seed"):
                steps.append(optional(action.step) if self._unfolds(index) else action.step)
                steps += [action.wait] if action.wait and action.worked else []
        return steps if self.stops else []

    def _unfolds(self, index: int) -> bool:
        """A button that goes away while its page stays is not there for the next image."""
        action, later = self.generate[index], self.generate[index + 1 :]
        if not (index and action.step.tap and not action.part and any(a.part for a in later)):
            return False
        after, neighbour = later[0].before, self.generate[index - 1].target
        return not find(action.target, after) and bool(find(neighbour, after))


def optional(step: Step) -> Step:
    return step.model_copy(update={"optional": True})


def _is_unfinished(node: Node) -> bool:
    reading = None if node.editable or node.slides else parse_progress(node.words)
    return reading is not None and reading.done < reading.total


def _without(nodes: Iterable[Node], others: Iterable[Node]) -> list[Node]:
    def key(node: Node) -> tuple[str, str, str]:
        return node.kind, node.id, _DIGITS.sub("", node.words)

    known = set(map(key, others))
    shown = (node for node in nodes if node.visible and node.window >= 0 and not node.editable)
    return [node for node in shown if (node.words or node.is_bar) and key(node) not in known]


def _whatever_its_numbers(node: Node) -> Selector:
    if node.id:
        return Selector(id=short_id(node))
    if node.is_bar:
        return Selector.model_validate({"class": short_kind(node)})
    pattern = r"[\d.,]+".join(map(literal, _DIGITS.split(node.words)))
    return Selector(regex="^" + re.sub(r"\b[kKMG]i?B\b", r"\\w+", pattern))  # Units change too.

"""Writes a proved recording into the matrix. Tiers and step counts that a person wrote stay."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import yaml

from farm.cli.yaml_text import quoted
from farm.drivers.ui.describe import spell, spell_step
from farm.errors import InputError
from farm.language import _
from farm.matrix.load import MAX_BYTES, load_matrix
from farm.matrix.schema import Matrix
from farm.matrix.ui import Step
from farm.storage import write_atomic
from farm.text import read_text
from farm.tools.record.finishing import Recorded, RecordedTier
from farm.tools.record.matrix_edit import is_guess, set_key

_PRECISION = re.compile(r"fp16|fp32|bf16|int8|w\d+a\d+")
# A run draws every count that the matrix names, and a long slider's have no tables of their own.
_MOST_COUNTS = 20


def step_line(step: Step) -> str:
    return spell_step(step) if len(step.given) == 1 else f"{{{spell_step(step)}}}"


def save(path: Path, recorded: Recorded) -> list[str]:
    """Returns what the person should know. The file changes only if the new text loads."""
    matrix, text, ui = load_matrix(path), read_text(path, MAX_BYTES), recorded.ui
    try:
        text, notes = _with_tiers(text, matrix, recorded)
        values: dict[str, str | list[str]] = {"images": quoted(ui.images)}
        if ui.progress:
            values["progress"] = spell(ui.progress)
        for name in ("download", "generate", "steps"):
            if steps := getattr(ui, name):
                values[name] = [f"- {step_line(step)}" for step in steps]
        for name, value in values.items():
            text = set_key(text, ("app", "ui", name), value)
        if matrix.app.driver != "http":  # That driver plays the download's steps too.
            text = set_key(text, ("app", "driver"), "ui")
    except yaml.YAMLError as error:
        raise InputError(
            f"{path} cannot be edited: {error}", "Correct it, and save again."
        ) from None
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent) as trial:
        trial.write(text)
        trial.flush()
        load_matrix(Path(trial.name))
    write_atomic(
        path.resolve(), text.replace("\n", "\r\n") if b"\r\n" in path.read_bytes() else text
    )
    return notes


def _with_tiers(text: str, matrix: Matrix, recorded: Recorded) -> tuple[str, list[str]]:
    replace = is_guess(text, ("model", "tiers"))
    set_steps = is_guess(text, ("model", "steps")) and not _has_own_steps(matrix)
    tiers = dict(_named(recorded.tiers, None if replace else matrix))
    counts = {name: _counts(tier, recorded.count) for name, tier in tiers.items()}
    usual = next(iter(counts.values()))
    new = {}
    for name, tier in tiers.items():
        if replace or name not in matrix.model.tiers:
            is_usual = set_steps and counts[name] == usual
            new[name] = _tier_keys(tier, "" if is_usual else counts[name])
    if replace:
        text = set_key(text, ("model", "tiers"), [f"{name}: {keys}" for name, keys in new.items()])
    for name, tier in tiers.items():
        if name in new and not replace:
            text = set_key(text, ("model", "tiers", name), new[name])
        if tier.label:
            text = set_key(text, ("app", "ui", "labels", name), quoted(tier.label))
    if set_steps and usual:
        text = set_key(text, ("model", "steps"), usual)
    left_out = [] if replace else [name for name in matrix.model.tiers if name not in tiers]
    return text, list(_notes(recorded, left_out))


def _has_own_steps(matrix: Matrix) -> bool:
    return any(tier.steps != matrix.model.steps for tier in matrix.model.tiers.values())


def _tier_keys(tier: RecordedTier, steps: str) -> str:
    keys = [f"size: {tier.size}"]
    if precision := _PRECISION.search(tier.label.lower()):
        keys.append(f"precision: {precision[0]}")
    if steps:
        keys.append(f"steps: {steps}")
    return f"{{{', '.join(keys)}}}"


def _named(
    tiers: Sequence[RecordedTier], matrix: Matrix | None
) -> Iterator[tuple[str, RecordedTier]]:
    """The matrix's own name for each, if its label, its name or its size alone tells."""
    known = dict(matrix.model.tiers) if matrix else {}
    labels = matrix.app.ui.labels if matrix and matrix.app.ui else {}
    taken = set(known)
    for tier in tiers:
        words = tier.label.lower()
        fits = [name for name in known if labels.get(name, name).lower() == words]
        same_size = [name for name, each in known.items() if each.size == tier.size]
        fits += [name for name in same_size if known[name].precision in words or not words]
        if len(same_size) == 1 == sum(other.size == tier.size for other in tiers):
            fits += same_size
        if fits:
            del known[fits[0]]
            yield fits[0], tier
            continue
        stem = "-".join(re.findall(r"[a-z0-9]+", words))
        stem = stem if stem[:1].isalpha() else f"tier-{stem or tier.size}"
        names = (stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 3)))
        taken.add(name := next(each for each in names if each not in taken))
        yield name, tier


def _counts(tier: RecordedTier, shown: int) -> str:
    counts = tier.counts
    if not counts or len(counts) > _MOST_COUNTS:
        return str(shown or "")
    is_range = len(counts) > 2 and counts == list(range(counts[0], counts[-1] + 1))
    return f"{counts[0]}-{counts[-1]}" if is_range else str(counts)


def _notes(recorded: Recorded, left_out: Sequence[str]) -> Iterator[str]:
    counts = recorded.tiers[0].counts
    if len(counts) > _MOST_COUNTS:
        yield _(
            "The app offers {low} to {high} steps. A run draws each count in model.steps, "
            "so name only those that matter."
        ).format(low=counts[0], high=counts[-1])
    if left_out:
        names = ", ".join(left_out)
        yield _("These tiers of the matrix were not recorded: {names}.").format(names=names)

"""One generated image against its goldens, with the evidence saved. It never writes a golden."""

from __future__ import annotations

import hashlib
from contextlib import suppress
from pathlib import Path

from farm.facts import Finding
from farm.goldens.advice import Advice, other_picture
from farm.goldens.baseline import Baseline, GoldenSelector, Setup
from farm.goldens.golden import BadGolden, Golden, Key, key_of
from farm.goldens.outcome import Outcome, assess
from farm.goldens.store import GoldenStore, request_name, slug
from farm.goldens.versions import Versions
from farm.images import heatmap
from farm.images.decode import Pixels, suffix_of
from farm.matrix.cells import ImageRequest
from farm.matrix.schema import Matrix
from farm.matrix.thresholds import Thresholds
from farm.results.store import EVIDENCE
from farm.results.summary import ImageRecord
from farm.storage import write_atomic


def check_image(
    data: bytes,
    request: ImageRequest,
    *,
    matrix: Matrix,
    chip: str,
    virtual: bool,
    model: str,
    results: Path,
    folder: Path,
    use_golden: bool = True,
    firmware: str = "",
    adapter_version: str = "",
) -> tuple[ImageRecord, Finding | None]:
    """Judge the app's bytes and save them under `folder`, which is inside `results`.

    Without `use_golden`, an image of the right size with no known damage passes, with the
    verdict `no-golden`.
    """
    key, digest = key_of(request), hashlib.sha256(data).hexdigest()
    stem = f"{slug(key.tier)}-{request_name(key)[:-9]}-{digest[:8]}"

    def save(path: Path, content: bytes) -> str:
        write_atomic(path, content)
        return path.resolve().relative_to(results.resolve()).as_posix()

    actual = save(folder / f"{stem}{suffix_of(data)}", data)
    setup = Setup(chip, virtual, model, firmware, adapter_version)
    chooser = GoldenSelector(Versions(matrix), matrix.pin_goldens)
    advice = Advice(chooser, setup)
    try:
        known, baseline = _load(matrix, key, chooser, setup) if use_golden else ([], Baseline())
        outcome = assess(data, request.tier, baseline)
        if outcome.verdict.suspicion and not use_golden:
            outcome = _as_accepted(data, request, matrix, chooser, setup) or outcome
        finding = advice.finding(outcome, known, use_golden)
        if finding and outcome.golden and outcome.golden.provenance.pin:
            loose = assess(data, request.tier, chooser.unpinned(known, setup))
            finding = advice.against_pin(outcome, loose, finding)
    except BadGolden as error:
        baseline, outcome = Baseline(), assess(data, request.tier, Baseline())
        unreadable = Finding(error.cause, error.message, error.fix)
        finding = advice.finding(outcome, [], False) or unreadable
    record = _record(request, outcome, actual, digest, passed=finding is None)
    if outcome.golden is None or outcome.pixels is None:
        return record, finding
    golden, expected = outcome.golden.read()
    record.golden_sha256, record.why_loose = outcome.golden.provenance.sha256, baseline.why_loose
    if finding:
        record.golden = save(folder / f"{stem}.golden{suffix_of(golden)}", golden)
        picture = heatmap.render(expected, outcome.pixels)
        record.heatmap = save(folder / f"{stem}.heatmap.png", picture)
        other = GoldenStore(matrix.goldens).other_request(key, digest, record.pixels)
        finding = other_picture(finding, other) if other and not outcome.broken else finding
    copy = results / EVIDENCE / "goldens" / f"{record.golden_sha256[:16]}{suffix_of(golden)}"
    record.golden_copy = record.golden or (actual if golden == data else save(copy, golden))
    return record, finding


def _as_accepted(
    data: bytes, request: ImageRequest, matrix: Matrix, chooser: GoldenSelector, setup: Setup
) -> Outcome | None:
    """An image that needs no golden has one if a person has overruled a suspicion of it."""
    goldens = chooser.unpinned(GoldenStore(matrix.goldens).find(key_of(request)), setup).goldens
    outcome = assess(data, request.tier, Baseline(goldens))
    return outcome if outcome.passed else None


def _record(
    request: ImageRequest, outcome: Outcome, actual: str, digest: str, passed: bool
) -> ImageRecord:
    limits = Thresholds(**request.tier.thresholds)
    return ImageRecord(
        **key_of(request)._asdict(),
        options=dict(request.options),
        inputs={name: file.sha256 for name, file in request.inputs.items()},
        actual=actual,
        sha256=digest,
        pixels=_hash(outcome.pixels),
        passed=passed,
        suspicion=outcome.verdict.suspicion,
        verdict=outcome.verdict.verdict,
        cause=outcome.verdict.cause,
        metrics=outcome.verdict.metrics,
        limits=limits.limits() | ({"rounding": limits.rounding} if outcome.exact else {}),
        strength="alone" if outcome.golden is None else "exact" if outcome.exact else "loose",
    )


def trace_reference(
    request: ImageRequest,
    *,
    matrix: Matrix,
    chip: str,
    virtual: bool,
    model: str,
    firmware: str = "",
    adapter_version: str = "",
) -> Path | None:
    """The trace that was approved with the request's golden, for this model. Raises BadGolden."""
    setup = Setup(chip, virtual, model, firmware, adapter_version)
    chooser = GoldenSelector(Versions(matrix), matrix.pin_goldens)
    known = GoldenStore(matrix.goldens).find(key_of(request))
    shared = [golden for golden in known if not golden.provenance.for_chip]
    for goldens in (known, [one for one in known if not one.provenance.pin], shared):
        for golden in chooser.baseline(goldens, setup).goldens:
            if not chooser.is_stale(golden, setup) and golden.read_trace():
                return golden.trace
    return None


def _load(
    matrix: Matrix, key: Key, chooser: GoldenSelector, setup: Setup
) -> tuple[list[Golden], Baseline]:
    def read() -> tuple[list[Golden], Baseline]:
        known = GoldenStore(matrix.goldens).find(key)
        baseline = chooser.baseline(known, setup)
        for golden in baseline.goldens:
            golden.read()
        return known, baseline

    with suppress(BadGolden):  # An approval may have removed a file since it was listed.
        return read()
    return read()


def _hash(pixels: Pixels | None) -> str:
    return "" if pixels is None else hashlib.sha256(pixels.data).hexdigest()[:16]

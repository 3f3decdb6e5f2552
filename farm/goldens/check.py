"""One generated image against its goldens, with the evidence saved. It never writes a golden."""

from __future__ import annotations

import hashlib
from pathlib import Path

from farm.goldens.advice import Advice
from farm.goldens.outcome import assess
from farm.goldens.store import BadGolden, Store, applicable, key_of, request_name, slug
from farm.judge import heatmap
from farm.judge.facts import Finding
from farm.judge.images import decode, suffix_of
from farm.matrix.cells import ImageRequest
from farm.matrix.schema import Matrix
from farm.report.results import ImageRecord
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
    with_reference: bool = True,
    firmware: str = "",
    adapter_version: str = "",
) -> tuple[ImageRecord, Finding | None]:
    """Judge the app's bytes and save them under `folder`, which is inside `results`.

    Without `use_golden`, a sound image of the right size passes, with the verdict `no-golden`.
    """
    digest = hashlib.sha256(data).hexdigest()
    stem = f"{slug(request.tier.name)}-{request_name(key_of(request))[:-9]}-{digest[:8]}"

    def save(ending: str, content: bytes) -> str:
        path = folder / f"{stem}{ending}"
        write_atomic(path, content)
        return path.resolve().relative_to(results.resolve()).as_posix()

    actual = save(suffix_of(data), data)
    advice = Advice(matrix, chip, model, results, digest, with_reference)
    try:
        known = Store(matrix.goldens).find(key_of(request)) if use_golden else []
        outcome = assess(data, request.tier, applicable(known, chip, virtual, model))
        finding = advice.finding(outcome, known, use_golden)
    except BadGolden as error:
        outcome = assess(data, request.tier, [])
        finding = advice.finding(outcome, [], False) or Finding(
            error.cause, error.message, error.fix
        )
    record = ImageRecord(
        prompt=request.prompt,
        seed=request.seed,
        tier=request.tier.name,
        steps=request.steps,
        options=dict(request.options),
        inputs={name: file.sha256 for name, file in request.inputs.items()},
        variant=request.variant,
        actual=actual,
        sha256=digest,
        passed=finding is None,
        verdict=outcome.verdict.verdict,
        cause=outcome.verdict.cause,
        metrics=outcome.verdict.metrics,
    )
    if finding and outcome.golden:
        golden, expected = outcome.golden.read()
        record.golden = save(f".golden{suffix_of(golden)}", golden)
        record.heatmap = save(".heatmap.png", heatmap.render(expected, decode(data)))
    return record, finding

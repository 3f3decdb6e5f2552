"""`farm compare`: the image check on files, with no phone and no matrix."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from farm.errors import EXIT_FAILED, InputError

if TYPE_CHECKING:
    from farm.matrix.thresholds import Thresholds


def compare(
    golden: Annotated[Path, typer.Argument(help="An image, or a folder of images.")],
    actual: Annotated[Path, typer.Argument(help="The same; folders are matched by file name.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Fail drift too.")] = False,
    threshold: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Override a threshold.")
    ] = None,
    heatmaps: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write a heat map of each failure here.")
    ] = None,
) -> None:
    """Judge images against goldens: match, drift, different or broken."""
    from farm.goldens.files import judge_pair, pair_up, save_heatmap
    from farm.images.scores import lacks_scores, standard_scores

    limits, rows = _thresholds(threshold or []), []
    for pair in pair_up(golden, actual):
        verdict = judge_pair(pair, limits)
        passed, metrics = verdict.passes(strict), verdict.metrics
        if as_json and pair.golden and pair.actual and lacks_scores(verdict.verdict, metrics):
            metrics = standard_scores(pair.golden, pair.actual) | metrics
        rows.append(
            {
                "name": pair.name,
                "passed": passed,
                "verdict": verdict.verdict,
                "cause": verdict.cause,
                "metrics": metrics,
                "message": verdict.message,
            }
        )
        if heatmaps and not passed:
            save_heatmap(pair, heatmaps)
        if not as_json:
            label = f"{verdict.verdict} ({verdict.cause})" if verdict.cause else verdict.verdict
            name = typer.format_filename(pair.name)
            typer.echo(f"{'pass' if passed else 'FAIL'}  {name}  {label}: {verdict.message}")
    if as_json:
        typer.echo(json.dumps(rows, indent=2))
    if not all(row["passed"] for row in rows):
        raise typer.Exit(EXIT_FAILED)


def _thresholds(settings: list[str]) -> Thresholds:
    from farm.matrix.thresholds import NAMES, Thresholds, mistake_in

    values = {}
    for setting in settings:
        name, _, value = setting.partition("=")
        if name not in NAMES or not value.replace(".", "", 1).isdecimal():
            raise InputError(
                f"--threshold {setting} is not a threshold's name and a number",
                f"Write it as noise=8. The names are {', '.join(NAMES)}.",
            )
        if fix := mistake_in(name, float(value)):
            raise InputError(f"--threshold {setting} is out of range", fix)
        values[name] = float(value)
    return Thresholds(**values)

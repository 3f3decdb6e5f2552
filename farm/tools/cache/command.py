"""`farm cache`: the compiled graphs that are published for each chip and tier."""

from __future__ import annotations

import json
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from farm.cli.options import MatrixOption
from farm.errors import EXIT_FAILED, EXIT_NOT_TESTED, InputError
from farm.storage import check_writable, writing

if TYPE_CHECKING:
    from farm.matrix.schema import Matrix
    from farm.model.manifest import CollectedTier
    from farm.model.preflight.compiled import TierState

app = typer.Typer(help="The published compiled graphs.", no_args_is_help=True)

_NO_PATTERN = "Set `model.compiled`, as in compiled/{platform}/{tier}/{graph}.bin."


@app.command()
def status(
    matrix: MatrixOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show which chips and tiers have compiled graphs for the current model."""
    from farm.lab import Lab
    from farm.matrix.load import find_matrix
    from farm.model.preflight import Preflight
    from farm.model.preflight.compiled import cache_states

    with Lab(_with_sources(find_matrix(matrix)), phones=False) as lab:
        published = Preflight(lab.matrix, None)
        states = cache_states(published)
    if not states:
        raise InputError("The matrix does not say where compiled graphs are.", _NO_PATTERN)
    if as_json:
        rows = [
            {
                "chip": s.chip.id,
                "tier": s.tier,
                "state": s.state,
                "expected": s.chip.published_cache,
            }
            | {"marks": _marks(s), "paths": s.paths}
            for s in states
        ]
        print(json.dumps(rows, indent=1))
    else:
        _print_table(states)
        if published.lock is None:
            print("Without a lock, graphs of an older model cannot be told from current ones.")
        for note in published.notes["compiled-graphs"]:
            print(note)
    if any(_lacks(state) for state in states):
        raise typer.Exit(EXIT_FAILED)


@app.command()
def collect(
    chip: Annotated[str, typer.Option(help="The chip whose phone compiles the graphs.")],
    output: Annotated[Path, typer.Option(help="The folder for the files and their manifest.")],
    tier: Annotated[
        list[str] | None, typer.Option(help="Only this tier. Repeat it for several.")
    ] = None,
    missing: Annotated[
        bool, typer.Option("--missing", help="Only the tiers that are not `published`.")
    ] = False,
    star: Annotated[
        str | None,
        typer.Option(
            help="The text for * in `model.compiled`, where the phone's own path does not give "
            "it. By default, the adapter's major version."
        ),
    ] = None,
    apk: Annotated[
        list[Path] | None, typer.Option(help="The build, in place of the matrix's.")
    ] = None,
    matrix: MatrixOption = None,
) -> None:
    """Compile on a phone, take the compiled graphs, and prove them. It uploads nothing."""
    from rich.console import Console

    from farm.lab import Lab
    from farm.matrix.load import find_matrix
    from farm.matrix.section import suggest
    from farm.model import layout
    from farm.model.preflight import Preflight
    from farm.model.preflight.compiled import cache_states
    from farm.run.build_under_test import read_subject
    from farm.run.one_phone import chip_of
    from farm.tools.cache.collect import Collector

    loaded = _with_sources(find_matrix(matrix))
    chip, tiers = chip_of(loaded, chip), loaded.model.tiers
    if not layout.compiled_pattern(loaded, loaded.chips[chip]):
        raise InputError(f"The matrix does not say where the graphs of {chip} are.", _NO_PATTERN)
    if unknown := [name for name in tier or () if name not in tiers]:
        raise InputError(f"The matrix has no tier {unknown[0]!r}.", suggest(unknown[0], tiers))
    subject, names = read_subject(loaded, apk or [], []), list(dict.fromkeys(tier or tiers))
    with Lab(loaded, chips=[chip]) as lab:
        if missing:
            states = cache_states(Preflight(lab.matrix, None))
            lacking = {state.tier for state in states if state.chip.id == chip and _lacks(state)}
            if not (names := [name for name in names if name in lacking]):
                print(f"Nothing is missing for {chip}.")
                return
        _prepare(output, loaded)
        with Console(stderr=True).status("") as line:
            collector = Collector(lab, subject, chip, output, line.update, star)
            records = collector.collect([tiers[name] for name in names])
    _print_outcome(records, output, loaded)
    results = {record.proof.result for record in records}
    if results != {"proved"}:
        raise typer.Exit(EXIT_FAILED if "failed" in results else EXIT_NOT_TESTED)


def _with_sources(matrix: Matrix) -> Matrix:
    if not matrix.model.sources:
        raise InputError(f"{matrix.path} names no `model.sources`.", "Say where the model is.")
    return matrix


def _prepare(output: Path, matrix: Matrix) -> None:
    published = [*matrix.model.sources, matrix.virtual.publish if matrix.virtual else None]
    if any(output.resolve().is_relative_to(Path(each).resolve()) for each in published if each):
        message = f"{output} is in a source, so the files would be published before their proof."
        raise InputError(message, "Choose another --output.")
    with writing(output, "Choose another --output."):
        check_writable(output)


def _lacks(state: TierState) -> bool:
    return state.chip.published_cache and state.state != "published"


def _marks(state: TierState) -> list[str]:
    marks = {
        "virtual": any(record.virtual for record in state.records),
        "unproved": any(record.proof.result == "unproved" for record in state.records),
        "not expected": not state.chip.published_cache,
    }
    return [mark for mark, applies in marks.items() if applies]


def _print_table(states: Sequence[TierState]) -> None:
    rows = {"chip": ["chip", *dict.fromkeys(state.tier for state in states)]}
    for state in states:
        marks = f" ({', '.join(_marks(state))})" if _marks(state) else ""
        rows.setdefault(state.chip.id, [state.chip.id]).append(state.state + marks)
    widths = [max(map(len, column)) for column in zip(*rows.values(), strict=True)]
    for row in rows.values():
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    for chip in dict.fromkeys(state.chip.id for state in states if _lacks(state)):
        print(f"Next: farm cache collect --chip {chip} --missing --output graphs")


def _print_outcome(records: Sequence[CollectedTier], output: Path, matrix: Matrix) -> None:
    from farm.model.sources.hubs import HUGGING_FACE, find_hub
    from farm.model.sources.web import is_url, redact
    from farm.sizes import size_text

    for record in records:
        proof, size = record.proof, size_text(sum(file.bytes for file in record.files))
        place = "a twin" if proof.twin else "the same phone, installed again"
        detail = proof.reason if proof.result != "proved" else f"on {place} {proof.reason}".strip()
        files = f"{len(record.files)} {'virtual files' if record.virtual else 'files'}, {size}"
        print(f"{proof.result:9}{record.tier}: {files}; {detail}")
    if any(record.virtual for record in records):
        print("A virtual phone made these files. No real phone can load them.")
    if any(record.proof.result != "proved" for record in records):
        print(f"Do not publish {output} yet. Its manifest marks the files that were not proved.")
        return
    print("Nothing was uploaded. Next, publish the folder with its manifest on every source:")
    folder = shlex.quote(str(output))
    for source in matrix.model.sources:
        if hub := find_hub(source) if is_url(source) else None:
            tool = "hf" if hub.name == HUGGING_FACE else "modelscope"
            kind = "" if hub.kind == "models" else f" --repo-type {hub.kind.removesuffix('s')}"
            place = shlex.join([hub.repo, str(output), hub.folder or "."])
            print(f"  {tool} upload {place} --revision {shlex.quote(hub.revision)}{kind}")
        elif "://" in source:
            print(f"  # copy the contents of {folder} to {redact(source)}, and into its file list")
        else:
            print(f"  cp -R {folder}/. {shlex.quote(source)}")
    print("Then:\n  farm assets lock\n  farm cache status")

"""`farm trace`: record, compare and shrink tensor traces."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from farm.errors import EXIT_FAILED, InputError, Unsupported
from farm.words import some

app = typer.Typer(help="Find the first tensor that went wrong.", no_args_is_help=True)

_FORMS = "A folder of .npy files, a .npz or .safetensors file, or raw files with a trace.json."


@app.command()
def compare(
    reference: Annotated[Path, typer.Argument(help=_FORMS)],
    actual: Annotated[Path, typer.Argument(help="The trace to judge, in any of those forms.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    table: Annotated[bool, typer.Option("--table", help="List each tensor's error.")] = False,
    common: Annotated[
        bool, typer.Option("--common", help="Compare only the tensors that both traces have.")
    ] = False,
    limit: Annotated[
        float, typer.Option(help="The error that a graph of unknown precision may add.")
    ] = 0.3,
) -> None:
    """Name the first tensor that rounding cannot explain (exit code 1)."""
    from farm.tools.trace.compare import compare_files
    from farm.tools.trace.names import in_words

    if not 0 < limit <= 1:
        raise InputError(f"--limit {limit:g} is not between 0 and 1.", "Write 0.1 for 10%.")
    result = compare_files(reference, actual, limit=limit, common=common)
    if as_json:
        typer.echo(json.dumps(result.as_json(), indent=2))
    else:
        for point in result.points if table else ():
            figures = ("-" if x is None else f"{x:.3%}" for x in (point.error, point.limit))
            typer.echo("{:>10} of {:<10}".format(*figures) + in_words(point.tensor))
        errors = [point.error for point in result.points if point.error is not None]
        agree = f"Every tensor agrees. Compared {len(errors):,}; the largest error is"
        typer.echo(result.first.message if result.first else f"{agree} {max(errors):.2%}.")
        for side, tensors in (("Missing", result.missing), ("Extra", result.extra)):
            if tensors:
                typer.echo(f"{side}: {some(map(in_words, tensors), 5, '; ')}.")
    if result.first:
        raise typer.Exit(EXIT_FAILED)


@app.command()
def shrink(
    trace: Annotated[Path, typer.Argument(help=_FORMS)],
    output: Annotated[Path, typer.Argument(help="A new .npz file.")],
) -> None:
    """Write a sample of each tensor: a reference of about 1 MB at most, to commit."""
    from farm.storage import write_atomic, writing
    from farm.tools.trace import shrink as small
    from farm.tools.trace.formats import open_trace

    fix = "Give a new file whose name ends in .npz, in a folder that you can write to."
    with writing(output, fix):
        if output.suffix != ".npz" or output.exists():
            raise InputError(f"Cannot write {output}.", fix)
        with open_trace(trace) as tensors:
            write_atomic(output, data := small.shrink(tensors))
    typer.echo(f"Wrote {output}: {len(tensors):,} tensors in {len(data) >> 10:,} KB.")


@app.command()
def record(
    output: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    chip: Annotated[str | None, typer.Option(help="By default, the reference chip.")] = None,
    tier: Annotated[str | None, typer.Option(help="By default, the first.")] = None,
    steps: Annotated[int | None, typer.Option(help="By default, the tier's.")] = None,
    apk: Annotated[
        list[Path] | None, typer.Option(help="Another build; repeat for splits.")
    ] = None,
    reuse: Annotated[bool, typer.Option("--reuse", help="Keep the phone's download.")] = False,
    matrix: Annotated[Path | None, typer.Option(help="By default, the project's.")] = None,
) -> None:
    """Save the whole trace of a tier's main image from one phone."""
    from farm.lab import Lab
    from farm.matrix.load import find_matrix
    from farm.run.build_under_test import read_subject
    from farm.run.one_phone import chip_of, one_phone
    from farm.storage import check_writable, writing
    from farm.tools.probe.command import show_status, tier_of
    from farm.tools.trace.in_run import RunTracer

    settings = find_matrix(matrix)
    chip, chosen = chip_of(settings, chip), tier_of(settings, tier)
    subject = read_subject(settings, apk or [], [])
    with writing(output, "Give a new folder."):
        check_writable(output)
        if any(output.iterdir()):
            raise InputError(f"{output} is not an empty folder.", "Give a new folder.")
    with (
        Lab(settings, chips=[chip]) as lab,
        one_phone(lab, subject, chip, show_status, reuse=reuse) as solo,
        solo.attempt() as (phone_app, expect),
    ):
        with suppress(Unsupported):  # A trace of the wrong files must not become a reference.
            expect.all_assets()
        tracer = RunTracer(solo.last.attempt, solo.last.driver, solo.last.generator)
        tracer.record(phone_app.request(chosen, steps=steps), output)
    typer.echo(f"Wrote the trace of {chosen.name} on {chip} to {output}.")

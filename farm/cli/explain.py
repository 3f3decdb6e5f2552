"""`farm explain`: the chip in a getprop dump, and the causes in a log."""

from __future__ import annotations

import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from farm.errors import InputError

if TYPE_CHECKING:
    from farm.matrix.schema import Matrix


def explain(
    files: Annotated[list[Path], typer.Argument(help="getprop dumps, logcats or bug reports.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON list.")] = False,
    package: Annotated[
        str, typer.Option(help="The app's package: what befell other processes is left out.")
    ] = "",
    matrix: Annotated[
        Path | None, typer.Option(help="A matrix whose chips and log patterns apply too.")
    ] = None,
) -> None:
    """Name the chip in a getprop dump, or the causes in a logcat."""
    from farm.logfiles import read_logs
    from farm.matrix.load import load_matrix

    settings = load_matrix(matrix) if matrix else None
    reports, refused = [], []
    for path in files:
        try:
            reports += [_report(*log, package.strip(), settings) for log in read_logs(path)]
        except InputError as error:
            refused.append(error)
    if reports:
        typer.echo(json.dumps(reports, indent=2) if as_json else "\n\n".join(map(_words, reports)))
    if refused:
        raise InputError("\n".join(map(str, refused)))


def _report(name: str, text: str, package: str, matrix: Matrix | None) -> dict[str, Any]:
    from farm.android.exits import parse_exits
    from farm.android.props import identify, parse_getprop
    from farm.judge.diagnose import Evidence
    from farm.judge.explain import explain_log
    from farm.judge.logrules import loaded_adapter
    from farm.matrix import chips

    build_prop = dict(re.findall(r"^(ro\.[\w.]+)=(.*)", text, re.MULTILINE))
    props = build_prop | parse_getprop(re.sub(r"(?m)^>+", "", text))
    identity = identify(props)
    entry = chips.match_chip(matrix, identity, "") if matrix and props else None
    # A bug report holds every app's exit records, and these are old news unless one app is named.
    exits = parse_exits(text) if package or text.count("Historical Process Exit") == 1 else []
    own = tuple(each for each in exits if package in ("", each.process.partition(":")[0]))
    patterns = matrix.app.log_patterns if matrix else ()
    evidence = Evidence(package, log=text, exits=own, patterns=patterns)
    found = explain_log(evidence)
    adapter, version = loaded_adapter(evidence.own_lines)
    return {
        "file": name,
        "platform": identity.platform or chips.platform_of(identity) or None,
        "soc_model": identity.soc_model or None,
        "causes": list(dict.fromkeys(one.cause for one in found)),
        "findings": [asdict(one) for one in found],
        "chip": chips.describe(identity, matrix) if props else None,
        "matrix_chip": entry.id if entry else None,
        "model": identity.model or None,
        "bin": identity.part_name or None,
        "adapter": adapter or None,
        "neuron_version": version or None,
        "absent_package": package if package not in text else None,
        "log_lines": sum(1 for line in evidence.lines if line.level),
    }


def _words(report: dict[str, Any]) -> str:
    facts = ("chip", "matrix_chip", "soc_model", "bin", "model", "adapter", "neuron_version")
    lines = [f"{key.replace('_', ' ')}: {report[key]}" for key in facts if report[key]]
    for one in report["findings"]:
        lines.append(f"{one['cause']}: {one['message']}")
        lines += [f"  Try: {one['fix']}"] if one["fix"] else []
    if report["log_lines"] and not report["findings"]:
        lines.append(f"No known cause in {report['log_lines']:,} log lines.")
    if report["log_lines"] and report["absent_package"]:
        lines.append(f"{report['absent_package']} is never named here: check --package.")
    lines = lines or ["No getprop line, logcat line or known error was found."]
    text = "\n".join([report["file"], *(f"  {line}" for line in lines)])
    # The text is a stranger's: it must not steer the terminal.
    return re.sub(r"[\0-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", " ", text)

"""What a set of `log_facts` patterns finds in a saved log, for the person who writes them."""

from __future__ import annotations

from dataclasses import asdict
from itertools import chain
from typing import Any

from farm.diagnosis.log_facts import KINDS, FactReader
from farm.diagnosis.logs import Lines
from farm.matrix.log_facts import LogFacts
from farm.tools.explain.files import Text
from farm.tools.explain.user_report import one_line, opened

_MOST = 10_000


def found_facts(text: Text, settings: LogFacts, package: str) -> dict[str, Any]:
    """The facts with their line numbers, and the matrix's own patterns that matched no line."""
    _, first, rest = opened(text)
    reader, number = FactReader(settings, package), 1
    facts: list[dict[str, Any]] = []
    for block in chain([first], rest):
        lines = Lines(block.removesuffix("\n").split("\n"), number)
        number += len(lines.raw)
        for line in map(lines.__getitem__, range(len(lines.raw))):
            # With no package, whoever wrote a runtime's line is taken to be the app.
            events = reader.facts_of(line, anyone=not package)
            kinds = (
                {"line": line.number, "event": type(e).__name__.lower(), **asdict(e)}
                for e in events
            )
            facts += kinds if len(facts) < _MOST else ()
    own = [(kind, each) for kind in KINDS for each in getattr(settings, kind)]
    unused = [f"{kind}: {each.pattern}" for kind, each in own if each not in reader.used]
    return {"file": text.name, "facts": facts, "unused": unused}


def facts_text(found: dict[str, Any]) -> str:
    lines = []
    for fact in found["facts"]:
        values = {
            k: v for k, v in fact.items() if k not in ("line", "event") and v not in ("", None)
        }
        shown = (f"{k}={list(v) if isinstance(v, tuple) else v}" for k, v in values.items())
        lines.append(f"line {fact['line']}: {fact['event']} {' '.join(shown)}")
    lines = lines or ["No pattern matched a line."]
    lines += [f"Matched no line: {pattern}" for pattern in found["unused"]]
    return "\n".join([one_line(found["file"], 1000), *(f"  {one_line(ln, 1000)}" for ln in lines)])

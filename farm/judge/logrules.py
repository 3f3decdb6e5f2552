"""Only until the `command` driver reads its program's output with FactReader."""

from collections.abc import Sequence

from farm.judge.facts import Library
from farm.judge.log_facts import FactReader
from farm.judge.logs import LogLine
from farm.matrix.log_facts import LogFacts


def loaded_adapter(lines: Sequence[LogLine]) -> tuple[str, str]:
    events = FactReader(LogFacts(runtimes=("litert",))).feed("\n".join(ln.text for ln in lines))
    last = [Library(""), *(event for event in events if isinstance(event, Library))][-1]
    return last.name, last.version

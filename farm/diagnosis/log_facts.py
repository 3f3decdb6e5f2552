"""Turns log lines into the same facts that the drop-in class reports."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import get_args

from farm.diagnosis.logs import LogLine, parse_log
from farm.diagnosis.rules import read_rules
from farm.facts import Event, Graph, Library, Phase, Progress
from farm.matrix.log_facts import FactPattern, LogFacts, Runtime

KINDS = ("library", "loading", "graph", "phase", "progress")
COMMAND_TAG = "farm-command"
"""The `command` driver copies its program's output to logcat under this tag."""
FEW_NODES = 50
"""Up to this many nodes on the CPU are a graph's edges or a small helper, and not its work."""

Values = dict[str, str]

_STARTED = re.compile(r"Start proc (\d{1,9}):([^/: ]+)")
_NONE = {"", "0", "-", "none", "null", "无", "没有"}


@cache
def shipped(runtime: str) -> LogFacts:
    return LogFacts.model_validate(read_rules()[runtime]["facts"])


def with_all_runtimes(settings: LogFacts | None) -> LogFacts:
    return (settings or LogFacts()).model_copy(update={"runtimes": get_args(Runtime)})


class FactReader:
    """Reads one log from its start, any number of whole lines at a time."""

    def __init__(self, settings: LogFacts, package: str = "") -> None:
        sets = [settings, *map(shipped, settings.runtimes)]
        self._patterns = [
            (kind, pattern, re.compile(pattern.pattern).search, each is settings)
            for each in sets
            for kind in KINDS
            for pattern in getattr(each, kind)
        ]
        self.used: set[FactPattern] = set()
        self._package = package
        self._own: set[int] = set()
        self._others: set[int] = set()
        self._library = Library("")
        self._loading = self._device = ""
        """The graph that a `loading` line named, and where its lines so far have put it."""
        self._left: tuple[int, int] | None = None
        """Of the last graph: the nodes that no delegate has taken, and all its nodes."""

    def feed(self, text: str, pids: Iterable[int] = ()) -> list[Event]:
        """The facts in these lines. `pids` are the app's, where the caller knows them."""
        self._own.update(pids)
        lines = parse_log(text) if self._patterns else ()
        return [event for line in lines for event in self.facts_of(line)]

    def facts_of(self, line: LogLine, *, anyone: bool = False) -> list[Event]:
        """The facts in one line, unless another app wrote it."""
        if self._package and (started := _STARTED.search(line.message)):
            pid, ours = int(started[1]), started[2] == self._package
            (self._own if ours else self._others).add(pid)
            (self._others if ours else self._own).discard(pid)
        ours = anyone or line.pid is None or line.pid in self._own or line.tag == COMMAND_TAG
        ours = ours or line.process.partition(":")[0] == self._package != ""
        # Keyboards and cameras use the same runtimes, but only the app uses the app's words.
        return list(self.read(line, runtimes=ours)) if ours or line.pid not in self._others else []

    def read(self, line: LogLine, *, runtimes: bool = True) -> Iterator[Event]:
        """The facts in one line, whoever wrote it. For each kind, the first pattern wins."""
        done: set[str] = set()
        for kind, pattern, search, users in self._patterns:
            if kind in done or not (users or runtimes) or pattern.tag not in ("", line.tag):
                continue
            if match := search(line.message):
                done.add(kind)
                self.used.add(pattern)
                groups = {k: v.strip() for k, v in match.groupdict().items() if v is not None}
                fixed = {key: str(value) for key, value in pattern if value}
                if event := self._event(kind, fixed | groups):
                    yield event

    def _event(self, kind: str, values: Values) -> Event | None:
        if kind == "library":
            self._library = _library(self._library, values)
            return self._library
        if kind == "loading":
            self._loading, self._device, self._left = values.get("name", ""), "", None
            return None
        if kind == "graph":
            graph = self._graph(values)
            return self._placed(graph) if graph else None
        return _phase(values) if kind == "phase" else _progress(values)

    def _graph(self, values: Values) -> Graph | None:
        name, device = values.get("name") or self._loading, values.get("device", "")
        action = values.get("action", "").lower()
        graph = Graph(
            name,
            action if action in ("compiled", "restored") else "",
            _code(values.get("code", "")),
            values.get("file", ""),
            device,
        )
        if (taken := number(values.get("taken", ""))) is None:
            self._left = None
            return graph
        return self._by_nodes(graph, int(taken), int(number(values.get("total", "")) or taken))

    def _placed(self, graph: Graph) -> Graph:
        """A file may hold several subgraphs. One on the CPU is not undone by the next."""
        if not graph.name or graph.name != self._loading:
            return graph
        self._device = "cpu" if self._device == "cpu" else graph.device or self._device
        return replace(graph, device=self._device)

    def _by_nodes(self, graph: Graph, taken: int, total: int) -> Graph | None:
        """A compiled NPU partition counts as one node, so judge by what is left for the CPU."""
        left, self._left = self._left, (total - taken, total)
        if graph.device != "cpu":
            most = taken and total - taken <= max(FEW_NODES, taken)
            return graph if most else replace(graph, device="cpu")
        self._left = None
        rest_of_the_last = left is not None and taken <= left[0] and total <= left[1]
        return None if rest_of_the_last or taken <= FEW_NODES else graph


def number(text: str) -> float | None:
    """A number as apps print it, such as `6,095`, `1,5`, `0x6` or in full-width digits."""
    text = unicodedata.normalize("NFKC", text).replace("−", "-")
    if re.fullmatch(r"0[xX][0-9a-fA-F]{1,16}", text):
        return int(text, 16)
    if re.fullmatch(r"-?[1-9]\d{0,2}(?:[,_ ]\d{3})+(?:\.\d+)?", text):
        text = re.sub("[,_ ]", "", text)
    text = text.replace(",", ".")
    return float(text) if re.fullmatch(r"[-+]?(?:\d{1,18}\.?\d*|\.\d+)", text) else None


def device_names(text: str) -> tuple[str, ...]:
    """The names in a printed list. A number alone is a count of devices without names."""
    names = re.findall(r"[^\s,，、;；|\[\](){}（）\"']+", text)
    if len(names) == 1 and (count := number(names[0])) is not None:
        return ("unnamed",) * min(int(count), 16)
    return tuple(name for name in names if name.lower() not in _NONE)


def _code(text: str) -> int:
    """A word in place of a number, such as `NEURON_BAD_DATA`, is a failure unless it says not."""
    if (code := number(text)) is not None:
        return int(code)
    return 0 if re.fullmatch(r"(?i)|\w*(ok|no_?error|success\w*)|成功|通过", text) else -1


def _library(last: Library, values: Values) -> Library:
    name = values.get("name", "").rpartition("/")[2] or last.name
    library = replace(last, name=name) if last.name in ("", name) else Library(name)
    devices = library.devices
    if "devices" in values or "count" in values:
        devices = device_names(values.get("devices") or values.get("count", ""))
    if device := values.get("device"):
        devices = (*(each for each in devices or () if each not in ("unnamed", device)), device)
    return Library(name, values.get("version") or library.version, devices)


def _phase(values: Values) -> Phase | None:
    seconds, ms = number(values.get("seconds", "")), number(values.get("ms", ""))
    seconds = ms / 1000 if seconds is None and ms is not None else seconds
    return None if seconds is None else Phase(values.get("name", ""), seconds)


def _progress(values: Values) -> Progress | None:
    done, total, percent = (number(values.get(key, "")) for key in ("done", "total", "percent"))
    if done is not None:
        return Progress(int(done), int(total or 0))
    return None if percent is None else Progress(int(percent), 100)

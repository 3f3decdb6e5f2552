"""All that is known about one failed test, or one report from a user."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from farm.diagnosis.log_facts import FactReader, with_all_runtimes
from farm.diagnosis.logs import LogLine
from farm.diagnosis.matches import ERROR_TAG, RuleMatch
from farm.diagnosis.owner import Owner
from farm.diagnosis.scan import Scan, scan_log
from farm.diagnosis.signs import Signs
from farm.facts import Asset, Graph, Library

if TYPE_CHECKING:
    from farm.android.exits import Exit
    from farm.matrix.app import LogPattern
    from farm.matrix.log_facts import LogFacts


@dataclass(frozen=True)
class Evidence:
    """None means that nobody looked, or could."""

    package: str = ""
    pids: tuple[int, ...] = ()
    uid: int | None = None
    platform: str = ""
    expected_adapter: str | None = None
    declared_libraries: tuple[str, ...] | None = None
    target_sdk: int | None = None
    phone_adapters: tuple[str, ...] = ()
    loaded_libraries: tuple[str, ...] | None = None
    """The paths that are mapped in the app's process."""
    library: Library | None = None
    graphs: tuple[Graph, ...] = ()
    assets: tuple[Asset, ...] | None = None
    """The model's files on the phone."""
    compiled_files: tuple[Asset, ...] = ()
    """Where those cannot be listed: the app's files that may be published compiled graphs."""
    published: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """The platforms that each compiled graph is published for, by its hash."""
    published_paths: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """The same, by its path."""
    cache_files: int | None = None
    """How many compiled graphs the phone holds."""
    log: str = ""
    log_gaps: tuple[str, ...] = ()
    """Why lines may be missing from the log, each in a few words."""
    scanned: Owner | None = None
    """In place of `log`: one that was read elsewhere, with whose line is whose."""
    failure: str = ""
    """What the app or the driver said when the test failed."""
    succeeded: bool = False
    """The app finished what it was last asked to do, so it got past the errors in its log."""
    exits: tuple[Exit, ...] = ()
    """Those that are new in this test."""
    start_available: int | None = None
    """`MemAvailable` before the load, in bytes."""
    lowest_available: int | None = None
    total_memory: int | None = None
    peak_pss: int | None = None
    """The most memory that the app was seen to hold, in bytes."""
    rebooted: bool = False
    boot_reason: str = ""
    foreground: str | None = None
    """The package in front, if the app should have been."""
    patterns: tuple[LogPattern, ...] = ()
    log_facts: LogFacts | None = None

    @cached_property
    def owner(self) -> Owner:
        if self.scanned:
            return self.scanned
        text = [self.log, *(f"E/{ERROR_TAG}: {line}" for line in self.failure.splitlines())]
        scan = scan_log(text, self.package, self.patterns, self.log_facts)
        return Owner(scan, self.package, self.pids, self.uid)

    @property
    def scan(self) -> Scan:
        return self.owner.scan

    @cached_property
    def signs(self) -> Signs:
        return Signs(self.owner)

    @cached_property
    def counted(self) -> list[RuleMatch]:
        """The log's lines that point to a cause."""
        return self.signs.that_count(succeeded=self.succeeded)

    @cached_property
    def logged(self) -> list[tuple[Library | Graph, LogLine]]:
        """The facts in the app's lines, by the matrix's patterns and by every shipped set."""
        reader = FactReader(with_all_runtimes(self.log_facts))
        return [
            (event, line)
            for line in self.scan.fact_lines
            if (wrote := self.owner.wrote(line)) is not False
            for event in reader.read(line, runtimes=bool(wrote))
            if isinstance(event, Library | Graph)
        ]

    @cached_property
    def loaded(self) -> Library | None:
        """The runtime library, by the app's word, its log, or the only adapter that it mapped."""
        logged = [event for event, _ in self.logged if isinstance(event, Library)]
        names = {path.rpartition("/")[2] for path in self.loaded_libraries or ()}
        mapped = [name for name in names if name.startswith("libneuron") and "_adapter" in name]
        library = self.library or (logged[-1] if logged else Library(""))
        name = library.name.rpartition("/")[2] or (mapped[0] if len(mapped) == 1 else "")
        library = Library(name, library.version, library.devices)
        return None if library == Library("") else library

    @property
    def adapter(self) -> str:
        return self.loaded.name if self.loaded else ""

    @cached_property
    def attempts(self) -> tuple[Graph, ...]:
        """Every attempt to load a graph, by the app's word or else by its log."""
        return self.graphs or tuple(event for event, _ in self.logged if isinstance(event, Graph))

    @cached_property
    def loads(self) -> list[Graph]:
        """Each graph's last attempt: an app may recompile what it could not restore."""
        last = {graph.name: graph for graph in self.attempts if graph.name}
        return [*last.values(), *(graph for graph in self.attempts if not graph.name)]

    @property
    def failed_graphs(self) -> list[Graph]:
        return [graph for graph in self.loads if graph.code]

    @property
    def gaps(self) -> list[str]:
        """Why the log may lack some of the app's lines."""
        said = (sign.says for sign in self.signs.meaning("gap"))
        return list(dict.fromkeys([*self.log_gaps, *said]))

    def lines_of(self, fact: Library | Graph | None) -> tuple[str, ...]:
        """The last lines that gave this fact, if the log did."""
        same = [
            line.text
            for event, line in self.logged
            if event == fact
            or (
                isinstance(event, Library) and isinstance(fact, Library) and event.name == fact.name
            )
        ]
        return tuple(same[-2:] if isinstance(fact, Library) else same[-1:])

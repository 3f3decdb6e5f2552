"""One text from a user, read into facts and causes."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, Literal

from farm.android.props import Identity, identify, parse_getprop
from farm.causes import cause_of
from farm.diagnosis.devices import device_kind
from farm.diagnosis.diagnose import Evidence, find_causes, possible_causes
from farm.diagnosis.logs import parse_log, plain, unwrapped
from farm.diagnosis.rules import read_rules
from farm.diagnosis.scan import Scan, scan_log
from farm.errors import InputError
from farm.facts import Finding, Graph, Library
from farm.matrix import chips
from farm.printable import printable
from farm.tools.explain.complaints import Account, read_account
from farm.tools.explain.exit_records import own_exits, unexplained_ends
from farm.tools.explain.files import Text
from farm.tools.explain.free_text import MB, TELLING, UNVERSIONED_ADAPTER, Stated, read_free_text
from farm.tools.explain.guess import GuessedOwner
from farm.tools.explain.json_report import read_json

if TYPE_CHECKING:
    from farm.matrix.schema import Chip, Matrix

Outcome = Literal["failed", "worked", "unclear"]

_OUR_OUTPUT = re.compile(
    r"<title>Users' reports<|\"repeats\": \d+,\s+\"groups\"|Repeats left out: "
)
_ENDS = {"native-crash", "java-crash", "out-of-memory", "phone-rebooted", "anr"}
"""Any of these is what a person calls a crash."""
_PROPERTY = re.compile(r"\[[\w.-]+\]: \[|ro\.[\w.]+=")
_FREE_TEXT = 64 * 1024
"""A person's words, and an app's self-check, are within this much of a text's start."""


@dataclass(frozen=True)
class UserReport:
    """Every string is a stranger's text. It is empty where the report does not say."""

    file: str
    path: str
    """The same name as it is on the disk, which may not be fit to print."""
    digest: str
    """The same for two copies of a report, however each was saved."""
    platform: str
    chip: str
    """The matrix's chip, if exactly one fits."""
    chips: tuple[str, ...]
    """All of the matrix's chips that fit."""
    chip_name: str
    soc_model: str
    bin: str
    model: str
    firmware: str
    build: str
    tier: str
    adapter: str
    neuron_version: str
    device_count: int | None
    graphs: tuple[Graph, ...]
    free_memory_mb: int | None
    findings: tuple[Finding, ...]
    reported: tuple[str, ...]
    """The causes that rest only on what a person says."""
    possible_causes: tuple[str, ...]
    """What `unknown` is narrowed down to."""
    outcome: Outcome
    notes: tuple[str, ...]
    log_lines: int
    absent_package: str

    @property
    def causes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(one.cause for one in self.findings))

    @property
    def says_nothing(self) -> bool:
        facts = (self.chip_name, self.model, self.firmware, self.build, self.adapter, self.graphs)
        return not (any(facts) or self.log_lines or self.outcome != "unclear")


def one_line(text: str, longest: int = 200) -> str:
    """A stranger's text must not steer a terminal."""
    return printable(text[:longest]).strip()


def opened(text: Text) -> tuple[Stated | None, str, Iterator[str]]:
    """What a JSON report states, the first block of the text to read, and the other blocks."""
    first = next(text.blocks, "")
    if _OUR_OUTPUT.search(first[:1000]):
        raise InputError("`farm explain` wrote this file", "Keep its output in another folder.")
    # People paste the report into a message, with words of their own around it.
    start = re.match(r"\s*(\{)", first) or re.search(r'(\{)\s*"farm_report"', first)
    if not start:
        return None, first, text.blocks
    return *read_json("".join([first[start.start(1) :], *text.blocks])), iter(())


def read_report(text: Text, matrix: Matrix | None = None, package: str = "") -> UserReport:
    """Raises InputError, with no file name in its message, if the text cannot be read."""
    stated, first, rest = opened(text)
    digest = hashlib.sha256(ascii((stated, plain(first).split())).encode())

    def hashed() -> Iterator[str]:
        for block in rest:
            digest.update(block.encode(errors="replace"))
            yield block

    patterns, facts = (matrix.app.log_patterns, matrix.app.log_facts) if matrix else ((), None)
    first = unwrapped(first) if len(first) < _FREE_TEXT else first
    head = first[:_FREE_TEXT]
    account = Account(head) if stated else read_account(head)
    scan = scan_log(chain([account.text + first[len(head) :]], hashed()), package, patterns, facts)
    owner, exits = GuessedOwner(scan, package), own_exits(scan, package)
    evidence = Evidence(package, scanned=owner, exits=exits, patterns=patterns, log_facts=facts)
    stated = stated or _from_words(head, account.text, evidence)
    identity = _identity(scan, stated)
    platform = chips.platform_of(identity)
    fitting = _fitting(matrix, identity, stated.chip) if matrix else []
    evidence = _with(evidence, stated, platform, fitting)

    shown = find_causes(_with_likely_adapter(evidence)) or unexplained_ends(exits)
    found = _with_complaints(shown, account)
    library, lowest = evidence.loaded or Library(""), evidence.lowest_available
    return UserReport(
        file=one_line(text.name, 1000),
        path=text.name,
        digest=digest.hexdigest()[:16],
        platform=one_line(identity.platform or platform),
        chip=fitting[0].id if len(fitting) == 1 else "",
        chips=tuple(chip.id for chip in fitting),
        chip_name=one_line(_chip_name(identity, stated.chip, matrix)),
        soc_model=one_line(identity.soc_model),
        bin=one_line(identity.part_name),
        model=one_line(identity.model),
        firmware=one_line(identity.fingerprint or stated.firmware),
        build=one_line(stated.build),
        tier=one_line(stated.tier),
        adapter=one_line(library.name),
        neuron_version=one_line(library.version),
        device_count=None if library.devices is None else len(library.devices),
        graphs=tuple(replace(g, name=one_line(g.name)) for g in evidence.loads if g.name),
        free_memory_mb=None if lowest is None else lowest // MB,
        findings=found,
        reported=_reported(evidence, shown, found),
        possible_causes=_possible(evidence, found),
        outcome="failed" if found else _outcome(evidence, stated, account),
        notes=tuple(one_line(note, 400) for note in _notes(evidence, found)),
        log_lines=_logcat_lines(scan),
        absent_package=package if package and not scan.names_package else "",
    )


def _outcome(evidence: Evidence, stated: Stated, account: Account) -> Outcome:
    no_devices = evidence.loaded is not None and evidence.loaded.devices == ()
    if evidence.failed_graphs or no_devices or stated.worked is False:
        return "failed"
    if stated.worked is None and (account.works is False or evidence.signs.ended_badly()):
        return "failed"
    return "worked" if stated.worked or account.works or evidence.signs.ended_well() else "unclear"


def _logcat_lines(scan: Scan) -> int:
    writers = scan.writers.values()
    is_logcat = any(line.level for writer in writers for line in writer.sample)
    return sum(writer.count for writer in writers) if is_logcat else 0


def _with_complaints(shown: list[Finding], account: Account) -> tuple[Finding, ...]:
    known = {one.cause for one in shown}
    known |= {"app-died"} if known & _ENDS else set()
    # What the app did comes before what the phone did to it.
    found = sorted(shown, key=lambda one: cause_of(one.cause).fault == "farm")
    found += (one for one in account.findings if one.cause not in known)
    return tuple(map(_printable, found))


def _reported(
    evidence: Evidence, shown: list[Finding], found: tuple[Finding, ...]
) -> tuple[str, ...]:
    typed = {s.line.text for s in evidence.counted if s.rule.plain_words and not s.line.level}
    proved = {one.cause for one in shown if not (one.lines and typed.issuperset(one.lines))}
    return tuple(one.cause for one in found if one.cause not in proved)


def _possible(evidence: Evidence, found: tuple[Finding, ...]) -> tuple[str, ...]:
    return tuple(possible_causes(evidence) if found and found[0].cause == "unknown" else ())


def _from_words(text: str, current: str, evidence: Evidence) -> Stated:
    """`current` is the text without what is over. The phone may be named in what is left out."""

    def read(text: str) -> Stated:
        lines = (line for line in parse_log(text, TELLING) if evidence.owner.wrote(line))
        return read_free_text(
            [plain(ln.message) for ln in lines if not _PROPERTY.match(ln.message)]
        )

    stated = read(text)
    if current != text:
        now = read(current)
        stated = replace(stated, library=now.library, graphs=now.graphs, available=now.available)
    # In a log, a result code before a success is an error that the app got past.
    recovered = _logcat_lines(evidence.scan) > 0 and evidence.signs.worked()
    return replace(stated, graphs=()) if recovered else stated


def _identity(scan: Scan, stated: Stated) -> Identity:
    text = "\n".join(scan.properties)
    props = dict(re.findall(r"^(ro\.[\w.]+)=(.*)", text, re.MULTILINE)) | parse_getprop(text)
    found = identify(props)
    tombstone = re.search(r"Build fingerprint: '([^']+)'", text)
    fingerprint = found.fingerprint or (tombstone[1] if tombstone else "")
    found = replace(found, model=found.model or stated.model, fingerprint=fingerprint)
    if found.platform or found.soc_model:
        return found
    words, known = set(re.findall(r"\w+", found.model)), chips.catalogue().chips.values()
    by_model = next((chip.platform for chip in known if words & set(chip.models)), "")
    return replace(found, platform=stated.platform or by_model, soc_model=stated.soc_model)


def _fitting(matrix: Matrix, identity: Identity, named: str) -> list[Chip]:
    """A report rarely has all that a narrowed entry selects by, so several may fit."""
    platform = chips.platform_of(identity)
    same = [chip for chip in matrix.chips.values() if chips.family(chip.platform) == platform]
    possible = [named] if named else chips.possible_chips(identity)
    values = {
        value.casefold() for value in (identity.model, identity.soc_model, identity.part_name)
    }
    listed = [chip for chip in same if values & {v.casefold() for v in (*chip.models, *chip.bins)}]
    known = chips.catalogue().chips
    return listed or [
        chip
        for chip in same
        if chip.id in possible or not (chip.id in known or chip.models or chip.bins or chip.serials)
    ]


def _with(evidence: Evidence, stated: Stated, platform: str, fitting: list[Chip]) -> Evidence:
    """What patterns found comes first, and the report's words fill the gaps."""
    logged, said = evidence.loaded or Library(""), stated.library or Library("")
    if logged.name and said.name not in ("", logged.name):
        said = Library("")
    devices = said.devices if logged.devices is None else logged.devices
    expected = {chip.adapter for chip in fitting}
    wanted = expected.pop() if len(expected) == 1 else None
    # A report may list no other adapter. Then the matrix, or what is known of the platform, tells.
    usual = wanted or read_rules()["mediatek"]["adapters"].get(platform)
    listed = set(stated.adapters) - {logged.name or said.name}
    return replace(
        evidence,
        platform=platform,
        expected_adapter=wanted,
        phone_adapters=stated.adapters if listed or not usual else (usual,),
        library=Library(logged.name or said.name, logged.version or said.version, devices),
        graphs=() if any(graph.name for graph in evidence.loads) else stated.graphs,
        cache_files=stated.cache_files,
        start_available=stated.available[0] if stated.available else None,
        lowest_available=min(stated.available, default=None),
        # An image from the CPU does not show that the app got past its errors.
        succeeded=bool(stated.worked) and {device_kind(g.device) for g in stated.graphs} != {"cpu"},
    )


def _with_likely_adapter(evidence: Evidence) -> Evidence:
    """People quote a self-check's figures and leave out the library's name."""
    library, usual = evidence.loaded, read_rules()["mediatek"]["adapters"].get(evidence.platform)
    if not (library and usual) or library.name or library.devices:
        return evidence
    if f".{library.version.partition('.')[0]}." in usual:
        return evidence
    failed = evidence.failed_graphs or any(s.rule.cause == "unknown" for s in evidence.counted)
    if library.devices is None and not failed:
        return evidence
    library = replace(library, name=UNVERSIONED_ADAPTER)
    return replace(evidence, library=library, expected_adapter=evidence.expected_adapter or usual)


def _chip_name(identity: Identity, named: str, matrix: Matrix | None) -> str:
    if listed := chips.catalogue().chips.get(named):
        return f"{listed.name} ({listed.platform})"
    return chips.describe(identity, matrix) if identity.platform or identity.soc_model else ""


def _printable(one: Finding) -> Finding:
    lines = tuple(one_line(line, 1000) for line in one.lines)
    return replace(one, message=one_line(one.message, 1000), lines=lines)


def _notes(evidence: Evidence, found: tuple[Finding, ...]) -> Iterator[str]:
    """What a reader may want to know, and is no cause."""
    yield from (f"The log is not whole: {gap}." for gap in evidence.gaps)
    deaths = (s for s in evidence.scan.signs if s.process and cause_of(s.rule.cause).crash)
    others = dict.fromkeys(s.process for s in deaths if not evidence.owner.is_about_app(s))
    if others and not evidence.package:
        yield f"Left out: crashes of {', '.join(others)}. Pass --package if one is your app."
    if found:
        return
    if evidence.loaded and evidence.loaded.devices == ():
        yield "The adapter lists no devices. Ask whether the phone has another adapter."
    if kills := evidence.signs.routine_kills():
        yield f"Background processes killed for memory: {len(kills)}. That alone is normal."
    if not evidence.package and any(s.rule.cause == "frozen" for s in evidence.signs.of_the_app()):
        yield "An app was frozen in the background. Pass --package to see whether it was yours."
    if {"cpu", "npu"} <= {graph.device for graph in evidence.loads}:
        yield "One graph ran on the CPU and another on the NPU. Check that this is meant."
    yield from (
        f"{g.name or 'A graph'} failed with code {g.code}." for g in evidence.failed_graphs[:5]
    )

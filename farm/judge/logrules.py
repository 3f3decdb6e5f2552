"""What log lines show: kills, crashes, hangs, freezes and Neuron's errors, and whose they are.

Rules read the message alone, since a pasted log may have lost every other column.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from farm.judge.logs import LogLine, parse_uid

Lines = Sequence[LogLine]

_ENOMEM = 12
_PERCEPTIBLE = 200
"""The highest oom_score_adj of a process that its user would miss."""
_COMM = 15
"""The length to which the kernel cuts a process's name."""


@dataclass(frozen=True)
class Sign:
    """A line that points to a cause, and the process that it is about."""

    cause: str
    says: str
    line: LogLine
    process: str = ""
    pid: int | None = None
    uid: int | None = None
    parent: int | None = None
    code: int | None = None
    """The signal, the errno or the oom_score_adj."""
    library: str = ""
    sockets_closed: bool = False

    @property
    def message(self) -> str:
        return f"{self.says} (log line {self.line.number}: {self.line.message.strip()[:240]})"


@dataclass(frozen=True)
class Owner:
    """The app whose log this is."""

    package: str = ""
    pids: frozenset[int] = frozenset()
    uid: int | None = None

    def learn(self, lines: Lines) -> Owner:
        """Adds the pids and the uid that the log itself gives for the package."""
        pids, uid = set(self.pids), self.uid
        for _, match in _matches(lines, r"Start proc (\d{1,9}):([^/ ]+)/(\w+)"):
            if self._named(match[2]):
                pids.add(int(match[1]))
                uid = uid or parse_uid(match[3])
        for line in lines:
            if line.pid and (self._named(line.process) or (uid and line.uid == uid)):
                pids.add(line.pid)
        return replace(self, pids=frozenset(pids), uid=uid)

    def is_victim(self, sign: Sign) -> bool:
        return (
            bool(self.pids & {sign.pid, sign.parent})
            or self._named(sign.process)
            or (bool(self.uid) and sign.uid == self.uid and _is_app(self.uid))
        )

    def may_have_written(self, line: LogLine) -> bool:
        return line.pid is None or not self.pids or line.pid in self.pids

    def _named(self, process: str) -> bool:
        if not self.package or not process:
            return False
        base = process.partition(":")[0]
        if base == self.package or re.search(rf"/{re.escape(self.package)}(?:[-/]|$)", process):
            return True
        return len(process) == _COMM and len(base) > 4 and self.package.endswith(base)


def _is_app(uid: int | None) -> bool:
    """System uids, such as the shell's, are shared by unrelated processes."""
    return (uid or 0) % 100_000 >= 10_000


def _matches(lines: Iterable[LogLine], pattern: str) -> Iterator[tuple[LogLine, re.Match[str]]]:
    search = re.compile(pattern, re.ASCII).search
    return ((line, match) for line in lines if (match := search(line.message)))


def _after(lines: Lines, start: LogLine, pattern: str, within: int = 12) -> re.Match[str] | None:
    """The first match among the next lines that the same process wrote."""
    index = bisect_right(lines, start.number, key=lambda line: line.number)
    near = [line for line in lines[index : index + 4 * within] if line.pid in (start.pid, None)]
    return next((match for _, match in _matches(near[:within], pattern)), None)


def _number(match: re.Match[str] | None, group: int | str = 1) -> int | None:
    return int(match[group]) if match and match[group] else None


def kills(lines: Lines) -> Iterator[Sign]:
    lmkd = (
        r"Kill(?:ing)? '([^']+)' \((\d{1,9})\)(?: \(tgid \d+\))?,(?: uid (\d{1,9}),)? "
        r"(?:oom_score_|oom_)?adj (-?\d{1,9})"
    )
    for line, match in _matches(lines, lmkd):
        says = f"{match[1]} was killed to free memory"
        pid, uid, adj = (_number(match, group) for group in (2, 3, 4))
        yield Sign("out-of-memory", says, line, match[1], pid, uid, code=adj)
    for line, match in _matches(lines, r"Out of memory: Kill(?:ed)? process (\d{1,9}) \((.+?)\)"):
        says = f"the kernel killed {match[2]} to free memory"
        yield Sign("out-of-memory", says, line, match[2], int(match[1]))


def in_background(kill: Sign) -> bool:
    return (kill.code or 0) > _PERCEPTIBLE


def native_crashes(lines: Lines) -> Iterator[Sign]:
    """A tombstone has the whole name, so it speaks for libc's line about the same pid."""
    crashes: dict[int | None, Sign] = {}
    fatal = r"Fatal signal (\d{1,3}) \((\w+)\)(?:.*? pid (\d{1,9}) \((.*)\))?"
    for line, match in _matches(lines, fatal):
        pid, name = _number(match, 3) or line.pid, match[4] or ""
        says = f"{name or f'process {pid}'} died by {match[2]}"
        crashes[pid] = Sign("native-crash", says, line, name, pid, code=int(match[1]))
    tombstone = r"pid: (\d{1,9}),(?: ppid: (\d{1,9}),)? tid.{0,80}?>>> ([^<>]+) <<<"
    for line, match in _matches(lines, tombstone):
        pid, name = int(match[1]), match[3]
        # A dump that someone asked for, as after an ANR, carries the debugger's signal.
        signal = _after(lines, line, r"signal (\d{1,3}) \(([^)]+)\)")
        if signal and not signal[2].startswith("SIG"):
            continue
        says = f"{name} died by {signal[2] if signal else 'a signal'}"
        uid = _number(_after(lines, line, r"\buid: (\d{1,9})$", 2))
        code = _number(signal) or (crashes[pid].code if pid in crashes else None)
        crashes[pid] = Sign("native-crash", says, line, name, pid, uid, _number(match, 2), code)
    yield from crashes.values()


def java_crashes(lines: Lines) -> Iterator[Sign]:
    for line, _ in _matches(lines, r"FATAL EXCEPTION: "):
        who = _after(lines, line, r"Process: ([^\s,]+), PID: (\d{1,9})", 2)
        thrown = _after(lines, line, r"\b(?:[a-z]\w{0,40}\.){1,9}[A-Z][\w$]*(?::.{0,160}|$)", 3)
        name = who[1] if who else line.process
        says = f"{name or 'an app'} died of {thrown[0] if thrown else 'an uncaught exception'}"
        yield Sign("java-crash", says, line, name, _number(who, 2) or line.pid)


def anrs(lines: Lines) -> Iterator[Sign]:
    for line, match in _matches(lines, r"\bANR in ([\w.:]+)"):
        pid = _number(_after(lines, line, r"\bPID: (\d{1,9})", 2))
        if _after(lines, line, r"\bFrozen: true", 6):
            yield Sign("frozen", f"{match[1]} did not respond while frozen", line, match[1], pid)
        else:
            yield Sign("anr", f"{match[1]} stopped responding", line, match[1], pid)


def vendor_freezes(lines: Lines) -> Iterator[Sign]:
    """ColorOS and HyperOS freeze a whole uid. A thaw undoes it, unless its sockets were closed."""
    pattern = (
        r"\b(freeze|unfreeze|FZ|THAW) uid ?[:=] ?(\d{1,9})(?: (?:pkg: ?)?(\w+\.[\w.]+))?"
        r"|destroyAllSocketForUid:(\d{1,9})"
    )
    frozen: dict[int, Sign] = {}
    for line, match in _matches(lines, pattern):
        uid = int(match[2] or match[4])
        if match[1] in ("freeze", "FZ"):
            says = f"the phone froze {match[3] or f'uid {uid}'}"
            frozen.setdefault(uid, Sign("frozen", says, line, match[3] or "", uid=uid))
        elif match[1] is None and uid in frozen:
            frozen[uid] = replace(frozen[uid], sockets_closed=True)
        elif uid in frozen and not frozen[uid].sockets_closed:
            del frozen[uid]
    yield from frozen.values()


def cached_freezes(lines: Lines) -> Iterator[Sign]:
    """Android's own freezer works all day, so only a main process that stayed frozen counts."""
    frozen: dict[str, Sign] = {}
    for line, match in _matches(lines, r"\b(freezing|froze|unfroze) (\d{1,9}) ([\w.]+)(?: |$)"):
        if match[1] == "unfroze":
            frozen.pop(match[2], None)
        else:
            says = f"Android froze {match[3]} in the background"
            frozen[match[2]] = Sign("frozen", says, line, match[3], int(match[2]))
    yield from frozen.values()


def apu_errors(lines: Lines) -> Iterator[Sign]:
    """A system service opens the device for the app, so the pid is never the app's."""
    for line, match in _matches(lines, r"open apusys device node fail(?:, errno\((\d{1,4}))?"):
        errno = _number(match)
        if errno == _ENOMEM:
            yield Sign("out-of-memory", "the NPU's driver had no memory", line, code=errno)
        else:
            yield Sign("apusys-open-failed", "the NPU's device did not open", line, code=errno)


def empty_kernels(lines: Lines) -> Iterator[Sign]:
    for line, _ in _matches(lines, r"Run empty kernel"):
        yield Sign("empty-kernel", "an operation was compiled to nothing", line)


def hidden_libraries(lines: Lines) -> Iterator[Sign]:
    """Only MediaTek's: healthy apps probe for libraries such as OpenCL and do without them."""
    pattern = r'library "(?:[^"]*/)?([^"/]+)".{0,600}? is not accessible for the namespace'
    for line, match in _matches(lines, pattern):
        if re.search("neuron|apu|mtk", match[1]):
            says = f"the linker would not let the app open {match[1]}"
            yield Sign("undeclared-library", says, line, library=match[1])


def unloadable_adapters(lines: Lines) -> Iterator[Sign]:
    """Loaders try several names, so a miss counts only if the loader then gives up."""
    for line, match in _matches(lines, r"Unable to open library (libneuron\S+)"):
        if _after(lines, line, r"Unable to open function Neuron", 4):
            yield Sign("adapter-not-loadable", "no Neuron adapter opened", line, library=match[1])
    for line, _ in _matches(lines, r"Failed to load NeuronAdapter shared library"):
        yield Sign("adapter-not-loadable", "no Neuron adapter opened", line)


def rejected_networks(lines: Lines) -> Iterator[Sign]:
    pattern = (
        r"Fail(?:ed)? to (?:load|deserialize|restore model from) compiled network"
        r"|The header of DLA is invalid"
    )
    for line, _ in _matches(lines, pattern):
        yield Sign("compiled-network-rejected", "Neuron refused a compiled graph", line)


def fallbacks(lines: Lines) -> Iterator[Sign]:
    pattern = r"[Ff](?:all(?:ing|s)?|ell)[ -]?back (?:to|on) (?:the )?(?i:cpu|xnnpack)\b"
    for line, _ in _matches(lines, pattern):
        yield Sign("backend-fallback", "the runtime fell back to the CPU", line)


def cpu_delegations(lines: Lines) -> Iterator[Sign]:
    """XNNPACK took a graph. That may be one, such as a text encoder, that is meant for the CPU."""
    shares = list(_delegations(lines, "XNNP"))
    for line, taken, total in shares:
        if 2 * taken > total:
            yield Sign("backend-fallback", f"the CPU took {taken} of {total} nodes", line)
    if not shares:
        for line, _ in _matches(lines, r"Created TensorFlow Lite XNNPACK delegate for CPU"):
            yield Sign("backend-fallback", "the runtime set up its CPU backend", line)


def npu_delegated(lines: Lines) -> bool:
    return any(2 * taken > total for _, taken, total in _delegations(lines, "NEURON|DISPATCH"))


def _delegations(lines: Lines, delegate: str) -> Iterator[tuple[LogLine, int, int]]:
    pattern = r"Replacing (\d{1,9})(?: out of (\d{1,9}))? node\(s\) with delegate \(([^)]*)\)"
    for line, match in _matches(lines, pattern):
        if re.search(delegate, match[3].upper()):
            yield line, int(match[1]), int(match[2] or match[1])


def loaded_adapter(lines: Lines) -> tuple[str, str]:
    """The adapter and Neuron version in LiteRT's log, which keeps the last adapter that opens."""
    names = _matches(lines, r"Loading MediaTek NeuronAdapter \.so from: (\S+)")
    versions = _matches(lines, r"Neuron api version: (\S+)")
    name, version = (["", *(match[1] for _, match in found)][-1] for found in (names, versions))
    return name.rpartition("/")[2], version


Rule = Callable[[Lines], Iterator[Sign]]
DEATHS: tuple[Rule, ...] = (native_crashes, java_crashes, anrs)

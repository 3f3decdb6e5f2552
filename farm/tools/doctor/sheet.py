"""A checkup as text for a person. Pure."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator

from farm.android.health import Battery, Thermal
from farm.android.npu import MAIN_NODE, NpuStack
from farm.facts import Finding
from farm.pool.vitals import Vitals
from farm.sizes import size_text
from farm.tools.doctor.checkup import NOT_BOOKED, Checkup, PhoneReport
from farm.tools.doctor.rehearse_all import Rehearsed
from farm.tools.doctor.system import SystemReport

_UNKNOWN = "not reported"
_WIDTH = 100


def render(checkup: Checkup, *, has_matrix: bool) -> str:
    blocks = ["\n".join(_phone(phone, has_matrix)) for phone in checkup.phones]
    if checkup.unchecked:
        lines = ["With this matrix, these checks cannot run:"]
        for gap in checkup.unchecked:
            lines += [_row(f"{gap.check} ", gap.why), f"  {'fix':11}{gap.fix}"]
        blocks.append("\n".join(lines))
    verdict = "A run could not test everything." if checkup.problems else "Ready for a run."
    if not has_matrix:
        verdict += " There is no matrix here, so only the phones themselves were checked."
    blocks.append("\n".join([*_findings(checkup.problems, checkup.notes), verdict]))
    return "\n\n".join(blocks)


def render_rehearsals(phones: list[Rehearsed]) -> str:
    lines = []
    for phone in phones:
        lines.append(phone.id)
        for step in phone.steps:
            result = step.result.upper() if step.result == "failed" else step.result
            lines.append(f"  {step.name:13}{result:11}{step.detail}")
            lines += [f"  {'':13}{'fix':11}{step.fix}"] if step.fix else []
        lines.append("")
    failed = [phone.id for phone in phones if not phone.ready]
    limited = any(step.result == "limited" for phone in phones for step in phone.steps)
    if failed:
        return "\n".join([*lines, f"A run would stop on {', '.join(failed)}."])
    return "\n".join([*lines, f"A run can go ahead{', with the limits above' * limited}."])


def _phone(phone: PhoneReport, has_matrix: bool) -> Iterator[str]:
    title = [phone.id, phone.model, phone.soc, "virtual" if phone.virtual else None]
    yield ", ".join(filter(None, title)) or phone.serial
    if phone.state == NOT_BOOKED:
        yield _row("STF", "a run books a free phone. `--rehearse` books one and tries it")
    else:
        yield _row("adb", f"{phone.serial} on {phone.server}, {phone.state}")
    if phone.android:
        yield _row("Android", phone.android)
    if phone.system:
        yield from _system(phone.system)
    if has_matrix and phone.id:
        yield _row("chip", phone.chip or "no entry of the matrix selects it, so it is not used")
    if phone.npu:
        yield from _npu(phone.npu)
        yield from _vitals(phone.vitals)
        yield _row("lease", f"held by {phone.lease}" if phone.lease else "free")
        yield _row("may wipe", _consent(phone))
    yield from _findings(phone.problems, phone.notes)


def _system(system: SystemReport) -> Iterator[str]:
    if system.name != "Android":
        yield _row("system", system.name)
    for name, on in system.switches.items():
        state = {True: "on", False: "off", None: "cannot be read; check that it is on"}[on]
        yield _row("switch", f"{name}: {state}")
    if system.verifies_installs:
        yield _row("switch", "'Verify apps over USB': on; turn it off if installs hang")
    if system.memory_ceiling:
        yield _row("ceiling", f"it stops an app above {size_text(system.memory_ceiling)} of PSS")
    for gap in system.log_gaps:
        yield _row("log", f"{gap}; a run lets them through if the phone allows it")


def _npu(stack: NpuStack) -> Iterator[str]:
    yield _row("adapters", ", ".join(stack.adapters) or "none")
    neuron = [name for name in stack.public if "neuron" in name or "apu" in name]
    listed = f"{len(stack.public)} libraries"
    yield _row("public", f"{listed}, among them {', '.join(neuron)}" if neuron else listed)
    nodes = {MAIN_NODE: "absent", **stack.nodes}
    yield _row("APU nodes", ", ".join(f"{path} {state}" for path, state in nodes.items()))
    if stack.denied:
        yield _row("unreadable", ", ".join(stack.denied))


def _vitals(vitals: Vitals) -> Iterator[str]:
    memory, storage = vitals.memory, vitals.storage
    free = memory and f"{size_text(memory.available)} free of {size_text(memory.total)}"
    yield _row("memory", free or _UNKNOWN)
    yield _row("storage", _UNKNOWN if storage is None else f"{size_text(storage)} free")
    yield _row("heat", _heat(vitals.thermal) if vitals.thermal else _UNKNOWN)
    yield _row("battery", _battery(vitals.battery) if vitals.battery else _UNKNOWN)


def _heat(thermal: Thermal) -> str:
    sensors = {"skin": thermal.skin, "NPU": thermal.npu, "CPU": thermal.cpu}
    parts = [f"{name} {value:.1f} °C" for name, value in sensors.items() if value is not None]
    return ", ".join(parts + ["throttled"] * thermal.throttled) or _UNKNOWN


def _battery(battery: Battery) -> str:
    if not battery.present:
        return "none"
    text = f"{battery.level}%, {'plugged in' if battery.powered else 'not plugged in'}"
    return f"{text} (faked: `adb shell dumpsys battery reset` ends that)" if battery.faked else text


def _consent(phone: PhoneReport) -> str:
    if phone.enrolled:
        return "yes, it is enrolled"
    return {True: "yes", False: "no", None: "only an app that the farm installed"}[phone.may_wipe]


def _findings(problems: list[Finding], notes: list[Finding]) -> Iterator[str]:
    for label, findings in (("PROBLEM", problems), ("note", notes)):
        for finding in findings:
            yield _row(label, f"{finding.cause}: {finding.message}")
            if finding.fix:
                # On one line, so that a command in it can be copied.
                yield f"  {'fix':11}{finding.fix}"


def _row(label: str, text: str) -> str:
    return textwrap.fill(
        text,
        _WIDTH,
        initial_indent=f"  {label:11}",
        subsequent_indent=" " * 13,
        break_long_words=False,
        break_on_hyphens=False,
    )

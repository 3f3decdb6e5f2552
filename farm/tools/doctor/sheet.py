"""A checkup or a rehearsal as text for a person, in their language. Pure."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from farm import language
from farm.android.health import Battery, Thermal
from farm.android.npu import MAIN_NODE, NpuStack
from farm.causes import CAUSES
from farm.facts import Finding
from farm.language import _, later
from farm.pool.vitals import Vitals
from farm.sizes import size_text
from farm.tools.doctor.checkup import NOT_BOOKED, Checkup, PhoneReport
from farm.tools.doctor.rehearse_all import Rehearsed
from farm.tools.doctor.system import SystemReport

_WIDTH, _LABEL, _STEP = 100, 11, 14
_RESULTS = {
    "worked": later("worked"),
    "limited": later("limited"),
    "failed": later("FAILED"),
    "our bug": later("OUR BUG"),
    "not tried": later("not tried"),
}


def render(checkup: Checkup, *, has_matrix: bool) -> str:
    blocks = ["\n".join(_phone(phone, has_matrix)) for phone in checkup.phones]
    if checkup.unchecked:
        lines = [_("With this matrix, these checks cannot run:")]
        for gap in checkup.unchecked:
            lines += [_row(gap.check, gap.why), _fix(gap.fix)]
        blocks.append("\n".join(lines))
    if checkup.unproved:
        blocks.append("\n".join(checkup.unproved))
    verdict = [_("Ready for a run.") if checkup.ready else _("A run could not test everything.")]
    if not has_matrix:
        verdict.append(_("There is no matrix here, so only the phones themselves were checked."))
    blocks.append("\n".join([*_findings(checkup.problems, checkup.notes), " ".join(verdict)]))
    return "\n\n".join(blocks)


def render_rehearsals(phones: Sequence[Rehearsed]) -> str:
    lines = []
    for phone in phones:
        lines.append(phone.id)
        for step in phone.steps:
            name, result = _padded(_(step.name), _STEP), _padded(_(_RESULTS[step.result]), _LABEL)
            lines.append(f"  {name}{result}{step.detail.shown()}")
            if step.fix and step.fix.text:
                lines.append(" " * _STEP + _fix(step.fix.shown()))
        if phone.results and phone.results.is_dir():
            lines.append(f"  {_padded(_('report'), _STEP)}{phone.results / 'report.html'}")
        lines.append("")
    return "\n".join([*lines, *_rehearsal_verdict(phones)])


def _rehearsal_verdict(phones: Sequence[Rehearsed]) -> Iterator[str]:
    results = {step.result for phone in phones for step in phone.steps}
    if "our bug" in results:
        yield _(
            "Our rehearsal's app failed. That is our bug, not the phone's or your app's, and it "
            "blocks nothing."
        )
    if failed := [phone.id for phone in phones if not phone.ready]:
        yield _("A run would stop on {phones}.").format(phones=", ".join(failed))
    elif results & {"our bug", "not tried"}:
        yield _("Nothing that was tried would stop a run, but the rehearsal is not complete.")
    elif "limited" in results:
        yield _("A run can go ahead, with the limits above.")
    else:
        yield _("A run can go ahead.")


def _phone(phone: PhoneReport, has_matrix: bool) -> Iterator[str]:
    title = [phone.id, phone.model, phone.soc, _("virtual") if phone.virtual else None]
    yield ", ".join(filter(None, title)) or phone.serial
    if phone.state == NOT_BOOKED:
        yield _row("STF", _("a run books a free phone. `--rehearse` books one and tries it"))
    else:
        where = _("{serial} on {server}, {state}")
        yield _row("adb", where.format(serial=phone.serial, server=phone.server, state=phone.state))
    if phone.android:
        yield _row("Android", phone.android)
    if phone.system:
        yield from _system(phone.system)
    if has_matrix and phone.id:
        unused = _("no entry of the matrix selects it, so it is not used")
        yield _row(_("chip"), phone.chip or unused)
    if phone.npu:
        yield from _npu(phone.npu)
        yield from _vitals(phone.vitals)
        held = _("held by {holder}").format(holder=phone.lease)
        yield _row(_("lease"), held if phone.lease else _("free"))
        yield _row(_("may wipe"), _consent(phone))
    yield from _findings(phone.problems, phone.notes)


def _system(system: SystemReport) -> Iterator[str]:
    if system.name != "Android":
        yield _row(_("system"), system.name)
    for name, on in system.switches.items():
        state = {True: _("on"), False: _("off"), None: _("cannot be read; check that it is on")}[on]
        yield _row(_("switch"), f"{name}: {state}")
    if system.verifies_installs:
        yield _row(_("switch"), _("'Verify apps over USB': on; turn it off if installs hang"))
    if system.memory_ceiling:
        text = _("it stops an app above {size} of PSS")
        yield _row(_("ceiling"), text.format(size=size_text(system.memory_ceiling)))
    for gap in system.log_gaps:
        text = _("{gap}; a run lets them through if the phone allows it")
        yield _row(_("log"), text.format(gap=gap))


def _npu(stack: NpuStack) -> Iterator[str]:
    yield _row(_("adapters"), ", ".join(stack.adapters) or _("none"))
    neuron = ", ".join(name for name in stack.public if "neuron" in name or "apu" in name)
    listed = _("{count} libraries, among them {names}") if neuron else _("{count} libraries")
    yield _row(_("public"), listed.format(count=len(stack.public), names=neuron))
    nodes = {MAIN_NODE: "absent", **stack.nodes}
    yield _row(_("APU nodes"), ", ".join(f"{path} {state}" for path, state in nodes.items()))
    if stack.denied:
        yield _row(_("unreadable"), ", ".join(stack.denied))


def _vitals(vitals: Vitals) -> Iterator[str]:
    memory = storage = ""
    if vitals.memory:
        free, total = size_text(vitals.memory.available), size_text(vitals.memory.total)
        memory = _("{free} free of {total}").format(free=free, total=total)
    if vitals.storage is not None:
        storage = _("{free} free").format(free=size_text(vitals.storage))
    readings = {
        _("memory"): memory,
        _("storage"): storage,
        _("heat"): _heat(vitals.thermal) if vitals.thermal else "",
        _("battery"): _battery(vitals.battery) if vitals.battery else "",
    }
    for label, text in readings.items():
        yield _row(label, text or _("not reported"))


def _heat(thermal: Thermal) -> str:
    sensors = {_("skin"): thermal.skin, "NPU": thermal.npu, "CPU": thermal.cpu}
    parts = [f"{name} {value:.1f} °C" for name, value in sensors.items() if value is not None]
    if thermal.throttled:
        parts.append(_("throttled"))
    return ", ".join(parts)


def _battery(battery: Battery) -> str:
    if not battery.present:
        return _("none")
    text = f"{battery.level}%, {_('plugged in') if battery.powered else _('not plugged in')}"
    if battery.faked:
        return _("{battery} (faked: `adb shell dumpsys battery reset` ends that)").format(
            battery=text
        )
    return text


def _consent(phone: PhoneReport) -> str:
    if phone.enrolled:
        return _("yes, it is enrolled")
    if phone.may_wipe is None:
        return _("only an app that the farm installed")
    return _("yes") if phone.may_wipe else _("no")


def _findings(problems: list[Finding], notes: list[Finding]) -> Iterator[str]:
    for label, findings in ((_("PROBLEM"), problems), (_("note"), notes)):
        for finding in findings:
            yield _row(label, f"{finding.cause}: {_(finding.message)}")
            # Evidence that a run shares with the doctor is in English, so its cause is explained.
            if language.current() != "en" and _(finding.message).isascii():
                yield from _meaning(finding.cause)
            if finding.fix:
                yield _fix(_(finding.fix))


def _meaning(cause: str) -> list[str]:
    return [_row("", _(CAUSES[cause].meaning))] if cause in CAUSES else []


def _fix(text: str) -> str:
    """On one line, so that a command in it can be copied."""
    return f"  {_padded(_('fix'), _LABEL)}{text}"


def _row(label: str, text: str) -> str:
    return textwrap.fill(
        text,
        _WIDTH,
        initial_indent=f"  {_padded(label, _LABEL)}",
        subsequent_indent=" " * (_LABEL + 2),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _padded(text: str, width: int) -> str:
    """A Chinese character takes two columns."""
    return text + " " * max(1, width - cell_len(text))

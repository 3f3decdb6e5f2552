"""What the vendor's system on a phone is set to, and what that means for a run."""

from __future__ import annotations

from dataclasses import dataclass

from farm.android import log_gaps, settings, vendor
from farm.android.phone import Phone
from farm.facts import Finding
from farm.language import _, later

_LOST = {
    "install": later("installs may be refused"),
    "input": later("taps and grants may be refused"),
}


@dataclass(frozen=True)
class SystemReport:
    name: str
    switches: dict[str, bool | None]
    """Developer options that must be on, by their names in this version. None is unknown."""
    verifies_installs: bool
    memory_ceiling: int | None
    log_gaps: tuple[str, ...]


def read_system(phone: Phone) -> tuple[SystemReport, list[Finding]]:
    """The findings are only notes: that a property mirrors a switch is inferred from its name."""
    props = phone.props()
    system = vendor.system_of(props)
    version = system.version_in(props)
    notes = [
        Finding(
            "install-refused",
            _("{switch} seems to be off, so {loss}").format(
                switch=switch.name_in(version),
                loss=_(" and ").join(_(_LOST[need]) for need in switch.allows),
            ),
            _("Turn it on in Developer options. `farm doctor --rehearse` shows if it matters."),
        )
        for switch in system.switches
        if switch.is_on(props) is False
    ]
    report = SystemReport(
        f"{system.name} {version}".strip(),
        {switch.name_in(version): switch.is_on(props) for switch in system.switches},
        settings.get(phone, "global", "verifier_verify_adb_installs") != "0",
        system.memory_ceiling(props),
        log_gaps.by_level(props),
    )
    return report, notes

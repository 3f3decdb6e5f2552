"""The `chips` of a new matrix, from the phones that are attached."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from farm.android.npu import NpuStack
from farm.android.props import Identity
from farm.cli.yaml_text import indented, quoted, remark
from farm.matrix.chips import candidates, describe, platform_of, possible_chips


@dataclass(frozen=True)
class AttachedPhone:
    serial: str
    identity: Identity
    stack: NpuStack
    holds_the_app: bool = False

    @property
    def adapters(self) -> list[str]:
        """Those that an app may open."""
        return [name for name in self.stack.adapters if name in self.stack.public]


def chip_lines(phones: Sequence[AttachedPhone]) -> list[str]:
    lines = []
    for platform in dict.fromkeys(filter(None, (platform_of(p.identity) for p in phones))):
        mine = [phone for phone in phones if platform_of(phone.identity) == platform]
        for id_, group in _by_chip(platform, mine).items():
            lines += [f"{quoted(id_)}:", *indented(_entry(id_, platform, group))]
    return lines or ['"9500":  # TODO: your chip. `farm doctor` names that of each phone.']


def _by_chip(platform: str, phones: Sequence[AttachedPhone]) -> dict[str, list[AttachedPhone]]:
    """If the catalogue cannot identify a phone's chip, use its platform. Never guess."""
    groups: dict[str, list[AttachedPhone]] = {}
    for phone in phones:
        alike = [other for other in phones if other.identity.model == phone.identity.model]
        ids = {id_ for other in alike for id_ in possible_chips(other.identity)}
        groups.setdefault(ids.pop() if len(ids) == 1 else platform, []).append(phone)
    return groups if all(phone.identity.model for phone in phones) else {platform: list(phones)}


def _entry(id_: str, platform: str, phones: Sequence[AttachedPhone]) -> list[str]:
    names = (
        f"{p.identity.manufacturer} {p.identity.model}: {describe(p.identity)}" for p in phones
    )
    lines = [remark(name) for name in dict.fromkeys(names)]
    if id_ == platform:
        lines += [
            remark("Rename this entry if you know the chip."),
            f"platform: {quoted(platform)}",
        ]
    models = dict.fromkeys(phone.identity.model for phone in phones)
    # Not by serial, which would also allow the farm to wipe that phone's copy of the app.
    if len(candidates(platform)) > 1 and all(models):
        listed = ", ".join(map(quoted, models))
        lines.append(f"models: [{listed}]  {remark('Other chips have the same platform.')}")
    adapters = list(dict.fromkeys(name for phone in phones for name in phone.adapters))
    if len(adapters) == 1 and all(phone.adapters for phone in phones):
        lines.append(f"adapter: {quoted(adapters[0])}")
    elif adapters:
        lines.append(remark("Name the Neuron adapter that the app must load:"))
        lines += [remark(f"adapter: {name}") for name in adapters]
    else:
        lines.append(remark("No Neuron adapter that an app may open was found."))
    return lines

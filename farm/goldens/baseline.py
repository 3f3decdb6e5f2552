"""Which goldens judge a phone's image, and how strictly."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from farm.goldens.golden import Golden, Provenance
from farm.goldens.versions import Versions
from farm.language import later


@dataclass(frozen=True)
class Setup:
    """What made an image, apart from the build. An empty text is unknown."""

    chip: str
    virtual: bool
    model: str
    firmware: str = ""
    adapter_version: str = ""

    @classmethod
    def of(cls, made: Provenance) -> Setup:
        return cls(made.chip, made.virtual, made.model, made.firmware, made.runtime_version)

    def system_change(self, made: Provenance) -> str:
        """How the phone's system differs from the one that made a golden.

        What is unknown is no change: an app must not escape its pin by logging less.
        """
        for what, then, now in (
            ("firmware", made.firmware, self.firmware),
            ("adapter's version", made.runtime_version, self.adapter_version),
        ):
            if then and now and then != now:
                return f"the {what} changed from {then} to {now}"
        return ""


@dataclass(frozen=True)
class Baseline:
    goldens: Sequence[Golden] = ()
    exact: bool = False
    """No drift is allowed."""
    why_loose: str = ""


@dataclass(frozen=True)
class GoldenSelector:
    versions: Versions
    pin_goldens: bool

    def is_stale(self, golden: Golden, setup: Setup) -> bool:
        return self.versions.differ(golden.provenance.model, setup.model)

    def baseline(self, known: Sequence[Golden], setup: Setup) -> Baseline:
        """The chip's pins if they still hold, or else what `unpinned` gives."""
        pins = [golden for golden in known if is_pin_of(golden, setup)]
        fitting = [pin for pin in pins if not self.why_outdated(pin, setup)]
        other = self.unpinned(known, setup)
        if fitting:
            own = [one for one in other.goldens if other.exact and not self.is_stale(one, setup)]
            return Baseline([*fitting, *own], exact=True)
        if other.exact or not other.goldens:
            return other
        if pins:
            latest = max(pins, key=lambda pin: pin.provenance.approved)
            return Baseline(other.goldens, why_loose=self.why_outdated(latest, setup))
        reason = other.why_loose or later("this chip has no pin for the image")
        return Baseline(other.goldens, why_loose=reason if self.pin_goldens else "")

    def unpinned(self, known: Sequence[Golden], setup: Setup) -> Baseline:
        """The chip's own goldens, or else the shared ones.

        A real phone never uses a virtual phone's golden. This model's goldens go before stale ones.
        """
        usable = [one for one in known if applies(one, setup) and not one.provenance.pin]

        def rank(golden: Golden) -> tuple[bool, bool, bool]:
            made = golden.provenance
            return made.virtual != setup.virtual, self.is_stale(golden, setup), not made.for_chip

        best = min(map(rank, usable), default=None)
        goldens = [golden for golden in usable if rank(golden) == best]
        if not (goldens and goldens[0].provenance.for_chip):
            return Baseline(goldens)
        changes = [setup.system_change(golden.provenance) for golden in goldens]
        if self.pin_goldens and all(changes):
            return Baseline(goldens, why_loose=f"{changes[0]} since the chip's golden was approved")
        return Baseline(goldens, exact=True)

    def why_outdated(self, pin: Golden, setup: Setup) -> str:
        if change := setup.system_change(pin.provenance):
            return f"{change} since the image was pinned"
        return (
            later("the model changed since the image was pinned")
            if self.is_stale(pin, setup)
            else ""
        )


def applies(golden: Golden, setup: Setup) -> bool:
    made = golden.provenance
    return made.for_chip in (None, setup.chip) and (setup.virtual or not made.virtual)


def is_pin_of(golden: Golden, setup: Setup) -> bool:
    made = golden.provenance
    return made.pin and (made.for_chip, made.virtual) == (setup.chip, setup.virtual)

"""The matrix's `support` section."""

from __future__ import annotations

from farm.matrix.values import HostPath, Seconds, Section, Text


class MarkedFailing(Section):
    """A person's decision that a chip fails, for example after reading users' reports."""

    chip: Text
    """Any chip, in the matrix or not."""
    reason: Text
    """It is published with the list."""
    tier: Text | None = None
    """By default, every tier."""


class SupportSettings(Section):
    """How `farm support` builds the list."""

    max_age: Seconds = 30 * 24 * 3600
    """An older result no longer counts, and its tier is `untested` again."""
    template: HostPath | None = None
    """A Jinja template that renders the list in the app's own format."""
    reports: HostPath | None = None
    """A folder or a zip of users' reports, to show beside the results."""
    failing: tuple[MarkedFailing, ...] = ()
    """Chips to list as `failing`, whatever the runs say."""

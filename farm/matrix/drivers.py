"""The settings of the built-in drivers."""

from __future__ import annotations

from farm.matrix.values import HostPath, Section


class InstrumentSettings(Section):
    test_apk: HostPath
    """The APK that holds the drop-in class, signed with the app's key."""


class UiSettings(Section):
    pass


class HttpSettings(Section):
    pass


class CommandSettings(Section):
    program: HostPath
    """The native program. It stands in for the APK as the build under test."""
    download: tuple[str, ...] = ()

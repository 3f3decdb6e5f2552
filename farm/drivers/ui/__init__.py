"""The `ui` driver: any app, unchanged, through its screens."""

from farm.drivers.ui.driver import UiDriver

__all__ = ["UiDriver"]

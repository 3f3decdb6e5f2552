"""What a matrix and a build leave unchecked, and the smallest change that checks it. Pure."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from farm.android.apk import Build
from farm.android.run_as import is_private
from farm.drivers.methods import FROM_SETTINGS, METHODS, why_not
from farm.matrix.placeholders import placeholders
from farm.matrix.schema import Matrix
from farm.matrix.ui import step_texts

_DEBUGGABLE = "test a debuggable build"


@dataclass(frozen=True)
class Gap:
    """A check of a profile, or a part of one, that cannot run."""

    check: str
    why: str
    fix: str


def check_gaps(matrix: Matrix, build: Build | None, driver: object = None) -> list[Gap]:
    """`driver` is the class of a `module:Class` driver. What `instrument` can do, its app says."""
    wanted = {check for profile in matrix.profiles.values() for check in profile.checks}
    setup = _Setup(matrix, build, driver)
    found = (*setup.file_gaps(), *setup.method_gaps(), *setup.runtime_gaps(), *setup.other_gaps())
    return sorted((gap for gap in found if gap.check in wanted), key=lambda gap: gap.check)


def listing_gap(matrix: Matrix, build: Build | None, driver: object = None) -> Gap | None:
    """Why the model's files on the phone cannot be listed."""
    return _Setup(matrix, build, driver).listing_gap()


class _Setup:
    def __init__(self, matrix: Matrix, build: Build | None, driver: object) -> None:
        self._matrix, self._app, self._model = matrix, matrix.app, matrix.model
        self._driver = driver
        self._release = bool(build and not build.debuggable)
        self._built_in = matrix.app.driver in FROM_SETTINGS

    def file_gaps(self) -> Iterator[Gap]:
        tiers = self._model.tiers.values()
        if not self._model.sources:
            yield Gap("preflight", "the matrix names no published model", "add model.sources")
        if not (self._model.lock or any(tier.step_table or tier.tables for tier in tiers)):
            why = "the matrix does not say which files the model has"
            yield Gap("assets", why, "add model.sources and model.lock, and run `farm assets lock`")
        if gap := self.listing_gap():
            yield gap
        if self._built_in:
            gap = self._folder_gap("cold", "clear_cache", "compiled_dir", "the cache's folder")
        else:
            why = self._lacks("clear_cache")
            gap = Gap("cold", why, self._fix("clear_cache")) if why else None
        if gap:
            yield gap
            yield Gap("interruption", f"a killed load needs a cold start: {gap.why}", gap.fix)

    def listing_gap(self) -> Gap | None:
        return self._folder_gap("assets", "list_assets", "assets_dir", "the model's folder")

    def method_gaps(self) -> Iterator[Gap]:
        for method in METHODS.values():
            if method.check and (why := self._lacks(method.name)):
                yield Gap(method.check, why, self._fix(method.name))
        template = self._sources_template()
        if template and not template & {"fallback", "urls"}:
            yield Gap("fallback", "`sources` sets one source only", "add {fallback} to it")
        if not self._lacks("cancel") and not self._sees_steps():
            key = {"ui": "app.ui.progress", "command": "app.command.progress"}[self._app.driver]
            yield Gap("cancel", "the farm cannot see the steps", f"add {key}")

    def runtime_gaps(self) -> Iterator[Gap]:
        if not self._built_in:
            return
        facts = self._app.log_facts
        budgets = [chip.budgets for chip in self._matrix.chips.values()]
        actions = any(each.action or "?P<action>" in each.pattern for each in facts.graph)
        if not all(each.first_image for each in budgets) and not (actions and self._model.compiled):
            why = "nothing shows whether a graph was compiled or restored"
            fix = "add budgets.first_image, or model.compiled and app.log_facts.graph with `action`"
            yield Gap("cache", why, fix)

    def other_gaps(self) -> Iterator[Gap]:
        app = self._app
        if silent := [chip.id for chip in self._matrix.chips.values() if chip.notice is None]:
            why = f"the matrix expects no notice for {', '.join(silent)}"
            yield Gap("notice", why, "give each chip `notice: none`, or words from its notice")
        if app.driver == "command":
            for check in ("upgrade", "offline"):
                yield Gap(check, "a native program is not an installed app", "test the app too")
            if app.command and not app.command.download:
                yield Gap(
                    "interruption", "the model stays on the phone", "add app.command.download"
                )
        elif not app.upgrade_from:
            yield Gap("upgrade", "the matrix names no older build", "add app.upgrade_from")
        if app.driver == "http":
            why = "cutting the app's network may cut its server off too"
            yield Gap("offline", why, "run this check with a matrix that has `driver: ui`")
        if not self._matrix.trace.folder and (self._built_in or self._lacks("trace")):
            fix = "have the app write its tensors (docs/traces.md), and set trace.folder"
            yield Gap("trace", "the matrix names no trace.folder", fix)

    def _folder_gap(self, check: str, method: str, key: str, what: str) -> Gap | None:
        """A job that the farm can do by itself in a folder, or else through the app."""
        folder = getattr(self._app, key)
        if folder and not (is_private(folder) and self._release):
            return None
        if not (why := self._lacks(method, by_app=True)):
            return None
        by_app = f", or {self._fix(method)}" if self._app.driver != "command" else ""
        if folder:
            why = f"app.{key} is private, and the build is not debuggable"
            return Gap(check, why, _DEBUGGABLE + by_app)
        where = f" (if it is private, {_DEBUGGABLE})" if self._release and by_app else ""
        return Gap(check, why, f"set app.{key} to {what}{where}{by_app}")

    def _lacks(self, method: str, by_app: bool = False) -> str:
        if self._driver is not None and not self._built_in:
            return "" if hasattr(self._driver, method) else f"the driver has no {method}"
        app = self._app.model_copy(update={"compiled_dir": None}) if by_app else self._app
        return why_not(self._matrix.model_copy(update={"app": app}), method)

    def _fix(self, method: str) -> str:
        key, thing = METHODS[method].key, METHODS[method].needs
        if not self._built_in:
            return f"add {method}() to the driver"
        if self._app.driver == "command":
            return "test the app too"
        way = "steps" if self._app.driver == "ui" else "route"
        return f"add app.{self._app.driver}.{key}: the {way} to {thing}"

    def _sees_steps(self) -> bool:
        if self._app.log_facts.progress or self._app.driver not in ("ui", "command"):
            return True
        return bool(getattr(self._app, self._app.driver).progress)

    def _sources_template(self) -> set[str]:
        app = self._app
        if app.driver == "http" and app.http and app.http.sources:
            return placeholders(app.http.sources.template)
        on_screen = app.ui and app.driver in ("ui", "http")
        return placeholders(step_texts(app.ui.sources)) if app.ui and on_screen else set()

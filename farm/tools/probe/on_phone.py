"""The probe's trials, on one leased phone."""

from __future__ import annotations

import shlex
from collections.abc import Callable

from farm.android import health
from farm.app.app import App
from farm.app.call_monitor import Call, CallMonitor
from farm.drivers.command import FOLDER
from farm.drivers.template import Filler, tier_values
from farm.errors import AppFailure, InputError, Unsupported
from farm.matrix.model import Tier
from farm.matrix.section import suggest
from farm.pool.jobs import COLD, DOWNLOADED
from farm.run.one_phone import OnePhone
from farm.tools.probe.trials import ProbeTrial, Window

_CANNOT_RUN = (126, 127)
_KILLED = 137
_NO_RESULT = ("app-died", "timeout")
"""A compiler may crash or hang on an op. Any other error is the adapter's, and stops the probe."""


class Prober:
    def __init__(self, solo: OnePhone, tier: Tier) -> None:
        self._solo, self._tier, self._matrix = solo, tier, solo.config.matrix
        self._phone = solo.unit.open(self._matrix.deadlines.command)
        self._state = DOWNLOADED

    def count_ops(self, only: str | None) -> dict[str, int]:
        known = self._matrix.probe.ops
        graphs = list(known if self._matrix.probe.command else self._matrix.model.graphs or known)
        if only and graphs and only not in graphs:
            raise InputError(f"The matrix has no graph {only!r}.", suggest(only, graphs))
        if not (graphs := [only] if only else graphs):
            raise InputError("The matrix names no graphs.", "Set model.graphs, or pass --graph.")
        try:
            with self._solo.attempt(self._state):
                driver = self._solo.last.driver
                ops = {g: known.get(g) or driver.ask("count_ops", self._tier, g) for g in graphs}
                if not self._matrix.probe.command:
                    driver.method("compile_ops")
        except Unsupported as error:
            fix = "Implement CompilesOps, or set probe.command: see docs/probe.md."
            raise InputError(f"The app cannot be probed: {error.message}.", fix) from None
        if empty := [graph for graph, count in ops.items() if count < 1]:
            raise AppFailure(f"the app says that {empty[0]} has no ops", cause="protocol-error")
        return ops

    def compile(self, window: Window) -> ProbeTrial:
        def work(_: App) -> int:
            if self._matrix.probe.command:
                return self._run_command(window)
            arguments = self._tier, window.graph, window.first, window.last
            return int(self._solo.last.driver.ask("compile_ops", *arguments, limit="generate"))

        return self._trial(window, work)

    def load(self) -> ProbeTrial:
        """A user's first image. An app that cannot clear its compiled graphs loads what it has."""

        def work(app: App) -> int:
            app.generate(app.request(self._tier))
            return 0

        try:
            self._state = COLD
            return self._trial(None, work)
        except Unsupported:
            self._state = DOWNLOADED
            trial = self._trial(None, work)
            return trial.model_copy(update={"cause": trial.cause or "not-cold"})

    def _trial(self, window: Window | None, work: Callable[[App], int]) -> ProbeTrial:
        free, raised, said, cause, code = 0, "", "", "", 0
        try:
            with self._solo.attempt(self._state) as (app, _):
                app.stop()  # The NPU's driver keeps memory until the process ends.
                free = health.memory(self._phone).available
                try:
                    code = work(app)
                except AppFailure as error:
                    raised = error.cause
                    raise
        except AppFailure as error:
            if not raised or (window and raised not in _NO_RESULT):
                raise
            said, cause = error.message, error.cause
        if code == _KILLED and self._matrix.probe.command:
            cause = "out-of-memory"
        attempt = self._solo.last.attempt
        failed = [graph.name for graph in attempt.graphs if graph.code]
        return ProbeTrial(
            window=window,
            passed=not (code or raised),
            said=said or f"rc={code}",
            cause=cause,
            graph=failed[-1] if failed else "",
            free_mb=free >> 20,
            lowest_mb=min(free, attempt.recorder.lowest_available or free) >> 20,
        )

    def _run_command(self, window: Window) -> int:
        values = {**tier_values(self._tier), **window.model_dump(), "dir": FOLDER}
        start = []
        if (program := self._matrix.app.command) and self._matrix.app.driver == "command":
            self._solo.last.driver.started()  # It pushes the program and its files.
            values["program"] = f"{FOLDER}/{program.program.name.replace('=', '_')}"
            variables = {"LD_LIBRARY_PATH": FOLDER, **program.env}
            start = ["env", *(f"{name}={value}" for name, value in variables.items())]
        argv = [Filler(values).text(word) for word in (*start, *self._matrix.probe.command)]
        seconds = self._matrix.deadlines.generate

        def run() -> object:
            return self._phone.run(argv, timeout=seconds, check=False)

        call = Call("the probe's command", run, 2 * seconds, "generate")
        CallMonitor(self._phone, "", "", list).run(call, self._solo.last.attempt.recorder)
        if call.value.code in _CANNOT_RUN or "CANNOT LINK EXECUTABLE" in call.value.stderr:
            message = f"`{shlex.join(argv)}` cannot run on the phone: {call.value.brief}"
            raise InputError(message, "Check probe.command.")
        return int(call.value.code)

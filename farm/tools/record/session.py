"""One recording: the phone, the app on it, and the clicks so far."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from farm import clock
from farm.android import activity, backup, packages, private_screen, screen, settings
from farm.android.apk import read_build
from farm.android.hierarchy import Node
from farm.android.phone import Phone
from farm.drivers.base import DriverContext
from farm.drivers.template import Values
from farm.drivers.ui.choices import counts_in
from farm.drivers.ui.describe import selector_for
from farm.drivers.ui.field import field_of
from farm.drivers.ui.plan import plan
from farm.drivers.ui.player import Player
from farm.drivers.ui.screen import Screen
from farm.errors import FarmFault, InputError
from farm.language import _
from farm.matrix.cells import main_request
from farm.matrix.schema import Matrix
from farm.matrix.ui import Step, UiSettings
from farm.pool import consent
from farm.tools.record import marking
from farm.tools.record.recording import PARTS, Action, RecordedSession, target_of

_PATIENCE_SECONDS = 10


class RecordingSession:
    def __init__(self, phone: Phone, matrix: Matrix) -> None:
        self.phone, self.matrix, self.build = phone, matrix, read_build(matrix.app.apk)
        self.request = main_request(matrix, next(iter(matrix.model.tiers.values())))
        self.recording, self.saved = RecordedSession(), False
        self.status = ""
        """The step that is playing."""
        self.was_installed = False
        self.began = 0.0
        """By the phone's clock."""
        self._tier, self._acted = "", 0.0
        self.screen = Screen(self.context(matrix), UiSettings())

    def context(self, matrix: Matrix) -> DriverContext:
        build = self.build
        return DriverContext(
            self.phone, matrix, build.package, build.activity or "", lambda _: None
        )

    def start(self) -> None:
        screen.keep_awake(self.phone)
        private_screen.silence(self.phone)
        self.began = float(self.phone.run(["date", "+%s"]).stdout)
        self.was_installed = packages.present(self.phone, self.build.package)
        if not self.was_installed:
            self._install()
        self.restart()

    def close(self) -> None:
        self.screen.context.cancelled.set()
        self.screen.automator.close()
        with suppress(FarmFault):
            settings.restore(self.phone)

    def reinstall(self) -> None:
        """The person has confirmed on the page that the app's data may go."""
        self.screen.automator.close()
        packages.uninstall(self.phone, self.build.package)
        self._install()
        self.recording, self.was_installed = RecordedSession(), False
        self.restart()

    def stop_app(self) -> None:
        """Android allows one reader of the screen, so ours ends too."""
        self.screen.automator.close()
        activity.force_stop(self.phone, self.build.package)

    def restart(self) -> None:
        self.stop_app()
        self.screen = Screen(self.context(self.matrix), UiSettings())
        self.screen.open()

    def look(self) -> list[Node]:
        nodes = self.screen.look()
        if self._acted and (last := self.recording.last):
            last.saw(nodes, clock.now() - self._acted)
        return nodes

    def play(self, steps: Sequence[Step], name: str = "recorded") -> None:
        self._player().play(plan(name, steps, self.values))

    @property
    def values(self) -> Values:
        request, recording = self.request, self.recording
        steps = recording.count or request.steps
        return {"prompt": request.prompt, "seed": request.seed, "steps": steps, "tier": self._tier}

    def click(self, node: Node, tool: str, text: str) -> None:
        """`node` is of the last look."""
        recording, nodes = self.recording, self.screen.nodes
        if tool in PARTS:
            if tool in recording.parts and tool != "tier":
                raise InputError(_("That is marked already. Undo it first."))
            recording.has_model = True
        if tool in ("prompt", "seed", "text"):
            self._type(node, text if tool == "text" else f"{{{tool}}}", tool)
        elif tool == "steps":
            marked = marking.mark_steps(self._player().seeker, node, text)
            counts, shown = counts_in(marked.offered), counts_in([marked.shown])
            recording.counts, recording.stops = counts, marked.stops
            recording.count = next(iter(shown or counts), self.request.steps)
            self._record(marked.step, nodes, tool)
        elif tool == "tier":
            self._mark_tier(node)
        elif tool == "tap":
            self._record(marking.click(node, nodes), nodes)
        else:
            self._record(Step.model_validate({tool: selector_for(node, nodes)}), nodes)

    def back(self) -> None:
        self._record(Step(back=True), self.look())

    def scroll(self, forward: bool) -> None:
        """It is not a step, since steps scroll by themselves."""
        nodes, last = self.look(), self.recording.last
        if lists := [node.box for node in nodes if node.scrollable and not node.editable]:
            for after in self.screen.scroll(max(lists, key=lambda box: box.area), forward, 1):
                if last:
                    last.scrolled_past += nodes
                    last.saw(after, 0)

    def undo(self) -> None:
        self.recording.undo()
        self._acted = 0

    def replay(self) -> None:
        """From a restart, so that the phone is where the steps so far lead."""
        self._acted = 0
        self.restart()
        self.play(self.recording.download_steps(), "download")
        self.play(self.recording.generate_steps(), "generate")
        self._acted = clock.now()

    def _mark_tier(self, node: Node) -> None:
        recording, nodes = self.recording, self.screen.nodes
        marked = marking.mark_tier(self._player().seeker, node)
        self._tier = marked.shown if marked.shown in marked.offered else marked.offered[0]
        if "tier" in recording.parts:
            self.play([marked.step])
        else:
            self._record(marked.step, nodes, "tier")
        recording.tiers = list(dict.fromkeys([*recording.tiers, *marked.offered]))

    def _type(self, node: Node, text: str, tool: str) -> None:
        nodes = self.screen.nodes
        targets = marking.field_targets(node, nodes)
        action = self._record(
            Step(type=text, into=targets[0]), nodes, tool if tool in PARTS else ""
        )
        for target in targets:
            if (found := field_of(target, self.screen.nodes)) and found.focused:
                action.step, action.target = Step(type=text, into=target), target
                return

    def _record(self, step: Step, before: list[Node], part: str = "") -> Action:
        """The driver plays it, and only a step that worked is kept."""
        target = target_of(plan("", [step], self.values)[0].step)
        action, last, acted = Action(step, before, part, target), self.recording.last, self._acted

        def watch() -> None:
            if step.tap or step.long_press:
                touched = self.screen.touched_at
                if touched > began:
                    action.saw(self.screen.nodes, clock.now() - touched)

        began = clock.now()
        with self.screen.watching(watch):
            self.play([step])
        if last and acted:
            last.end(before, target)
        self.recording.actions.append(action)
        self._acted = self.screen.touched_at or clock.now()
        return action

    def _player(self) -> Player:
        deadline = clock.Deadline(self.matrix.deadlines.download)
        return Player(self.screen, deadline, _PATIENCE_SECONDS, "timeout", self.announce)

    def announce(self, text: str) -> None:
        self.status = text

    def _install(self) -> None:
        phone, build, matrix = self.phone, self.build, self.matrix
        names, seconds = (build.package, *build.labels), matrix.deadlines.install
        prompts = consent.prompt_policy(phone, phone.serial, matrix.installs, names)
        with backup.no_restore(phone):
            consent.mark_installing(phone, build.package, seconds)
            packages.install(phone, build.paths, timeout=seconds, prompts=prompts)
            consent.mark_installed(phone, build.package)
        named = matrix.app.permissions
        packages.grant(phone, build.package, build.permissions if named is None else named)

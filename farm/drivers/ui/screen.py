"""The app's screen. Each look also checks for errors and the app's death."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from farm import clock
from farm.android import activity
from farm.android.automator import SCROLL_STEPS, Automator
from farm.android.hierarchy import Box, Node
from farm.clock import Deadline
from farm.drivers.base import DriverContext
from farm.drivers.ui.describe import not_found
from farm.drivers.ui.progress import ProgressReading, parse_bar, parse_progress
from farm.drivers.ui.select import find, outline
from farm.drivers.ui.windows import TouchLost, Windows, covered
from farm.errors import AppFailure, FarmFault
from farm.matrix.ui import Target, UiSettings

Point = tuple[int, int]

_QUICKEST_POLL, _SLOWEST_POLL = 0.03, 1.0
_ALIVE_CHECK_SECONDS = 2
_REACTION_SECONDS = 1
_BACKGROUND_POLL = 0.1
_SWIPES = 12
_BANNER_SECONDS = 10  # Android shows one for five or six.
# Another app that comes to the front this soon after a touch may have been opened by it.
_DOUBT_SECONDS = 3
_STILL_BAR_SECONDS = 3
_TICKING_LABELS = 2


class Screen:
    def __init__(self, context: DriverContext, ui: UiSettings) -> None:
        self.context, self._ui = context, ui
        self.automator = Automator(context.phone)
        self._windows = Windows(context, self.automator)
        self.nodes: list[Node] = []
        """The last look: the app's windows, then those that it opened."""
        self.progress: ProgressReading | None = None
        self.on_progress: Callable[[ProgressReading], None] = lambda _: None
        self.keep_showing: Target = ()
        """Nothing is dismissed while this shows."""
        self.touched_at = 0.0
        """When a control was last touched since `open`, or 0. Scrolling does not count."""
        self.looked_at = deque([0.0] * 3, maxlen=3)
        """When each of the last looks began."""
        self._doubt = self._bar_moves = self._next_alive_check = Deadline(0)
        self._bars: list[str] = []
        self._toast = ""
        self._after_look: Callable[[], None] = lambda: None
        self._pids: set[int] = set()

    @property
    def working(self) -> bool:
        if self.progress is not None:
            return self.progress.done < self.progress.total
        return bool(self._bars) and not self._bar_moves.expired

    def open(self) -> None:
        """Bring the app to the front, and wait until it has drawn something."""
        context = self.context
        self._check_app(missed=True)
        self.automator.take_toast()
        self._toast, self.progress, self.touched_at, self._doubt = "", None, 0, Deadline(0)
        front = activity.front_of(context.phone, context.package) if self._pids else None
        if not (front and front.opened_by_app):
            self._launch()
        for nodes in self.looks(Deadline(context.matrix.deadlines.launch)):
            if nodes:
                return
        raise AppFailure(f"the app did not show. {not_found((), [])}", cause="launch-failed")

    def looks(self, deadline: Deadline) -> Iterator[list[Node]]:
        """Quick at first, then seldom: a look costs the phone time that the app needs."""
        began = clock.now()
        yield self.look()
        while not deadline.expired:
            pause = min(max((clock.now() - began) / 30, _QUICKEST_POLL), _SLOWEST_POLL)
            self.context.cancelled.wait(min(pause, deadline.left))
            yield self.look()

    def look(self) -> list[Node]:
        self.looked_at.append(clock.now())
        self._refresh()
        if error := find(self._ui.errors, self.nodes):
            raise AppFailure(f"the app shows an error: {self._message(error)}")
        self._follow_progress()
        popup = find(self._ui.dismiss, self.nodes)
        if popup and not find(self.keep_showing, self.nodes) and (point := self.free_point(popup)):
            self.automator.tap(*point)
            self.nodes = []  # What it covered is read at the next look.
        self._after_look()
        return self.nodes

    @contextmanager
    def watching(self, check: Callable[[], None]) -> Iterator[None]:
        """Inside, `check` is called after each look. It may raise to end a wait."""
        before, self._after_look = self._after_look, check
        try:
            yield
        finally:
            self._after_look = before

    def free_point(self, node: Node) -> Point | None:
        """A place on the node where no other window would take the touch."""
        box, (x, y) = node.box, node.box.centre
        across, down = box.width // 3, box.height // 3
        points = [(x, y), (x, y + down), (x, y - down), (x - across, y), (x + across, y)]
        return next((p for p in points if not self._windows.cover_at(*p, node.window)), None)

    def wait_until_free(self, point: Point, window: int | None = None) -> None:
        if not (cover := self._windows.cover_at(*point, window)):
            return
        for _ in self.looks(Deadline(_BANNER_SECONDS)):
            if not self._windows.cover_at(*point, window):
                return
        if cover.package == self.context.package:
            raise AppFailure("another window of the app lies over it", cause="not-on-screen")
        raise covered(f"a window of {cover.package} lay over the app for {_BANNER_SECONDS} s")

    def press(self, node: Node, long: bool = False) -> None:
        point = self.free_point(node) or node.box.centre
        self.wait_until_free(point, node.window)
        before = outline([each for each in self.nodes if each.window >= 0])
        self._touch(self.automator.long_press if long else self.automator.tap, *point)
        if self._reacts(before):
            return
        if cover := self._windows.cover_at(*point):
            raise TouchLost(f"a window of {cover.package} came over the app during a tap")
        if self._windows.disturbance:
            raise TouchLost(f"{self._windows.disturbance} during a tap")

    def tap_at(self, point: Point) -> None:
        """The caller checks what came of it, as it does for `drag`."""
        self.wait_until_free(point)
        self._touch(self.automator.tap, *point)

    def drag(self, start: Point, end: Point) -> None:
        self.wait_until_free(start)
        self._touch(self.automator.swipe, start, end)

    def back(self) -> None:
        before = outline([each for each in self.nodes if each.window >= 0])
        self._touch(self.automator.back)
        self._doubt = Deadline(0)  # On the app's first screen, Back rightly leaves the app.
        if not self._reacts(before) and self._windows.disturbance and not self._windows.intruder:
            raise TouchLost(f"{self._windows.disturbance} when Back was pressed")

    def uncover(self, node: Node | None) -> bool:
        """Close the keyboard if it hides the node, or may hide one that was not found."""
        keys = [key for key in self._windows.keyboard if key.clickable or key.words]
        if not keys or (node and node.box.bottom <= min(key.box.top for key in keys)):
            return False
        self.automator.back()
        for _ in self.looks(Deadline(_REACTION_SECONDS)):
            if not self._windows.keyboard:
                break
        return True

    def sweep(self, swipes: int = _SWIPES, back: bool = True) -> Iterator[list[Node]]:
        """Scroll each list to its end and then, with `back`, to its start. Each swipe is a look."""
        self.uncover(None)
        boxes = {n.box for n in self.nodes if n.scrollable and n.visible and not n.editable}
        for box in sorted(boxes, key=lambda box: -box.area):
            yield from self.scroll(box, True, swipes)
            if back:
                yield from self.scroll(box, False, swipes)

    def scroll(self, box: Box, forward: bool, swipes: int) -> Iterator[list[Node]]:
        start, end = _scroll_swipe(box) if forward else _scroll_swipe(box)[::-1]
        for _ in range(swipes):
            if self._windows.cover_at(*start):
                return
            before = self.nodes
            self.automator.swipe(start, end, SCROLL_STEPS)
            yield self.look()
            if not _moved(before, self.nodes):
                return

    def _touch(self, action: Callable[..., None], *args: object) -> None:
        self._toast = self._windows.disturbance = self._windows.intruder = ""
        action(*args)
        self.touched_at, self._doubt = clock.now(), Deadline(_DOUBT_SECONDS)

    def _reacts(self, before: Sequence[object]) -> bool:
        """Wait for the app, or the next step would act on the screen that is leaving."""
        return any(outline(nodes) != before for nodes in self.looks(Deadline(_REACTION_SECONDS)))

    def _refresh(self) -> None:
        in_doubt, self._windows.intruder = not self._doubt.expired, ""
        self.nodes = self._windows.read(self._check_app)
        if not self.nodes:
            self._check_app(missed=True)
        if in_doubt and self._windows.intruder and self._doubt.seconds:
            self._doubt = Deadline(0)
            raise TouchLost(f"{self._windows.intruder} came to the front after a tap")
        self._toast = self.automator.take_toast() or self._toast
        if self._toast:
            self.nodes.append(Node(self._toast, kind="Toast", box=Box(0, 0, 1, 1), window=-1))

    def _check_app(self, missed: bool) -> None:
        """While a test keeps the app in the background, the screen is another app's."""
        context = self.context
        while context.in_background.is_set() and not context.cancelled.wait(_BACKGROUND_POLL):
            self._doubt = Deadline(0)
            if self._next_alive_check.expired:
                self._check_alive()
        if context.cancelled.is_set():
            raise FarmFault("the farm has stopped waiting for the app", cause="interrupted")
        if missed or self._next_alive_check.expired:
            self._check_alive()

    def _check_alive(self) -> None:
        """By process id, since Android may restart a crashed app at once."""
        self._next_alive_check = Deadline(_ALIVE_CHECK_SECONDS)
        phone, package = self.context.phone, self.context.package
        if self._pids and not self._pids & set(activity.pids(phone, package)):
            raise AppFailure("the app's process ended", cause="app-died")

    def _launch(self) -> None:
        phone, package = self.context.phone, self.context.package
        if not self.context.activity:
            raise AppFailure(f"{package} has no launcher activity", cause="launch-failed")
        activity.start(phone, package, self.context.activity)
        self._pids = set(activity.pids(phone, package))
        if not self._pids:
            raise AppFailure("the app's process ended", cause="app-died")

    def _message(self, node: Node) -> str:
        """A dialog's title says little without the lines after it."""
        window = [other for other in self.nodes if other.window == node.window and other.words]
        start = window.index(node) if node in window and not node.clickable else 0
        lines = [other.words for other in window[start:] if other is node or not other.clickable]
        return " | ".join(lines[:4])[:600] or node.id

    def _follow_progress(self) -> None:
        bars = [node.words for node in self.nodes if node.is_bar]
        if bars != self._bars:
            self._bars, self._bar_moves = bars, Deadline(_STILL_BAR_SECONDS)
        label, last = find(self._ui.progress, self.nodes), self.progress
        if label and label.is_bar:
            self.progress = parse_bar(label.words, last)
        else:
            self.progress = parse_progress(label.words) if label else None
        if self.progress and self.progress != last:
            self.on_progress(self.progress)


def _moved(before: Sequence[Node], after: Sequence[Node]) -> bool:
    """Bars and counters change where they are. Rows of one size may also land in the old places."""
    if [(n.box.top, n.kind) for n in before] != [(n.box.top, n.kind) for n in after]:
        return True
    pairs = [(old, new) for old, new in zip(before, after, strict=True) if not old.is_bar]
    return sum((old.words, old.box) != (new.words, new.box) for old, new in pairs) > _TICKING_LABELS


def _scroll_swipe(box: Box) -> tuple[Point, Point]:
    """A swipe that scrolls forward. A vertical one stays in the margin, away from controls."""
    x, y = box.centre
    if box.width > 3 * box.height:
        return (x + box.width // 4, y), (x - box.width // 4, y)
    margin = box.left + box.width // 30
    return (margin, y + box.height // 4), (margin, y - box.height // 4)

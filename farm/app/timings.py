"""Records the times of pictures, unless they cannot be trusted."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from farm.app.picture import Picture
from farm.app.recorder import Recorder
from farm.errors import FarmFault, require
from farm.results.summary import TimingRecord


def record(
    recorder: Recorder,
    kind: Literal["warm", "cold", "first"],
    pictures: Sequence[Picture],
    skin: Sequence[float | None] = (),
) -> None:
    if any(each.paused or not each.seconds for each in pictures):
        return
    names = dict.fromkeys(name for each in pictures for name in each.phases if name != "total")
    recorder.add(
        TimingRecord(
            tier=pictures[0].request.tier.name,
            steps=pictures[0].request.steps,
            kind=kind,
            host=[each.seconds for each in pictures],
            app=[each.app_seconds for each in pictures],
            phases={name: [each.phases.get(name, 0) for each in pictures] for name in names},
            skin_c=list(skin),
        )
    )


def must_be_known(*pictures: Picture) -> None:
    """Before a time counts as within its budget."""
    timed = pictures and all(each.seconds for each in pictures)
    require(timed, "test-error", "a time is judged only for pictures that the farm asked for")
    if any(each.paused for each in pictures):
        raise FarmFault("the host was paused while an image was timed", cause="host-paused")

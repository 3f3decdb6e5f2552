"""What a run's verdict must be, from the case and the app's own record. It knows no farm code."""

from dataclasses import dataclass, replace
from itertools import product

from support.hunt.cases import claims_of

_NO_GOLDEN = {"no-golden", "stale-golden"}
_NO_IMAGE = {"generate-failed", "unknown"}
_NOT_THE_GOLDEN = {"different-image", "drifted-image"}
_WRONG_FILES = {"missing-step-table", "table-dtype", "corrupt-asset", "missing-asset", "not-fresh"}


@dataclass
class Seen:
    """What a run and an approval did, as their user sees it."""

    code: int
    causes: list
    """Of the tests that failed."""
    farm_faults: list
    unproved: list
    verified: list
    """Chips and tiers. The phones pass for real ones."""
    approved: list
    """The chips and tiers that got a golden or a pin, when every picture was accepted."""
    record: list
    """The app's."""
    cpu_seconds: float = 0
    failing: tuple = ()
    """The chips that the run would publish as failing."""


def judge(case, seen):
    """The case's class, and what is wrong with the farm's verdict."""
    fault = case.fault
    trouble = [f"the farm failed: {', '.join(seen.farm_faults)}"] if seen.farm_faults else []
    if fault is None and seen.failing:
        trouble.append("a chip is failing")
    if case.mistaken:
        return "mistaken", trouble + (["green"] if seen.code == 0 else [])
    if fault is None:
        return "healthy", trouble + list(_against_healthy(case, seen))
    if fault.kind == "cpu" and case.setup.npu == "waived":
        return "waived", trouble + (["verified under a waiver"] if seen.verified else [])
    if not (spoiled := _spoiled(case, seen)):
        return "not met", trouble + list(_false_causes(case, seen))
    wrong = [*_against_broken(case, seen, spoiled), *_false_causes(case, seen)]
    return "broken", trouble + wrong


def _against_healthy(case, seen):
    setup = case.setup
    everything = set(product(setup.chips, setup.tiers))
    if case.past == "none":
        if set(seen.causes) != {"no-golden"}:
            yield f"failed with {', '.join(seen.causes)}"
        if set(map(tuple, seen.approved)) != everything:
            yield "not approvable"
        return
    if seen.code:
        yield f"exit {seen.code}: {', '.join(seen.causes + seen.unproved)}"
    elif set(map(tuple, seen.verified)) != (set() if setup.npu == "waived" else everything):
        yield f"verified: {seen.verified}"


def _spoiled(case, seen):
    """The chips and tiers at which the run met the fault, or was bound to look for it."""
    setup, fault = case.setup, case.fault
    events = [each for each in seen.record if each["met"] and "tier" in each]
    if not _must_be_examined(case):
        return {(each["chip"], each["tier"]) for each in events if not each.get("faint")}
    met = {(each["chip"], each["tier"]) for each in events}
    # Counts are shared out among the chips, and `npu` is claimed for each chip. And an app that
    # takes one tier for another may draw that other one rightly.
    if met and (fault.kind == "cpu" or fault.what == "tier"):
        return met
    tiers = [tier for tier in fault.tiers if _must_be_examined(_only(case, tier))]
    return met | set(product([fault.chip] if fault.chip else setup.chips, tiers))


def _only(case, tier):
    places = tuple(place for place in case.fault.places if place[0] == tier)
    return replace(case, fault=replace(case.fault, places=places))


def _must_be_examined(case):
    setup, fault = case.setup, case.fault
    if fault.way == "quiet":
        return True
    if fault.way in ("nth", "relaunch") or (fault.kind == "cpu" and fault.way != "code"):
        return False
    if fault.kind == "ignored":
        # Each part is shown before the first golden, and when the driver's settings change.
        return case.past == "none" or fault.way == "unsent"
    if fault.kind == "left" or (setup.readable and fault.way != "code"):
        return True
    if any(steps == setup.steps[-1] for _, steps in fault.places) and fault.kind != "substituted":
        return True  # Each chip draws each tier at its default count.
    # Each count is drawn, on one chip, unless its files prove it.
    return not (setup.readable or fault.chip or case.waived == "steps")


def _against_broken(case, seen, spoiled):
    if seen.code not in (1, 75):
        yield "green" if seen.code == 0 else f"exit {seen.code}"
    if spoiled & set(map(tuple, seen.verified)):
        yield "verified"
    approved = set(map(tuple, seen.approved))
    if spoiled & approved:
        yield "approved"
    elif _WRONG_FILES & {*seen.causes} and {c for c, _ in spoiled} & {c for c, _ in approved}:
        yield "approved another tier of an install with the wrong files"
    names, _ = _true_causes(case, seen)
    only_unproved = case.fault.kind == "left" or case.fault.way in ("unsent", "quiet")
    # Noise hides whether two pictures are the same.
    only_unproved |= "noisy" in case.habits and case.fault.kind in ("substituted", "ignored")
    if not (names & {*seen.causes} or (only_unproved and claims_of(case.fault) & {*seen.unproved})):
        yield f"not named: {', '.join(sorted({*seen.causes} - _NO_GOLDEN)) or 'no cause'}"


def _false_causes(case, seen):
    names, effects = _true_causes(case, seen)
    if false := set(seen.causes) - names - effects - _NO_GOLDEN:
        yield f"false cause: {', '.join(sorted(false))}"


def _true_causes(case, seen):
    """The causes that name the fault, and the others that are true of it."""
    fault = case.fault
    changed = set() if case.past == "none" else _NOT_THE_GOLDEN
    if fault.kind == "flat":
        files = {"published": {"table-dtype"}, "downloaded": {"corrupt-asset"}}
        files["unlocked"] = {"table-dtype", "stale-lock", "corrupt-asset"}
        # Read as fp16, an int16 table does hold NaN. And one flat image is unlike its repeat.
        effects = {
            "published": {"table-values"},
            "unlocked": {"table-values"},
            "nth": {"not-repeatable"},
            "relaunch": {"not-repeatable"},
        }
        return {"flat-image"} | files.get(fault.way, set()), effects.get(fault.way, set())
    if fault.kind == "substituted":
        files = {"nearest": {"missing-step-table"}, "downloaded": {"corrupt-asset"}}
        return {"steps-ignored"} | files.get(fault.way, set()) | changed, set()
    if fault.kind == "ignored":
        names = {f"{fault.what}-ignored"} | changed
        names |= (
            {"not-repeatable"} if fault.way in ("random", "last", "first", "runs-on") else set()
        )
        has_other_size = fault.what == "tier" and "tall" in case.setup.tiers
        return names | ({"broken-image"} if has_other_size else set()), set()
    if fault.kind == "cpu":
        return {"backend-fallback"}, set()
    return _causes_of_absence(case, seen)


def _causes_of_absence(case, seen):
    setup, fault = case.setup, case.fault
    effects = {"native-crash"} if fault.way == "crash" else set(_NO_IMAGE)
    names = {"missing-step-table"}
    if fault.kind == "left":
        names |= {"not-fresh", "missing-asset"} if fault.way != "tables" else {"not-fresh"}
    # Only an app that draws at another count shows that it is the count's table that it lacks.
    whole = all({*product([tier], setup.steps)} <= {*fault.places} for tier in fault.tiers)
    if whole or fault.chip:
        names |= effects
    return names, effects

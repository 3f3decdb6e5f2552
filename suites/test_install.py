"""A new user's first minutes: an empty phone, a notice, and a download."""

import pytest

from farm import App, Chip, Expect, Tier, require


@pytest.mark.farm(state="installed", check="fresh", headline=True, minutes=0.2)
def test_install_is_fresh(app: App):
    found = app.leftovers()
    require(not found, "not-fresh", f"before any download, the phone holds {', '.join(found[:5])}")


@pytest.mark.farm(state="installed", check="notice", minutes=0.2)
def test_support_notice_comes_first(app: App, chip: Chip):
    shown = app.notice()
    right = not shown if chip.notice == "none" else str(chip.notice).casefold() in shown.casefold()
    message = f"at first launch the notice is {shown or 'none'!r}, and should be {chip.notice!r}"
    require(right, "wrong-support-notice", message)


@pytest.mark.farm(check="assets", headline=True, minutes=1)
def test_every_asset_arrived(expect: Expect):
    expect.all_assets()


@pytest.mark.farm(check="steps", headline=True, minutes=0.1)
def test_every_step_count_is_offered(app: App, tier: Tier):
    offered = app.offered_steps(tier)
    missing = [count for count in tier.steps if count not in offered]
    require(not missing, "missing-step-table", f"the app offers {offered} steps, not {missing}")


@pytest.mark.farm(check="steps", shared=True)
def test_every_step_count_works(expect: Expect, tier: Tier):
    expect.every_step_count(tier)

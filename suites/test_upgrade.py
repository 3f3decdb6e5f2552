"""An older build, downloaded and used, then replaced in place."""

import pytest

from farm import App, Expect, Tier, require

pytestmark = pytest.mark.farm(state="upgraded", check="upgrade")


def test_upgrade_has_every_asset(expect: Expect):
    expect.whole_model()


def test_upgrade_offers_every_step_count(app: App, tier: Tier):
    offered = app.offered_steps(tier)
    missing = [count for count in tier.steps if count not in offered]
    require(not missing, "missing-step-table", f"upgraded, it offers {offered}, not {missing}")


def test_upgrade_makes_the_golden(app: App, expect: Expect, tier: Tier):
    expect.golden(app.generate(app.request(tier)))


def test_upgrade_keeps_the_compiled_graphs(expect: Expect, tier: Tier):
    expect.kept_graphs(tier)

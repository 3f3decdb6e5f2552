"""The runtime: the NPU really ran, from the published graphs, and can compile its own."""

import pytest

from farm import App, Expect, Tier


@pytest.mark.farm(check="npu", minutes=0.2)
def test_npu_ran(expect: Expect, tier: Tier):
    expect.npu_ran(tier)


@pytest.mark.farm(check="cache", minutes=0.2)
def test_published_graphs_are_used(expect: Expect, tier: Tier):
    expect.published_cache(tier)


@pytest.mark.farm(check="self-check", minutes=0.1)
def test_self_check_covers_every_graph(expect: Expect, tier: Tier):
    expect.self_check(tier)


@pytest.mark.farm(state="cold", check="cold", minutes=18)
def test_cold_compile(app: App, expect: Expect, tier: Tier):
    picture = app.generate(app.request(tier))
    expect.cold_compile(picture)
    expect.golden(picture)

"""Honest timing: warm images in a row, from a cool start, on the host's clock."""

import pytest

from farm import App, Expect, Tier


@pytest.mark.farm(check="timing", minutes=15)
def test_warm_images_keep_their_pace(app: App, expect: Expect, tier: Tier):
    runs = app.timed_runs(app.request(tier))
    expect.sound(runs[-1])
    expect.timing(runs)

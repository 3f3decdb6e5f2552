"""Bad luck: a killed app, a cancel, a dead source, no network."""

import pytest

from farm import App, Expect, require


@pytest.mark.farm(state="installed", check="interruption", spoils=True)
def test_killed_download_is_finished(app: App, expect: Expect):
    app.kill_during_download()
    app.download()
    expect.whole_model()
    expect.golden(app.image(app.request()))


@pytest.mark.farm(state="installed", check="fallback", spoils=True)
def test_dead_source_falls_back(app: App, expect: Expect):
    app.download(fault="dead")
    expect.whole_model()


@pytest.mark.farm(state="cold", check="interruption", minutes=22)
def test_killed_load_recovers(app: App, expect: Expect):
    app.kill_during_load(app.request())
    expect.golden(app.generate(app.request()))


@pytest.mark.farm(check="cancel", minutes=3)
def test_image_after_a_cancel_is_right(app: App, expect: Expect):
    before = app.image(app.request())
    steps = max(before.request.tier.steps)
    if steps < 3:
        pytest.skip("an image has too few steps to be cancelled")
    app.cancel(app.request(seed=before.request.seed + 1, steps=steps), at_step=1)
    after = app.generate(app.request())
    expect.golden(after)
    require(after.matches(before), "not-repeatable", "after a cancel, the picture is another one")


@pytest.mark.farm(check="offline")
def test_generates_offline(app: App, expect: Expect):
    app.image(app.request())  # an app that fails online too must not be blamed on the network
    with app.offline():
        picture = app.generate(app.request())
    expect.golden(picture)

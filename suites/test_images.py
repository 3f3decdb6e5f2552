"""The pictures: each against its golden, then against each other."""

from itertools import combinations

import pytest

from farm import App, Expect, ImageRequest, Tier, require


@pytest.mark.farm(check="images", headline=True)
def test_image_agrees_with_golden(app: App, expect: Expect, image_request: ImageRequest):
    expect.golden(app.image(image_request))


@pytest.mark.farm(check="request", shared=True)
def test_request_reaches_the_app(expect: Expect, tier: Tier):
    expect.request_arrives(tier)


@pytest.mark.farm(check="variation")
def test_steps_change_the_image(app: App, expect: Expect, tier: Tier):
    if len(tier.steps) < 2:
        pytest.skip("the tier has one step count")
    pictures = {steps: app.image(app.request(tier, steps=steps)) for steps in tier.steps}
    for picture in pictures.values():
        expect.sound(picture)
    # Neighbouring counts differ by less than healthy drift, so no golden can see this.
    for one, other in combinations(pictures, 2):
        same = pictures[one].identical_to(pictures[other])
        require(not same, "steps-ignored", f"{one} and {other} steps give identical pixels")


@pytest.mark.farm(check="variation")
def test_seed_changes_the_image(app: App, expect: Expect, tier: Tier):
    first = app.image(app.request(tier))
    other = app.image(app.request(tier, seed=first.request.seed + 1))
    expect.sound(other)
    require(not first.matches(other), "seed-ignored", "the next seed gives the same picture")


@pytest.mark.farm(check="variation")
def test_prompt_changes_the_image(app: App, expect: Expect, tier: Tier):
    first = app.image(app.request(tier))
    other = app.image(app.request(tier, prompt="a green tree at night"))
    expect.sound(other)
    require(not first.matches(other), "prompt-ignored", "another prompt gives the same picture")


@pytest.mark.farm(check="variation")
def test_same_request_repeats(app: App, expect: Expect, tier: Tier):
    first, again = app.image(app.request(tier)), app.generate(app.request(tier))
    expect.sound(again)
    require(first.matches(again), "not-repeatable", "the same request gives another picture")
    app.stop()
    later = app.generate(app.request(tier))
    expect.sound(later)
    require(later.looks_like(first), "not-repeatable", "a second launch draws another picture")


@pytest.mark.farm(check="trace")
def test_trace_agrees_with_the_reference(app: App, expect: Expect, tier: Tier):
    expect.trace(app.request(tier))

"""`farm review` and the report's ticks, in a real browser."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import requests
from support.chromium import browser, expect, fits  # noqa: F401
from support.golden_project import CAT, DOG, FLAT
from support.pictures import photo
from typer.testing import CliRunner

from farm.cli.commands import app
from farm.report.write import write_reports

BIRD = photo(3, (128, 128))
RUN = (("9400", DOG), ("9500", DOG), ("8400", BIRD), ("8300", FLAT))


@pytest.fixture
def page(browser):  # noqa: F811
    page, trouble = browser.new_page(), []
    page.on("pageerror", lambda error: trouble.append(error.message))
    page.on("console", lambda said: "409" in said.text or trouble.append(said.text))
    yield page
    page.close()
    assert trouble == []


@pytest.fixture
def review():
    started = []

    def start(language):
        command = [sys.executable, "-m", "farm", "review", "--no-browser"]
        settings = {
            "stdout": subprocess.PIPE,
            "text": True,
            "env": os.environ | {"LANGUAGE": language},
        }
        started.append(process := subprocess.Popen(command, **settings))
        found = (re.search(r"http://127\.0\.0\.1:\d+/[\w-]+/", line) for line in process.stdout)
        return process, next(filter(None, found))[0]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def test_two_clicks_accept_the_meant_change_and_leave_the_regression_red(pinned, page, review):
    pinned.run(*RUN, code=112)
    process, url = review("en")
    assert requests.post(re.sub(r"[\w-]+/$", "guess/save", url), json=[]).status_code == 403
    assert requests.post(f"{url}save", json=["8400:0:0"]).status_code == 409
    page.goto(url)
    assert page.locator("main h3").all_inner_texts() == [
        "Every chip changed alike in build 112",
        "The 8400 draws another picture than the other chips",
        "Cannot be accepted",
    ]
    assert "104 → 112" in page.inner_text(".beside") and "flat" in page.inner_text(".reason")
    assert page.locator("[data-kind=refused] [data-say]").count() == 0
    assert (
        page.locator("[data-kind=all] img").evaluate_all("all => all.map(i => i.naturalWidth)")
        == [128] * 4
    )
    page.click("[data-say=yes]")
    page.click("#save")
    assert "git add golden" in page.inner_text("#ending")
    said = process.communicate(timeout=60)[0]
    assert process.returncode == 0 and "+ golden/small/" in said and "- golden/small/" in said
    assert pinned.run(*RUN, code=113) == [None, None, "different-image", "flat-image"]


@pytest.mark.parametrize(
    ("change", "language", "width", "scheme"),
    [
        ({"prompt": "a dog"}, "en", 390, "light"),
        ({"code": 112}, "zh_CN", 1280, "dark"),
        ({"model": "m2"}, "en", 1280, "dark"),
        ({"firmware": "fw2"}, "zh_CN", 390, "light"),
    ],
    ids=["prompt", "sampler", "model", "firmware"],
)
def test_each_change_takes_two_clicks(pinned, page, review, change, language, width, scheme):
    chips = ["9400"] if "firmware" in change else ["9400", "9500", "8400"]
    images = [(chip, DOG) for chip in chips]
    assert all(pinned.run(*images, **change))
    process, url = review(language)
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    page.goto(url)
    assert page.locator("main h3").count() == 1 and fits(page)
    page.click("[data-say=yes]")
    page.click("#save")
    assert "git add golden" in page.inner_text("#ending")
    process.communicate(timeout=60)
    assert not any(pinned.run(*images, **change))


def test_the_keyboard_does_it_all_in_chinese_on_a_phone(pinned, page, review):
    pinned.run(*RUN, code=112)
    page.set_viewport_size({"width": 390, "height": 800})
    page.emulate_media(color_scheme="dark")
    page.goto(review("zh_CN")[1])
    assert fits(page) and not re.search(
        "[A-Za-z]{4}|`", page.inner_text("#bar") + page.inner_text("h3")
    )
    for key in ("a", "j", "a", "k", "Tab", "Tab", "Tab", "Enter", "End"):
        page.keyboard.press(key)
    assert page.get_attribute(".slider", "aria-valuenow") == "100"
    for key in ("Escape", "r", "s"):
        page.keyboard.press(key)
    page.wait_for_selector("#ending")
    assert pinned.run(*RUN[:3], code=113) == ["different-image", None, None]


def test_the_reports_command_takes_exactly_the_ticked_pictures(pinned, page):
    pinned.run(*RUN, code=112)
    write_reports(pinned.summary, pinned.results)
    page.goto((pinned.results / "report.html").absolute().as_uri())
    assert page.locator(".tick").count() == 3, "the flat picture cannot be ticked"
    page.locator(".tick input").nth(1).check()
    assert "accepts 1 of 3 pictures" in page.inner_text("#ticked")
    pinned.golden(*shlex.split(page.inner_text("#ticked pre"))[2:])
    assert pinned.run(*RUN[:3], ("9400", CAT)) == ["different-image", None, "different-image", None]


def test_the_saved_page_gives_the_command(pinned, page):
    pinned.run(*RUN[:3], code=112)
    assert CliRunner().invoke(app, ["review", "--save", "saved.html"]).exit_code == 0
    page.goto(Path("saved.html").absolute().as_uri())
    page.click("[data-say=yes]")
    pinned.golden(*shlex.split(page.inner_text("#command pre"))[2:])
    assert pinned.run(*RUN[:3]) == [None, None, "different-image"]

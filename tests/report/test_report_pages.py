"""`report.html` and the Allure report, as a real browser shows them."""

import json
import random
import shlex
import subprocess
from urllib.parse import urlsplit

import pytest
from PIL import Image
from support.summaries import (
    CHIPS,
    HOSTILE,
    T0,
    cell,
    failed_image,
    image,
    node,
    png,
    save,
    summary,
    tool,
)

from farm.report.embed import Pictures
from farm.report.history import History
from farm.report.results import Attempt, Sample, StepRecord, TimingRecord
from farm.report.write import write_reports

OPTIONS = ["--matrix=my lab/it's.yaml", "--profile=build"]


@pytest.fixture(scope="module")
def browser():
    chromium = tool("chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        # Allure's page asks for an analytics script: no name may resolve.
        args = ["--host-resolver-rules=MAP * ~NOTFOUND"]
        yield playwright.chromium.launch(executable_path=chromium, args=args)


@pytest.fixture
def page(browser):
    page = browser.new_page(offline=True)
    yield page
    page.close()


@pytest.fixture
def show(page):
    """Opens a report, and holds it to no error, no pop-up and no request."""
    trouble = []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error.message))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda r: r.url.endswith("report.html") or trouble.append(r.url))
    yield lambda folder: page.goto((folder / "report.html").as_uri())
    assert trouble == []


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    download = StepRecord(name="download", start=T0, seconds=1)
    rich = {
        "message": HOSTILE,
        "fix": HOSTILE,
        "images": [failed_image(folder, prompt=HOSTILE, verdict="different")],
        "files": {"logcat": save(folder, "log #1.txt", b"<b>Fatal signal 11</b>\xff")},
        "facts": {"boot id": HOSTILE},
        "steps": [StepRecord(name="fresh install", start=T0, seconds=1, steps=[download])],
        "samples": [Sample(time=T0 + n, available_mb=6000 - n, skin_c=30 + n) for n in range(3)],
        "timing": TimingRecord(tier="small", steps=8, kind="warm", host=[1, 2], app=[1, None]),
    }
    cut = Attempt(phone="9400-b", cause="phone-lost", message="the cable", start=T0 - 9, seconds=1)
    good = [image(actual=save(folder, "good.png", png("red")))]
    cells = [
        cell("9500", "failed", cause="different-image", **rich),
        cell("9400", images=good, attempts=[cut]),
        cell("8400", "not-tested"),
        cell("9400", row="test_assets"),
        cell(None, row=HOSTILE),
    ]
    history = History(folder / "state")
    history.record(summary([cell("9500")], 103, at=-99))
    write_reports(history.annotate(summary(cells, options=OPTIONS)), folder)
    return folder


def test_the_top_says_what_broke_since_when_and_what_is_verified(results, page, show):
    show(results)
    assert page.inner_text("h1") == "Build 104 failed"
    card = page.locator(".cause").first
    for said in ("different-image", "last passed in build 103", "Follows the chip", "<img src=x"):
        assert said in card.inner_text()
    assert card.locator("img").count() == 2
    assert "9400 may be called verified" in page.inner_text("#support")
    assert page.locator("#grid img").count() == 2
    assert page.locator("#phones .lane rect").count() == 4
    assert "free 5998 to 6000 MB" in page.inner_text("#phones")
    assert "default-src 'none'" in page.get_attribute("meta[http-equiv]", "content")


def test_a_cell_opens_with_its_evidence_and_commands(results, page, show):
    show(results)
    page.click("#grid .mark.failed")
    page.locator("input[type=range]").fill("20")
    assert "80%" in page.get_attribute(".slider img + img", "style")
    page.wait_for_selector("dialog img[alt='heat map']")
    widths = page.locator("dialog img").evaluate_all("all => all.map(one => one.naturalWidth)")
    assert widths == [64] * 5
    for said in ("<b>Fatal signal 11</b>", "onerror=alert(1)", "download", "skin 30.0 to 32.0"):
        assert said in page.inner_text("dialog")
    assert page.get_attribute("text=log #1.txt", "href") == "./cells/log%20%231.txt"
    approve, rerun = map(shlex.split, page.locator(".command pre").all_inner_texts())
    assert rerun == ["pytest", node("9500"), *OPTIONS]
    assert approve[4:] == [OPTIONS[0], "--chip", "9500", "--image", "00000000", "--for-chip"]
    page.keyboard.press("Escape")
    page.wait_for_url("**#run")
    page.click("#grid .mark.failed")
    page.wait_for_selector("dialog[open]")


def test_two_thousand_cells_stay_small_and_can_be_searched(tmp_path, page, show):
    shared = [image(actual=save(tmp_path, "good.png", png("red")))]
    cells = [cell(chip, row=f"r{n}", images=shared) for n in range(334) for chip in CHIPS]
    cells[-1] = cell("8300", "failed", "r333", images=[failed_image(tmp_path)])
    write_reports(summary(cells), tmp_path)
    assert (tmp_path / "report.html").read_text().count("data:image/") == 3
    show(tmp_path)
    marks = page.locator("#grid .mark")
    assert marks.count() == 600 and page.locator("#grid th[scope=row]").first.inner_text() == "r333"
    page.click("#more")
    assert marks.count() == 1200
    page.fill("#search", "r299[")
    assert marks.count() == 6
    page.click("text=Show in the grid")
    page.select_option("#chip", "8300")
    assert marks.count() == 1 and "flat-image" in marks.inner_text()
    marks.click()
    page.wait_for_selector(".slider")
    assert page.locator(".command").count() == 1, "a broken image has no approve command"


def test_embedded_pictures_are_bounded(tmp_path):
    dice, names = random.Random(1), [f"{n}.png" for n in range(40)]
    for name in names:
        Image.frombytes("RGB", (200, 200), dice.randbytes(120_000)).save(tmp_path / name)
    pictures = Pictures(tmp_path)
    assert list(pictures.add(names, side=128, budget=1000)) == names[:16]
    assert max(map(len, pictures.uris)) < 16_000


def test_allure_ids_follow_the_chip_and_not_the_phone_or_the_build(tmp_path):
    def ids(name, *cells, **fields):
        write_reports(summary(list(cells), **fields), tmp_path / name)
        files = (tmp_path / name).glob("allure-results/*-result.json")
        return {json.loads(file.read_text())["historyId"] for file in files}

    first = ids("a", cell("9500"), cell("9400"))
    assert len(first) == 2
    assert ids("b", cell("9500", "failed", phone="twin"), cell("9400"), code=105) == first
    assert ids("c", cell("9500"), virtual=True).isdisjoint(first)


def test_the_allure_cli_renders_the_results(results, tmp_path, page):
    source, out = results / "allure-results", tmp_path / "out"
    command = [tool("allure"), "awesome", source, "--config", source / "allurerc.json", "-o", out]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, timeout=300)
    stats = json.loads((out / "summary.json").read_text())["stats"]
    counted = {name: stats[name] for name in ("total", "passed", "failed", "broken", "retries")}
    assert counted == {"total": 5, "passed": 3, "failed": 1, "broken": 1, "retries": 1}
    nodes = json.loads((out / "widgets/categories.json").read_text())["nodes"].values()
    categories = {one["name"] for one in nodes if one["type"] == "category"}
    assert categories == {"different-image", "phone-lost (not-tested)"}
    rendered = [json.loads(file.read_text()) for file in out.glob("data/test-results/*.json")]
    (failed,) = [one for one in rendered if one["status"] == "failed"]
    assert {p["name"]: p["value"] for p in failed["parameters"]}["chip"] == "9500"

    def serve(route):
        file = out / urlsplit(route.request.url).path.lstrip("/")
        return route.fulfill(path=file) if file.is_file() else route.fulfill(status=404)

    page.route("**/*", serve)
    page.goto("http://127.0.0.1/index.html")
    page.wait_for_selector(f"text={'m' * 64}")
    page.goto(f"http://127.0.0.1/index.html#{failed['id']}")
    for shown in ("fresh install", "logcat", "golden diff"):
        page.wait_for_selector(f"text={shown}")
    page.click("text=golden diff")
    page.wait_for_selector("img[src^='data:image/png']")

"""`report.html` and the Allure report, as a real browser shows them."""

# ruff: noqa: F811 (the fixtures are imported)

import json
import random
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from PIL import Image
from support.chromium import browser, expect, fits  # noqa: F401
from support.every_state import DECIDING, OPTIONS, every_state
from support.summaries import CHIPS, cell, failed_image, image, node, png, save, summary, tool

from farm.report.embed import Pictures
from farm.report.write import write_reports
from farm.results.migrate import with_ledger
from farm.results.store import read_summary

both_widths = pytest.mark.parametrize("width", [1280, 390])


@pytest.fixture
def page(browser):
    page = browser.new_page(offline=True)
    yield page
    page.close()


@pytest.fixture
def show(page):
    """Opens a report, and allows it no error, no pop-up and no request outside its folder."""
    trouble = []

    def open_report(folder, address="", width=1280):
        page.on("request", lambda r: r.url.startswith(folder.as_uri()) or trouble.append(r.url))
        page.set_viewport_size({"width": width, "height": 800})
        page.goto((folder / "report.html").as_uri() + address)

    page.on("console", lambda said: "FILE_NOT_FOUND" in said.text or trouble.append(said.text))
    page.on("pageerror", lambda error: trouble.append(error.message))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    yield open_report
    assert trouble == []


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return every_state(tmp_path_factory.mktemp("results"))


@both_widths
def test_the_first_screen_has_the_fault_and_its_fix(results, page, show, expect, width):
    show(results, width=width)
    assert page.inner_text("h1") == "Build 104 failed"
    card = page.locator(".fault").first
    for said in ("last passed in build 103", "depends on the chip", "<img src=x", "First wrong"):
        assert said in card.inner_text()
    assert card.locator("mark").inner_text() == " ".join(DECIDING.split())
    assert page.locator("main > *").first.get_attribute("id") == "ledger"
    assert "`" not in page.inner_text("main").replace("`a|b`", ""), "only the app's own"
    expect(card.locator("dd.fix")).to_be_in_viewport(ratio=1)
    assert card.locator("img").count() == 2 and fits(page)
    kinds = page.locator(".fault .extent .pill").all_inner_texts()
    assert kinds[1:] == [
        "phone-lost: not tested",
        "rate-limited: not tested",
        "native-crash: excused",
    ]
    assert "Pixels changed since build 103" in page.inner_text("#remarks")
    assert "default-src 'none'" in page.get_attribute("meta[http-equiv]", "content")


@pytest.mark.parametrize("virtual", [False, True])
def test_a_chip_that_failed_never_looks_like_one_that_passed(tmp_path, page, show, virtual):
    cells = [
        cell("9500", "failed"),
        cell("9400", check="images", images=[image()]),
        cell("8400", "not-tested"),
    ]
    cells += [cell("8350", "failed", excused="known"), cell("9500", row="test_other")]
    cells[0].images = [image(passed=False, cause="flat")]
    write_reports(with_ledger(summary(cells, virtual=virtual)), tmp_path)
    show(tmp_path)
    pills = page.locator("#support a.pill")
    assert pills.all_inner_texts() == ["✕ 1 failed", "✓ 1 passed", "! 1 not tested", "~ 1 excused"]
    colours = pills.evaluate_all("all => all.map(one => getComputedStyle(one).backgroundColor)")
    assert len(set(colours)) == 4
    assert page.locator("#tiles .pill.failed").count() == 1
    statuses = [] if virtual else ["failing", "verified", "not verified", "failing"]
    assert page.locator("#support .status").all_inner_texts() == statuses
    assert f"{'No chip' if virtual else 9400} may be called verified" in page.inner_text("#support")


@both_widths
def test_the_gallery_shows_whole_pictures_and_compares_passed_ones(
    results, page, show, expect, width
):
    show(results, width=width)
    names = page.locator("#tiles b").all_inner_texts()
    assert names == ["Golden", "✕ 9500", "✓ 9400", "✓ 9400plus", "8400", "8350", "8300"]
    box = page.locator("#tiles img").first.bounding_box()
    assert box["width"] >= (256 if width > 900 else 150)
    assert box["width"] / box["height"] == pytest.approx(64 / 48, rel=0.03)
    page.click("#tiles >> text=9400plus")
    pictures = page.locator("dialog img").evaluate_all("all => all.map(one => one.alt)")
    assert pictures == ["this image", "golden", "heat map", "golden", "this image"]
    expect(page.locator(".slider")).to_be_in_viewport(ratio=1)
    for said in (
        "compared loosely",
        "24.1 dB",
        "changed since build 103",
        "--image 9400plus:dddddddd:",
        "96+",
    ):
        assert said in page.inner_text("dialog")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("dialog")).to_contain_text("Every pixel is the same")
    page.click("#close")
    page.click("#next")
    expect(page.locator("#asked")).to_contain_text("large")
    page.reload()
    assert "large" in page.inner_text("#asked") and page.is_disabled("#next")
    page.click("#previous")
    assert "small" in page.inner_text("#asked")


@both_widths
def test_a_cell_has_its_proof_first_and_all_its_evidence(results, page, show, expect, width):
    show(results, "#cell-0", width)
    page.wait_for_selector("dialog video")
    assert page.locator("dialog .body > *").first.inner_text().startswith("different-image: </scr")
    assert page.locator("dialog mark").all_inner_texts() == [DECIDING] * 2
    page.locator(".log").scroll_into_view_if_needed()
    expect(page.locator(".log mark")).to_be_in_viewport()
    expect(page.locator("#close")).to_be_in_viewport(ratio=1)
    assert fits(page, "dialog .body")
    figures = [row.split("\t")[:3] for row in page.locator(".figures tr").all_inner_texts()]
    assert figures[1:] == [
        ["PSNR", "11.5 dB", "none"],
        ["Likeness", "0.2 ✕", "at least 0.65"],
        ["cast", "3", "none"],
    ]
    charts = page.locator("dialog .chart figcaption").all_inner_texts()
    assert len(charts) == 2 and "error by step" in charts[0] and charts[1] == "Free memory, MB"
    assert "dit0 out: error 90%, limit 5%" in page.text_content("dialog .marked")
    for said in ("30 °C", "limit of out", "2080 MB", "first copy /builds/app.apk"):
        assert said in page.inner_text("dialog")
    assert page.locator("dialog img[alt=screenshot]").count() == 1
    assert page.get_attribute("text=log #1.txt", "href") == "./cells/log%20%231.txt"
    approve, rerun = map(shlex.split, page.locator("dialog .command pre").all_inner_texts())
    assert rerun == ["pytest", node("9500"), *OPTIONS]
    assert approve[:3] == ["farm", "golden", "approve"] and approve[-1].startswith("9500:ffffffff:")
    assert "its error is 90%, and it was allowed 5%" in page.inner_text("dialog")

    slider = page.locator(".slider")
    slider.scroll_into_view_if_needed()
    box = slider.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 5, box["y"] + 30)
    page.mouse.up()
    assert slider.get_attribute("aria-valuenow") == "20"
    clip = page.eval_on_selector(".slider img + img", "top => getComputedStyle(top).clipPath")
    assert "80%" in clip
    for key, at in (("End", "100"), ("Home", "0")):
        slider.press(key)
        assert slider.get_attribute("aria-valuenow") == at


def test_cells_of_every_state_say_what_happened(results, page, show, expect):
    show(results)
    marks = [" ".join(text.split()) for text in page.locator("#grid .mark").all_inner_texts()]
    states = ["✓ passed, retried", "✓ passed, flaky", "! not tested", "~ excused", "- skipped"]
    assert marks[:6] == ["✕ different-image", *states]
    page.click("#grid >> text=retried")
    for said in ("phone-lost · 9400-b", "Flaky: it has both", "it ended not-tested", "until May"):
        expect(page.locator("dialog")).to_contain_text(said)
        headings = page.locator("dialog h2").all_text_contents()
        page.click("dialog [aria-label=Next]")
    assert headings == ["Rerun"], "a black screenshot and an empty log are left out"


def test_filters_find_every_cell_and_survive_back_and_reload(results, page, show, expect):
    show(results)
    found = page.locator("#grid .mark, #preflight a")
    for pill in page.locator("#counts a").all():
        pill.click()
        expect(found).to_have_count(int(pill.inner_text().split()[0]))
        assert page.inner_text("#shown").endswith(f"of 50 cells: {pill.inner_text()}")
    page.click("#clear")
    for name, value, count in [
        ("cause", "rate-limited", 1),
        ("tier", "large", 3),
        ("state", "flaky", 1),
    ]:
        page.select_option(f"#{name}", value)
        assert found.count() == count
        page.go_back()
        expect(found).to_have_count(50)
    page.select_option("#chip", "9400")
    page.locator("#search").press_sequentially("more[3")
    page.reload()
    assert (found.count(), page.input_value("#search")) == (11, "more[3")
    page.go_back()
    expect(found).to_have_count(42)
    assert (page.input_value("#chip"), page.input_value("#search")) == ("9400", "")
    page.locator(".fault >> text=Show its cell").first.click()
    assert found.count() == 1
    page.click("#clear")
    for words, count in (("red house", 5), ("8400-a", 1), ("not tested", 2)):
        page.fill("#search", words)
        assert found.count() == count
    page.click("#support a.failed")
    assert found.count() == 1
    page.goto("about:blank")
    show(results, "#request=1")
    expect(page.locator("#gallery h2")).to_be_in_viewport()


@both_widths
def test_the_chips_names_stay_in_view(results, page, show, expect, width):
    show(results, width=width)
    page.locator("#grid .mark").last.scroll_into_view_if_needed()
    expect(page.locator("#grid .mark").first).not_to_be_in_viewport()
    for name in page.locator("#grid th[scope=col]").all():
        expect(name).to_be_in_viewport(ratio=0.9)


def test_the_dialog_survives_real_hands_and_leaves_no_history(results, page, show, expect):
    show(results)
    dialog, failed = page.locator("dialog"), page.locator("#grid .mark.failed")
    failed.dblclick()
    expect(dialog).to_be_visible()
    scrolled, words = page.evaluate("scrollY"), page.locator("dialog .said").first.bounding_box()
    page.mouse.move(words["x"] + 200, words["y"] + 10)
    page.mouse.down()
    page.mouse.move(3, words["y"] + 10)
    page.mouse.up()
    page.mouse.wheel(0, 500)
    page.evaluate("new Promise(done => setTimeout(done, 300))")
    assert dialog.is_visible() and page.evaluate("scrollY") == scrolled
    for close in (
        lambda: page.dblclick("#close"),
        lambda: page.keyboard.press("Escape"),
        lambda: page.mouse.click(3, 300),
        page.go_back,
    ):
        page.click("dialog [aria-label=Next]")
        close()
        page.wait_for_url(re.compile(r"report\.html$"))
        expect(dialog).to_be_hidden()
        assert page.evaluate("scrollY") == scrolled
        failed.click()
    page.reload()
    page.click("#close")
    expect(dialog).to_be_hidden()
    page.go_back()
    assert page.url == "about:blank", "one Back leaves the page"


def test_time_and_memory_are_shown_for_each_chip_and_over_builds(results, page, show):
    show(results)
    first, second = page.locator(".spent").all_inner_texts()[:2]
    assert (
        "downloading 1.5 s · other 0.50 s" in first and "2080 MB app peak (PSS) + 512 MB" in first
    )
    assert "retried 4.0 s" in second and "not measured" in second
    titles = page.locator("#trend-charts figcaption").all_inner_texts()
    assert titles == ["One image of 8 steps, s", "The app's peak memory (PSS), MB"]
    hints = page.locator("#trend-charts circle").all_text_contents()
    assert len(hints) == 12 and re.fullmatch(r"9500, 104 \(\w+\): 9 s", hints[2])


def test_a_page_without_its_own_folder_says_so(results, tmp_path, page, show, expect):
    write_reports(summary([cell(images=[failed_image(tmp_path)])]), tmp_path)
    show(tmp_path)
    page.wait_for_selector("body[data-folder=true]")
    assert page.is_hidden("#alone")
    shutil.copy(results / "report.html", tmp_path)  # beside another run's evidence
    page.reload()
    expect(page.locator("#alone")).to_be_visible()
    page.click("#grid .mark.failed")
    assert page.locator("dialog a[href^='./'], dialog video").count() == 0
    assert page.locator("dialog img[src^='data:']").count() == 6


def test_the_last_releases_results_still_render(tmp_path, page, show):
    stored = Path(__file__).parents[1] / "formats/release-1/results"
    folder = Path(shutil.copytree(stored, tmp_path / "results"))
    write_reports(read_summary(folder), folder)
    show(folder)
    page.click("text=Open the evidence")
    assert "flat-image" in page.inner_text("dialog") and page.locator(".slider").count() == 1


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
    page.click("text=Show its cell")
    marks.click()
    assert page.locator(".slider").count() == 1


def test_embedded_pictures_are_bounded(tmp_path):
    dice, names = random.Random(1), [f"{n}.png" for n in range(40)]
    for name in names:
        Image.frombytes("RGB", (200, 200), dice.randbytes(120_000)).save(tmp_path / name)
    pictures = Pictures(tmp_path)
    pictures.add(names, side=128, budget=1000)
    assert list(pictures.places) == names[:16] and max(map(len, pictures.uris)) < 16_000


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
    assert counted == {"total": 50, "passed": 45, "failed": 1, "broken": 2, "retries": 1}
    nodes = json.loads((out / "widgets/categories.json").read_text())["nodes"].values()
    categories = {one["name"] for one in nodes if one["type"] == "category"}
    assert categories >= {"different-image", "phone-lost (not-tested)", "rate-limited (not-tested)"}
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

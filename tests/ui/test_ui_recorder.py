"""`farm ui record` in a real browser: from `farm init` to judged images, with no YAML typed."""

import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest
from support.driving import run, suites
from support.summaries import tool

from farm.demo import published
from farm.demo.builds import Flaw, make_build
from farm.demo.host import ModelHost
from farm.demo.incidents import INCIDENTS
from farm.demo.phones.launch import VirtualFarm
from farm.matrix.load import load_matrix


class Recorder:
    """What a person does on the page. Buttons are found by what they do, in any language."""

    def __init__(self, page):
        self.page = page

    def press(self, do):
        self.page.locator(f"[data-do={do}]").click()
        self._settle()

    def click(self, words, tool="tap", nth=0, where="controls"):
        self.page.locator(f"#tools [value={tool}]").check()
        self.page.locator(f"#{where} button:enabled", has_text=words).nth(nth).click()
        self._settle()

    def wait_for(self, words):
        self.page.locator("#controls button", has_text=words).wait_for()

    def steps(self, name):
        return self.page.locator(f"#{name} li").all_inner_texts()

    def _settle(self):
        self.page.locator("body:not(.busy)").wait_for()
        assert self.page.locator("#problem").inner_text() == ""


@pytest.fixture(scope="module")
def browser():
    chromium = tool("chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=chromium, args=[rules])


@contextmanager
def new_project(folder, face, monkeypatch):
    published.write_model(model := folder / "published")
    apk = make_build(folder / "app.apk", 104)
    with ModelHost(model) as host:
        env = {"DEMO_HOST": host.url, "FACE": face}
        with VirtualFarm(["9400"], apps="support.painters:APPS", env=env) as farm:
            monkeypatch.delenv("ADB_SERVER_SOCKET", raising=False)
            monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", farm.address.rpartition(":")[2])
            assert "farm ui record" in run(folder, "farm", "init", "--apk", apk, "p").stdout
            yield folder / "p"


@contextmanager
def recording(project, browser):
    argv = [sys.executable, "-u", "-m", "farm", "ui", "record", "--no-browser"]
    with subprocess.Popen(argv, cwd=project, stdout=subprocess.PIPE, text=True) as command:
        page, trouble = browser.new_page(), []
        try:
            url = re.search(r"http://[\w.:/-]+", command.stdout.readline())[0]
            with pytest.raises(HTTPError, match="403"):
                urlopen(re.sub(r"[^/]+/$", "guess/state", url))
            page.set_default_timeout(180_000)
            page.on("dialog", lambda dialog: trouble.append(dialog.message))
            page.on("pageerror", trouble.append)
            page.goto(url)
            yield Recorder(page)
            page.locator("#saved img").first.wait_for()
            page.screenshot(path="/tmp/team/home/screens/shot.png")
            page.locator("[data-do=close]").click()
            assert (command.wait(60), trouble) == (0, [])
        finally:
            page.close()
            command.terminate()


def check_runs(project, tier):
    """A healthy build's image is judged, and a build with both headline bugs fails on each."""
    folder, image = project.parent, "(agrees_with_golden and 12steps)"
    found = suites(project, "--tier", tier, "-k", image)
    assert found == {"image_agrees_with_golden": "no-golden"}
    make_build(folder / "app.apk", 105, [Flaw.ONE_STEP_TABLE])
    shutil.copyfile(*(folder / "published" / path for path in INCIDENTS["int16-table"].misplaced))
    assert suites(project, "--tier", tier, "-k", f"{image} or count_is_offered") == {
        "image_agrees_with_golden": "flat-image",
        "every_step_count_is_offered": "missing-step-table",
    }


def test_a_chinese_compose_app(tmp_path, browser, monkeypatch):
    monkeypatch.setenv("LANGUAGE", "zh_CN")
    with new_project(tmp_path, "chinese", monkeypatch) as project:
        before = (project / "device_matrix.yaml").read_text()
        with recording(project, browser) as person:
            person.click("onerror=alert(1)")
            person.click("下载模型", where="boxes")
            person.click("高清", "tier")
            person.click("EditText", "prompt")
            person.click("高级设置")
            person.click("完成")
            person.press("undo")
            assert person.steps("generate")[-1] == 'tap: "高级设置"'
            person.press("replay")
            person.click("SeekBar", "steps")
            person.click("种子", "seed")
            person.click("完成")
            person.click("生成")
            person.click("保存")
            person.press("save")
        matrix = load_matrix(project / "device_matrix.yaml")
        print(after := matrix.path.read_text())
        comments = [words for words in re.findall("# .*", before) if "TODO:" not in words]
        assert [words for words in comments if words not in after] == []
        assert (matrix.app.ui.images, matrix.model.steps) == (
            "/sdcard/Pictures/画图",
            (*range(6, 13),),
        )
        assert list(matrix.app.ui.labels.values()) == ["高清", "快速 W8A16"]
        assert [tier.precision for tier in matrix.model.tiers.values()] == ["fp16", "w8a16"]
        assert matrix.app.ui.progress
        check_runs(project, next(iter(matrix.model.tiers)))


def test_a_flutter_app(tmp_path, browser, monkeypatch):
    with new_project(tmp_path, "flutter", monkeypatch) as project:
        with recording(project, browser) as person:
            person.click("Get the model")
            person.click("Prompt", "prompt")
            person.click("Square", "tier")
            person.click("SeekBar", "steps")
            person.click("Seed", "seed")
            person.click("Generate")
            person.wait_for("Saved to the gallery")
            person.press("save")
        matrix = load_matrix(project / "device_matrix.yaml")
        print(matrix.path.read_text())
        sizes = {name: str(tier.size) for name, tier in matrix.model.tiers.items()}
        assert sizes == {"square": "128x128", "tall": "96x128"}
        check_runs(project, "square")

"""`farm support`: from runs and users' reports to a published list, and back."""

import json
import re
import shutil
import sqlite3
import threading
import time
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml
from support.summaries import T0, cell, image, planned, summary
from typer.testing import CliRunner

from farm.cli.commands import app
from farm.errors import FarmError
from farm.history.store import History
from farm.matrix.load import load_matrix
from farm.model.lock import read_lock
from farm.results.claims import ClaimRecord

TIERS = ["small", "large"]
DOCS = (Path(__file__).parents[2] / "docs/support.md").read_text()
DOCUMENTED_TEMPLATE = re.search(r"```jinja\n(.*?)```", DOCS, re.DOTALL)[1]
DOCUMENTED_SETTINGS = yaml.safe_load(re.search(r"```yaml\n(.*?)```", DOCS, re.DOTALL)[1])
EACH = "{% for id, chip in chips.items() %}"
FORMATS = {
    "ours": None,
    "app.json.j2": DOCUMENTED_TEMPLATE,
    "platforms.json": "{ " + EACH
    + '"{{ chip.platform | upper }}": {{ chip.status == "verified" }}{{ "," if not loop.last }}'
    + "{% endfor %} }",
    "allowed.yaml": "date: {{ date }}\nallowed:\n" + EACH
    + "{% if chip.status == 'verified' %}\n  - {{ chip.name }}\n{% endif %}{% endfor %}",
    "list.csv": "chip,tier,state,build\n" + EACH + "{% for name, t in chip.tiers.items() %}"
    + "{{ id }},{{ name }},"
    + "{{ {'verified': '可用', 'failing': '不可用', 'untested': '未知'}[t.status] }}"
    + ",{{ t.build.version_code if t.build }}\n{% endfor %}{% endfor %}",
}  # fmt: skip


class Farm:
    def __init__(self):
        Path("conftest.py").write_text('FARM_MATRIX = "device_matrix.yaml"\n')
        self.configure()

    def configure(self, weights="a", **top):
        asset = {"path": "unet.bin", "bytes": 1, "sha256": weights * 64}
        Path("lock.json").write_text(json.dumps({"format": 1, "assets": [asset]}))
        tiers = {name: {"size": 128} for name in TIERS}
        settings = {
            "app": {"driver": "own:Driver", "apk": "app.apk"},
            "model": {"tiers": tiers, "steps": [8], "prompts": ["a cat"], "lock": "lock.json"},
            "chips": {"9500": {}, "9400": {}, "8400": {}},
        }
        Path("device_matrix.yaml").write_text(yaml.safe_dump(settings | top, sort_keys=False))
        self.matrix = load_matrix(Path("device_matrix.yaml"))

    def run(self, code, days_ago, chips=("9500",), failed=(), extra=(), claim="proved", **fields):
        cells = [
            cell(chip, "failed" if (chip, tier) in failed else "passed", tier, tier=tier)
            for chip in chips
            for tier in TIERS
        ]
        for one in cells:
            one.test = f"suites/test_images.py::test_image[chip_{one.chip}-{one.tier}]"
            one.images = [image(one.outcome == "passed", one.tier)]
        fields = {"model": read_lock(self.matrix).model_hash, "tiers": TIERS} | fields
        fields["ledger"] = [ClaimRecord(claim="steps", state=claim)]
        run = summary([*cells, *extra], code, time.time() - T0 - days_ago * 86400, **fields)
        assert History(self.matrix.state).record(run) == ""
        return run

    def support(self, *args, code=0):
        result = CliRunner().invoke(app, ["support", *args])
        if isinstance(result.exception, FarmError):
            assert result.exception.exit_code == code, result.exception
            return str(result.exception)
        assert result.exit_code == code, (result.output, result.exception)
        return result.stdout

    def tiers(self, chip="9500"):
        return json.loads(self.support("--json"))["chips"][chip]["tiers"]

    def statuses(self, chip="9500"):
        return " ".join(tier["status"] for tier in self.tiers(chip).values())


@pytest.fixture
def farm(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Farm()


@pytest.fixture
def published(tmp_path):
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def write_reports(folder):
    """Thirty files: 27 different reports, two repeats and one that is no text."""
    folder.mkdir()
    crash = (
        "ro.board.platform={0}\n10-01 12:00:{1:02}.000  200  201 F libc    : Fatal signal 11"
        " (SIGSEGV), code 1 (SEGV_MAPERR), fault addr 0x0 in tid 201 (paint), pid 200"
        " (com.example.app)\n"
    )
    for n in range(10):
        text = (
            f"芯片：MT6993\n版本号：{100 + n}\n已加载：libneuronusdk_adapter.mtk.so\n"
            "Neuron 版本：8.2.26\n设备数：0\n"
        )
        (folder / f"自检{n}.txt").write_bytes(text.encode("gb18030" if n % 2 else "utf-8"))
    for n in range(8):
        (folder / f"crash{n}.log").write_text(crash.format("mt6899", n))
    for n in range(5):
        (folder / f"other{n}.log").write_text(crash.format("mt6878", n))
    for n in range(4):
        (folder / f"mail{n}.txt").write_text(f'It is slow, {n} minutes! "</script>{{{{ 1 }}}}')
    for n in range(2):
        (folder / f"again{n}.log").write_text(crash.format("mt6899", 0))
    (folder / "photo.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(range(256)))
    assert len(list(folder.iterdir())) == 30


def test_thirty_reports_and_three_runs_become_a_published_list(farm, published):
    write_reports(Path("user-reports"))
    Path("support.json.j2").write_text(DOCUMENTED_TEMPLATE)
    farm.configure(**DOCUMENTED_SETTINGS)
    farm.run(101, 9, ["9500", "9400"])
    farm.run(102, 5, ["9400"], firmware="fw2")
    farm.support("--output", "old.json")
    farm.run(103, 1, ["9500"], failed=[("9500", "large")])

    chips = json.loads(farm.support("--json", "--output", "new.json"))["chips"]
    assert {chip: entry["status"] for chip, entry in chips.items()} == {
        "9500": "failing", "9400": "verified", "8400": "untested", "8300": "failing",
    }  # fmt: skip
    proof = chips["9400"]["tiers"]["small"]
    assert (proof["build"]["version_code"], proof["firmware"], proof["age_days"]) == (102, "fw2", 5)
    assert chips["9500"]["reported"]["causes"] == {"wrong-adapter": 10}
    assert chips["9500"]["tiers"]["small"]["status"] == "verified"
    assert "8 native-crash" in farm.support() and "</script>" not in json.dumps(chips)

    assert "up to date" in farm.support("--check", f"{published}/new.json")
    said = farm.support("--check", f"{published}/old.json", code=1)
    assert re.search(r'^-\s+"large": "ok",\n\+\s+"large": "broken"', said, re.MULTILINE)
    assert "404" in farm.support("--check", f"{published}/absent.json?token=x", code=75)


@pytest.mark.parametrize("name", FORMATS)
def test_a_published_list_is_right_until_a_status_changes(farm, name, monkeypatch):
    options = ["--template", name] if FORMATS[name] else []
    Path(name).write_text(FORMATS[name] or "")
    farm.run(101, 9, ["9500", "9400"])
    farm.support("--output", "list", *options)
    Path("list").write_text(Path("list").read_text(), "utf-16", newline="\r\n")
    later = time.time() + 2.5 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    assert "up to date" in farm.support("--check", "list", *options)
    farm.run(104, 3, failed=[("9500", "small")])
    assert re.search(
        "^-.*(9500|6993|ok|true)", farm.support("--check", "list", *options, code=1), re.M
    )
    farm.support("--output", "list", *options)
    assert "up to date" in farm.support("--check", "list", *options)


def test_a_newer_build_alone_does_not_outdate_a_list_in_our_own_format(farm):
    farm.run(101, 9)
    farm.support("--output", "list")
    farm.run(102, 5)
    assert "up to date" in farm.support("--check", "list")
    farm.run(103, 4, ["8400"])
    assert "+8400, small: verified" in farm.support("--check", "list", code=1)


@pytest.mark.parametrize(
    "text",
    ["verified: 9400, 9500", '{"chips": {"9500": "verified"}}', '{"chips": {}}', "<html>", ""],
)
def test_no_other_text_passes_for_the_list(farm, text):
    farm.run(101, 1, failed=[("9500", "small")])
    Path("list").write_text(text)
    assert "+9500, small: failing" in farm.support("--check", "list", code=1)


def test_a_new_model_an_old_result_or_a_need_for_pins_makes_a_tier_untested(farm):
    farm.run(101, 10, failed=[("9500", "large")])
    assert farm.statuses() == "verified failing"
    for change, said in [({"weights": "b"}, "model"), ({"support": {"max_age": "7d"}}, "7 days")]:
        farm.configure(**change)
        assert farm.statuses() == "untested untested"
        assert [(t["was"], said in t["reason"]) for t in farm.tiers().values()] == [
            ("verified", True), ("failing", True),
        ]  # fmt: skip
    farm.configure(pin_goldens=True)
    assert farm.statuses() == "untested failing"


def test_a_failure_stands_until_its_own_test_passes_on_another_build(farm):
    def cold(outcome):
        return {"extra": [cell(outcome=outcome, row="cold", tier="large")], "profile": "nightly"}

    farm.run(101, 9, **cold("failed"))
    farm.run(102, 8)
    farm.run(100, 7, **cold("passed"))
    farm.run(103, 6, virtual=True, **cold("passed"))
    assert farm.statuses() == "verified failing"
    farm.run(101, 5, **cold("passed"))
    assert "both failed" in farm.tiers()["large"]["reason"]
    farm.run(104, 4, **cold("passed"))
    farm.run(99, 3, failed=[("9500", "small")])
    assert farm.statuses() == "verified verified"


def test_a_rerun_of_one_cell_does_not_bring_an_older_proof_back(farm):
    farm.run(101, 3)
    farm.run(102, 2, failed=[("9500", "small")])
    farm.run(103, 1, unselected=[planned("9500", "other")])
    assert farm.statuses() == "untested verified"


@pytest.mark.parametrize(
    ("outcome", "claim", "expected"),
    [
        ("skipped", "proved", "failing"),
        ("passed", "unproved", "failing"),
        ("passed", "proved", "verified"),
        (None, "proved", "verified"),
    ],
)
def test_only_a_proved_pass_or_the_tests_removal_takes_a_failure_back(
    farm, outcome, claim, expected
):
    def steps(outcome):
        cause = "missing-step-table" if outcome == "failed" else None
        return [cell(outcome=outcome, row="steps", tier="large", cause=cause)] if outcome else []

    farm.run(101, 2, extra=steps("failed"))
    farm.run(102, 1, extra=steps(outcome), claim=claim)
    assert farm.tiers()["large"]["status"] == expected


def test_a_shared_test_that_moved_to_another_chip_takes_no_failure_back(farm):
    def steps(chip, outcome, cause=None):
        return [cell(chip, outcome, "steps", tier="large", cause=cause)]

    farm.run(101, 2, ("9500", "9400"), extra=steps("9500", "failed", "missing-step-table"))
    farm.run(102, 1, ("9500", "9400"), extra=steps("9400", "passed"))
    assert (farm.statuses("9500"), farm.statuses("9400")) == (
        "verified failing",
        "verified verified",
    )


@pytest.mark.parametrize(
    ("cause", "claim", "expected"),
    [
        ("not-on-screen", "proved", "verified untested"),
        ("no-golden", "proved", "verified verified"),
        ("no-golden", "failed", "untested untested"),
    ],
)
def test_a_later_failure_of_the_app_ends_an_older_proof(farm, cause, claim, expected):
    farm.run(101, 3)
    farm.run(102, 2, extra=[cell("9500", "failed", "own", cause, tier="large")], claim=claim)
    assert farm.statuses() == expected
    farm.run(103, 1)
    assert farm.statuses() == "verified verified"


def test_mistakes_are_named_and_leave_the_last_list_alone(farm):
    assert "no history" in farm.support(code=4)
    farm.run(101, 1)
    Path("list").write_text("old")
    for text, said in [
        ("\n{{ chps }}", "t.json:2"),
        ("{% if %}", "t.json:1"),
        ("[1,]", "not give"),
    ]:
        Path("t.json").write_text(text)
        assert said in farm.support("--template=t.json", "--output=list", code=4)
    assert Path("list").read_text() == "old"
    farm.configure(support={"failing": [{"chip": "95000", "reason": "x"}]})
    assert re.search(r"yaml:\d+: no chip is called", farm.support(code=4))


def test_failures_that_the_oldest_history_holds_mark_every_tier(farm):
    stored = Path(__file__).parents[1] / "formats/release-1/state/history.sqlite"
    farm.matrix.state.mkdir()
    with closing(sqlite3.connect(shutil.copy(stored, farm.matrix.state))) as db, db:
        db.execute("UPDATE runs SET virtual = 0, model = '', started = ?", [time.time()])
    assert farm.statuses() == "failing failing"

"""Whole runs with an app that tells the farm almost nothing."""

import shutil
from pathlib import Path

import pytest
from support.runs import Project, phone_of
from support.summaries import farm

from farm.demo.builds import Flaw, make_build

MATRIX = """\
virtual: true
app: {apk: demo/app-104.apk, driver: "painter:Painter"}
model:
  tiers: {square-fp16: {size: 128x128, precision: fp16}}
  steps: [6, 7, 8, 12]
  graphs: [dit, vae]
  prompts: [{text: a red house by day, seed: 7}]
chips: {"9500": {}}
"""
SECOND_TIER = {"tiers": {"square-w8a16": {"size": "128x128", "precision": "w8a16"}}}


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    shutil.copytree(project.folder / "golden", project.folder / "pictures")
    shutil.copy(Path(__file__).with_name("painter.py"), project.folder)
    project.write("device_matrix.yaml", MATRIX)
    return project


def run(project, *args, bug=""):
    (project.folder / "drawn.txt").write_text("")
    return project.run("-n0", *args, env={"BUG": bug})


def drawn(project):
    return [line.split(" ", 3) for line in (project.folder / "drawn.txt").read_text().splitlines()]


def rows(outcome, state):
    found = (row for row in outcome.summary["ledger"] if row["state"] == state)
    return [(row["claim"], row["steps"] or row["part"]) for row in found if not row["left_out"]]


def test_a_request_is_shown_once_and_again_when_the_driver_or_the_picture_changes(project):
    def shows_it():
        return len({(seed, prompt) for *_, seed, prompt in drawn(project)}) > 1

    first = run(project).expect(0)
    assert {row["state"] for row in first.summary["ledger"]} == {"proved"} and shows_it()
    run(project).expect(0)
    assert sorted(int(steps) for _, steps, *_ in drawn(project)) == [6, 6, 6, 7, 8, 12]
    assert run(project, bug="first-prompt").causes() == {"9500": {"prompt-ignored"}}

    project.edit(app={"settings": {"changed": True}})
    assert run(project, "-k", "reaches", bug="fixed-seed").causes() == {"9500": {"seed-ignored"}}
    project.edit(app={"settings": None})
    shutil.rmtree(project.folder / "golden")
    assert "not-repeatable" in run(project, bug="own-seed").causes()["9500"]
    refused = farm("golden", "approve", cwd=project.folder)
    assert refused.returncode and "request" in refused.stdout + refused.stderr
    assert not list(project.folder.glob("golden/*/*"))


def test_a_narrowed_run_shows_the_request_again_when_the_picture_changes(project):
    shutil.rmtree(next(project.folder.glob("golden/square-fp16/a-sail*-12steps-*")))
    run(project).expect(0)
    assert (
        "seed-ignored" in run(project, "-k", "12steps", bug="another-fixed-seed").causes()["9500"]
    )
    assert farm("golden", "approve", cwd=project.folder).returncode


def test_a_profile_that_uses_no_phone_is_not_green(project):
    outcome = run(project.edit(profiles={"build": {"checks": ["preflight"]}})).expect(75)
    assert len({claim for claim, _ in rows(outcome, "unproved")}) == 5


def test_a_count_that_failed_is_drawn_until_it_passes_and_blocks_a_narrowed_approval(tmp_path):
    def build(*flaws):
        make_build(project.folder / "own.apk", 105, list(flaws))
        return "-n0", "--apk=own.apk"

    def counts(outcome):
        return {image["steps"] for cell in outcome.cells for image in cell["images"]}

    project = Project(tmp_path).only("9500")
    project.edit(model={"tiers": {"square-w8a16": None, "tall-w8a16": None}})
    broken = build(Flaw.EIGHT_FOR_SEVEN)
    project.run(*broken, "--steps=7", "-k", "7steps").expect(1)
    assert project.run(*broken).causes() == {"9500": {"steps-ignored"}}
    assert {7, 8} <= counts(project.run(*build()).expect(0))
    assert counts(project.run(*build()).expect(0)) == {6, 12}

    shutil.rmtree(project.folder / "golden")
    broken = build(Flaw.ONE_STEP_TABLE)
    project.run(*broken).expect(1)
    assert project.run(*broken, "-k", "12steps").causes() == {"9500": {"no-golden"}}
    refused = farm("golden", "approve", cwd=project.folder)
    assert refused.returncode and "`steps` is not proved" in refused.stdout


def test_a_narrowed_run_shows_the_request_before_a_first_golden(project):
    shutil.rmtree(project.folder / "golden")
    assert "seed-ignored" in run(project, "-k", "12steps", bug="fixed-seed").causes()["9500"]
    assert farm("golden", "approve", cwd=project.folder).returncode
    assert run(project, "-k", "12steps").causes() == {"9500": {"no-golden"}}
    assert not farm("golden", "approve", cwd=project.folder).returncode


@pytest.mark.parametrize(
    ("bug", "cause", "failed"),
    [
        ("no-table-7", "missing-step-table", [("steps", 7)]),
        ("eight-for-seven", "steps-ignored", [("steps", 7), ("steps", 8), ("request", "steps")]),
        ("cpu-at-8", "backend-fallback", [("npu", "")]),
        ("cpu-in-download", "backend-fallback", [("npu", "")]),
    ],
)
def test_a_fault_at_one_step_count_or_load_fails_its_claim(project, bug, cause, failed):
    outcome = run(project, bug=bug).expect(1)
    assert outcome.causes() == {"9500": {cause}} and rows(outcome, "failed") == failed


def test_a_failure_that_is_not_about_the_count_stands_but_is_no_missing_table(project):
    outcome = run(project, "-k", "works", bug="third-fails").expect(1)
    assert "missing-step-table" not in outcome.causes()["9500"]


def test_an_image_that_no_test_looks_at_is_checked(project):
    project.edit(budgets={"cpu_image": "30s"})
    assert run(project, "-k", "npu_ran", bug="flat-when-warm").causes() == {"9500": {"flat-image"}}


def test_a_decoder_that_tiers_share_is_proved_in_a_new_process(project):
    outcome = run(project.edit(model=SECOND_TIER), "-k", "npu_ran", bug="shared-decoder").expect(0)
    assert [cell["outcome"] for cell in outcome.cells] == ["passed", "passed"]


def test_an_unproved_claim_exits_75_with_its_fix_until_it_is_waived(project):
    outcome = run(project, bug="silent").expect(75)
    assert rows(outcome, "unproved") == [("npu", "")] and "cpu_image" in outcome.output
    project.edit(chips={"9500": {"waive": {"npu": "the app logs nothing"}}})
    assert "the app logs nothing" in run(project, bug="silent").expect(0).output


def test_fresh_needs_an_empty_start_and_an_arrival(project):
    only = "-k", "is_fresh or 12steps"
    assert rows(run(project, *only, bug="no-download").expect(75), "unproved") == [("fresh", "")]
    with project.phones("9500") as phones:
        phone_of(phones).push(b"table", "/sdcard/Documents/paint/steps_7.bin")
        project.edit(model={"sources": None})
        outcome = run(project, *only).expect(75)
        assert outcome.cell("is_fresh")["outcome"] == "skipped" and "steps_7.bin" in outcome.output
        assert "steps_7.bin" in farm("doctor", cwd=project.folder).stdout
        run(project.edit(app={"other_files": ["/sdcard/Documents"]}), *only).expect(0)


def test_each_tier_is_drawn_on_one_chip_and_the_plan_names_the_cheaper_way(project):
    project.edit(model=SECOND_TIER, chips={"9400": {}}, times={"image": 60, "cold_compile": 600})
    listed = project.run("--collect-only", "-q", "-k", "works").output
    assert [line.partition("[")[2] for line in listed.splitlines() if "::" in line] == [
        "chip_9500-square-fp16]",
        "chip_9400-square-w8a16]",
    ]
    plan = farm("plan", "-k", "works or agrees", cwd=project.folder).stdout
    assert "Drawing 5 step counts takes 3.0 of these" in plan and "model.step_table" in plan
    # Install 0.5, download 7, two compiles 20, three images 2.5, and 7 and 8 steps 1.25.
    assert plan.splitlines()[1].split()[-2:] == ["2", "31.2"]


def test_nightly_checks_pass_only_on_evidence(project):
    project.edit(
        app={"upgrade_from": ["demo/app-103.apk"]},
        model={"sources": ["demo://primary", "demo://fallback"]},
    )
    nightly = "--profile", "nightly", "-k"
    outcome = run(project, *nightly, "after_a_cancel or dead_source", bug="runs-on")
    assert outcome.cell("after_a_cancel")["causes"] == ["cancel-ignored"]
    assert "never asked the dead source" in outcome.cell("dead_source")["message"]
    for bug in ("compiles", "compiles-in-download"):
        outcome = run(project, *nightly, "keeps_the_compiled", bug=bug)
        assert outcome.causes() == {"9500": {"cache-miss"}}
    outcome = run(project, *nightly, "upgrade_has_every", bug="old-tables")
    assert outcome.causes() == {"9500": {"missing-step-table"}}


def test_the_next_images_wait_shows_work_that_went_on_after_a_cancel(project):
    project.write(
        "suites/conftest.py", "import farm.app.interruptions as it\nit._SILENT_SECONDS = 0.5"
    )
    outcome = run(project, "--profile=nightly", "-k", "after_a_cancel", bug="runs-on-unseen")
    assert outcome.causes() == {"9500": {"cancel-ignored"}}


def test_a_graph_that_is_not_seen_after_a_second_launch_leaves_the_npu_unproved(project):
    run(project.edit(model={"graphs": None})).expect(0)
    assert ("npu", "") in rows(run(project, bug="quiet-second-launch").expect(75), "unproved")


def test_an_odd_count_that_is_right_can_be_accepted(project):
    shutil.rmtree(next(project.folder.glob("golden/square-fp16/a-sail*-12steps-*")))
    for folder in project.folder.glob("golden/square-fp16/a-red*-7steps-*"):
        shutil.rmtree(folder)
    assert run(project, bug="two-scenes").causes() == {"9500": {"table-values"}}
    assert run(project, "--steps=6-8", bug="two-scenes").causes() == {"9500": {"no-golden"}}
    assert farm("golden", "approve", cwd=project.folder).returncode == 0
    run(project, bug="two-scenes").expect(0)


def test_what_the_matrix_cannot_prove_is_said_before_any_download(tmp_path):
    project = Project(tmp_path).only("9500")
    body = {"prompt": "{prompt}", "steps": "{steps}", "width": "{width}", "height": 128}
    route = {"path": "/generate", "result": "image", "encoding": "rgb", "body": body}
    project.edit(
        app={"driver": "http", "instrument": None, "http": {"port": 8081, "generate": route}}
    )
    outcome = project.run("-n0", "-k", "agrees and square").expect(75)
    assert {cell["outcome"] for cell in outcome.cells} == {"skipped"}
    header = outcome.output.partition("download")[0]
    for said in (header, farm("plan", cwd=project.folder).stdout):
        assert "never sends {tier}" in said and "never sends {seed}" in said


def test_a_trace_reference_that_does_not_exist_is_refused_at_the_start(project):
    project.edit(trace={"reference": "reference/{tier}"})
    outcome = run(project, "--profile", "nightly", "-k", "trace").expect(4)
    assert "reference/square-fp16" in outcome.output and "download" not in outcome.output


@pytest.mark.parametrize(("bug", "tests"), [("slow-unless-cached", "npu"), ("slow-at-6", "golden")])
def test_each_warm_image_is_timed_and_none_comes_from_a_cache(project, bug, tests):
    project.edit(budgets={"cpu_image": "2s"})
    assert run(project, "-k", tests, bug=bug).causes() == {"9500": {"backend-fallback"}}


def test_a_shared_test_runs_where_it_last_failed_and_on_every_chip_if_each_may_fail(project):
    def chips(test):
        listed = run(project, "--collect-only", "-q", "-k", test).output
        return [chip for chip in ("9500", "9400") if f"chip_{chip}" in listed]

    project.edit(chips={"9400": {}})
    assert chips("count_works") == ["9500"]
    run(project, "--chip=9400", "-k", "count_works", bug="no-table-7").expect(1)
    assert chips("count_works") == ["9500", "9400"] and chips("reaches") == ["9500"]
    known = {"known_failures": [{"cause": "out-of-memory", "expires": "2099-01-01"}]}
    project.edit(chips={"9500": known, "9400": known})
    assert chips("reaches") == ["9500", "9400"]


def test_a_left_table_and_a_reused_download_give_no_golden(project):
    shutil.rmtree(project.folder / "golden")
    with project.phones("9500") as phones:
        phone_of(phones).push(b"table", "/sdcard/Download/MyApp/steps_7.tab")
        assert ("fresh", "") in rows(run(project), "unproved")
        run(project, "--reuse")
    refused = farm("golden", "approve", cwd=project.folder)
    assert refused.returncode == 1 and "Run without `--reuse`" in refused.stdout

"""The recipes are linted, and their scripts run against a stand-in that exits as told."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml
from support.summaries import tool

CI = Path(__file__).parents[2] / "ci"
PROJECT = "my farm"


def github_step(file, job, step):
    steps = yaml.safe_load((CI / "github" / file).read_text())["jobs"][job]["steps"]
    return next(one["run"] for one in steps if one.get("id") == step)


def gitlab_script(job):
    """As a runner before 19.1 evaluates it: in a pipeline, which turns most exit codes into 1."""
    recipe = yaml.safe_load((CI / "gitlab/farm.gitlab-ci.yml").read_text())
    lines = [*recipe[".farm"]["before_script"], *recipe[job]["script"]]
    script = "\n".join(line for line in lines if ".venv" not in line)
    return f"set -o pipefail; : | eval {shlex.quote(script)}"


def start(script, stand_in, folder):
    """In a checkout whose farm project is in a subfolder, as the quick start makes it."""
    (folder / PROJECT).mkdir(exist_ok=True)
    for name in ("pytest", "farm"):
        (folder / name).write_text(f"#!/bin/sh\n{stand_in}\n")
        (folder / name).chmod(0o755)
    env = {"PATH": f"{folder}:{os.environ['PATH']}", "GITHUB_OUTPUT": folder / "output"}
    env |= {"GITHUB_WORKSPACE": folder, "CI_PROJECT_DIR": folder}
    env |= {"PROJECT": PROJECT, "APK": "app.apk", "CHIP": "9500"}
    command = ["bash", "-e", "-c", script]
    return subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True)


@pytest.mark.parametrize(
    ("job", "paths"),
    [
        (("build.yml", "phones", "test"), ["app.apk", "farm-results"]),
        (("nightly.yml", "shard", "test"), ["app.apk", "shards/9500"]),
        (("nightly.yml", "report", "merge"), ["shards/8300", "farm-results"]),
        (("nightly.yml", "graphs", "collect"), ["app.apk", "graphs"]),
        ("phones", ["app.apk", "farm-results"]),
        ("shard", ["app.apk", "shards/9500"]),
        ("nightly", ["shards/8300", "farm-results"]),
        ("graphs", ["app.apk", "graphs"]),
    ],
)
def test_a_job_runs_in_the_project_with_paths_from_the_checkout(tmp_path, job, paths):
    (tmp_path / "shards/8300").mkdir(parents=True)
    script = gitlab_script(job) if isinstance(job, str) else github_step(*job)
    with start(script, 'pwd; for word; do echo "${word#*=}"; done', tmp_path) as shell:
        folder, *words = shell.stdout.read().splitlines()
    assert folder == str(tmp_path / PROJECT)
    assert {str(tmp_path / path) for path in paths} <= set(words)


def test_actionlint_accepts_the_workflows():
    command = [tool("actionlint"), "-config-file", "actionlint.yaml", "build.yml", "nightly.yml"]
    command += (CI.parent / ".github/workflows").iterdir()
    done = subprocess.run(command, cwd=CI / "github", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    "step", [("build.yml", "phones", "test"), ("nightly.yml", "report", "merge")]
)
@pytest.mark.parametrize(("code", "status"), [(0, 0), (1, 1), (4, 4), (75, 0)])
def test_github_leaves_75_to_a_step_of_its_own(tmp_path, step, code, status):
    with start(github_step(*step), f"exit {code}", tmp_path) as shell:
        assert shell.wait(30) == status
    assert (tmp_path / "output").read_text() == f"code={code}\n"


def test_a_cancelled_github_job_lets_pytest_finish(tmp_path):
    stand_in = "trap 'echo released; exit 2' TERM; sleep 0.3; echo up; "
    stand_in += "for n in $(seq 99); do sleep 0.1; done"
    with start(github_step("build.yml", "phones", "test"), stand_in, tmp_path) as shell:
        assert shell.stdout.readline() == "up\n"
        shell.terminate()
        assert shell.stdout.read() == "released\n"
        assert shell.wait(30) != 0


@pytest.mark.parametrize("job", ["phones", "shard", "nightly", "graphs"])
@pytest.mark.parametrize("code", [0, 1, 4, 75])
def test_gitlab_keeps_the_exit_code(tmp_path, job, code):
    with start(gitlab_script(job), f"exit {code}", tmp_path) as shell:
        assert ("Not tested" in shell.stdout.read()) == ((job, code) == ("phones", 75))
        assert shell.wait(30) == code


def test_the_old_runner_does_lose_a_bare_commands_code(tmp_path):
    with start(gitlab_script("nightly").replace('|| exit "$?"', ""), "exit 75", tmp_path) as shell:
        assert shell.wait(30) == 1


def test_every_github_checkout_has_its_large_files():
    for file in ("build.yml", "nightly.yml"):
        jobs = yaml.safe_load((CI / "github" / file).read_text())["jobs"].values()
        steps = [
            step for job in jobs for step in job["steps"] if "checkout" in step.get("uses", "")
        ]
        assert steps and all(step["with"]["lfs"] for step in steps)


def test_a_shard_keeps_its_results_in_a_folder_of_its_own(tmp_path):
    stand_in = 'for a; do case $a in --results=*) r=${a#*=};; esac; done; mkdir -p "$r"; '
    script = github_step("nightly.yml", "shard", "test")
    with start(script, stand_in + 'touch "$r/summary.json"; exit 1', tmp_path) as shell:
        assert shell.wait(30) == 0
    with start(github_step("nightly.yml", "report", "merge"), "echo $2", tmp_path) as shell:
        assert shell.stdout.read() == f"{tmp_path}/shards/9500\n"

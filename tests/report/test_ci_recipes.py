"""The recipes are linted, and their scripts run against a stand-in that exits as told."""

import os
import subprocess
from pathlib import Path

import pytest
import yaml
from support.summaries import tool

CI = Path(__file__).parents[2] / "ci"


def github_step(file, job, step):
    steps = yaml.safe_load((CI / "github" / file).read_text())["jobs"][job]["steps"]
    return next(one["run"] for one in steps if one.get("id") == step)


def start(script, stand_in, folder):
    for name in ("pytest", "farm"):
        (folder / name).write_text(f"#!/bin/sh\n{stand_in}\n")
        (folder / name).chmod(0o755)
    env = {"PATH": f"{folder}:{os.environ['PATH']}", "GITHUB_OUTPUT": "output"}
    command = ["bash", "-e", "-c", script]
    return subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True)


def test_actionlint_accepts_the_workflows():
    command = [tool("actionlint"), "-config-file", "actionlint.yaml", "build.yml", "nightly.yml"]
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


@pytest.mark.parametrize("code", [0, 1, 75])
def test_gitlab_keeps_the_exit_code_and_explains_75(tmp_path, code):
    (script,) = yaml.safe_load((CI / "gitlab/farm.gitlab-ci.yml").read_text())["phones"]["script"]
    with start(script, f"exit {code}", tmp_path) as shell:
        assert ("Not tested" in shell.stdout.read()) == (code == 75)
        assert shell.wait(30) == code


def test_every_github_checkout_has_its_large_files():
    for file in ("build.yml", "nightly.yml"):
        jobs = yaml.safe_load((CI / "github" / file).read_text())["jobs"].values()
        steps = [
            step for job in jobs for step in job["steps"] if "checkout" in step.get("uses", "")
        ]
        assert steps and all(step["with"]["lfs"] for step in steps)


def test_a_shard_keeps_its_results_in_a_folder_of_its_own(tmp_path):
    stand_in = 'for a; do case $a in --results=*) r=${a#*=};; esac; done; mkdir -p "$r"; '
    script = "CHIP=9500\n" + github_step("nightly.yml", "shard", "test")
    with start(script, stand_in + 'touch "$r/summary.json"; exit 1', tmp_path) as shell:
        assert shell.wait(30) == 0
    with start(github_step("nightly.yml", "report", "merge"), "echo $2", tmp_path) as shell:
        assert shell.stdout.read() == "shards/9500\n"

"""`farm probe` on virtual phones and on real adbd."""

import json
import subprocess
from pathlib import Path

from support.driving import example, project, run
from support.real_adbd import RealAdbd

from farm.android.apk import program_build
from farm.demo.incidents import prepare

MATRIX = Path(__file__).parents[2] / "device_matrix.yaml"
CRASHES_ON_OP_106 = """
#include <stdlib.h>
#include <string.h>
int main(int count, char **words) {
  if (!strcmp(words[2], "vae") && atoi(words[3]) <= 106 && atoi(words[4]) >= 106) abort();
  return 0;
}
"""


def probe(folder, *arguments, code=1):
    result = run(folder, "farm", "probe", "--json", "--matrix", "device_matrix.yaml", *arguments)
    assert result.returncode == code, result.stdout + result.stderr
    return json.loads(result.stdout), result.stderr


def test_the_bad_op_is_named_and_a_probe_can_resume(tmp_path):
    prepare("bad-op", tmp_path, MATRIX)
    found, said = probe(tmp_path, "--chip", "8350")
    assert found["window"] == {"graph": "dit2", "first": 2417, "last": 2417}
    assert found["cause"] == "compile-failed"
    assert len(found["trials"]) <= 27 and "up to 27 trials" in said
    assert all(trial["free_mb"] > 6000 for trial in found["trials"])

    (saved,) = tmp_path.glob("state/probe/*.json")
    journal = json.loads(saved.read_text())
    del journal["trials"][-4:]
    saved.write_text(json.dumps(journal))
    again, said = probe(tmp_path, "--chip", "8350", "--resume")
    assert again["window"] == found["window"]
    assert said.count("(saved)") == len(found["trials"]) - 4


def test_memory_is_blamed_when_the_graphs_fit_only_alone(tmp_path):
    prepare("compile-memory", tmp_path, MATRIX)
    found, _ = probe(tmp_path, "--chip", "9400+")
    assert (found["blame"], found["cause"], found["window"]) == ("memory", "out-of-memory", None)
    assert [trial["passed"] for trial in found["trials"]] == [True] * 5 + [False, True]


def test_a_command_whose_compiler_crashes(tmp_path):
    with RealAdbd(tmp_path) as rig:
        (folder := tmp_path / "project").mkdir()
        gcc = ["gcc", "-o", folder / "cut", "-x", "c", "-"]
        subprocess.run(gcc, input=CRASHES_ON_OP_106, text=True, check=True, timeout=120)
        abi = program_build(folder / "cut").abis[0]
        command = "{program: cut, args: ['{output}']}"
        app = f"app: {{driver: command, abi: {abi}, command: {command}}}\n"
        matrix = project(folder, app + example("probe.md", "ops:"), rig.address)
        found, _ = probe(folder, "--chip", "9500")
        assert found["window"] == {"graph": "vae", "first": 106, "last": 106}

        matrix.write_text(matrix.read_text().replace('"{program}"', "/absent"))
        absent = run(folder, "farm", "probe", "--chip", "9500")
        assert absent.returncode == 4 and "cannot run on the phone" in absent.stderr

"""`farm probe` on virtual phones, through the real command."""

import json
from pathlib import Path

from support.driving import run

from farm.demo.incidents import prepare

MATRIX = Path(__file__).parents[2] / "device_matrix.yaml"


def probe(folder, *arguments, code=1):
    result = run(folder, "farm", "probe", "--json", *arguments)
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

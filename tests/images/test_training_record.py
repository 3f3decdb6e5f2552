"""The shipped networks are those that training/ made, from lists that NOTICE credits."""

import csv
import hashlib
import json
from pathlib import Path

ROOT = Path(__file__).parents[2]
LISTS = ROOT / "training/data"


def table(name):
    with (LISTS / name).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def test_the_weights_and_the_lists_are_those_of_the_last_training():
    recorded = json.loads((ROOT / "training/shipped.json").read_text())["sha256"]
    weights = list(ROOT.glob("farm/images/damage/*.npz"))
    assert weights
    for path in (*weights, *LISTS.glob("*.tsv")):
        assert hashlib.sha256(path.read_bytes()).hexdigest() == recorded[path.name], path


def test_every_labelled_picture_has_a_source_and_every_source_its_credit():
    sources, notice = table("sources.tsv"), (ROOT / "NOTICE").read_text()
    labelled = {row[side] for row in table("cases.tsv") for side in ("golden", "actual")}
    fetched = {name for name in labelled if name and "--" not in name}
    assert fetched <= {row["name"] for row in sources}
    assert [row["repository"] for row in sources if row["repository"] not in notice] == []

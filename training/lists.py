"""The lists in data/: where each picture comes from, and how it is labelled."""

import csv
from functools import cache
from pathlib import Path

LISTS = Path(__file__).parent / "data"
DECODED = {"cat": "cd119", "night": "cd161", "cartoon": "cd51"}
DECODED |= {"style-a": "ho300", "style-b": "ho120"}
"""The pictures behind the names that make_named_faults.py writes."""
FOLDS = {
    "apple/ml-stable-diffusion": "apple-and-sd.cpp",
    "leejet/stable-diffusion.cpp": "apple-and-sd.cpp",
    "filipstrand/mflux": "mflux-and-refiners",
    "finegrain-ai/refiners": "mflux-and-refiners",
    "LuChengTHU/dpm-solver": "steps-icons-surfaces",
    "ionic-team/ionicons": "steps-icons-surfaces",
    "godotengine/godot-demo-projects": "steps-icons-surfaces",
}
"""Small sources share a fold of the cross-validation. Each other repository is one."""


@cache
def rows(name: str) -> list[dict[str, str]]:
    with (LISTS / f"{name}.tsv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def cases(*labels: str) -> list[tuple[str, str, str]]:
    """Each is a label, the golden's name or nothing, and the image's name."""
    return [
        (row["label"], row["golden"], row["actual"])
        for row in rows("cases")
        if row["label"] in labels
    ]


def fold_of(name: str) -> str:
    """For a picture, or for a decode of one: PICTURE--FAULT or PICTURE--SIZE--FAULT."""
    picture, *fault = name.split("--")
    if len(fault) == 1:
        picture = DECODED[picture]
    repository = next(row["repository"] for row in rows("sources") if row["name"] == picture)
    return FOLDS.get(repository, repository.partition("/")[2])

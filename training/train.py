"""Train the image check's networks, or count their mistakes on what they have not seen.

    python training/train.py DATA [--held-out]

Needs torch. See training/README.md.
"""

import argparse
import hashlib
import json
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np
from extract import Row, extract
from fit import CLASSES, fit, labels_of
from lists import LISTS

from farm.images.damage.decision import classify, damage_score
from farm.images.damage.network import Network, score
from farm.matrix.thresholds import Thresholds

WEIGHTS = Path(__file__).parents[1] / "farm/images/damage"
RECORD = Path(__file__).with_name("shipped.json")
MADE_UP = ("photos", "generated")
"""These are in every fold's training data."""
FAMILY_GROUPS = 3
RIGHT = {
    "same": {"drift"},
    "different": {"different"},
    "redrawn": {"drift", "different"},
    "damaged": {"broken", "different"},
    "sound": {"sound"},
    "like": {"sound"},
    "garbage": {"broken"},
    "unlike": {"broken"},
}


def verdict_of(row: Row, odds: np.ndarray) -> str:
    limits = Thresholds()
    if row.certain:
        return "broken"
    if len(odds) == 2:
        return "broken" if score(odds[1] - odds[0]) > limits.damage else "sound"
    figures = row.figures | {"damage": damage_score(odds, row.figures["likeness"])}
    return classify(figures, odds, limits, row.paletted)


def odds_of(rows: list[Row], network: Network) -> Iterator[tuple[Row, np.ndarray]]:
    return zip(rows, network(np.stack([row.inputs for row in rows])), strict=True)


def held_out(name: str, rows: list[Row]) -> Iterator[tuple[Row, np.ndarray]]:
    """Each answer is from a network that saw neither the picture's source nor the fault's family.

    Garbage has few families, so there the kind is left out.
    """
    faults = [row for row in rows if row.label == CLASSES[name][-1]]
    unit = {id(row): row.family if name == "pair" else row.kind.split(".")[1] for row in faults}
    order = sorted(set(unit.values()))

    def group_of(row: Row) -> int:
        number = order.index(unit[id(row)]) if id(row) in unit else zlib.crc32(row.job.encode())
        return number % FAMILY_GROUPS

    for source in sorted({row.source for row in rows} - {*MADE_UP}):
        for group in range(FAMILY_GROUPS):
            others = [row for row in rows if row.source != source]
            seen = [row for row in others if id(row) not in unit or group_of(row) != group]
            unseen = [row for row in rows if row.source == source and group_of(row) == group]
            yield from odds_of(unseen, fit(name, seen))


def report(results: list[tuple[Row, np.ndarray]]) -> None:
    table: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for row, odds in results:
        origin = "pixels" if row.family.startswith("pixels") else row.family
        decoded = "--" in row.job
        keys = [(row.label, "decoder" if decoded else origin, row.form, "")]
        if decoded and row.form == "made" and row.label == "damaged":
            keys += [(*keys[0][:3], part) for part in (row.family, f"{row.side} px")]
        elif row.kind == "real.same":
            keys.append((*keys[0][:3], row.source))
        for key in keys:
            table[key][verdict_of(row, odds)] += 1
    for key, verdicts in sorted(table.items()):
        wrong = sum(count for name, count in verdicts.items() if name not in RIGHT[key[0]])
        print(f"{' '.join(key):42}{wrong:5} wrong of {verdicts.total():<5}", dict(verdicts))


def train(name: str, rows: list[Row]) -> None:
    network = fit(name, rows)
    halves = {part: values.astype(np.float16) for part, values in asdict(network).items()}
    np.savez_compressed(WEIGHTS / f"{name}.npz", **halves)
    print(f"{name}: trained on {len(rows)} examples")
    for row, odds in odds_of([row for row in rows if row.form == "given"], network):
        if (got := verdict_of(row, odds)) not in RIGHT[row.label]:
            print(f"  {row.job}: {row.label}, but {got}")


def record(data: Path, rows: list[Row]) -> None:
    """What went in and what came out, so that a rebuild can tell where it first differs."""
    files = [*sorted(LISTS.glob("*.tsv")), *sorted(WEIGHTS.glob("*.npz"))]
    parts = {path.name: [path.read_bytes()] for path in files}
    parts["decodes"] = map(Path.read_bytes, sorted(data.glob("*/*--*.png")))
    parts["inputs"] = (row.inputs.tobytes() for row in rows)
    hashes = {name: hashlib.sha256(b"".join(part)).hexdigest() for name, part in parts.items()}
    RECORD.write_text(json.dumps({"examples": len(rows), "sha256": hashes}, indent=1) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--held-out", action="store_true", help="count mistakes, save nothing")
    args = parser.parse_args()
    everything = extract(args.data)
    for name in CLASSES:
        labels = labels_of(name)
        rows = [row for row in everything if row.label in labels]
        if args.held_out:
            report(list(held_out(name, rows)))
        else:
            train(name, rows)
    if not args.held_out:
        record(args.data, everything)


if __name__ == "__main__":
    main()

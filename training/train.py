"""Train the image check's two networks, or count their mistakes on what they have not seen.

    python training/train.py DATA FAULTS CACHE [--held-out]

Needs torch. FAULTS is what make_faults.py wrote. See docs/image-model.md.
"""

import argparse
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np
from extract import Row, extract
from fit import CLASSES, fit

from farm.images.damage.decision import damage_score, decide
from farm.images.damage.network import Network, score
from farm.matrix.thresholds import Thresholds

WEIGHTS = Path(__file__).parents[1] / "farm/images/damage"
MEMBERS = 4
SOURCES = ("cache-dit", "imaginAIry", "q-diffusion", "AI-Horde-Styles", "apple-and-sd.cpp")
FAMILY_GROUPS = 3
RIGHT = {
    "same": {"drift"},
    "different": {"different"},
    "damaged": {"broken", "different"},
    "sound": {"no-golden"},
    "garbage": {"broken"},
}


def verdict_of(row: Row, network: Network) -> str:
    odds, limits = network(row.inputs), Thresholds()
    if row.certain:
        return "broken"
    if row.label in CLASSES["alone"]:
        return "broken" if score(odds[1] - odds[0]) > limits.damage else "no-golden"
    figures = row.figures | {"damage": damage_score(odds, row.figures["likeness"])}
    return decide(figures, odds, limits, row.paletted)


def held_out(name: str, rows: list[Row], members: int) -> Iterator[tuple[Row, str]]:
    """Each verdict is from a network that saw neither the picture's source nor the fault's family.

    Garbage has few families, so there the kind is left out.
    """
    faults = [row for row in rows if row.label == CLASSES[name][-1]]
    unit = {id(row): row.family if name == "pair" else row.kind.split(".")[1] for row in faults}
    order = sorted(set(unit.values()))

    def group_of(row: Row) -> int:
        number = order.index(unit[id(row)]) if id(row) in unit else zlib.crc32(row.job.encode())
        return number % FAMILY_GROUPS

    for source in SOURCES:
        for group in range(FAMILY_GROUPS):
            others = [row for row in rows if row.source != source]
            seen = [row for row in others if id(row) not in unit or group_of(row) != group]
            network = fit(name, seen, members)
            for row in rows:
                if row.source == source and group_of(row) == group:
                    yield row, verdict_of(row, network)


def report(results: list[tuple[Row, str]]) -> None:
    table: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for row, verdict in results:
        origin = "pixels" if row.family.startswith("pixels") else row.family
        decoded = row.job.startswith(("fault", "given"))
        keys = [(row.label, "decoder" if decoded else origin, row.form, "")]
        if decoded and row.form == "made" and row.label == "damaged":
            keys += [(*keys[0][:3], part) for part in (row.family, f"{row.side} px")]
        elif row.kind == "real.same" and row.form == "given":
            keys.append((*keys[0][:3], row.source))
        for key in keys:
            table[key][verdict] += 1
    for key, verdicts in sorted(table.items()):
        wrong = sum(count for name, count in verdicts.items() if name not in RIGHT[key[0]])
        print(f"{' '.join(key):42}{wrong:5} wrong of {verdicts.total():<5}", dict(verdicts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for folder in ("data", "faults", "cache"):
        parser.add_argument(folder, type=Path)
    parser.add_argument("--held-out", action="store_true", help="count mistakes, save nothing")
    args = parser.parse_args()
    everything = extract(args.data, args.faults, args.cache)
    for name, labels in CLASSES.items():
        rows = [row for row in everything if row.label in labels]
        if args.held_out:
            report(list(held_out(name, rows, members=1)))
            continue
        network = fit(name, rows, MEMBERS)
        halves = {part: values.astype(np.float16) for part, values in asdict(network).items()}
        np.savez_compressed(WEIGHTS / f"{name}.npz", **halves)
        print(f"{name}: trained on {len(rows)} examples")
        for row in rows:
            if row.form == "given" and (got := verdict_of(row, network)) not in RIGHT[row.label]:
                print(f"  {row.job}: {row.label}, but {got}")


if __name__ == "__main__":
    main()

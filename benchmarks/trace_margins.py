"""The margins of `farm trace compare`, on the traces that trace_networks.py wrote.

python benchmarks/trace_margins.py FOLDER
"""

import sys
from collections import Counter, defaultdict
from pathlib import Path

from farm.tools.trace.compare import compare_files


def main(root):
    errors, used, alarms = defaultdict(float), defaultdict(float), Counter()
    faults = defaultdict(Counter)
    for actual in sorted(root.glob("*/*")):
        network = actual.parent.name.partition("-")[0]
        precision, *answer = actual.name.split("+")
        result = compare_files(actual.with_name("fp32"), actual, common=bool(answer))
        if answer:
            fault, name, kind = answer
            first = result.first
            found = bool(first) and first.tensor.name == name
            faults[precision, fault].update(all=1, found=found, kind=found and first.kind == kind)
            if "-v" in sys.argv and not (found and first.kind == kind):
                print(actual.relative_to(root), first and first.message)
        elif precision != "fp32":
            key = network, precision
            alarms[key] += bool(result.first)
            if "-v" in sys.argv and result.first:
                print(actual.relative_to(root), result.first.message)
            for point in result.points:
                errors[key] = max(errors[key], point.error)
                used[key] = max(used[key], point.error / point.limit if point.limit else 0)
    print("network  precision    false alarms  largest error  largest share of a limit")
    for key in errors:
        print(f"{key[0]:9}{key[1]:13}{alarms[key]:<14}{errors[key]:<15.2%}{used[key]:.0%}")
    print("\nrun   fault          traces  right tensor  and right kind")
    for (precision, fault), count in faults.items():
        print(f"{precision:6}{fault:15}{count['all']:<8}{count['found']:<14}{count['kind']}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

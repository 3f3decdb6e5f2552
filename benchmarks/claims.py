"""The long form of the claims test: generated builds, broken and healthy, against an oracle.

    python benchmarks/claims.py [--folder DIR] [--again] [CASE ...]

Results are appended in the folder as they come, with each case's output, so a second call goes on
where the first stopped. `--again` repeats the cases with a wrong verdict. Any that is left
gives exit code 1.
"""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.hunt import runner
from support.hunt.cases import DRIVERS, group
from support.hunt.oracle import judge

SETUPS, BROKEN, HEALTHY = 40, 15, 2
TITLES = {
    "flat": "A flat image",
    "missing": "Tables missing",
    "substituted": "Tables substituted",
    "left": "Files left on the phone",
    "ignored": "A part of the request ignored",
    "cpu": "A graph off the NPU",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="only these, such as 7.b3, or a set-up's: 7")
    parser.add_argument("--folder", type=Path, help="default: a new temporary one")
    parser.add_argument("--again", action="store_true")
    parser.add_argument("--seed", type=int, default=0, help="each seed needs a folder of its own")
    parser.add_argument("--workers", type=int, default=4, help="0 only prints the results so far")
    options = parser.parse_args()
    folder = (options.folder or Path(tempfile.mkdtemp(prefix="claims-"))).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    results = folder / "results.jsonl"
    groups = [group(number, BROKEN, HEALTHY, options.seed) for number in range(SETUPS)]
    seen = runner.read(results)
    due = list(filter(None, (due_cases(cases, seen, options) for cases in groups)))
    workers = []
    for number in range(min(options.workers, len(due))):
        # The drivers take turns, so a stride of their number would give one worker every `ui`.
        share = [due[at] for at in range(len(due)) if (at + at // 4) % options.workers == number]
        workers.append(runner.start(results, [case for cases in share for case in cases], folder))
    died = [worker.wait() for worker in workers]
    wrong = report([case for cases in groups for case in cases], runner.read(results))
    print(f"Each case's output is in {folder}.")
    return int(wrong or any(died))


def due_cases(cases, seen, options):
    def is_due(case):
        if options.cases:
            return bool({case.name, case.name.partition(".")[0]} & {*options.cases})
        return case.name not in seen or (options.again and judge(case, seen[case.name])[1])

    due = list(filter(is_due, cases))
    needs_goldens = due and cases[0].name not in seen and cases[0] not in due
    return [cases[0], *due] if needs_goldens else due


def report(cases, seen):
    counts, wrong = Counter(), 0
    for case in (case for case in cases if case.name in seen):
        kind, faults = judge(case, seen[case.name])
        row = TITLES[case.fault.kind] if case.fault else "Healthy"
        column = case.setup.driver if kind in ("broken", "healthy") else kind
        counts.update([(row, column), (row, "wrong") if faults else (), kind])
        if faults:
            wrong += 1
            print(f"WRONG {case.name}: {'; '.join(faults)}\n  {case}")
    columns = (*DRIVERS, "wrong", "not met", "waived")
    print(
        "| Build |", " | ".join(f"`{c}`" if c in DRIVERS else c.capitalize() for c in columns), "|"
    )
    print("|---" * (len(columns) + 1) + "|")
    for row in (*TITLES.values(), "Healthy"):
        print(f"| {row} |", " | ".join(str(counts[row, column]) for column in columns), "|")
    minutes = sum(each.cpu_seconds for each in seen.values()) / 60
    print(
        f"{counts['broken']} broken and {counts['healthy']} healthy, {wrong} wrong, "
        f"in {minutes:.1f} CPU-minutes."
    )
    return wrong


if __name__ == "__main__":
    sys.exit(main())

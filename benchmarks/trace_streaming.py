"""Comparing two large traces, against only reading them. The files are in the page cache.

    python benchmarks/trace_streaming.py [--megabytes 1024] [--folder DIR]

It fails if a comparison takes over 300 MB, or if one of two fp32 traces takes three times as long
as the reading. An fp16 trace has half the bytes to read, and more to convert.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from farm.tools.trace.compare import compare_files

# The number of tensors, the actual trace's dtype, and whether its last tensor is transposed.
CASES = {
    "256 tensors, fp32": (256, "f4", False),
    "256 tensors, fp16": (256, "f2", False),
    "one tensor, fp32": (1, "f4", False),
    "one tensor, transposed": (1, "f4", True),
}


def write(root, megabytes, count, dtype, transposed):
    """Each tensor repeats one block, since random numbers take longer to make than to compare."""
    rng = np.random.default_rng(0)
    block = rng.standard_normal((512, 512), np.float32)
    drifted = block + 0.01 * rng.standard_normal(block.shape, np.float32)
    shape = (max(1, megabytes // count), *block.shape)
    for side, values in (("reference", block), ("actual", drifted.astype(dtype))):
        (root / side).mkdir(parents=True)
        for number in range(count):
            wrong = transposed and side == "actual" and number == count - 1
            tensor = np.broadcast_to(values.T if wrong else values, shape)
            np.save(root / side / f"step{number}_hidden.npy", np.ascontiguousarray(tensor))


def read(root):
    buffer = bytearray(1 << 20)
    for path in root.glob("*/*.npy"):
        with path.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass


def time_one(root):
    """In a process of its own, for its peak memory. Processor time, so that load matters less."""
    reading, comparing = [], []
    for _ in range(3):
        began = time.process_time()
        read(root)
        middle = time.process_time()
        first = compare_files(root / "reference", root / "actual").first
        reading.append(middle - began)
        comparing.append(time.process_time() - middle)
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) >> 10
    print(json.dumps([min(reading), min(comparing), peak, first and first.kind]))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=int, default=1024)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--time", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.time:
        return time_one(args.time)
    met = True
    with tempfile.TemporaryDirectory(dir=args.folder) as scratch:
        for name, case in CASES.items():
            write(root := Path(scratch) / "traces", args.megabytes, *case)
            answer = subprocess.check_output([sys.executable, __file__, "--time", root])
            reading, comparing, peak, kind = json.loads(answer)
            shutil.rmtree(root)
            ratio = comparing / reading
            times = f"read {reading:.2f} s, compare {comparing:.2f} s"
            print(f"{name:24} {times}: {ratio:.1f}x, {peak} MB")
            _, dtype, transposed = case
            met &= kind == ("layout" if transposed else None)
            met &= peak < 300 and (ratio < 3 or dtype == "f2")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())

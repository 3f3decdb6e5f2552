"""What the harness itself costs, through real workers, a real adb server and virtual phones.

    python benchmarks/harness.py [image] [phones] [cells] [schedule]

Linux only. The driver does no work, so that the time measured is the harness's own.
"""

import argparse
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import scheduler as simulated
from PIL import Image

from farm.demo.incidents import ALL_CHIPS

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from support.runs import Project

DRIVER = '''
import time

class Idle:
    """Pulls a ready image from the phone, as a real driver pulls a new one."""

    def __init__(self, context):
        self.phone, self.folder = context.phone, context.matrix.path.parent
        self.pause = context.matrix.app.settings.get("download", 0)

    def download(self):
        self.phone.push(self.folder / "image.png", "/data/local/tmp/image.png")
        time.sleep(self.pause)

    def generate(self, request):
        return self.phone.read("/data/local/tmp/image.png")
'''


def project_with(folder, test, size=(128, 128)):
    project = Project(folder)
    with Image.open(min(project.folder.glob("golden/square-fp16/*/*.png"))) as image:
        image.resize(size, Image.Resampling.LANCZOS).save(project.folder / "image.png")
    for name in ("suites", "golden"):
        shutil.rmtree(project.folder / name)
        (project.folder / name).mkdir()
    project.write("idle.py", DRIVER)
    project.write("suites/test_bench.py", f"import time, pytest\n{test}")
    tiers = {"only": {"size": f"{size[0]}x{size[1]}"}}
    project.edit(model={"tiers": None}, app={"driver": "idle:Idle", "instrument": None})
    claims = "fresh", "steps", "request", "images", "npu"
    waive = dict.fromkeys(claims, "the driver draws nothing")
    return project.edit(model={"tiers": tiers}, waive=waive)


def repeated(count, body):
    return f"@pytest.mark.parametrize('n', range({count}))\ndef test_it(app, expect, n): {body}\n"


def image(folder):
    """Seconds of the run for each image: gate, evidence, pull, judge, records and reports."""
    from farm.cli.commands import app as cli

    body, seconds = "expect.golden(app.generate(app.request()))", {}
    project = project_with(folder, repeated(1, body), (768, 1024)).only("9500")
    project.run().expect(1)
    arguments = [str(project.folder / "farm-results"), "--matrix", str(project.matrix)]
    cli(["golden", "approve", *arguments], standalone_mode=False)
    for count in (10, 110):
        project.write("suites/test_bench.py", f"import pytest\n{repeated(count, body)}")
        start = time.monotonic()
        project.run().expect(0)
        seconds[count] = time.monotonic() - start
    each = (seconds[110] - seconds[10]) / 100
    print(f"image: {each:.3f} s for each 768x1024 image, {each / 0.3:.2f} of the 0.3 s target")


def phones(folder):
    """Peak resident memory of each worker, with 64 at work in one run."""
    test = """
import os, pathlib
@pytest.mark.parametrize("n", range(3))
def test_it(app, expect, n):
    expect.sound(app.generate(app.request()))
    pathlib.Path(f"worker-{os.getpid()}").write_text(pathlib.Path("/proc/self/status").read_text())
    while len(list(pathlib.Path().glob("worker-*"))) < 64:
        time.sleep(1)
"""
    project = project_with(folder, test, (768, 1024))
    chips = {
        f"c{n}": {"platform": "mt6993", "serials": [f"VIRTUAL9500N{n + 1:02}"]} for n in range(64)
    }
    project.edit(chips=None, reference_chip=None).edit(chips=chips, deadlines={"command": 120})
    with project.phones(*["9500"] * 64):
        run = project.run().expect(0)
    peaks = [
        int(path.read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
        for path in project.folder.glob("worker-*")
    ]
    print(
        f"phones: {len(run.summary['phones'])} phones, {len(run.cells)} cells, "
        f"{run.summary['seconds']:.0f} s; a worker's peak is {statistics.median(peaks):.0f} MB, "
        f"at most {max(peaks):.0f} MB, {max(peaks) / 100:.2f} of the 100 MB target"
    )


def cells(folder):
    """Seconds for each cell at two sizes, less the start-up that a run of 5 cells also pays."""
    seconds = {}
    for count in (5, 500, 5000):
        body = "app.generate(app.request())"
        project = project_with(folder / str(count), repeated(count // 5, body))
        project.only(*map(str, list(project.settings["chips"])[:5]))
        start = time.monotonic()
        assert len(project.run().expect(0).cells) == count
        seconds[count] = time.monotonic() - start
    small, large = ((seconds[count] - seconds[5]) / (count - 5) for count in (500, 5000))
    print(
        f"cells: {small * 1000:.1f} ms each at 500 and {large * 1000:.1f} ms at 5,000, "
        f"a ratio of {large / small:.2f}"
    )


def schedule(folder):
    """The scheduler benchmark's build jobs at a fifth of their length, on 16 phones of 6 chips."""
    scale, load = 5, simulated.workload("build")
    rows = [job for job in load.jobs if job.chip == "9400"]
    actual = {id: seconds / scale for id, seconds in load.actual.items()}
    test = f"ACTUAL = {actual}\n" + "".join(
        f"@pytest.mark.farm(state={job.needs!r}, minutes={job.seconds / 60})\n"
        f"def test_{n}(app, chip):\n    time.sleep(ACTUAL[chip.id + {job.id[4:]!r}])\n"
        for n, job in enumerate(rows)
    )
    download = simulated.COSTS.download / scale
    project = project_with(folder, test).edit(app={"settings": {"download": download}})
    with project.phones(*load.phones.values()):
        project.run().expect(0)  # so that history holds the durations
        run = project.run().expect(0)
    costs = dict.fromkeys(ALL_CHIPS, simulated.Costs(0, download, 0))
    bound = simulated.lower_bound(simulated.Workload(load.jobs, load.phones, actual, costs))
    took = run.summary["seconds"]
    print(f"schedule: {took:.0f} s with start-up, {took / bound:.2f} of the bound of {bound:.0f} s")


def main():
    every = {each.__name__: each for each in (image, phones, cells, schedule)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("which", nargs="*", default=list(every))
    for name in parser.parse_args().which:
        with tempfile.TemporaryDirectory() as scratch:
            every[name](Path(scratch))


if __name__ == "__main__":
    main()

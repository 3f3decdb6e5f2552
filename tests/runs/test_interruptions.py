"""Leaving the app in the middle of an image, and requests that cannot be made."""

MINE = """
def test_from_the_start(app, expect):
    expect.golden(app.generate_in_background(app.request()))

def test_at_a_step(app, expect):
    expect.golden(app.generate_in_background(app.request(), at_step=2, seconds=0.01))

def test_too_late(app):
    app.cancel(app.request(), at_step=99)
"""
FROZEN = """
import farm

class Mine:
    def __init__(self, context): self.context = context
    def download(self): pass
    def generate(self, request):
        self.context.emit(farm.Progress(2, request.steps))
        self.context.cancelled.wait(60)
"""
# The prompt says how the app takes a cancel. Each way waits for a state, so none is a race.
CANCELS = """
import threading, time, farm
from paint import paint

class Mine:
    def __init__(self, context): self.context, self.images = context, 0
    def download(self): pass
    def cancel(self): self.asked.set()
    def generate(self, request):
        self.asked, self.images = threading.Event(), self.images + 1
        if request.prompt == "a path":
            return "/sdcard/image.png"
        if request.prompt == "quick" or request.prompt == "late once" and self.images % 2:
            self.context.emit(farm.Progress(request.steps, request.steps))
            self.asked.wait(60)
            return paint(request)
        self.context.emit(farm.Progress(1, request.steps))
        self.asked.wait(60)
        if request.prompt != "deaf":
            raise farm.Cancelled
        for _ in range(300):  # more often than the farm looks at the phone
            self.context.emit(farm.Progress(2, request.steps))
            time.sleep(0.01)
        return paint(request)
"""
EACH_CANCEL = """
import pytest

@pytest.mark.parametrize("prompt", ["late once", "quick", "deaf"])
def test_cancel(app, prompt):
    app.cancel(app.request(prompt=prompt))

def test_no_bytes(app):
    app.generate(app.request(prompt="a path"))
"""


def test_a_late_cancel_is_tried_again_and_an_ignored_one_fails(project):
    project.write("mine.py", CANCELS)
    project.write("suites/test_mine.py", EACH_CANCEL)
    project.edit(app={"driver": "mine:Mine", "instrument": None})
    run = project.run("--chip=9500", "suites/test_mine.py").expect(1)
    assert (run.cell("late once")["outcome"], run.cell("late once")["attempts"]) == ("passed", [])
    assert run.cell("quick")["outcome"] == "skipped"
    assert "10 times in a row" in run.cell("quick")["message"]
    assert run.cell("deaf")["causes"] == ["cancel-ignored"]
    assert run.cell("no_bytes")["causes"] == ["test-error"]
    assert run.cell("no_bytes")["message"] == "the driver's generate returned str"


def test_the_healthy_app_finishes_in_the_background(project):
    project.write("suites/test_mine.py", MINE)
    run = project.run("--chip=9500", "suites/test_mine.py").expect(1)
    assert {cell["row"]: cell["causes"] for cell in run.cells} == {
        "test_from_the_start": [],
        "test_at_a_step": [],
        "test_too_late": ["test-error"],
    }


def test_a_hang_in_the_background_is_the_apps_failure(project):
    project.write("mine.py", FROZEN)
    project.write("suites/test_mine.py", MINE.replace(", seconds=0.01", ""))
    project.edit(app={"driver": "mine:Mine", "instrument": None}, deadlines={"generate": 2})
    (cell,) = project.run("--chip=9500", "-k", "at_a_step").expect(1).cells
    assert (cell["causes"], cell["attempts"]) == (["background-hang"], [])


def test_a_run_in_which_every_image_is_skipped_is_not_green(project):
    project.edit(model={"prompts": [{"text": "a house", "options": {"guidence": 2}}]})
    run = project.run("--chip=9500", "-k", "fresh or 6steps").expect(75)
    assert "guidence" in run.output

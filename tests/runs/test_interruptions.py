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

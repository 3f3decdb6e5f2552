"""Nothing that comes later removes a failure, and a retry proves as much as a first attempt."""

import pytest
from support.runs import ONE_IMAGE, Project, commands

from farm.demo.builds import Flaw, make_build

LATER = """
import os, threading, pytest
from farm import FarmFault, require

def first_time(name):
    new = not os.path.exists(name)
    open(name, "w").close()
    return new

@pytest.fixture
def killed():
    yield
    if first_time("killed"):
        os.kill(os.getpid(), 9)

@pytest.fixture
def cable():
    yield
    raise FarmFault("the cable fell out", cause="phone-lost")

@pytest.fixture
def audit():
    yield
    require(False, "anr", "seen in teardown")

@pytest.fixture(scope="session")
def whole_run():
    yield
    require(False, "leak", "seen at the very end")

def test_worker_dies(chip, killed):
    require(not first_time("flat"), "flat-image", "only the first time")

def test_farm_fails_after(chip, cable):
    require(False, "out-of-memory", "known, but the test was cut short")

def test_farm_fails_before(chip, audit):
    raise FarmFault("the cable fell out", cause="phone-lost")

def test_known_alone(chip):
    require(False, "out-of-memory", "known")

def test_known_then_teardown(chip, audit):
    require(False, "out-of-memory", "known")

def test_known_then_subtest(chip, subtests):
    for cause in ("out-of-memory", "flat-image"):
        with subtests.test(cause):
            require(False, cause, "one part")

def test_in_a_thread(chip):
    thread = threading.Thread(target=require, args=(False, "flat-image", "seen by a thread"))
    thread.start()
    thread.join()

async def test_that_pytest_cannot_run(chip): pass

def test_own_name_like_ours(chip):
    require(not first_time("storage"), "storage", "the gallery is empty")

@pytest.mark.farm(minutes=0.001)
def test_session_on_a_phone(chip, whole_run): pass

def test_session_with_no_phone(whole_run): pass
"""


@pytest.fixture(scope="module")
def later(tmp_path_factory):
    known = [{"cause": "out-of-memory", "expires": "2999-01-01"}]
    project = Project(tmp_path_factory.mktemp("later")).edit(
        chips={9500: {"known_failures": known}}
    )
    project.write("suites/test_mine.py", LATER)
    return project.run("--chip=9500", "suites/test_mine.py").expect(1)


@pytest.mark.parametrize(
    ("test", "causes", "excused"),
    [
        ("worker_dies", ["flat-image"], False),
        ("farm_fails_after", ["out-of-memory"], False),
        ("farm_fails_before", ["anr"], False),
        ("known_alone", ["out-of-memory"], True),
        ("known_then_teardown", ["out-of-memory", "anr"], False),
        ("known_then_subtest", ["out-of-memory", "flat-image"], False),
        ("in_a_thread", ["flat-image"], False),
        ("that_pytest_cannot_run", ["test-error"], False),
        ("own_name_like_ours", ["storage"], False),
        ("(session teardown)[chip_9500]", ["leak"], False),
    ],
)
def test_a_failure_stands(later, test, causes, excused):
    cell = later.cell(test)
    assert (cell["outcome"], cell["causes"], cell["attempts"]) == ("failed", causes, [])
    assert bool(cell["excused"]) == excused


def test_a_session_fixture_of_a_test_with_no_phone_is_judged_too(later):
    (cell,) = [cell for cell in later.summary["cells"] if cell["test"] == "(session teardown)"]
    assert cell["causes"] == ["leak"]


CRASHES = """
import pytest

def crash(app, phone):
    pid = phone.run(["pidof", app.package]).stdout.strip()
    line = f"Fatal signal 11 (SIGSEGV), code 1 (SEGV_MAPERR), fault addr 0x0 in tid {pid} (main), "
    phone.run(["log", "-p", "f", "-t", "libc", f"{line}pid {pid} ({app.package[-15:]})"])

def test_inside(app, phone):
    app.generate(app.request())
    crash(app, phone)

def test_where_no_log_can_be_saved(app, phone):
    test_inside(app, phone)
    (app._recorder.folder / "logcat.txt").mkdir(parents=True)

@pytest.fixture(scope="session")
def last():
    kept = []
    yield kept
    crash(*kept)

@pytest.mark.farm(minutes=0.001)
def test_at_the_end(app, phone, last):
    app.generate(app.request())
    last += app, phone
"""


def test_a_crash_that_no_test_noticed_fails_the_run(project):
    project.write("suites/test_mine.py", CRASHES)
    run = project.run("--chip=9500", "suites/test_mine.py").expect(1)
    assert {cell["row"]: cell["causes"] for cell in run.cells} == {
        "test_inside": ["native-crash"],
        "test_where_no_log_can_be_saved": ["native-crash"],
        "test_at_the_end": [],
        "test_at_the_end (afterwards)": ["native-crash"],
    }
    assert "Fatal signal" in (run.results / run.cell("afterwards")["files"]["logcat"]).read_text()


RETRIED = """
import os
from farm import FarmFault

def test_cache(app, expect):
    if not os.path.exists("tried"):
        open("tried", "w").close()
        app.generate(app.request())
        raise FarmFault("the cable fell out", cause="phone-lost")
    assert not app.image(app.request()).warm
    expect.published_cache(app.request().tier)
"""


def test_a_retry_inherits_no_compiled_graph_and_no_picture(project):
    make_build(project.folder / "bad.apk", 105, [Flaw.NO_PUBLISHED_CACHES])
    project.write("suites/test_mine.py", RETRIED)
    with project.only("9500").phones("9500") as farm:
        (cell,) = project.run("--apk=bad.apk", "suites/test_mine.py").expect(1).cells
        assert len(commands(farm, "am instrument")) == 2
    assert (cell["causes"], len(cell["attempts"])) == (["cache-miss"], 1)
    assert [step["name"] for step in cell["steps"]][:3] == [
        "install",
        "download",
        "generate square-fp16, 12 steps",
    ]


def test_a_rebuild_during_the_run_does_not_change_what_is_tested(project):
    make_build(project.folder / "app.apk", 105, [Flaw.FIRST_ADAPTER])
    make_build(project.folder / "next.apk", 106, [])
    project.write(
        "suites/test_gradle.py",
        "import os, shutil\n"
        "def test_gradle():\n"
        "    shutil.copy('next.apk', 'app.apk')\n"
        "    os.remove('demo/farm-test.apk')\n",
    )
    run = project.run("--chip=9500", "--apk=app.apk", "-k", f"gradle or {ONE_IMAGE}").expect(1)
    assert run.summary["build"]["version_code"] == 105
    assert run.causes() == {"9500": {"wrong-adapter"}}
    assert not list(run.results.rglob("*.apk"))

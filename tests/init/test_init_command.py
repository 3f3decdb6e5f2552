"""`farm init`, through the command line. Every adb server here is the test's own."""

import re
import shutil
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.driving import ROOT, run, suites

from farm.android.npu import NpuStack
from farm.android.props import Identity
from farm.android.server import AdbServer
from farm.cli.starter import matrix_text
from farm.cli.starter_chips import AttachedPhone
from farm.cli.yaml_text import quoted
from farm.demo.builds import Flaw, make_build
from farm.demo.phones.launch import VirtualFarm
from farm.matrix import document
from farm.matrix.chips import match_chip
from farm.matrix.load import load_matrix
from farm.pool.discovery import discover

APK = ROOT / "demo/app-104.apk"


@pytest.fixture(scope="module")
def lab():
    with VirtualFarm(["9500", "9400", "9400plus", "8350", "8300", "8300"]) as lab:
        yield lab


@pytest.fixture(autouse=True)
def own_server(lab, monkeypatch):
    monkeypatch.delenv("ADB_SERVER_SOCKET", raising=False)
    monkeypatch.delenv("ANDROID_ADB_SERVER_ADDRESS", raising=False)
    monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", lab.address.rpartition(":")[2])


def init(folder, *arguments):
    return run(folder, "farm", "init", *arguments)


def test_an_apk_and_the_phones_give_a_project_that_selects_them_all(lab, tmp_path):
    apk = make_build(tmp_path / "玑绘 #1: ${HOME} {a} 'x\", [y].apk", 7, [Flaw.UNDECLARED_ADAPTER])
    result = init(tmp_path, "--apk", apk.name, "my farm")
    assert result.returncode == 0, result.stderr
    assert "cd 'my farm'" in result.stdout
    project = tmp_path / "my farm"
    matrix = load_matrix(project / "device_matrix.yaml")
    assert (matrix.app.apk, matrix.app.driver) == ((apk.resolve(),), "ui")
    units = discover(matrix, [AdbServer.parse(lab.address)]).units
    assert sorted(unit.chip.id for unit in units) == [
        "8300", "8300", "8350", "9400", "9400plus", "9500",
    ]  # fmt: skip
    assert matrix.chips["9400"].adapter == "libneuronusdk_adapter.mtk.so"
    assert matrix.chips["9500"].adapter is None
    text = matrix.path.read_text()
    assert "cannot open libneuronusdk_adapter.9.mtk.so" in text
    assert "android.permission.INTERNET" in text
    assert (project / "android/FarmInstrumentation.java").is_file()
    found = suites(project, "--chip", "9400", "-k", "install_is_fresh")
    assert found == {"install_is_fresh": "passed"}


def test_the_demo_project_runs(tmp_path):
    assert "pytest -k chip_9500" in init(tmp_path, "--demo").stdout
    found = suites(tmp_path, "-k", "chip_9500 and every_asset")
    assert found == {"every_asset_arrived": "passed"}


def test_no_adb_server_is_no_error(tmp_path, monkeypatch):
    monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", "none")
    result = init(tmp_path)
    assert (result.returncode, "No phone was read" in result.stdout) == (0, True)
    assert list(load_matrix(tmp_path / "device_matrix.yaml").chips) == ["9500"]


def test_a_program_is_the_build_of_the_command_driver(tmp_path):
    program = shutil.copy(sys.executable, tmp_path / "~paint")
    assert init(tmp_path, "--driver", "command", "--apk", "~paint").returncode == 0
    assert load_matrix(tmp_path / "device_matrix.yaml").app.command.program.samefile(program)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--demo", "--apk", APK], "--demo brings its own"),
        (["--apk", "conftest.py"], "conftest.py"),
        (["--driver", "htp"], "Did you mean http"),
        (["--apk", APK], "already holds conftest.py"),
    ],
)
def test_a_refusal_writes_nothing(tmp_path, arguments, said):
    (tmp_path / "conftest.py").write_text("mine")
    result = init(tmp_path, *arguments)
    assert (result.returncode, said in result.stderr) == (4, True), result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def loaded(folder, driver="ui", phones=()):
    (folder / "m.yaml").write_text(matrix_text(folder, None, driver, phones))
    return load_matrix(folder / "m.yaml")


@pytest.mark.parametrize("driver", ["ui", "instrument", "http", "command", "mine:Driver"])
def test_each_drivers_matrix_loads_as_written(tmp_path, driver):
    assert loaded(tmp_path, driver).app.driver == driver


def test_a_chip_that_the_catalogue_cannot_tell_goes_by_its_platform(tmp_path):
    expected = {
        Identity("mt6991", model='No: "1"\nformat: 2'): "mt6991",
        Identity("mt6991", model="PKB110"): "9400",
        Identity("mt6899", model="0123", part_name="MT6899Z_D/ZA"): "mt6899",
        Identity("mt6899", model="0123"): "mt6899",
        Identity("mt6897"): "mt6897",
        Identity("zuma", model="Pixel 8"): "zuma",
    }
    phones = [AttachedPhone("s", identity, NpuStack((), (), (), {})) for identity in expected]
    matrix = loaded(tmp_path, phones=phones)
    assert {each: match_chip(matrix, each, "s").id for each in expected} == expected


@settings(derandomize=True, deadline=None, database=None)
@given(st.text() | st.text("${}a\\\"'#: \n，："))
def test_any_name_stays_text(name):
    assert document.expand(document.parse(f"key: [{quoted(name)}]")) == {"key": [name]}


@pytest.mark.parametrize("driver", ["ui", "http", "command"])
def test_goldens_are_pinned_and_the_commented_keys_load(tmp_path, driver):
    keys = "installs|compiled_dir|option_defaults|log_facts|  runtimes|  graph|progress|cancel"
    text, count = re.subn(f"# ({keys}):", r"\1:", matrix_text(tmp_path, None, driver, ()))
    (tmp_path / "m.yaml").write_text(text)
    matrix = load_matrix(tmp_path / "m.yaml")
    assert count >= 6 and matrix.pin_goldens and matrix.installs.confirm
    assert matrix.app.log_facts.graph[0].action == "restored"

"""The dex that we ship, on a JVM, with u2.jar's own HTTP and JSON-RPC code.

The classes that need Android are stand-ins. Jackson is Debian's, since it needs its annotations,
and enjarify drops those.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from farm.android.automator_server import MAIN_CLASS, OWN_DEX, library_jar

HERE = Path(__file__).with_name("screen_server")
JACKSON = [f"/usr/share/java/jackson-{part}.jar" for part in ("core", "databind", "annotations")]
PACKAGES = "default-jdk-headless, libsmali-java, enjarify, libjackson2-databind-java and iproute2"


def run(*argv, **options):
    done = subprocess.run(argv, capture_output=True, text=True, timeout=400, **options)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module", autouse=True)
def tools():
    programs = ("javac", "smali", "enjarify", "unshare", "ip")
    if not (all(map(shutil.which, programs)) and Path(JACKSON[1]).exists()):
        reason = f"needs Debian's {PACKAGES}"
        (pytest.fail if os.environ.get("FARM_JAVA") == "1" else pytest.skip)(reason)


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    run("/usr/bin/python3", "-O", HERE / "to_jar.py", folder / "server.jar", OWN_DEX, library_jar())
    run("javac", "-J-XX:TieredStopAtLevel=1", "-d", folder / "android", *HERE.glob("java/*.java"))
    return folder


def serve(folder, *classpath, **variables):
    java = ["java", "-XX:TieredStopAtLevel=1", "-cp", ":".join([*classpath, *JACKSON]), MAIN_CLASS]
    private = ["unshare", "--net", "--map-root-user", sys.executable, HERE / "callers.py"]
    done = run(*private, *java, cwd=folder, env=os.environ | variables)
    return json.loads(done.stdout) | {"printed": done.stderr}


@pytest.fixture(scope="module")
def seen(classes):
    return serve(classes, "server.jar", "android")


def test_another_address_of_the_phone_is_refused(seen):
    assert seen["open server by wifi"], "the control: a server on every interface is reached"
    assert (seen["by wifi"], seen["sockets"]) == (False, 1)


def test_a_caller_without_the_secret_is_refused_on_every_path(seen):
    assert seen["no secret"] == [["403"]] * 4
    assert seen["wrong secret"] == ["it answered 403"] * 4
    assert seen["calls by strangers"] == 0


def test_a_caller_with_the_secret_gets_results_and_errors(seen, classes):
    assert seen["text"] == "一只猫 🐱" * 2000
    assert seen["error"]["message"] == "java.lang.IllegalStateException"
    assert "UiAutomation not connected" in seen["error"]["data"]
    assert seen["unknown"]["code"] == -32601
    assert sorted(path.name for path in classes.iterdir()) == ["android", "server.jar"]


@pytest.mark.parametrize(
    ("classpath", "variables", "words"),
    [
        (["server.jar"], {}, "NoClassDefFoundError"),
        (["server.jar", "android"], {"TAKEN": "1"}, "already registered"),
    ],
)
def test_a_server_that_cannot_be_set_up_says_why_and_exits(classes, classpath, variables, words):
    seen = serve(classes, *classpath, **variables)
    assert (seen["exit"], seen["sockets"]) == (1, 0)
    assert words in seen["printed"]


def test_the_shipped_dex_is_built_from_its_source(tmp_path):
    run(OWN_DEX.with_name("build"), tmp_path / "built.dex")
    assert (tmp_path / "built.dex").read_bytes() == OWN_DEX.read_bytes()


def test_the_stand_ins_are_called_as_uiautomator2_calls_the_real_classes(tmp_path):
    """Its own main class is the proof that each of these exists, with this signature."""
    with zipfile.ZipFile(library_jar()) as jar:
        dexes = (jar.read(name) for name in jar.namelist() if name.endswith(".dex"))
        (tmp_path / "main.dex").write_bytes(next(d for d in dexes if b"uia2/Main;" in d))
    run("baksmali", "disassemble", tmp_path / "main.dex", "-o", tmp_path)
    on_android = r"(?:invoke|const)-\w+ .*?, (L(?:com/wetest|com/genymobile|uiautomator)/\S+)"
    ours = set(re.findall(on_android, OWN_DEX.with_name("ScreenServer.smali").read_text()))
    theirs = set(re.findall(on_android, (tmp_path / "com/wetest/uia2/Main.smali").read_text()))
    assert len(ours) == 5
    assert ours <= theirs

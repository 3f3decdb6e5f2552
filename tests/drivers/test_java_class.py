"""The drop-in class, compiled and run on a desktop JVM, in conversation with the real driver."""

import hashlib
import os
import shutil
import socket
import subprocess
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.driving import AWKWARD, MODEL, ROOT, asking, context, example

from farm.app.drivers.instrument import InstrumentDriver
from farm.clock import Deadline
from farm.errors import AppFailure, Unsupported
from farm.judge.facts import Asset, Graph, Library, Phase, Progress

PACKAGE = "com.example.paint"
ANDROIDS_JSON = Path("/usr/share/java/json-android.jar")


@pytest.fixture(scope="module")
def classpath(tmp_path_factory):
    if not (shutil.which("javac") and ANDROIDS_JSON.exists()):
        reason = "needs Debian's default-jdk-headless and libandroid-json-org-java"
        (pytest.fail if os.environ.get("FARM_JAVA") == "1" else pytest.skip)(reason)
    folder = tmp_path_factory.mktemp("classes")
    (folder / "PaintFarm.java").write_text(example("instrument.md", "class PaintFarm"))
    sources = [ROOT / "android/FarmInstrumentation.java", folder / "PaintFarm.java"]
    sources += Path(__file__).with_name("java").rglob("*.java")
    flags = ["-J-XX:TieredStopAtLevel=1", "--release", "8", "-Xlint:all,-options", "-Werror"]
    command = ["javac", *flags, "-cp", ANDROIDS_JSON, "-d", folder, *sources]
    subprocess.run(command, check=True, timeout=120)
    return f"{folder}:{ANDROIDS_JSON}"


class Desktop:
    """What the driver needs of a phone, and of `am`'s stream, from a JVM."""

    serial, timeout = "desktop", 10

    def __init__(self, folder, classpath):
        self.folder, self.classpath, self.flags = folder, classpath, []

    def start(self, runner, *words):
        java = ["java", "-XX:TieredStopAtLevel=1", *self.flags, "-cp", self.classpath]
        with (self.folder / "log").open("w") as log:
            self.jvm = subprocess.Popen(
                [*java, "android.app.Instrumentation", f"{PACKAGE}.{runner}", *words],
                cwd=self.folder, stdout=subprocess.PIPE, stderr=log, text=True,
            )  # fmt: skip

    def stream(self, argv):
        self.start(argv[-1].rpartition(".")[2], *(word for word in argv[4:-1] if word != "-e"))
        return self

    def readline(self, timeout):
        if line := self.jvm.stdout.readline():
            return line.rstrip("\n")
        raise EOFError

    def connect(self, spec, uid=2000):
        port = int((self.folder / spec.partition(":")[2]).read_text())
        connection = socket.create_connection(("127.0.0.1", port), 20)
        connection.sendall(uid.to_bytes(4))
        return connection

    def driver(self, runner, more=""):
        matrix = self.folder / "m.yaml"
        matrix.write_text(example("instrument.md", "test_apk") + MODEL + more)
        self.context, self.events = context(matrix, self, PACKAGE)
        helper = SimpleNamespace(package="t", instrumentations=[(f"{PACKAGE}.{runner}", PACKAGE)])
        return InstrumentDriver(self.context, helper)

    def read(self, path):
        return Path(path).read_bytes()

    def run(self, argv, check):
        subprocess.run(argv, check=check)

    def alive(self):
        return True

    def close(self):
        pass

    def ending(self):
        return self.jvm.communicate(timeout=20)[0]

    @property
    def log(self):
        return (self.folder / "log").read_text().splitlines()


@pytest.fixture
def desktop(tmp_path, classpath):
    phone = Desktop(tmp_path, classpath)
    yield phone
    phone.jvm.kill()
    phone.jvm.wait()


def test_the_sample_adapter_downloads_lists_and_generates(desktop):
    driver = desktop.driver("PaintFarm")
    assert driver.list_assets() == []
    assert desktop.log == ["application created", "activity started", "window flags 128"]
    driver.download()
    assert desktop.events[-1] == Progress(100_000, 100_000)
    assert len(desktop.events) < 1000
    files = {"tables/steps_6.bin": bytes(3 << 20), "vae.bin": b"39"}
    assert driver.list_assets() == [
        Asset(path, len(data), hashlib.sha256(data).hexdigest()) for path, data in files.items()
    ]
    request = asking(desktop.context, AWKWARD, seed=2**63 - 1)
    assert driver.list_steps(request.tier) == [6, 128, 128]
    assert driver.generate(request).decode() == f"{AWKWARD}|{2**63 - 1}|8|128x128"
    assert desktop.events[-8:] == [Progress(step, 8) for step in range(1, 9)]
    with pytest.raises(Unsupported, match="clear_cache"):
        driver.clear_cache()
    driver.close()
    assert desktop.ending() == "INSTRUMENTATION_CODE: -1\n"


def test_events_errors_and_the_other_operations(desktop):
    driver = desktop.driver("Thorough")
    for prompt, said in [
        ("rc", r"\(rc=6\): the VAE\ndid not"), ("link", "NoSuchMethodError"), ("null", "no image"),
    ]:  # fmt: skip
        with pytest.raises(AppFailure, match=said):
            driver.generate(asking(desktop.context, prompt))
    request = asking(desktop.context, "fine")
    assert driver.generate(request) == b"\1"
    early, failed, *phases, loaded = desktop.events
    assert early == Library("libneuronusdk_adapter.9.mtk.so", "9.2.0", ("mtk-dsp", "mtk-mdla"))
    assert failed == Graph("vae", "compiled", 6)
    assert set(phases) == {Phase(f"part {n}", 0.5) for n in range(500)}
    assert loaded == Graph("dit0", "restored", 0, "compiled/dit0.bin", "mtk-mdla")
    assert driver.self_check(request.tier) == {"square fp16": True}
    driver.set_sources(["http://a/", "http://b/"])
    assert driver.read_notice() == "http://a/ http://b/"
    driver.clear_cache()
    assert driver.read_notice() == ""


def test_hanging_up_cancels_the_work(desktop):
    driver = desktop.driver("Thorough")
    waiting = threading.Thread(target=pytest.raises, args=(AppFailure, driver.download))
    waiting.start()
    assert any(Progress(0, 1) in desktop.events for _ in Deadline(30).polls(0.02))
    driver.close()
    waiting.join(20)
    assert desktop.jvm.wait(20) == 0
    assert "cancelled true" in desktop.log


def test_the_class_waits_as_long_as_the_matrix_allows_a_launch(desktop):
    desktop.flags = ["-Dlocked=true"]
    driver = desktop.driver("PaintFarm", "deadlines: {launch: 1.5}\n")
    with pytest.raises(AppFailure, match="did not resume in 2 s"):
        driver.download()


def test_another_app_is_not_served_and_a_bad_line_is_answered(desktop):
    desktop.start("PaintFarm", "protocol", "1", "socket", "s")
    assert desktop.readline(0) == "INSTRUMENTATION_STATUS: farm=ready"
    with desktop.connect("localabstract:s", uid=10123) as stranger:
        assert stranger.recv(1) == b""
    with desktop.connect("localabstract:s") as shell, shell.makefile("rb") as lines:
        shell.sendall(b'nonsense\n{"id": 2, "op": "fly"}\n')
        assert b"hello" in lines.readline()
        assert b"JSONException" in lines.readline()
        assert b"no operation fly" in lines.readline()


@pytest.mark.parametrize(
    ("protocol", "flags", "said"),
    [
        ("2", [], "needs -e protocol 1"),
        ("1", [], "not connect"),
        ("1", ["-Dlocked=true"], "unlock"),
    ],
)
def test_a_session_that_cannot_start_says_why(desktop, protocol, flags, said):
    desktop.flags = flags
    desktop.start("PaintFarm", "protocol", protocol, "socket", "s", "timeout", "1")
    (error,) = [line for line in desktop.ending().splitlines() if "RESULT: error=" in line]
    assert said in error

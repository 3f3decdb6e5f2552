"""The drop-in class, compiled and run on a desktop JVM, in conversation with the real driver."""

import hashlib
import os
import shutil
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.driving import AWKWARD, MODEL, ROOT, asking, context, example

from farm.android.phone import Output
from farm.clock import Deadline
from farm.drivers.base import Cancelled
from farm.drivers.instrument import InstrumentDriver
from farm.errors import AppFailure, Unsupported
from farm.facts import Asset, Graph, Library, Phase, Progress
from farm.matrix.inputs import InputFile
from farm.tools.trace.formats import open_trace

PACKAGE = "com.example.paint"
CLASS = ROOT / "android/FarmInstrumentation.java"
STAND_INS = Path(__file__).with_name("java")
ANDROIDS_JSON = Path("/usr/share/java/json-android.jar")


def javac(folder, classpath, *sources):
    flags = ["-J-XX:TieredStopAtLevel=1", "--release", "8", "-Xlint:all,-options", "-Werror"]
    subprocess.run(
        ["javac", *flags, "-cp", classpath, "-d", folder, *sources], check=True, timeout=300
    )


def samples(folder):
    """The manual's adapters."""
    for name in ("PaintFarm", "FullFarm"):
        (folder / f"{name}.java").write_text(example("instrument.md", f"class {name}"))
        yield folder / f"{name}.java"


@pytest.fixture(scope="module")
def classpath(tmp_path_factory):
    if not (shutil.which("javac") and ANDROIDS_JSON.exists()):
        reason = "needs Debian's default-jdk-headless and libandroid-json-org-java"
        (pytest.fail if os.environ.get("FARM_JAVA") == "1" else pytest.skip)(reason)
    folder = tmp_path_factory.mktemp("classes")
    javac(folder, ANDROIDS_JSON, CLASS, *samples(folder), *STAND_INS.rglob("*.java"))
    return f"{folder}:{ANDROIDS_JSON}"


class Desktop:
    """What the driver needs of a phone, and of `am`'s stream, from a JVM."""

    serial, timeout = "desktop", 10
    starts = 0

    def __init__(self, folder, classpath):
        self.folder, self.classpath, self.flags = folder, classpath, []

    def start(self, runner, *words):
        java = ["java", "-XX:TieredStopAtLevel=1", *self.flags, "-cp", self.classpath]
        with (self.folder / "log").open("w") as log:
            self.jvm = subprocess.Popen(
                [*java, "android.app.Instrumentation", f"{PACKAGE}.{runner}", *words],
                cwd=self.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log,
                text=True,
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

    def driver(self, runner, more="", activity=""):
        matrix = self.folder / "m.yaml"
        matrix.write_text(example("instrument.md", "test_apk") + MODEL + more)
        self.context, self.events = context(matrix, self, PACKAGE, activity)
        helper = SimpleNamespace(package="t", instrumentations=[(f"{PACKAGE}.{runner}", PACKAGE)])
        return InstrumentDriver(self.context, helper)

    def read(self, path):
        return Path(path).read_bytes()

    def pull(self, path, target):
        shutil.copyfile(path, target)

    def run(self, argv, check, timeout=None):
        if argv[:2] != ["am", "start"]:
            return subprocess.run(argv, check=check)
        self.starts += 1
        print(file=self.jvm.stdin, flush=True)
        return Output("Starting: Intent { }\nStatus: ok\nComplete\n", "", 0)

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
    with open_trace(Path(driver.trace(request)[1])) as (table,):
        assert (table.step, next(table.pieces()).tolist()) == (None, [0, 2])
    assert driver.self_check(request.tier) == {"square fp16": True}
    driver.set_sources(["http://a/", "http://b/"])
    assert driver.read_notice() == "http://a/ http://b/"
    driver.clear_cache()
    assert driver.read_notice() == ""


def test_the_class_compiles_against_a_real_android_jar(tmp_path):
    if not (jar := os.environ.get("FARM_ANDROID_JAR")):
        pytest.skip("run ci/android-jar, and set FARM_ANDROID_JAR")
    javac(tmp_path, jar, CLASS, *samples(tmp_path), *STAND_INS.glob("com/**/*.java"))
    assert (tmp_path / "dev/dimensityfarm/FarmInstrumentation.class").exists()


def test_a_test_apk_with_the_first_class_still_works(desktop, tmp_path):
    old = ROOT / "tests/formats/first-class/FarmInstrumentation.java"
    javac(tmp_path, desktop.classpath, old, next(samples(tmp_path)))
    desktop.classpath = f"{tmp_path}:{desktop.classpath}"
    driver = desktop.driver("PaintFarm", activity=".Main")
    request = asking(desktop.context, "a")
    assert driver.generate(request) == b"a|7|8|128x128"
    assert (desktop.starts, desktop.log.count("activity started")) == (0, 1)
    for ask in (
        lambda: driver.generate(replace(request, options={"guidance": 2})),
        lambda: driver.trace(request),
        lambda: driver.read_asset("vae.bin", tmp_path / "vae"),
        driver.cancel,
    ):
        with pytest.raises(Unsupported):
            ask()


def test_the_host_starts_the_activity_and_requests_carry_options_and_inputs(desktop):
    driver = desktop.driver("FullFarm", activity=".Main")
    plain, data = asking(desktop.context, "a"), bytes(range(128)) * 9000
    request = replace(plain, options={"guidance": 2.5}, inputs={"mask": InputFile("m.png", data)})
    java_hash = 1
    for byte in data:
        java_hash = (31 * java_hash + byte + 2**31) % 2**32 - 2**31
    assert driver.generate(request).decode() == f"2.5|mask.png{java_hash}"
    assert not list(desktop.folder.rglob("mask*"))
    assert (desktop.starts, desktop.log.count("activity started")) == (1, 1)
    with pytest.raises(Unsupported, match="lora"):
        driver.generate(replace(plain, options={"lora": "ink"}))

    assert driver.count_ops(plain.tier, "dit0") == 3800
    assert [driver.compile_ops(plain.tier, "dit0", 0, last) for last in (44, 45)] == [0, 6]
    driver.download()
    driver.read_asset("vae.bin", desktop.folder / "copy")
    assert (desktop.folder / "copy").read_bytes() == b"39"
    assert not list((desktop.folder / "Android").rglob("*.copy"))


def test_a_cancel_stops_one_image_and_only_a_traced_request_leaves_tensors(desktop):
    driver = desktop.driver("FullFarm")
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(driver.generate, asking(desktop.context, "slow"))
        assert any(Progress(1, 8) in desktop.events for _ in Deadline(60).polls(0.02))
        driver.cancel()
        assert isinstance(slow.exception(30), Cancelled)
    request = asking(desktop.context, "a")
    image, folder = driver.trace(request)
    assert driver.generate(request) == image == b"a|7|8|128x128"
    assert len(list(desktop.folder.rglob("*.raw"))) == 8
    with open_trace(Path(folder)) as tensors:
        last = tensors[-1]
        assert (last.name, last.step, last.graph, last.role) == ("latent", 7, "dit0", "output")
        assert next(last.pieces()).tolist() == [8, -0.5]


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

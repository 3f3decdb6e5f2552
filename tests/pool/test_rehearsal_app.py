"""The rehearsal's APK, as far as it can be checked without Android."""

import io
import os
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.origins import Origin

from farm.android.apk import read_build
from farm.demo.phones.rehearsal import draw
from farm.tools.doctor.rehearsal import APK, APP, LABEL, PACKAGE

TABLE = (APP / "model/table.bin").read_bytes()
GOLDEN_REQUEST = "hills 天玑 #7"
# Downloads a table, then writes the pixels of each request on its input, at each step count.
DRIVER = """
import dev.dimensityfarm.rehearsal.*;
import java.io.*;

class Driver {
  public static void main(String[] args) throws Exception {
    // Linking a class makes the JVM verify its code.
    for (String name : args[2].split(",")) Class.forName(name);
    File file = new File(args[1]);
    try {
      Table.download(args[0] + "/cut/", file);
    } catch (Exception expected) {
      if (!file.exists()) Table.download(args[0], file);
    }
    var requests = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
    try (var out = new DataOutputStream(System.out)) {
      for (String request : requests.lines().toList())
        for (int steps = 3; steps <= 5; steps++)
          for (int pixel : new Painter(Table.read(file), request).draw(steps)) out.writeInt(pixel);
    }
  }
}
"""


@pytest.fixture(scope="module")
def android_jar():
    """Only an unset variable skips."""
    if not (jar := os.environ.get("FARM_ANDROID_JAR")):
        pytest.skip("run `ci/android-jar FOLDER` and set FARM_ANDROID_JAR=FOLDER/android.jar")
    return Path(jar)


def run(*argv, **options):
    done = subprocess.run(argv, capture_output=True, timeout=300, **options)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def pixels(png):
    return np.asarray(Image.open(io.BytesIO(png)))


def test_it_is_a_release_build():
    build = read_build([APK])
    assert (build.package, build.debuggable, build.test_only) == (PACKAGE, False, False)
    assert LABEL in build.labels and build.activity.endswith(".Main")


def test_the_source_builds_against_android_jar_into_what_we_ship(android_jar, tmp_path):
    run(APP / "build", android_jar.parent, tmp_path / "new.apk")
    with zipfile.ZipFile(tmp_path / "new.apk") as new, zipfile.ZipFile(APK) as shipped:
        for name in ("classes.dex", "AndroidManifest.xml"):
            assert new.read(name) == shipped.read(name), f"build {APK.name} again"


def test_androids_own_tools_verify_it(android_jar):
    assert b"v3 scheme (APK Signature Scheme v3): true" in run("apksigner", "verify", "-v", APK)
    run("zipalign", "-c", "-p", "4", APK)
    assert b"Checksum verified" in run("dexdump", "-c", APK)
    # Android has no LambdaMetafactory, and dx would leave a call to it.
    assert b"invoke-custom" not in run("dexdump", "-d", APK)


def test_on_a_jvm_the_shipped_code_downloads_and_draws_the_goldens(android_jar, tmp_path):
    jar, requests = tmp_path / "app.jar", [GOLDEN_REQUEST, "hills 天玑 #8", "a tree #7"]
    run("enjarify", "-o", jar, APK, env=os.environ | {"PYTHON": "/usr/bin/python3"})
    with zipfile.ZipFile(jar) as classes:
        names = [name.removesuffix(".class").replace("/", ".") for name in classes.namelist()]
    assert f"{PACKAGE}.Main" in names
    (tmp_path / "Driver.java").write_text(DRIVER)
    with Origin({"table.bin": TABLE, "cut/table.bin": TABLE[:-1]}) as origin:
        java = ["java", "-cp", f"{jar}:{android_jar}", tmp_path / "Driver.java"]
        arguments = [origin.url, tmp_path / "model/table.bin", ",".join(names)]
        output = run(*java, *arguments, input="\n".join(requests).encode())
    assert (tmp_path / "model/table.bin").read_bytes() == TABLE
    drawn = np.frombuffer(output, np.uint8).reshape(len(requests), 3, 128, 128, 4)
    assert (drawn[..., 0] == 255).all()
    assert len({picture.tobytes() for each in drawn for picture in each}) == 9
    for request, pictures in zip(requests, drawn[..., 1:], strict=True):
        for steps, picture in enumerate(pictures, 3):
            assert np.array_equal(picture, pixels(draw(TABLE, request, steps)))
            golden = pixels((APP / f"golden/steps-{steps}.png").read_bytes())
            assert np.array_equal(picture, golden) == (request == GOLDEN_REQUEST)

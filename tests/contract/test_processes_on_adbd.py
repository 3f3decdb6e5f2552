"""The commands behind memory readings and recordings, on toybox. Android's side is a stand-in."""

import pytest
from support.real_adbd import RealAdbd

from farm.android import app_memory, files, video
from farm.clock import Deadline

RECORDER = """#!/system/bin/sh
trap 'printf "\\0\\0\\0\\10moov" > $5; exit 0' INT
echo started > $5
while true; do sleep 0.05; done
"""


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with RealAdbd(tmp_path_factory.mktemp("adbd")) as rig:
        yield rig


def test_a_programs_memory_includes_its_child(rig):
    phone = rig.phone()
    meminfo = '[[ $1 = meminfo && -d /proc/$3 ]] && { echo "TOTAL PSS: 1000"; exit; }'
    (rig.root / "data/system/override-dumpsys").write_text(meminfo)
    with phone.stream(["timeout", "600", "sleep", "600"]):
        for _ in Deadline(20).polls(0.1):
            if (used := app_memory.read(phone, "timeout")) and used.pss > used.largest:
                break
    assert used == app_memory.AppMemory(2000 * 1024, 1000 * 1024, dma=0)


def test_a_recording_signals_only_its_own_recorder(rig):
    phone, recording = rig.phone(), video.Recording(rig.phone())
    recording.start()
    assert recording.keep() == {}, "there is no screenrecord yet"
    (rig.root / "system/bin/screenrecord").write_text(RECORDER)
    (rig.root / "system/bin/screenrecord").chmod(0o755)
    with phone.stream(["screenrecord", *"abcd", "/sdcard/other.mp4"]):
        recording = video.Recording(phone)
        recording.start()
        next(_ for _ in Deadline(60).polls(0.05) if files.listdir(phone, video.FOLDER))
        assert list(recording.keep()) == ["video"]
        assert phone.read("/sdcard/other.mp4") == b"started\n"

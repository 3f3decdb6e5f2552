"""Other processes' lines never change a log's causes."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from farm.diagnosis.devices import device_kind
from farm.diagnosis.diagnose import Evidence, diagnose
from farm.diagnosis.rules import all_rules
from farm.tools.explain.files import Text
from farm.tools.explain.user_report import read_report

APP = "com.example.paint"


def line(pid, text):
    return f"01-02 03:04:05.678 {pid:5} {pid:5} {text}\n"


def system(text):
    return line(150, f"I ActivityManager: {text}")


def logs_with_pids():
    """Each case's entries. An entry's further lines stay with its first."""
    text = Path(__file__).with_name("logs.txt").read_text("utf-8")
    for log in re.findall(r"^== .*\n((?:\d+ [VDIWEF] .*\n)+)(?===|\n|\Z)", text, re.M):
        rows = re.findall(r"^(\d+) (.*)", log, re.M)
        if any(pid == "700" for pid, _ in rows):
            yield [line(int(pid), rest) for pid, rest in rows]


START = system(f"Start proc 700:{APP}/u0a202 for next-top-activity")
# All that any rule knows a process to say of itself: errors, failures and successes.
SAID = [rule.example.split("\n") for rule in all_rules() if rule.about == "writer"]
OWN_WORDS = st.builds(
    lambda pid, head, said: "".join(line(pid, f"{head}: {each}") for each in said),
    st.integers(3000, 3008),
    st.sampled_from(["E Weather", "I Gallery", "W tflite", "E System.err"]),
    st.sampled_from(SAID),
)
OTHER_APPS = st.sampled_from(
    [
        line(3100, "E AndroidRuntime: FATAL EXCEPTION: main")
        + line(3100, "E AndroidRuntime: Process: org.example.chat, PID: 3100"),
        line(3101, "F libc: Fatal signal 6 (SIGABRT), code -1 in tid 1 (t), pid 3101 (org.e.map)"),
        line(3102, "F DEBUG: pid: 3101, tid: 1, name: t  >>> org.e.map <<<")
        + line(3102, "F DEBUG: Abort message: 'Protobuf parsing failed.'"),
        system("Start proc 3103:org.example.mail/u0a300 for broadcast"),
        system("Killing 3104:org.example.news/u0a301 (adj 985): empty #17"),
        system("ANR in org.example.chat"),
        system("Force stopping org.example.news appid=10301 user=-1: installPackageLI"),
        line(150, "D WifiNative: Scan result ready event"),
        line(160, "I GreezeManager: FZ uid = 10300 reason =tobg success !"),
        line(3105, "W Vision: Request for module download of ocr failed. [CONTEXT service_id=1 ]"),
        line(3106, "D SurfaceFlinger: frame") * 120,
    ]
)
READERS = {
    "a run": lambda log: [f.cause for f in diagnose(Evidence(APP, pids=(700,), log=log))],
    "a user's log": lambda log: read_report(Text("log", iter([log])), None, APP).causes,
    "a user's log, with no package": lambda log: read_report(Text("log", iter([log]))).causes,
}


@pytest.mark.parametrize("causes", READERS.values(), ids=READERS)
@settings(max_examples=60)
@given(
    st.sampled_from(list(logs_with_pids())),
    st.lists(st.tuples(st.integers(0, 12), OWN_WORDS | OTHER_APPS), min_size=3, max_size=20),
)
def test_mixing_in_other_processes_lines_changes_no_cause(causes, own, others):
    own = [START, line(700, "I Paint: loading the model"), *own]
    mixed = list(own)
    for place, entry in others:
        mixed.insert(place, entry)
    assert causes("".join(mixed)) == causes("".join(own))


def test_a_flood_of_loads_never_pushes_out_the_one_on_the_cpu():
    took = "I tflite: Replacing {0} out of {0} node(s) with delegate ({1}) node"
    log = line(700, took.format(900, "TfLiteXNNPackDelegate"))
    log += line(700, took.format(1, "DispatchDelegate")) * 2500
    devices = [graph.device for graph in Evidence(APP, pids=(700,), log=log).attempts]
    assert devices == ["cpu"] + ["npu"] * 2500


def test_a_pid_that_android_gives_to_another_app_is_no_longer_ours():
    log = START + system("Start proc 700:org.example.chat/u0a300 for broadcast")
    assert diagnose(Evidence(APP, log=log + line(700, "E ort: Protobuf parsing failed."))) == []


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("mtk-mdla", "npu"),
        ("NeuronDelegate", "npu"),
        ("NPU0", "npu"),
        ("TfLiteXNNPackDelegate", "cpu"),
        ("xnnpack, int8 input", "cpu"),
        ("gpu (fp16 output)", "gpu"),
        ("cpu (NPU unavailable)", ""),
        ("neuron-cpu", ""),
        ("input", ""),
    ],
)
def test_a_device_is_named_by_whole_words(text, kind):
    assert device_kind(text) == kind

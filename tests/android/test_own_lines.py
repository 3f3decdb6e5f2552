"""A saved log has nothing of other apps, and all that the diagnosis needs."""

import re
from pathlib import Path

import pytest

from farm.diagnosis.diagnose import Evidence, diagnose
from farm.diagnosis.own_lines import own_lines
from farm.diagnosis.rules import all_rules
from farm.matrix.app import LogPattern

APP, UID = "com.example.paint", 10020


def log_of(*lines):
    """From `uid pid level tag: message`."""
    rows = (line.split(" ", 2) for line in lines)
    return "".join(
        f"01-02 03:04:05.678 {uid:>5} {pid:>5} {pid:>5} {rest}\n" for uid, pid, rest in rows
    )


STRANGERS = log_of(
    "10300 4000 I MailSync: code 481516 for alice@example.com",
    f"10300 4000 I MailSync: alice shared a file with {APP}",
    "10300 4000 E tflite: alice: Failed to apply the delegate: ENOSPC",
    "10300 4000 E AndroidRuntime: FATAL EXCEPTION: alice",
    "10300 4000 E AndroidRuntime: Process: com.alice.mail, PID: 4000",
    "1010020 4100 I Paint: alice, in the work profile",
    "1000 100 I ActivityManager: Start proc 4000:com.alice.mail/u0a300 for service",
    f"1000 100 I ActivityManager: Displayed {APP}.alice/.Main",
    "1000 100 I AccountManager: added alice@mail.example.com",
    "radio 200 D SmsDispatcher: from alice: 481516",
    "shell 4200 I MailSync: code 481516 for alice@example.com",
)
OURS = log_of(
    f"1000 100 I ActivityManager: Start proc 700:{APP}/u0a20 for top-activity",
    "10020 700 I Paint: hello",
    "10020 701 I backend: a child of the app",
    "10020 702 F DEBUG: #00 pc 0001 libpaint.so",
    f"1000 100 I ActivityTaskManager: Displayed {APP}/.Main: +1s",
    "1000 300 E apusys: open apusys device node fail, errno(12/Out of memory)",
    "1069 400 I lowmemorykiller: Kill 'com.other' (51), uid 10400, oom_score_adj 900 to free 9kB",
)


def mixed(log):
    return "".join(f"{STRANGERS}{line}\n" for line in log.splitlines()) + STRANGERS


def test_only_the_apps_lines_and_the_systems_about_it_are_kept():
    assert own_lines(Evidence(APP, uid=UID, log=mixed(OURS))) == OURS


def test_the_matrixs_patterns_keep_the_systems_lines_but_no_other_apps():
    patterns = (LogPattern(pattern="^thermal|shared a file", cause="too-warm"),)
    wanted = log_of("1000 500 W Engine: thermal limit")
    assert own_lines(Evidence(APP, uid=UID, log=mixed(wanted), patterns=patterns)) == wanted


def test_a_native_program_keeps_its_own_lines_and_no_other_of_the_shell():
    ours = log_of(
        "shell 801 I farm-command: Start proc 800:program/shell",
        "shell 800 I sd: by the program",
        "shell 802 I farm-command: a line of its output",
        "shell 803 E neuron: The header of DLA is invalid",
        "shell 803 I worker: by a child that uses a runtime",
    )
    assert own_lines(Evidence(log=mixed(ours))) == ours


def cases():
    """Each rule's example as the system logs it, and the logs that the rules are tested on."""
    for rule in all_rules():
        if rule.cause and rule.about != "writer":
            lines = rule.example.replace("com.app", APP).splitlines()
            yield pytest.param(log_of(*(f"1000 100 E Tag: {line}" for line in lines)), id=lines[0])
    text = (Path(__file__).parents[1] / "diagnosis/logs.txt").read_text("utf-8")
    for name, log in re.findall(r"^== (.*): .*\n((?:\d+ [VDIWEF] .*\n)+)(?===|\Z)", text, re.M):
        uids = (UID if line[:4] in ("700 ", "980 ") else 1000 for line in log.splitlines())
        yield pytest.param(log_of(*map("{} {}".format, uids, log.splitlines())), id=name)


@pytest.mark.parametrize("log", list(cases()))
def test_the_diagnosis_is_that_of_a_phone_with_no_other_apps(log):
    def causes(text):
        found = diagnose(Evidence(APP, pids=(51, 700, 980), uid=UID, log=text))
        return [(each.cause, re.sub(r"line \d+", "", each.message)) for each in found]

    noisy = STRANGERS + log + STRANGERS
    kept = own_lines(Evidence(APP, pids=(51, 700, 980), uid=UID, log=noisy))
    assert "alice" not in kept
    assert causes(kept) == causes(log)

from dataclasses import replace

import pytest

from farm.android.exits import Exit
from farm.diagnosis.diagnose import Evidence, diagnose
from farm.diagnosis.memory import MB
from farm.facts import Asset, Graph, Library, finding
from farm.matrix.app import LogPattern
from farm.results.decide import Completed, Diagnosis, decide, problem

APP = "com.example.paint.studio"
OLD, NEW = "libneuronusdk_adapter.mtk.so", "libneuronusdk_adapter.9.mtk.so"
SHIM = Library(OLD, "8.2.26", ())
FAILED = (Graph("vae", "restored", 6, "aot/vae.bin"),)
FOREIGN = (Asset("aot/vae.bin", 1, "theirs"),)


def line(message, pid=700, tag="Tag"):
    return f"01-02 03:04:05.678 {pid:5} {pid:5} E {tag:8}: {message}\n"


def kill(name, pid, uid=10999, adj=0):
    return line(f"Kill '{name}' ({pid}), uid {uid}, oom_score_adj {adj} to free 1kB rss")


def fatal(name, pid):
    return line(f"Fatal signal 11 (SIGSEGV), code 1 in tid 1 (t), pid {pid} ({name})", pid)


def tombstone(name, pid, more="", uid=10999, signal="11 (SIGSEGV)"):
    head = f"pid: {pid}, {more}tid: 1, name: t  >>> {name} <<<"
    return line(head) + line(f"uid: {uid}") + line(f"signal {signal}, code 1")


def java(name, pid):
    parts = ("FATAL EXCEPTION: main", f"Process: {name}, PID: {pid}", "java.lang.Error: no")
    return "".join(line(part, pid) for part in parts)


def exits(reason, status=0, process=APP):
    return (Exit("", 100, process, reason, "REASON", status, 100, ""),)


def hidden(library, pid=100):
    return line(f'dlopen failed: library "/x/{library}" is not accessible for the namespace', pid)


REJECTED = line("NeuronModel_restoreFromCompiledNetwork - Failed to load compiled network", 100)
ENOMEM = line("| open apusys device node fail, errno(12/Out of memory)|")
BYSTANDERS = (
    kill("com.other", 5)
    + kill(f"{APP}.beta", 6)
    + fatal("camera", 7)
    + tombstone("/vendor/bin/camera", 7)
    + java("com.other", 8)
    + line("ANR in com.other")
    + line("freeze uid: 10999 scene: LcdOn")
    + line(f"freezing 9 {APP}:sync")
    + hidden(NEW, pid=8)
    + line("Replacing 9 out of 9 node(s) with delegate (TfLiteXNNPackDelegate) node", 8)
)
HEALTHY = Evidence(
    package=APP,
    pids=(100,),
    uid=10100,
    platform="mt6993",
    expected_adapter=NEW,
    declared_libraries=(OLD, NEW),
    target_sdk=35,
    phone_adapters=(OLD, NEW),
    library=Library(NEW, "9.2.0", ("mtk-dsp", "mtk-mdla")),
    graphs=(Graph("vae", "restored", 0, "aot/vae.bin", "mtk-mdla"),),
    assets=(Asset("aot/vae.bin", 1, "ours"), Asset("unused.bin", 1, "theirs")),
    published={"ours": frozenset({"mt6993", "mt6899"}), "theirs": frozenset({"mt6991"})},
    log=BYSTANDERS,
    start_available=6095 * MB,
    lowest_available=5000 * MB,
    total_memory=12000 * MB,
    foreground=APP,
)
NO_EVENTS = {"library": None, "graphs": (), "assets": None}

CASES = {
    "healthy": ({}, []),
    "rc=6 alone": ({"graphs": FAILED, "log": REJECTED}, ["compiled-network-rejected"]),
    "shim": ({"library": SHIM, "graphs": FAILED}, ["wrong-adapter"]),
    "shim, no expectation": ({"library": SHIM, "expected_adapter": None}, ["wrong-adapter"]),
    "shim, no other adapter": (
        {"library": SHIM, "phone_adapters": (OLD,), "expected_adapter": None},
        [],
    ),
    "not the matrix's adapter": ({"library": Library(OLD), "graphs": FAILED}, ["wrong-adapter"]),
    "undeclared": ({"library": SHIM, "declared_libraries": (OLD,)}, ["undeclared-library"]),
    "undeclared, no events": ({**NO_EVENTS, "declared_libraries": ()}, ["undeclared-library"]),
    "old target needs no declaration": (
        {"library": SHIM, "declared_libraries": (), "target_sdk": 30},
        ["wrong-adapter"],
    ),
    "linker": (
        {**NO_EVENTS, "declared_libraries": None, "log": hidden(NEW)},
        ["undeclared-library"],
    ),
    "loader tried other names": ({**NO_EVENTS, "log": hidden("libneuron_adapter.so")}, []),
    "foreign": ({"graphs": FAILED, "assets": FOREIGN}, ["foreign-cache"]),
    "foreign that restored": ({"assets": FOREIGN}, ["foreign-cache"]),
    "foreign, file not named": ({"graphs": (Graph("vae", "restored", 6),)}, ["foreign-cache"]),
    "foreign outranks memory": (
        {"graphs": FAILED, "assets": FOREIGN, "lowest_available": 1, "log": ENOMEM},
        ["foreign-cache"],
    ),
    "shim outranks memory": (
        {"library": SHIM, "graphs": FAILED, "lowest_available": 1},
        ["wrong-adapter"],
    ),
    "fall": ({"graphs": FAILED, "lowest_available": 3782 * MB}, ["out-of-memory"]),
    "fall, all loaded": ({"lowest_available": 500 * MB}, []),
    "fall, seen only in the log": (
        {**NO_EVENTS, "log": REJECTED, "lowest_available": 3782 * MB},
        ["out-of-memory"],
    ),
    "floor": (
        {"graphs": FAILED, "start_available": None, "lowest_available": 1100 * MB},
        ["out-of-memory"],
    ),
    "fall and SIGKILL": ({"exits": exits(2, 9), "lowest_available": 3782 * MB}, ["out-of-memory"]),
    "fall and a crash": ({"exits": exits(5), "lowest_available": 3782 * MB}, ["native-crash"]),
    "errno 12": ({"log": ENOMEM + REJECTED}, ["out-of-memory"]),
    "errno 13": ({"log": ENOMEM.replace("(12/", "(13/")}, ["access-denied", "apusys-open-failed"]),
    "killed": ({"log": kill(APP, 5)}, ["out-of-memory"]),
    "service killed": ({"log": kill(f"{APP}:npu", 5)}, ["out-of-memory"]),
    "child killed": ({"log": kill("libcore.so", 5, uid=10100)}, ["out-of-memory"]),
    "low-memory exit": ({"exits": exits(3)}, ["out-of-memory"]),
    "WebView's exit": ({"exits": exits(3, process="w:sandboxed_process0")}, []),
    "force stop": ({"exits": exits(10), "foreground": "launcher"}, []),
    "cut name": ({"log": fatal(APP[-15:], 5), "foreground": "launcher"}, ["native-crash"]),
    "cut service name": ({"log": fatal(f"{APP}:npu"[-15:], 5)}, ["native-crash"]),
    "same cut, other app": ({"log": fatal(APP[-15:], 5) + tombstone(f"org.{APP}", 5)}, []),
    "child by parent": ({"log": tombstone("sd", 5, "ppid: 100, ")}, ["native-crash"]),
    "child by path": ({"log": tombstone(f"/data/app/~~a/{APP}-b/lib/x.so", 5)}, ["native-crash"]),
    "pid from the log": (
        {"log": line(f"Start proc 5:{APP}/u0a100 for top-activity") + fatal("RenderThread", 5)},
        ["native-crash"],
    ),
    "requested dump": ({"log": tombstone(APP, 100, signal="35 (<debuggerd signal>)")}, []),
    "java": ({"log": java(APP, 5), "exits": exits(4)}, ["java-crash"]),
    "anr": ({"log": line(f"ANR in {APP} ({APP}/.Main)")}, ["anr"]),
    "anr while frozen": (
        {"log": line(f"ANR in {APP}") + line("Frozen: true"), "exits": exits(6)},
        ["frozen"],
    ),
    "panic": ({"rebooted": True, "boot_reason": "kernel_panic"}, ["phone-rebooted"]),
    "person rebooted": ({"rebooted": True, "boot_reason": "reboot,userrequested"}, ["phone-lost"]),
    "HyperOS freeze": ({"log": line("FZ uid = 10100 reason =tobg success !")}, ["frozen"]),
    "thawed": ({"log": line("FZ uid = 10100") + line("THAW uid = 10100")}, []),
    "thawed, sockets gone": (
        {
            "log": line("freeze uid: 10100")
            + line("destroyAllSocketForUid:10100")
            + line("unfreeze uid: 10100")
        },
        ["frozen"],
    ),
    "Android's freezer": ({"log": line(f"freezing 100 {APP}")}, ["frozen"]),
    "covered": ({"foreground": "com.android.dialer"}, ["backgrounded"]),
    "covered, but a load failed": ({"foreground": "launcher", "graphs": FAILED}, ["unknown"]),
    "empty kernel": ({"log": line("Unsupported build! Run empty kernel!")}, ["empty-kernel"]),
    "compile fails with memory to spare": (
        {"graphs": (Graph("vae", "compiled", 6),)},
        ["compile-failed"],
    ),
    "compile fails, memory not sampled": (
        {"graphs": (Graph("vae", "compiled", 6),), "lowest_available": None},
        ["unknown"],
    ),
    "a ceiling that Android calls a request": (
        {"exits": exits(10), "peak_pss": 6100 * MB},
        ["out-of-memory"],
    ),
    "foreign by its path": (
        {"graphs": FAILED, "assets": None, "published_paths": {"aot/vae.bin": {"mt6991"}}},
        ["foreign-cache"],
    ),
    "foreign among the private files": (
        {
            "graphs": FAILED,
            "assets": None,
            "compiled_files": (Asset("files/aot/vae.bin", 1, "theirs"),),
        },
        ["foreign-cache"],
    ),
    "another adapter is mapped": (
        {**NO_EVENTS, "loaded_libraries": (f"/system_ext/lib64/{OLD}", "/x/libc.so")},
        ["wrong-adapter"],
    ),
    "a working adapter does not explain a crash": (
        {"library": Library(OLD, "8", ("mtk-mdla",)), "exits": exits(5)},
        ["native-crash", "wrong-adapter"],
    ),
    "errors before a picture": ({**NO_EVENTS, "log": ENOMEM + REJECTED, "succeeded": True}, []),
    "the app's own error": (
        {**NO_EVENTS, "failure": "HTTP 500: Protobuf parsing failed."},
        ["corrupt-asset"],
    ),
    "an unknown process aborts": (
        {"pids": (), "log": line("terminating due to uncaught exception of type x", 5)},
        [],
    ),
    "a freeze does not cover for an ANR": (
        {"log": line(f"ANR in {APP}") + line("FZ uid = 10100")},
        ["anr"],
    ),
    "own pattern": (
        {"log": line("bad vocab"), "patterns": (LogPattern(pattern="^bad v", cause="vocab"),)},
        ["vocab"],
    ),
}


@pytest.mark.parametrize(("changes", "causes"), CASES.values(), ids=CASES)
def test_the_evidence_decides(changes, causes):
    found = diagnose(replace(HEALTHY, **changes))
    assert [finding.cause for finding in found] == causes
    assert all(finding.message for finding in found)


def test_a_finding_quotes_its_evidence():
    (found,) = diagnose(replace(HEALTHY, graphs=FAILED, lowest_available=3782 * MB))
    assert found.message == "vae failed to load after MemAvailable fell from 6,095 to 3,782 MB"
    assert "one graph at a time" in found.fix


def test_a_crash_shows_its_signal_and_its_top_frame():
    frame = line("#00 pc 0000000000051a20  /vendor/lib64/libneuron_runtime.8.so")
    log = tombstone(APP, 100) + line("x0 0") * 12 + frame
    (found,) = diagnose(replace(HEALTHY, log=log))
    assert [each.split(": ", 1)[1][:6] for each in found.lines] == ["pid: 1", "signal", "#00 pc"]


@pytest.mark.parametrize(
    ("seen", "found", "causes"),
    [
        ("no-fallback", "download-failed", ["no-fallback"]),
        ("self-check-failed", "unknown", ["self-check-failed"]),
        ("flat-image", "unknown", ["flat-image"]),
        ("unknown", "download-failed", ["download-failed"]),
        ("timeout", "app-died", ["app-died"]),
        ("no-fallback", "native-crash", ["native-crash"]),
    ],
)
def test_a_vague_diagnosis_leaves_a_more_exact_symptom(seen, found, causes):
    entries = [problem(finding(seen, "seen")), Diagnosis((finding(found, "found"),)), Completed()]
    verdict = decide(entries)
    assert (verdict.outcome, [each.cause for each in verdict.findings]) == ("failed", causes)
    assert "seen" in verdict.findings[0].message

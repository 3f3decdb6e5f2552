"""Where a picture's graphs ran, by the app's events and by the runtime's log."""

from dataclasses import replace

import pytest

from farm.diagnosis.evidence import Evidence
from farm.diagnosis.npu import judge_load, loaded_elsewhere, too_slow
from farm.facts import Graph, Library
from farm.matrix.log_facts import LogFacts

OLD, NEW = "libneuronusdk_adapter.mtk.so", "libneuronusdk_adapter.9.mtk.so"
FAILED = (Graph("vae", "restored", 6, "aot/vae.bin"),)
NO_EVENTS = {"library": None, "graphs": ()}
HEALTHY = Evidence(
    package="com.example.paint",
    pids=(100,),
    platform="mt6993",
    expected_adapter=NEW,
    declared_libraries=(OLD, NEW),
    target_sdk=35,
    phone_adapters=(OLD, NEW),
    library=Library(NEW, "9.2.0", ("mtk-dsp", "mtk-mdla")),
    graphs=(Graph("vae", "restored", 0, "aot/vae.bin", "mtk-mdla"),),
)


def line(message, pid):
    return f"01-02 03:04:05.678 {pid:5} {pid:5} E Tag     : {message}\n"


def verdict(evidence, graphs, seconds):
    """A cause, `pass` or `no evidence`. A warm image of `seconds` has a budget of ten."""
    placement = judge_load(evidence, graphs, can_be_timed=seconds is not None)
    if found := placement.against or (seconds and too_slow(seconds, 10)):
        assert all(each in evidence.log for each in found.lines)
        return found.cause
    proved = placement.state == "proved" or (seconds and placement.state == "unproved")
    return "pass" if proved else "no evidence"


XNNPACK = line("Replacing 470 out of 476 node(s) with delegate (TfLiteXNNPackDelegate) node", 100)
WORKING_OLD = Library(f"/system_ext/lib64/{OLD}", "8", ("mtk-mdla",))


@pytest.mark.parametrize(
    ("changes", "seconds", "cause"),
    [
        ({}, None, None),
        ({}, 11, "backend-fallback"),
        ({"log": XNNPACK}, None, None),
        ({"log": line("NPU refused, falling back to CPU", 100)}, None, "backend-fallback"),
        ({"graphs": (Graph("vae", "compiled", device="cpu"),)}, 1, "backend-fallback"),
        ({"graphs": (Graph("vae", "compiled", device="mtk-gpu"),)}, 1, "backend-fallback"),
        ({"graphs": (Graph("tiny", "compiled", device="mtk-mdla"),)}, 1, "backend-fallback"),
        ({"graphs": (*HEALTHY.graphs, Graph("text", "compiled", device="cpu"))}, None, None),
        ({"graphs": (*FAILED, Graph("vae", "compiled"))}, None, None),
        ({"graphs": FAILED}, None, "backend-fallback"),
        ({"library": Library(NEW, devices=("nnapi-reference",))}, None, "backend-fallback"),
        ({"library": WORKING_OLD}, None, "wrong-adapter"),
        ({"library": WORKING_OLD, "declared_libraries": (OLD,)}, None, "undeclared-library"),
        (NO_EVENTS, 9, None),
        ({**NO_EVENTS, "log": XNNPACK}, 9, "backend-fallback"),
        ({**NO_EVENTS, "log": XNNPACK.replace("TfLiteXNNPack", "Neuron")}, None, None),
    ],
)
def test_backend(changes, seconds, cause):
    assert verdict(replace(HEALTHY, **changes), ["vae"], seconds) == (cause or "pass")


@pytest.mark.parametrize(
    "changes", [NO_EVENTS, {"graphs": ()}, {"graphs": (Graph("vae", "compiled"),), "log": XNNPACK}]
)
def test_no_evidence_is_no_pass(changes):
    assert verdict(replace(HEALTHY, **changes), ["vae"], None) == "no evidence"


def took(delegate, taken, total):
    return line(f"Replacing {taken} out of {total} node(s) with delegate ({delegate}) node", 100)


WHOLE, EDGES = took("DispatchDelegate", 1, 1), took("DispatchDelegate", 1, 3)
CPU = took("TfLiteXNNPackDelegate", 900, 900)
CREATED = line("Created TensorFlow Lite XNNPACK delegate for CPU.", 100)
DROPPED = line("==LOGS OVER PROC QUOTA(300), rows(12) DROPPED==", 100)
FROM_LOGS = {
    "a vivo with a met budget": (CREATED, ["dit"], 9, "pass"),
    "a vivo with no budget": (CREATED, ["dit"], None, "no evidence"),
    "one graph on each": (WHOLE + CPU, ["dit", "vae"], None, "backend-fallback"),
    "one on each, no list": (WHOLE + CPU, [], 9, "backend-fallback"),
    "one on each, either may be the listed one": (WHOLE + CPU, ["dit"], None, "no evidence"),
    "the same with a met budget": (WHOLE + CPU, ["dit"], 9, "pass"),
    "edge nodes": (EDGES + took("TfLiteXNNPackDelegate", 2, 3), ["dit"], None, "pass"),
    "one node of many": (took("DispatchDelegate", 1, 900), ["dit"], None, "backend-fallback"),
    "a graph short": (WHOLE, ["dit", "vae"], None, "no evidence"),
    "both graphs": (WHOLE + EDGES, ["dit", "vae"], None, "pass"),
    "a single node": (
        line("Force fallback to CPU execution for node: Gather_12", 100),
        ["dit"],
        9,
        "pass",
    ),
    "NNAPI may be the CPU": (took("TfLiteNnapiDelegate", 9, 9), ["dit"], None, "no evidence"),
    "the GPU": (took("LITERT_CL", 99, 99), ["dit"], 9, "backend-fallback"),
    "a line may be lost": (WHOLE + DROPPED, [], None, "no evidence"),
    "no dispatch library behind the node": (
        WHOLE + line("No usable Dispatch runtime found", 100) + line("picture saved", 100),
        ["dit"],
        None,
        "dispatch-not-loadable",
    ),
    "another process's NPU": (WHOLE.replace("  100", "  200"), ["dit"], None, "no evidence"),
}


@pytest.mark.parametrize(("log", "graphs", "seconds", "answer"), FROM_LOGS.values(), ids=FROM_LOGS)
def test_the_proof_from_a_runtime_s_log(log, graphs, seconds, answer):
    assert verdict(replace(HEALTHY, **NO_EVENTS, log=log), graphs, seconds) == answer


@pytest.mark.parametrize(
    ("device", "runtime", "proven"), [("", "", False), ("npu", "", True), ("", WHOLE, True)]
)
def test_an_apps_line_with_no_device_is_no_proof_by_itself(device, runtime, proven):
    facts = LogFacts(graph=[rf"(?P<name>\w+) ready(?P<device>{device})"])
    log = runtime + line(f"vae ready{device}", 100)
    evidence = replace(HEALTHY, graphs=(Graph("vae", "", device=device),), log=log, log_facts=facts)
    assert verdict(evidence, ["vae"], None) == ("pass" if proven else "no evidence")


def on(device, name="vae", code=0):
    return Graph(name, "restored", code, "", device)


@pytest.mark.parametrize(
    ("device", "state"),
    [
        *((name, "proved") for name in ("NPU", "mtk-mdla", "mdla3", "QnnHtp", "NeuronDelegate")),
        *((name, "failed") for name in ("gpu (fp16 output)", "xnnpack, int8 input")),
        ("cpu /data/npu/vae.bin", "failed"),
        ("CPUExecutionProvider", "failed"),
        *((name, "doubted") for name in ("cpu (NPU unavailable)", "neuron-cpu", "no NPU")),
        ("NPU 不可用", "doubted"),
        *((name, "unproved") for name in ("nnapi", "input", "/vendor/npu/x", "libneuron.so")),
    ],
)
def test_only_the_whole_name_of_a_device_decides(device, state):
    assert judge_load(replace(HEALTHY, graphs=(on(device),)), ["vae"]).state == state


def test_a_later_load_on_the_npu_takes_back_no_load_on_the_cpu():
    graphs = (on("cpu"), on("mtk-mdla"))
    assert judge_load(replace(HEALTHY, graphs=graphs), ["vae"]).state == "failed"
    assert loaded_elsewhere(graphs, ["vae"]).cause == "backend-fallback"
    assert loaded_elsewhere([on("cpu", "text"), on("cpu", code=4)], ["vae"]) is None


def test_a_graph_that_another_tier_loaded_is_neither_proof_nor_failure():
    evidence = replace(HEALTHY, graphs=(on("mtk-mdla", "dit"),))
    assert judge_load(evidence, ["dit", "vae"]).state == "failed"
    placement = judge_load(evidence, ["dit", "vae"], loaded_before=["dit", "vae"])
    assert (placement.state, placement.shares_graphs) == ("unproved", True)


def test_a_warm_picture_fails_on_a_load_elsewhere_that_the_first_did_not_need():
    def judge(log, first=None):
        return judge_load(replace(HEALTHY, **NO_EVENTS, log=log), ["dit"], first=first)

    assert judge(CPU, first=judge(WHOLE)).state == "failed"
    assert judge(CPU, first=judge(WHOLE + CPU)).against is None
    assert judge("", first=judge(WHOLE)).examined is None

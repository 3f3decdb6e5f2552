import json
import re
from pathlib import Path

import pytest
import yaml
from support.matrices import edited, load
from typer.testing import CliRunner

from farm.cli.commands import app
from farm.diagnosis.log_facts import FactReader, with_all_runtimes
from farm.errors import InputError
from farm.facts import Graph, Library, Phase, Progress
from farm.matrix.log_facts import LogFacts
from farm.tools.explain.files import texts_in

MANUAL = (Path(__file__).parents[2] / "docs/explain.md").read_text("utf-8")
DOCUMENTED = yaml.safe_load(re.search(r"```yaml\n(.*?)```", MANUAL, re.S)[1])["app"]["log_facts"]


def line(message, pid=7, tag="Paint"):
    return f"01-02 03:04:05.678 {pid:5} {pid:5} I {tag:8}: {message}\n"


LOG = (
    line("已加载 /system_ext/lib64/liba.so 设备 [mtk-dsp, mtk-mdla]")
    + line("dit0 从缓存恢复 rc=6 设备=mdla")
    + line("第 3/12 步", tag="Other")
    + line("第 4/12 步")
    + line("vae 用时 1500 ms")
)
FACTS = [
    Library("liba.so", "", ("mtk-dsp", "mtk-mdla")),
    Graph("dit0", "restored", 6, device="mdla"),
    Progress(4, 12),
    Phase("vae", 1.5),
]


def test_the_manual_s_patterns_read_a_log_whole_or_line_by_line():
    settings = LogFacts.model_validate(DOCUMENTED)
    assert FactReader(settings).feed(LOG) == FACTS
    reader = FactReader(settings)
    assert [fact for each in LOG.splitlines() for fact in reader.feed(each)] == FACTS


@pytest.mark.parametrize(
    ("patterns", "text", "last"),
    [
        ({"library": r"장치 (?P<devices>.*)"}, "장치 []", Library("", "", ())),
        ({"library": r"(?P<name>\S+): (?P<count>\d+)"}, "a.so: ０", Library("a.so", "", ())),
        (
            {"library": [r"open (?P<name>\S+)", r"found (?P<device>\S+)"]},
            "open a.so\nfound x\nopen b.so\nfound y\nfound z",
            Library("b.so", "", ("y", "z")),
        ),
        ({"graph": r"(?P<name>\w+): (?P<code>\w+)"}, "a: NEURON_BAD_DATA", Graph("a", "", -1)),
        ({"graph": r"(?P<name>\w+): (?P<code>\w+)"}, "a: NEURON_NO_ERROR", Graph("a", "", 0)),
        ({"phase": r"(?P<name>\w+) (?P<seconds>\S+) с"}, "шум 1,5 с", Phase("шум", 1.5)),
        ({"progress": r"(?P<done>\S+) of (?P<total>\S+)"}, "1,024 of 8,192", Progress(1024, 8192)),
        (
            {"runtimes": "litert", "loading": r"load (?P<name>\w+)"},
            "load vae\nReplacing 90 out of 90 node(s) with delegate (TfLiteXNNPackDelegate)",
            Graph("vae", "", device="cpu"),
        ),
        (
            {"runtimes": "litert", "loading": r"load (?P<name>\w+)"},
            "load vae\nReplacing 90 out of 90 node(s) with delegate (TfLiteXNNPackDelegate)\n"
            "Replacing 1 out of 1 node(s) with delegate (DispatchDelegate)",
            Graph("vae", "", device="cpu"),
        ),
    ],
)
def test_values_as_apps_print_them(patterns, text, last):
    assert FactReader(LogFacts.model_validate(patterns)).feed(text)[-1] == last


SHIPPED = {
    "Loading MediaTek NeuronAdapter .so from: liba.so": Library("liba.so"),
    "NeuronApi version: 8.2.26": Library("", "8.2.26"),
    "Replacing 90 node(s) with delegate (TFLiteNeuronDelegate)": Graph("", "", device="npu"),
    "version 1, input 2, output 1, length 9, payload size: 9": Graph("", "restored", device="npu"),
    "Model executed successfully 1 time(s) in 250.0 ms.": Phase("execute", 0.25),
    "All nodes placed on [NeuronExecutionProvider]. Number of nodes: 1": Graph(
        "", "", 0, "", "npu"
    ),
    "number of nodes in the graph: 988 number of nodes supported by NNAPI: 197": Graph(
        "", "", device="cpu"
    ),
    "Can't Find type=3 backend, use 0 instead": Graph("", "", device="cpu"),
    "Progress: 40%": Progress(40, 100),
}


@pytest.mark.parametrize(("message", "fact"), SHIPPED.items())
def test_shipped_patterns_read_only_the_app_s_lines(message, fact):
    reader = FactReader(with_all_runtimes(None), "com.app")
    log = line("Start proc 7:com.app/u0a1 for top-activity", 1) + line(message, 8) + line(message)
    assert reader.feed(log) == [fact]


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        (r"{phase: '(?P<name>\w+) (?P<secs>\d+)'}", "Did you mean seconds"),
        (r"{progress: '(\d+)/(\d+)'}", "gives no done or percent"),
        ("{graph: '(?P<name>'}", "not a regular expression"),
        ("{runtimes: [litter]}", "litert"),
    ],
)
def test_a_wrong_pattern_is_named(tmp_path, facts, words):
    with pytest.raises(InputError, match=words):
        load(tmp_path, edited("driver: instrument", f"log_facts: {facts}"))


def test_the_command_shows_the_facts_and_the_idle_patterns(tmp_path):
    facts = json.dumps(DOCUMENTED, ensure_ascii=False)
    matrix = load(tmp_path, edited("driver: instrument", f"log_facts: {facts}"))
    (tmp_path / "log.txt").write_text(LOG, "gbk")
    arguments = ["explain", str(tmp_path / "log.txt"), "--facts", "--matrix", str(matrix.path)]
    text = CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
    assert "line 2: graph name=dit0 action=restored code=6" in text
    assert text.count("Matched no line") == text.count("编译 rc") == 1


@pytest.mark.parametrize(
    ("words", "encoding"),
    [
        ("모델을 불러오지 못했습니다", "cp949"),
        ("模型加载失败", "gb18030"),
        ("未验证", "gb18030"),
        ("モデルの読み込み", "shift_jis"),
        ("猫", "utf-16-le"),
    ],
)
def test_a_few_words_in_an_ascii_file_decide_its_encoding(tmp_path, words, encoding):
    text = line("loading") * 50 + line(words)
    (tmp_path / "log").write_text(text, encoding)
    assert ["".join(each.blocks) for each in texts_in(tmp_path / "log")] == [text]

import gzip
import json
import os
import re
import zipfile
from pathlib import Path
from urllib.parse import unquote

import pytest
from support.matrices import edited, load
from typer.testing import CliRunner

from farm.cli.commands import app
from farm.errors import InputError
from farm.tools.explain.files import Text
from farm.tools.explain.user_report import read_report

ROOT = Path(__file__).parents[2]
OLD, NEW = "libneuronusdk_adapter.mtk.so", "libneuronusdk_adapter.9.mtk.so"
SELF_CHECK = f"""\
===== 自检报告 =====
芯片：MT6993
机型：PLJ110
系统：ColorOS 16.0.1
版本：0.1.0（104）
发现的 NPU 库：
  /system_ext/lib64/{OLD}
  /system_ext/lib64/{NEW}
设备节点：/dev/apusys
已加载：{OLD}
版本：8.2.26
设备数：0
不支持的算子：3300
dit0 编译 rc=6
可用内存：6,095 MB
缓存文件：0 个
"""
GOOD = SELF_CHECK.replace(f"已加载：{OLD}", f"已加载：{NEW}").replace("设备数：0", "设备数：2")


def read(text, matrix=None):
    return read_report(Text("report", iter([text])), matrix)


def explain(*arguments):
    return CliRunner().invoke(app, ["explain", *map(str, arguments)], catch_exceptions=False).stdout


REPORTS = {
    "a self-check": (
        SELF_CHECK,
        {
            "platform": "mt6993",
            "model": "PLJ110",
            "firmware": "ColorOS 16.0.1",
            "build": "104",
            "adapter": OLD,
            "neuron_version": "8.2.26",
            "device_count": 0,
            "free_memory_mb": 6095,
            "causes": ("wrong-adapter",),
        },
    ),
    "a table": (
        f"| SoC | MT6993 |\n| Build | 7 |\n| Loaded library | {OLD} |\n| Device count | 0 |",
        {"soc_model": "MT6993", "build": "7", "causes": ("wrong-adapter",)},
    ),
    "one line": (
        f"芯片 MT6993，构建号 103，适配器 {OLD} 版本 8.2.26，0 个设备，剩余内存 5.5GB",
        {"build": "103", "free_memory_mb": 5632, "causes": ("wrong-adapter",)},
    ),
    "a sentence": (
        "My Find X9 (Dimensity 9500, build 104) loads the unversioned adapter and has 0 devices.",
        {"platform": "mt6993", "build": "104", "causes": ("wrong-adapter",)},
    ),
    "a code before the devices": (f"{OLD} rc=6 设备=0", {"device_count": 0}),
    "a code before their list": (f"{OLD} rc=6 设备 []", {"device_count": 0}),
    "brackets": (
        f"【芯片】天玑9500\n【加载的库】{OLD}\n【NPU设备】无\n【手机】vivo X300",
        {"model": "vivo X300", "causes": ("wrong-adapter",)},
    ),
    "an issue's form": (
        "- **Device:** Xiaomi 14T\n- **Processor:** MediaTek Dimensity 8300 Ultra\n"
        "- **Android Version:** 15\n- **App Version:** 1.0.11\n- **Model:** sd15-fp16",
        {"chip_name": "Dimensity 8300 (mt6897)", "model": "Xiaomi 14T", "build": "1.0.11"},
    ),
    "an app's own JSON": (
        json.dumps({"soc": "MT6993", "versionCode": 9, "adapter": OLD, "devices": []}),
        {"build": "9", "causes": ("wrong-adapter",)},
    ),
    "full-width digits": (
        "芯片：ＭＴ６８９９\n构建号：１０４",
        {"platform": "mt6899", "build": "104"},
    ),
    "a tablet": (
        "我的红米K Pad是天玑9400+，HyperOS 2.0.1",
        {"chip_name": "Dimensity 9400+ (mt6991)"},
    ),
    "a model code alone": ("PKM110 打不开", {"chip_name": "Dimensity 8350 (mt6897)"}),
    "two chips": ("天玑9400能用，天玑9500不行", {"platform": ""}),
    "another chip's path": ("芯片: MT6899\n读取 aot/mt6991/dit0.bin", {"platform": "mt6899"}),
    "healthy": (GOOD.replace("rc=6", "rc=0"), {"causes": (), "adapter": NEW, "device_count": 2}),
    "the usual adapter": (
        f"芯片: MT6991\n已加载: {OLD}\n设备: [mtk-gpu, mtk-dsp, mtk-mdla]\ndit0 rc=0 vae rc=0",
        {"causes": (), "device_count": 3},
    ),
    "adapters tried in turn": (
        f"SoC: MT6993\nloaded {OLD}: 0 devices\nloaded {NEW}: 2 devices",
        {"causes": (), "adapter": NEW},
    ),
    "memory to spare": (GOOD, {"causes": ("compile-failed",)}),
    "memory fell": (
        GOOD.replace("dit0 编译 rc=6\n", "") + "vae 编译 rc=6，可用内存 3782 MB",
        {"causes": ("out-of-memory",)},
    ),
    "memory in doubt": (
        GOOD.replace("6,095", "3,782"),
        {"causes": ("unknown",), "possible_causes": ("out-of-memory",)},
    ),
    "a cache in doubt": (
        GOOD.replace("编译", "从缓存恢复").replace("0 个", "5 个"),
        {"causes": ("unknown",), "possible_causes": ("foreign-cache",)},
    ),
    "no devices, on a chip with one adapter": (
        f"芯片: MT6897\n已加载: {OLD}\n设备数: 0",
        {"causes": (), "device_count": 0, "outcome": "failed"},
    ),
    "memory beside each code": (
        f"Library: {OLD}, 3 devices\ndit0: rc=0 (free 6095 MB)\nvae: rc=6 (free 3782 MB)",
        {"causes": ("out-of-memory",)},
    ),
    "a guess": ("会不会内存不足？Please add a fallback to CPU", {"causes": ()}),
    "it worked": ("天玑9400 生成成功，很快", {"outcome": "worked"}),
    "it did not": ("天玑9400 从来没有生成成功过", {"outcome": "unclear"}),
    "headings of an issue's form": (
        "### SoC\n\nMTK 9400\n\n### Android version\n\n15\n\n### App version\n\n103\n\nIt crashes.",
        {"platform": "mt6991", "firmware": "Android 15", "build": "103", "outcome": "failed"},
    ),
    "each adapter's own figures": (
        f"soc: MT6993\n{NEW}: 9.2.0, 2 devices (selected)\n{OLD}: 8.2.26, 0 devices",
        {"causes": (), "adapter": NEW, "device_count": 2, "neuron_version": "9.2.0"},
    ),
    "traditional Chinese": (
        f"晶片：天璣 9500\n版本号 104\n已載入：{OLD}\n裝置數量：0",
        {"build": "104", "causes": ("wrong-adapter",)},
    ),
    "bare codes, and memory of a total": (
        "dit0：0\nvae：6\n内存：3782/15360 MB 可用",
        {"causes": ("unknown",), "free_memory_mb": 3782},
    ),
    "Java's heap": ("RAM: 22MB free / 256MB max\nvae rc=6", {"causes": ("unknown",)}),
    "praise": ("Works great on my Dimensity 8300, no more crashes", {"outcome": "worked"}),
    "praise clears no error": (
        "Protobuf parsing failed\n朋友的手机完美运行",
        {"causes": ("corrupt-asset",)},
    ),
    "it used to work": ("以前能正常出图，更新后不行了", {"outcome": "failed"}),
    "a denial": ("下载很慢，不是内存不足", {"causes": ()}),
    "an error, then a question": ("提示内存不足，怎么办？", {"causes": ("out-of-memory",)}),
    "adb's words": ("adb: no devices/emulators found", {"device_count": None}),
}


@pytest.mark.parametrize(("text", "expected"), REPORTS.values(), ids=REPORTS)
def test_free_text(text, expected):
    report = read(text)
    assert {key: getattr(report, key) for key in expected} == expected


def test_the_matrix_s_patterns_read_any_language(tmp_path):
    facts = r"log_facts: {library: '어댑터 (?P<name>\S+) 장치 (?P<count>\d+)'}"
    matrix = load(tmp_path, edited("driver: instrument", facts))
    report = read(f"MT6993\n어댑터 {OLD} 장치 0", matrix)
    assert (report.chip, report.causes) == ("9500", ("wrong-adapter",))


def documented_report():
    return re.search(r"```json\n(.*?)```", (ROOT / "docs/explain.md").read_text("utf-8"), re.S)[1]


def test_the_documented_and_the_stored_json_report():
    stored = (ROOT / "tests/formats/release-2/user-report.json").read_text("utf-8")
    for text in (documented_report(), stored, f"打不开\n```json\n{stored}```\n谢谢"):
        report = read(text)
        assert (report.platform, report.build, report.free_memory_mb) == ("mt6993", "104", 5980)
        assert (report.causes, report.outcome) == (("wrong-adapter",), "failed")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"farm_report": 2}', "format 2"),
        ('{"farm_report": 1, "cache_files": "many"}', "cache_files is wrong"),
        ('{"farm_report": 1, "events": [{"event": "graph"}]}', "name is wrong"),
        ('{"farm_report": 1, "eve', "damaged JSON report"),
    ],
)
def test_a_wrong_json_report(text, words):
    with pytest.raises(InputError, match=words):
        read(text)


@pytest.fixture
def pile(tmp_path):
    folder = tmp_path / "reports"
    (folder / "more").mkdir(parents=True)
    hostile = "芯片: MT6991\n系统: <script>alert(1)</script>\x1b[2J{{7*7}}\n生成成功"
    files = {
        "a.txt": SELF_CHECK.encode(),
        "a again.txt": (SELF_CHECK.replace("\n", "\r\n") + "\r\n").encode("gbk"),
        "more/b.gz": gzip.compress(SELF_CHECK.replace("6,095", "7000").encode("utf-16")),
        "more/c.txt": SELF_CHECK.replace("104", "105").encode(),
        "<img src=x>.txt": hostile.encode(),
        "photo.png": b"\x89PNG" + bytes(range(256)),
        "cut.zip": b"PK\x03\x04 and no more",
        "empty.txt": b"",
        "thanks.txt": "谢谢".encode(),
        ".DS_Store": b"\0\1",
    }
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return folder


def test_a_folder_is_grouped(pile, tmp_path):
    os.mkfifo(pile / "pipe")
    (pile / "link.txt").symlink_to(pile / "a.txt")
    found = json.loads(explain(pile, "--json", "--html", tmp_path / "page.html"))
    groups = [(each["build"], each["cause"], each["count"]) for each in found["groups"]]
    assert groups == [("104", "wrong-adapter", 2), ("105", "wrong-adapter", 1), (None, None, 1)]
    assert (found["format"], found["reports"], found["repeats"]) == (1, 4, 1)
    unread = {Path(each["file"]).name for each in found["unread"]}
    assert unread == {"photo.png", "cut.zip", "empty.txt", "thanks.txt", "pipe", "link.txt"}
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "&lt;script&gt;" in page
    assert "{{7*7}}" in page
    assert not re.search("<script|<img|\x1b", page)
    text = explain(pile)
    assert "2  wrong-adapter: Dimensity 9500 (mt6993), firmware ColorOS 16.0.1, build 104" in text
    assert "\x1b" not in text


def test_a_zip_is_grouped_like_its_folder(pile, tmp_path):
    with zipfile.ZipFile(archive := tmp_path / "all.zip", "w") as file:
        for path in sorted(pile.rglob("*")):
            file.write(path, path.relative_to(pile))
    assert explain(archive).replace(str(archive), "") == explain(pile).replace(str(pile), "")
    assert json.loads(explain(archive, "--json", "--group"))["reports"] == 4


@pytest.mark.parametrize("form", ["[{},\n{}]", "{}\n{}\n"])
def test_json_reports_in_one_file_count_one_by_one(tmp_path, form):
    reports = (json.dumps({"soc_model": soc, "farm_report": 1}) for soc in ("MT6993", "MT6899"))
    (tmp_path / "all.json").write_text(form.format(*reports))
    groups = json.loads(explain(tmp_path, "--json"))["groups"]
    assert {each["platform"] for each in groups} == {"mt6993", "mt6899"}


def test_a_zip_from_chinese_windows_keeps_its_names(tmp_path):
    name, archive = "用户反馈的自检报告".encode("gbk"), tmp_path / "all.zip"
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("x" * len(name), SELF_CHECK)
    archive.write_bytes(archive.read_bytes().replace(b"x" * len(name), name))
    assert "all.zip/用户反馈的自检报告" in explain(archive)


def test_earlier_output_in_the_folder_is_no_report(pile):
    (pile / "out.json").write_text(explain(pile, "--json", "--html", pile / "out.html"), "utf-8")
    (pile / "out.txt").write_text(explain(pile), "utf-8")
    assert json.loads(explain(pile, "--json"))["reports"] == 4


def test_the_pile_ranks_by_each_cause_s_total_and_links_its_examples(tmp_path):
    texts = [f"天玑9400 构建 {build} 出图全黑" for build in (1, 2, 3)]
    texts += [f"{SELF_CHECK}第 {count} 次" for count in (1, 2)]
    (folder := tmp_path / "in #1").mkdir()
    for number, text in enumerate(texts):
        (folder / f"用户\u3000{number}.txt").write_text(text, "utf-8")
    found = json.loads(explain(folder, "--json", "--html", page := tmp_path / "out/page.html"))
    assert found["causes"] == [
        {"cause": "flat-image", "count": 3, "reported": 3},
        {"cause": "wrong-adapter", "count": 2, "reported": 0},
    ]
    assert [each["count"] for each in found["groups"]] == [1, 1, 1, 2]
    links = re.findall(r'href="([^"#]+)"', page.read_text("utf-8"))
    assert {(page.parent / unquote(link)).resolve() for link in links} == set(folder.iterdir())


@pytest.mark.parametrize(
    ("name", "text", "is_report"),
    [
        ("list.tsv", "file\tcause\na.log\tProtobuf parsing failed\nb.log\t闪退\n", False),
        ("README.md", "# 反馈\n- [one](a.txt) 天玑9400 闪退\n- [two](b.txt) 黑图\n", False),
        ("users.csv", "用户,机型,现象\n甲,X200,闪退\n乙,K80,黑图\n", False),
        ("chips.md", "|天玑9400|能用|\n|天玑9500|闪退|\n|天玑8400|闪退|", False),
        ("check.md", "|芯片|MT6993|\n|图|结果|内存|\n|dit0|rc=0|1|\n|vae|rc=6|2|", True),
        ("note.txt", "天玑9400 闪退\n日志见 logcat.txt", True),
    ],
)  # fmt: skip
def test_a_table_or_an_index_is_no_report(pile, name, text, is_report):
    (pile / name).write_text(text, "utf-8")
    assert json.loads(explain(pile, "--json"))["reports"] == 4 + is_report


def test_the_page_replaces_only_an_earlier_page(pile):
    before = (pile / "a.txt").read_bytes()
    with pytest.raises(InputError, match="did not write it"):
        explain("--html", pile / "a.txt", pile / "more")
    assert (pile / "a.txt").read_bytes() == before
    explain(pile / "a.txt", "--html", pile / "page.html")
    explain(pile / "more", "--html", pile / "page.html")
    assert "c.txt" in (pile / "page.html").read_text("utf-8")


def test_a_folder_with_no_report_is_an_error(tmp_path):
    with pytest.raises(InputError, match="no report could be read"):
        explain(tmp_path)


@pytest.mark.parametrize(
    ("lines", "worked"),
    [
        (["generation failed: black image", "image generated successfully"], True),
        (["image generated successfully", "generation failed: black image"], False),
        (["NeuronCompilation_finish failed rc=6", "generation finished with errors"], False),
    ],
)
def test_only_a_log_that_ends_well_says_that_it_worked(lines, worked):
    log = "".join(f"01-02 03:04:05.678  4321  4321 E Paint   : {line}\n" for line in lines)
    assert (read(log).outcome == "worked") == worked

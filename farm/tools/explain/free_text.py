"""Facts in what a person typed or a settings page printed, in Chinese or English."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from farm.diagnosis.log_facts import device_names, number
from farm.facts import Graph, Library
from farm.matrix import chips

MB = 1024**2
UNVERSIONED_ADAPTER = "libneuronusdk_adapter.mtk.so"
TELLING = re.compile(
    r"[一-鿿]|[Nn]euron|[Aa]dapter|\brc\b|(?:MT|mt)[68]|Dimensity|[Mm]em|[Dd]evices|ersion_?[Cc]ode"
)
"""Of a log's lines, only those with such a word are read. The rest would give false facts."""


@dataclass(frozen=True)
class Stated:
    """What a report says of itself. Empty or None where it does not say."""

    platform: str = ""
    soc_model: str = ""
    chip: str = ""
    """The catalogue's id, if the report gives the chip's retail name."""
    model: str = ""
    firmware: str = ""
    build: str = ""
    tier: str = ""
    library: Library | None = None
    adapters: tuple[str, ...] = ()
    graphs: tuple[Graph, ...] = ()
    available: tuple[int, ...] = ()
    """Free memory in bytes, each time that it is given."""
    cache_files: int | None = None
    worked: bool | None = None
    """By the app's own events."""


def _rx(pattern: str) -> re.Pattern[str]:
    # ASCII, so that a word ends where Chinese begins.
    return re.compile(pattern, re.IGNORECASE | re.ASCII | re.MULTILINE)


def _label(words: str) -> re.Pattern[str]:
    """`label: value` at the start of a line or a clause, or as a table's row."""
    start = r"(?:^|[,;|。、\t]|  )[ *#>•·【\[\"-]{0,12}"
    return _rx(rf"{start}(?:{words})(?:[ *\"]{{0,20}}[:=|\t]|[】\]]:?)[ *\"\t]{{0,40}}{_VALUE}")


_VALUE = r"([^\s,;|。\"](?:[^\s,;|。\"]| (?! )){0,199})"
_IS = r"[ *\"\t]{0,20}(?:[:=|】\]]|是|为|有|只有|只剩|还剩|还有|is|was|of)?[ *\"\t]{0,20}"
_CHIP = _label(
    r"芯片(?:型号|平台)?|处理器|平台|晶片|處理器"
    r"|soc(?:[ _]?(?:model|型号))?|chip(?:set)?|cpu|processor|platform|hardware|board"
)
_PART = _rx(r"(?<![\w/])(?:MT ?[68]\d{3}(?:[A-Z](?:_\w)?(?:/[A-Z]{2,4})?)?|SM8\d{3})(?![\d/])")
_NAME = _rx(
    r"(?:(?:天[玑璣机]|dimensity)[ _-]?|(?:mtk|mediatek|联发科) ?(?=[7-9]\d[05]0)"
    r"|\bd(?=[89]\d[05]0))(\d{4}(?: ?\+| ?plus\b|[se]\b)?)(?!\d)"
    r"|(?:骁龙|snapdragon) ?(8 ?(?:elite(?: gen ?\d)?|gen ?\d))"
)
_MODEL = _label(
    r"机型|機型|(?:手机|设备)(?:型号|名称)?|型号|(?:phone|device)(?:[ _]?(?:model|name))?|model"
)
_NOT_A_PHONE = _rx(
    r"^(?:\d{1,2}\b|\[|无|none|mt\d{4}$)|mtk-|mdla|/dev/|\.(?:onnx|tflite|mnn|bin|gguf|pte)\b"
    r"|^(?:cpu|gpu|npu|sd|stable|flux|anima|gemma|qwen)|fp16|w8a16|\d{3}x\d{3}"
)
_BRANDS = r"小米|红米|一加|真我|荣耀|xiaomi|redmi|poco|oppo|vivo|iqoo|realme|oneplus|honor|galaxy"
_SERIES = r"find|reno|note|pad|tab|turbo|neo|ace|gt|pro|ultra|max|mini|至尊版"
_BRAND = _rx(rf"(?<![a-z])(?:{_BRANDS})(?: ?(?:{_SERIES}|[a-z]?\d{{1,3}}[a-z]?\b\+?))+")
_FIRMWARE = _label(
    r"固件(?:版本)?|系统(?:版本)?|系統|(?:firmware|rom|os|system)(?:[ _]?(?:version|版本))?"
    r"|(?:build )?fingerprint"
)
_SYSTEM = _rx(
    r"(?:hyper ?os|澎湃 ?os|color ?os|origin ?os|oxygen ?os|magic ?os|miui|one ?ui|realme ?ui)"
    r" ?v?\d[\w.]*\w|(?:hyperos|coloros|originos) ?\d"
)
_ANDROID = _rx(r"(?:\bandroid|安卓)(?: ?(?:version|版本))?:? ?(\d\d)\b")
_BUILD = _rx(
    rf"(?:构建(?:号|版本|编号)?|\bbuild(?:[ _]?(?:number|no\.?|号))?"
    rf"|version[ _]?code){_IS}#?(\d{{1,10}})(?![\w.]\w)"
)
_BARE_BUILD = _rx(
    rf"(?<!系统)(?<!安卓)(?<!固件)版本号{_IS}(\d{{2,6}})(?![\w.])"
    r"|(?<![\w.])(?:v(\d{2,6})(?!\w|\.\d)|(\d{3,6}) ?版)"
)
_VERSION = _label(r"(?:应用|软件|app ?)?版本号?|(?:app[ _]?)?version|app|应用")
_TIER = _label(r"档位|tier")
_ADAPTER = _rx(r"libneuron\w{0,20}_adapter[\w.]{0,20}?\.so")
_UNVERSIONED = _rx(r"unversioned adapter|(?:无|不带|没有)版本号?的?(?:适配器|adapter|库)")
_ABSENT = _rx(
    r"fail|\bnot\b|n't|unable|missing|absent|denied|skip|失败|不存在|未|无法|没有找到|缺|✗|✘|❌"
)
_LOADED = _rx(
    r"load|\bus(?:ing|ed|e)\b|active|selected|current|driver=|加载|載入|当前|使用|用的|选用|生效"
)
_SELECTED = _rx(r"[(\[<]-? ?(?:selected|active|loaded|in use|已加载|当前|已选)")
_LISTED = _rx(
    r"found|available|present|libraries|adapters|candidate|发现|找到|检测|扫描|存在|候选|列表"
)
_RUNTIME = r"(?:neuron|adapter|runtime|library|适配器|运行时|运行库|库)[ _]?(?:api|sdk)?"
_AFTER_ADAPTER = r"libneuron[\w.]{1,50}\.so[^\n]{0,30}?\n?[^\n]{0,30}?(?<![\w.])"
# Neuron's major version is from 5 to 12, which tells it from an app's.
_NEURON_VERSION = _rx(
    rf"(?:{_RUNTIME} ?(?:version|版本号?)?{_IS}|{_AFTER_ADAPTER})"
    r"v?((?:[5-9]|1[0-2])\.\d{1,3}\.\d{1,3})(?![\w.]\w)"
)
_DEVICE_COUNT = (
    r"设备(?:数量?|个数|数目)|(?:設備|裝置)數量?|device[ _]?count|(?:number of|num_?) ?devices"
)
_DEVICE_LIST = r"\d{1,2}(?![\w.])|\[[^\]\n]{0,200}\]|none|无(?!法)|mtk-[\w+, -]{1,80}"
_DEVICE = r"(?:(?:[an]pu|neuron) ?)?(?:设备(?!节点)|devices?\b(?! nodes?|:))"
_DEVICES = _rx(
    rf"(?:{_DEVICE_COUNT}){_IS}(\d{{1,2}}\b|零)|\bdevices \((\d{{1,2}})\)"
    rf"|(?:设备(?:列表)?|\bdevices)[ *\"]{{0,20}}(?:[:=|】] *|(?=\[))({_DEVICE_LIST})"
    rf"|(?:设备|設備|\bdevices?)(?:列表)? ?(?:是|为|有|显示|只有|is|shows?)? ?"
    r"(\d{1,2}(?= ?[个個台]| *(?:$|[,;。、)]))|零|空)"
    rf"|(?<![\w.])(\d{{1,2}}|no|zero|零) ?(?:[个個](?:可用)?的? ?)?{_DEVICE}"
    r"|\b[an]pu ?(\d{1,2}) ?[个個]|(一个)(?:npu|apu| )*设备[都也]没"
    rf"|(没有|无|[找测]不到|未[找发检][到现测]到?)(?:可用|任何)?的? ?{_DEVICE}"
)
_CODE_WORDS = r"\brc|(?:result|return|error)[ _]code|返回码|返回值|结果码|错误码|錯誤碼"
_CODE = _rx(rf"(?:{_CODE_WORDS}|返回){_IS}(-?\d{{1,2}})(?!\w|\.\d)")
_GRAPH_WORDS = r"dit|vae|unet|text_?encoder|encoder|decoder|denoiser|transformer|graph"
_GRAPH = _rx(rf"\b(?:{_GRAPH_WORDS})(?:_?\w{{1,20}}|[ -]?\d)?")
_AMOUNT = r"(\d[\d,]{0,14}(?:\.\d+)?) ?([KMG])(?:i?B)?\b"
_FREE = _rx(
    r"(?:(?:可用|剩余|空闲)(?:运行)?(?:内存|記憶體|ram)|内存[: ]{0,2}(?:可用|剩余|还剩|只剩)"
    r"|memavailable|avail_?mem|mem_?(?:free|avail)(?==)"
    r"|(?:free|available)[ _](?:memory|ram|mem)|(?<=[(,] )free|(?<=\()free"
    rf"|(?:memory|ram)[ _:]{{1,2}}(?:free|available))(?: ?\([^)\n]{{0,20}}\))?{_IS}"
    rf"{_AMOUNT}(?: ?(?:->|→) ?{_AMOUNT})?|{_AMOUNT} (?:(?:of )?(?:memory|ram) )?"
    r"(?:free\b(?! ?/ ?\d+ ?MB max)|available\b|可用)"
)
_FREE_WORDS = _rx(r"(?:可用|剩余|空闲)(?:运行)?内存|memavailable|(?:free|available) (?:memory|ram)")
# A figure with a time, on a line about free memory.
_THEN = _rx(
    r"(?:[掉降跌变]到|[降跌]至|到|->|→|[前时后](?:只?[剩有是]下?)?|只?剩下?|\bto|\bthen|\bonly"
    rf"|\b(?:before|after|at|on|when)(?: [a-z]{{2,12}}){{0,4}}){_IS}{_AMOUNT}"
    rf"(?! ?(?:的?模型|model|total))|{_AMOUNT} (?:left|before|after|at|when|on fail)"
)
_FALL = _rx(
    r"(?:内存|記憶體|memory|\bram|memavailable)[^\d\n,]{0,24}?"
    r"(\d[\d,]{0,8}(?:\.\d+)?) ?(?:([KMG])B?)?"
    rf" ?(?:[掉降跌变]到了?|[降跌]至|->|→|(?:down )?to) ?{_AMOUNT}"
)
_NOT_FREE = _rx(r"占用|使用|用了|需要|[涨升]到|\b(?:us(?:ed|age|es)|needs?|rose|grew|pss|rss)\b")
_OF_TOTAL = _rx(r"(?<=\d) ?/ ?[\d,.]{1,9}(?= ?[KMG])")
_BARE_CODE = _rx(r"\b(dit_?\d|vae|unet) ?[=:] ?(?=[06] *(?:$|[,;|]|[a-z]\w{2,20}[=:]))")
_HEADING = _rx(r"^(?:#{1,6} *|\*\*)([^\n:*]{1,40}):?\**\n(?!#|\*\*)")
_STORAGE = _rx(r"storage|disk|space|存储|空间|\bGC\b|heap")
_CACHES = _rx(
    rf"(?:缓存文件(?:数量?|个数)?|缓存数量?|cache[ _]files?(?: count)?){_IS}(\d{{1,4}})\b"
    rf"|\b(\d{{1,4}}) cache files"
)


def read_free_text(lines: Sequence[str]) -> Stated:
    # An issue's form puts each value under a heading.
    text = _HEADING.sub(r"\1: ", "\n".join(lines))
    lines = text.split("\n")
    platform, soc_model, chip = _chip(text)
    caches = _CACHES.search(text)
    library, adapters = _library(lines, text)
    return Stated(
        platform,
        soc_model,
        chip,
        model=_model(text),
        firmware=_firmware(text),
        build=_build(text),
        tier=_first(_TIER, text),
        library=library,
        adapters=adapters,
        graphs=tuple(graph for line in lines for graph in _graphs(line)),
        available=tuple(amount for line in lines for amount in _free_memory(line)),
        cache_files=int(caches[1] or caches[2]) if caches else None,
    )


def names_a_chip(text: str) -> bool:
    return bool(_PART.search(text) or _NAME.search(text))


def _first(pattern: re.Pattern[str], text: str) -> str:
    match = pattern.search(text)
    return match[match.lastindex or 0].strip(" *'") if match else ""


def _chip(text: str) -> tuple[str, str, str]:
    """A labelled chip decides. Elsewhere the text may name other people's chips too."""
    labelled = "\n".join(_CHIP.findall(text))
    for part in (labelled, text):
        parts = [found.upper().replace(" ", "") for found in _PART.findall(part)]
        names = [chips.chip_id("".join(found)) for found in _NAME.findall(part)]
        known = [name for name in dict.fromkeys(names) if chips.platform_for(name)]
        platforms = {chips.family(found[:6]) for found in parts}
        platforms |= {chips.platform_for(name) or name for name in names}
        if len(platforms) == 1 and (parts or known):
            return platforms.pop(), next(iter(parts), ""), known[0] if len(known) == 1 else ""
        if part is labelled and parts:
            return chips.family(parts[0][:6]), parts[0], ""
    return "", "", ""


def _model(text: str) -> str:
    labelled = (re.sub(r" ?\([^)]*:.*", "", value).strip(" *") for value in _MODEL.findall(text))
    codes = {model for chip in chips.catalogue().chips.values() for model in chip.models}
    words = (word for word in re.findall(r"[A-Z0-9]{6,10}", text) if not word.startswith("MT"))
    return (
        next((value for value in labelled if not _NOT_A_PHONE.search(value)), "")
        or next((word for word in words if word in codes), "")
        or _first(_BRAND, text)
    )


def _firmware(text: str) -> str:
    android = _first(_ANDROID, text)
    return _first(_FIRMWARE, text) or _first(_SYSTEM, text) or (android and f"Android {android}")


def _build(text: str) -> str:
    """The version code where there is one, since a version's name may never change."""
    if code := _first(_BUILD, text):
        return code
    for value in _VERSION.findall(text):
        if match := re.search(r"\((\d{1,10})\)|^v?(\d{1,10})$", value):
            return match[1] or match[2]
        if match := re.match(r"v?([0-4]\.\d[\w.-]*)", value):
            return match[1]
    return _first(_BARE_BUILD, text)


def _adapters_named(lines: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The role (`loaded`, `labelled` or none) and name of each adapter that the phone has."""
    for previous, line in zip(["", *lines], lines, strict=False):
        if "libneuron" not in line:
            continue
        # A name on a line of its own belongs to the heading above.
        heading = previous if previous.rstrip().endswith(":") else ""
        selected = len(_ADAPTER.findall(line)) == 1 and _SELECTED.search(line)
        for clause in re.split(r"[;。]|,(?! *(?:/[\w/]{1,60}/)?libneuron)", line):
            names, words = _ADAPTER.findall(clause), heading + _ADAPTER.sub("", clause)
            if _ABSENT.search(words):
                continue
            role = ""
            if len(names) == 1 and (selected or _LOADED.search(words)) and "可加载" not in words:
                role = "loaded"
            elif len(names) == 1 and not _LISTED.search(words) and re.search(r"[:=|]", words):
                role = "labelled"
            yield from ((role, name) for name in names)


def _library(lines: Sequence[str], text: str) -> tuple[Library | None, tuple[str, ...]]:
    """The loaded library, and every adapter that the phone is said to have."""
    named = list(_adapters_named(lines))
    present = [name for _, name in named]
    loaded, labelled = dict(named).get("loaded", ""), dict(named).get("labelled", "")
    if not present and _UNVERSIONED.search(text):
        present.append(UNVERSIONED_ADAPTER)
    adapters, devices = tuple(dict.fromkeys(present)), _devices(text)
    if not loaded and devices is not None:
        loaded = adapters[0] if len(adapters) == 1 else labelled
    version = _first(_NEURON_VERSION, text)
    if loaded and len(adapters) > 1:
        # A report may give each adapter's version and devices.
        own = "\n".join(_lines_about(loaded, lines))
        others = set(adapters) - {loaded}
        rest = "\n".join(line for line in lines if set(_ADAPTER.findall(line)) != others)
        version = _first(_NEURON_VERSION, own) or _first(_NEURON_VERSION, rest)
        if (devices := _devices(own)) is None:
            devices = _devices(rest)
    library = Library(loaded, version, devices)
    return library if library != Library("") else None, adapters


def _lines_about(adapter: str, lines: Sequence[str]) -> Iterator[str]:
    names: list[str] = []
    for line in lines:
        names = _ADAPTER.findall(line) or names
        if adapter in names:
            yield line


def _devices(text: str) -> tuple[str, ...] | None:
    if not re.search(
        r"(?ai)neuron|\b[an]pu\b|adapter|适配器|自检|self.?(?:check|test)|\brc\b", text
    ):
        return None  # adb says "no devices" too.
    without_codes = _CODE.sub(";", text)  # `rc=6 devices` counts no devices.
    said = [match[match.lastindex or 0] for match in _DEVICES.finditer(without_codes)]
    # A loader that tries each adapter in turn keeps the last.
    return (
        device_names(re.sub("(?i)^(no|zero|零|空|一个|.不到|未.*)$", "0", said[-1]))
        if said
        else None
    )


def _graphs(line: str) -> Iterator[Graph]:
    # Such as "结果码: dit0=0 vae=6".
    if re.match(r"(?i)\W*(?:结果码|返回码|result codes?)", line):
        line = re.sub(r"(?<=[A-Za-z0-9]) ?[=:] ?(?=\d)", " rc=", line)
    line, start = _BARE_CODE.sub(r"\1 rc=", line), 0
    for match in _CODE.finditer(line):
        before, start = line[start : match.start()], match.end()
        names, code = _GRAPH.findall(before), int(match[1])
        restored = re.search(r"(?i)restor|cache|恢复|缓存", before)
        compiled = re.search(r"(?i)compil(?:e|ing|ed)\b|编译", before)
        action = "restored" if restored else "compiled" if compiled else ""
        if names and 0 <= code <= 15:
            yield Graph(names[-1].replace(" ", ""), action, code)


def _free_memory(line: str) -> Iterator[int]:
    line = _OF_TOTAL.sub("", line)
    matches = [
        match
        for match in _FREE.finditer(line)
        if re.search("(?i)mem|ram|内存|記憶體", match[0]) or not _STORAGE.search(line)
    ]
    if not (_NOT_FREE.search(line) or _STORAGE.search(line)):
        if fall := _FALL.search(line):
            matches = [fall]
        elif matches or _FREE_WORDS.search(line):
            matches = sorted([*matches, *_THEN.finditer(line)], key=lambda match: match.end())
    for match in matches:
        found = match.groups()
        last_unit = next(unit for unit in found[::-2] if unit)
        for figure, unit in zip(found[::2], found[1::2], strict=True):
            if figure and (value := number(figure)) is not None:
                yield int(value * 1024 ** " KMG".index((unit or last_unit).upper()))

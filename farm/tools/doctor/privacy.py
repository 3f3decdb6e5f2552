"""Takes out of a rehearsal's record all that names a phone, a person or another app. Pure.

Where a reply can hold anything, as the log can, only the lines that the farm reads are kept.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any
from xml.etree import ElementTree

from farm.android import log_gaps, vendor, video
from farm.android.logcat import TAG
from farm.android.props import MARKET_NAMES, parse_getprop
from farm.android.screen import PNG_END, PNG_START
from farm.android.vendor import Dialog
from farm.tools.doctor.rehearsal import LABEL, PACKAGE
from farm.tools.doctor.transcript import Exchange, as_bytes, as_text

PHONE = "PHONE"
LEFT_OUT = "(left out)"
BOOT_ID = "00000000-0000-0000-0000-000000000000"
EMPTY_MP4 = b"\0\0\0\x08moov"

PUBLIC_PROPERTY = re.compile(
    r"ro\.(?:board\.platform|hardware|soc\.\w+|build\.(?:fingerprint|version\.(?:sdk|release))"
    r"|product\.(?:brand|manufacturer|model|locale|cpu\.abilist)|vendor\.mediatek\.platform"
    r"|vendor\.soc\.model\.\w+|farm\.virtual|(?:kernel|boot)\.qemu)|persist\.(?:sys\.locale|logd\.flowctrl\.[\w.]+)"
)
PRIVATE_KEY = re.compile(
    r"serial|imei|meid|iccid|imsi|chipid|cpuid|ssid|account|host_?name|device_?name"
    r"|(?<![a-z])(?:p?sno?|mac|uuid)(?![a-z])",
    re.IGNORECASE,
)
# Such a property may also hold a plain word or a small number, which other replies use too.
UNIQUE = re.compile(r"^(?=.{8}).*[1-9@ ]|[^\x00-\x7f]")
ADDRESS = re.compile(
    r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+|\b(?!content:)[a-z]+://\S+|\b(?:[0-9]{1,3}\.){3}[0-9]{1,3}(?::[0-9]+)?"
    r"|\b(?:[0-9a-f]{1,4}:){4,}[0-9a-f]{1,4}\b|\b[0-9a-f]{1,4}::[0-9a-f:]*[0-9a-f]\b",
    re.IGNORECASE,
)
DOTTED_NAME = re.compile(r"(?<![\w.])[A-Za-z]\w*(?:\.[A-Za-z][\w$]*)+(/[\w.$]+)?")
SYSTEM_NAME = re.compile(
    r"(?:android|androidx|java|dalvik|com\.wetest)\..*|\w+\.(?:java|apk|jar|so)"
    r"|com\.android\.(?:server|internal|commands|systemui|shell)\b.*"
    r"|com\.(?:android|google\.android|miui|lbe|oplus|coloros|vivo|samsung|hihonor|transsion)"
    r"\.\w*(?:installer|permission|security|safecenter).*"
)
LOG_LINE = re.compile(r"([0-9-]{5} [0-9:.]{12}(?: +\w+)? +[0-9]+ +[0-9]+ \w) (.*)")
# By the command's first words. Any other command keeps all its lines.
KEPT_LINES = {
    ("dumpsys", "activity"): r"(?i)resumed|focused",
    ("dumpsys", "window"): r"(?i)keyguard|^ *(?:showing|secure|interactiveState|screenState)\w*=",
    ("dumpsys", "connectivity"): r"^Active default network",
    ("ps",): rf"^ *PID\b|{re.escape(PACKAGE)}",
}
# These are asked only about the farm's own files and settings, whose names have dots too.
OWN_NAMES = ("find", "stat", "sha256sum", "rm", "mv", "mkdir")


class Scrubber:
    """`secrets` are the phone's names that the caller knows, such as its adb serial."""

    def __init__(
        self, props: Mapping[str, str], secrets: Iterable[str], dialogs: Sequence[Dialog]
    ) -> None:
        private = (value for key, value in props.items() if PRIVATE_KEY.search(key))
        public = {value for key, value in props.items() if _is_public(key)}
        known = {
            *filter(None, secrets),
            *(v for v in private if UNIQUE.search(v) and v not in public),
        }
        self._secrets = sorted(known, key=len, reverse=True)
        self._dialogs = [*dialogs, *vendor.system_of(props).dialogs]
        self._aliases: dict[str, str] = {}

    def exchange(self, exchange: Exchange) -> Exchange:
        request, reply = exchange["request"], dict(exchange["reply"])
        clean = self._cleaner(request)
        for key in reply.keys() & {"stdout", "body", "data"}:
            reply[key] = self.without_secrets(clean(reply[key]))
        for key in reply.keys() & {"stderr", "message"}:
            reply[key] = (self.without_secrets if clean is str else self.text)(reply[key])
        if "lines" in reply:
            reply["lines"] = [self.without_secrets(clean(line)) for line in list(reply["lines"])]
        return exchange | {"reply": reply}

    def without_secrets(self, text: str) -> str:
        for secret in self._secrets:
            text = re.sub(re.escape(secret), PHONE, text, flags=re.IGNORECASE)
        return text

    def text(self, text: str) -> str:
        return DOTTED_NAME.sub(self._alias, ADDRESS.sub(LEFT_OUT, self.without_secrets(text)))

    def _cleaner(self, request: list[str]) -> Callable[[str], str]:
        kind, *argv = request
        if kind == "http":
            return self._screen
        if kind == "read":
            return _blank_video if argv[0].endswith(".mp4") else str
        if not argv or argv[0] in OWN_NAMES:
            return str
        if argv[-1].endswith("/boot_id"):
            return lambda _: f"{BOOT_ID}\n"
        special = {"getprop": _properties, "screencap": _blank_png, "logcat": self._log}
        wanted = next((v for k, v in KEPT_LINES.items() if tuple(argv[: len(k)]) == k), "")
        return special.get(argv[0]) or (lambda text: self._lines(text, wanted))

    def _lines(self, text: str, wanted: str) -> str:
        lines = (line for line in text.splitlines(keepends=True) if re.search(wanted, line))
        return self.text("".join(line for line in lines if not PRIVATE_KEY.search(line)))

    def _log(self, text: str) -> str:
        """Each line keeps its time, by which the farm finds its place in the log."""

        def clean(line: str) -> str:
            if not (parts := LOG_LINE.fullmatch(line.removesuffix("\r"))):
                return ""
            if parts[2].startswith(TAG):
                return line
            # A random name in another's line would hold up a replay.
            ours = PACKAGE in line and not re.search("[0-9a-f]{32}", line)
            return f"{parts[1]} {self._lines(parts[2], '') if ours else LEFT_OUT}"

        return "\n".join(map(clean, text.split("\n")))

    def _screen(self, body: str) -> str:
        try:
            reply: dict[str, Any] = dict(json.loads(body))
            if isinstance(reply.get("result"), str):
                reply["result"] = self._tree(reply["result"])
            if "error" in reply:
                reply["error"] = self.text(json.dumps(reply["error"], ensure_ascii=False))
        except (ValueError, TypeError, ElementTree.ParseError):
            return LEFT_OUT
        return json.dumps(reply, ensure_ascii=False)

    def _tree(self, xml: str) -> str:
        """An installer's page shows adverts and accounts too, so only known words stay."""
        known = [LABEL, PACKAGE]
        known += [w for d in self._dialogs for w in (*d.confirm, *d.tick, *d.close, *d.busy)]
        root = ElementTree.fromstring(xml)
        for node in root.iter("node"):
            ours = node.get("package") == PACKAGE
            for key, value in node.items():
                if key in ("package", "class", "resource-id"):
                    name, colon, rest = value.partition(":")
                    alias = self.text(name)
                    node.set(key, name + colon + rest if alias == name else alias)
                elif not ours and not re.fullmatch(
                    r"true|false|[0-9]{0,3}|(\[-?\d+,-?\d+\]){2}", value
                ):
                    node.set(key, _known_part(value, known))
        return ElementTree.tostring(root, "unicode")

    def _alias(self, found: re.Match[str]) -> str:
        name = found[0].partition("/")[0]
        own = (PACKAGE, *(dialog.package for dialog in self._dialogs))
        if SYSTEM_NAME.fullmatch(name) or f"{name}.".startswith(tuple(f"{each}." for each in own)):
            return found[0]
        alias = self._aliases.setdefault(name, f"other.app{len(self._aliases) + 1}")
        return alias + ("/.Activity" if found[1] else "")


def _known_part(text: str, known: Sequence[str]) -> str:
    if text.strip().casefold() in map(str.casefold, known):
        return text
    return " ".join([*(word for word in known if word in text), LEFT_OUT])


def _is_public(key: str) -> bool:
    named = set(MARKET_NAMES)
    for system in vendor.systems():
        named.update(system.version, (switch.property for switch in system.switches))
        named.update((system.ceiling.property, system.ceiling.where) if system.ceiling else ())
    return key in named or any(p.fullmatch(key) for p in (PUBLIC_PROPERTY, log_gaps.LEVEL_PROPERTY))


def _properties(text: str) -> str:
    return "".join(f"[{k}]: [{v}]\n" for k, v in parse_getprop(text).items() if _is_public(k))


def _blank_png(text: str) -> str:
    data = as_bytes(text)
    start = PNG_START if PNG_START in data else b""
    return as_text(start + PNG_END if data.endswith(PNG_END) else start)


def _blank_video(text: str) -> str:
    return as_text(EMPTY_MP4) if video.is_whole(as_bytes(text)) else ""

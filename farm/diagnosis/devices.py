"""What kind of processor a runtime's name for a device means."""

from __future__ import annotations

import re
from typing import Literal

DeviceKind = Literal["npu", "cpu", "gpu", "other", ""]

_WORDS: dict[DeviceKind, set[str]] = {
    "cpu": {"cpu", "xnnpack", "reference"},
    "gpu": {"gpu", "opencl", "vulkan"},
    "other": {"dsp"},
    "npu": {"npu", "mdla", "apu", "apusys", "htp", "tpu", "edgetpu", "neuron", "neuropilot"},
}
_WORD = re.compile(r"(?i:xnnpack|opencl)|[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def device_kind(text: str) -> DeviceKind:
    """By whole words, since "input" holds "npu". Empty if it names none, or the NPU and another."""
    words = {word.lower() for word in _WORD.findall(text)}
    kinds = [kind for kind, known in _WORDS.items() if words & known]
    return "" if not kinds or "npu" in kinds[1:] else kinds[0]

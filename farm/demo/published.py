"""The model as its maker publishes it: the same bytes on every host."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

GRAPHS = ("dit0", "dit1", "dit2", "dit3", "vae")
STEPS = range(6, 13)
LISTING = "files.json"
SUPPORT_LIST = "support.json"
_SUPPORT = {"mt6993": "verified", "mt6991": "verified", "mt6899": "verified", "mt6897": "untested"}
_WEIGHTS = Path(__file__).with_name("weights")


@dataclass(frozen=True)
class DemoTier:
    name: str
    width: int
    height: int
    precision: str

    @property
    def position_table(self) -> str:
        return f"tables/{self.precision}/position_{self.width}x{self.height}.bin"

    def step_table(self, steps: int) -> str:
        return f"tables/{self.precision}/steps_{steps}.bin"

    def graph(self, name: str) -> str:
        return "graphs/vae.onnx" if name == "vae" else f"graphs/{self.precision}/{name}.onnx"

    def compiled(self, platform: str, graph: str) -> str:
        return f"compiled/{platform}/{self.name}/{graph}.bin"


TIERS = {
    tier.name: tier
    for tier in (
        DemoTier("square-fp16", 128, 128, "fp16"),
        DemoTier("square-w8a16", 128, 128, "w8a16"),
        DemoTier("tall-w8a16", 96, 128, "w8a16"),
    )
}


def compile_graph(platform: str, tier: DemoTier, graph: str) -> bytes:
    """Stands for a compiled network: bytes that suit one platform, tier and graph alone."""
    header = f"DLA {platform} {tier.name} {graph}\n".encode()
    return header + hashlib.shake_128(header).digest(2048)


def write_model(folder: Path) -> None:
    files = {
        path.relative_to(_WEIGHTS).as_posix(): path.read_bytes()
        for path in _WEIGHTS.rglob("[!.]*")
        if path.is_file()
    }
    files |= {
        tier.compiled(platform, graph): compile_graph(platform, tier, graph)
        for platform in _SUPPORT
        for tier in TIERS.values()
        for graph in GRAPHS
    }
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def write_support_list(folder: Path) -> None:
    (folder / SUPPORT_LIST).write_text(json.dumps(_SUPPORT))


def list_model(folder: Path) -> bytes:
    """The content of `files.json`. The support list is no part of the model."""
    entries = [
        {"path": name, "size": len(data), "sha256": hashlib.sha256(data).hexdigest()}
        for name in sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))
        if name not in (LISTING, SUPPORT_LIST) and (folder / name).is_file()
        for data in [(folder / name).read_bytes()]
    ]
    return json.dumps(entries).encode()

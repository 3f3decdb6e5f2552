"""A driver that stands for an app. Its pictures are the demo's goldens, and BUG spoils it."""

import io
import os
import time
from pathlib import Path

import numpy as np
from PIL import Image

from farm import AppFailure, Cancelled, Graph, Progress

BUG = os.environ.get("BUG", "")
HERE = Path(__file__).parent
MODEL = b"weights" * 300_000


class Painter:
    def __init__(self, context):
        self.context, self.count, self.cancelled = context, 0, False
        self.cache, self.backlog = [], 0
        self.home = f"/sdcard/Android/data/{context.package}/files"

    def download(self):
        if BUG == "cpu-in-download":
            self.loaded("dit", "cpu")
        if BUG == "compiles-in-download":
            self.context.emit(Graph("dit", "compiled", 0, "", "mtk-mdla"))
        upgraded = self.context.phone.run(["ls", f"{self.home}/model"], check=False).code == 0
        (HERE / "tables.txt").write_text("12" if upgraded and BUG == "old-tables" else "6 7 8 12")
        if BUG != "no-download":
            self.context.phone.push(MODEL, f"{self.home}/model")

    def set_sources(self, urls):
        """A release build may ignore the setting."""

    def cancel(self):
        self.cancelled = True

    def generate(self, request):
        self.count, self.cancelled = self.count + 1, False
        with (HERE / "drawn.txt").open("a") as file:
            print(request.tier.name, request.steps, request.seed, request.prompt, file=file)
        if f"no-table-{request.steps}" == BUG or (BUG == "third-fails" and _drawn() == 3):
            raise AppFailure("generate failed")
        if str(request.steps) not in _tables():
            raise AppFailure("generate failed")
        if self.count == 1 or BUG != "runs-on-unseen":
            self.loaded("dit", "cpu" if f"cpu-at-{request.steps}" == BUG else "mtk-mdla")
        is_quiet = BUG == "quiet-second-launch" and self.count < _drawn()
        if (self.count == 1 or BUG not in ("shared-decoder", "runs-on-unseen")) and not is_quiet:
            self.loaded("vae", "mtk-mdla")
        time.sleep(self.backlog)
        self.backlog = 0
        for step in range(1, request.steps + 1):
            self.context.emit(Progress(step, request.steps))
            time.sleep(0.25 if BUG == "runs-on" and request.seed != 7 else 0)
            if BUG == "runs-on-unseen":
                time.sleep(0.1)
                if self.cancelled:
                    self.backlog = 3
                    raise Cancelled
        asked = request.steps, request.seed, request.prompt
        if (
            BUG == "slow-unless-cached" and asked not in self.cache
        ) or f"slow-at-{request.steps}" == BUG:
            time.sleep(2.5)
        self.cache.append(asked)
        if self.cancelled:
            raise Cancelled
        return _png(self.pixels(request))

    def pixels(self, request):
        steps = 8 if BUG == "eight-for-seven" and request.steps == 7 else request.steps
        folder = next((HERE / "pictures" / request.tier.name).glob(f"a-red*-{steps}steps-*"))
        pixels = np.array(Image.open(next(folder.glob("shared*.png"))).convert("RGB"))
        if BUG == "flat-when-warm" and self.count > 1:
            pixels[:] = 120
        if request.seed != 7 and BUG != "fixed-seed":
            pixels = pixels[:, ::-1]
        if BUG == "two-scenes" and request.steps == 7:
            pixels = np.array(Image.open(next(folder.parent.glob("a-sail*/shared*.png"))))[..., :3]
        if BUG == "own-seed":
            pixels = np.rot90(pixels, _drawn())
        if BUG == "another-fixed-seed":
            pixels = np.array(Image.open(next(folder.parent.glob("a-sail*/shared*.png"))))[..., :3]
        if request.seed > 8:
            pixels = np.rot90(pixels, request.seed - 8)
        prompt = self.cache[0][2] if BUG == "first-prompt" else request.prompt
        return pixels if "red" in prompt else pixels[::-1]

    def loaded(self, name, device):
        action = "compiled" if BUG == "compiles" else "restored"
        if BUG != "silent":
            self.context.emit(Graph(name, action, 0, "", device))


def _tables():
    file = HERE / "tables.txt"
    return file.read_text().split() if file.exists() else ["6", "7", "8", "12"]


def _drawn():
    return len((HERE / "drawn.txt").read_text().splitlines())


def _png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()

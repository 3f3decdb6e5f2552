"""An awkward app for the ui driver's tests. Its images carry the prompt that it was given."""

import io
import signal

import yaml
from PIL import Image, PngImagePlugin

from farm.demo.phones.apps import VirtualApp
from farm.demo.phones.views import Views

PACKAGE = "dev.dimensityfarm.demo"
FOLDER = "/sdcard/Pictures/Awkward"
SCREENS = yaml.safe_load("""
main:
  - {text: Steps 8 is a title, id: title}
  - {field: prompt, hint: 提示词}
  - {text: Short}
  - {field: short, limit: 3}
  - {text: "Steps (4-50): {steps}"}
  - {slider: steps, stops: stops}
  - {button: Paint, do: paint}
  - {button: More, set: {screen: more}}
more:
  - {button: Slow, do: slow}
  - {button: Crash, do: crash}
  - {button: Fail, do: fail}
  - {button: Toast, set: {toast: Out of memory}}
  - {button: Later, do: later}
  - {button: Fetch, when: offered, set: {fetched: true}}
  - {text: Fetched, when: fetched}
  - {button: Locked, enabled: never}
  - {button: Nag, set: {screen: nag}}
  - {button: Small, do: small}
  - {button: Redo, do: redo}
  - {button: Keep, do: paint}
  - {text: "{progress}", id: progress, when: progress}
nag:
  - {text: Rate us}
  - {button: Not now, set: {screen: main}}
error:
  - {text: 出错了}
  - {text: "rc=6"}
""")


def png(words, side=8, height=None):
    info, data = PngImagePlugin.PngInfo(), io.BytesIO()
    info.add_itxt("words", words)
    Image.effect_noise((side, height or side), 60).save(data, "PNG", pnginfo=info)
    return data.getvalue()


class Awkward(VirtualApp):
    def activity(self, process, name, extras):
        values = {"screen": "main", "prompt": "", "short": "", "steps": 8, "never": False}
        values["stops"] = [4, 6, 7, 8, 20, 50]
        Views(process, SCREENS, values, lambda do: getattr(self, do)(process, values)).show()

    def paint(self, process, values):
        """A thumbnail and a pending file come first; the image is written over an old one."""
        image = png(f"{values['prompt']}|{values['steps']}")
        process.files.write(f"{FOLDER}/.pending-1.png", png("pending"))
        process.files.write(f"{FOLDER}/thumb.png", png("thumbnail", 2))
        if process.files.exists(f"{FOLDER}/holiday.png"):
            process.files.rename(f"{FOLDER}/holiday.png", f"{FOLDER}/moved.png")
        process.files.write(f"{FOLDER}/out.png", image[:-30])
        process.sleep(0.4)
        process.files.append(f"{FOLDER}/out.png", image[-30:])

    def small(self, process, values):
        process.files.write(f"{FOLDER}/small.png", png("small", 4))

    def redo(self, process, values):
        """Keep stays on the screen throughout, and saves the last picture until this ends."""
        values["prompt"] = "old"
        for step in range(1, 7):
            values["progress"] = f"{step}/7"
            process.sleep(0.4)
        values.update(prompt="new", progress="7/7")

    def slow(self, process, values):
        process.sleep(600)

    def crash(self, process, values):
        process.sleep(0.2)
        process.crash(signal.SIGSEGV)

    def fail(self, process, values):
        process.sleep(0.2)
        values["screen"] = "error"

    def later(self, process, values):
        process.sleep(0.6)
        values["offered"] = True

    def back(self, process, values):
        values["screen"] = "main"


APPS = {PACKAGE: Awkward()}

"""An app with options, a photo picker, Cancel and a long report, for the ui driver's tests.

Its images carry what its screen held. It remembers every choice, as real apps do.
"""

import hashlib
import json
import signal

import yaml
from support.screens_app import PACKAGE, png

from farm.demo.phones.apps import VirtualApp
from farm.demo.phones.views import Views

FOLDER = "/sdcard/Pictures"
PICKER = {"picker": "com.android.documentsui/.picker.PickActivity"}
SCREENS = yaml.safe_load("""
main:
  - {field: negative, hint: Negative prompt}
  - {text: Upscale}
  - {switch: upscale}
  - {button: Choose image, do: pick}
  - {button: Remove image, when: source, set: {source: ""}}
  - {field: prompt, hint: Prompt}
  - {button: Generate, set: {screen: working, stop: false, progress: Loading}, do: paint}
  - {button: Check, set: {screen: report}}
picker:
  - {button: "{newest}", set: {screen: main}, do: take}
working:
  - {text: "{progress}", id: progress}
  - {button: Cancel, set: {stop: true}}
result:
  - {button: Save, set: {screen: main}, do: save}
""")
SCREENS["report"] = [
    {"text": text} for n in range(30) for text in (f"graph{n}", "rc=6" if n == 29 else "rc=0")
]


class Studio(VirtualApp):
    def activity(self, process, name, extras):
        values = {"screen": "main", "prompt": "", "negative": "", "upscale": False, "source": ""}
        if "views" not in process.state:
            act = lambda do: getattr(self, do)(process, values)  # noqa: E731
            Views(process, SCREENS, values, act, guests=PICKER).show()

    def pick(self, process, values):
        path = process.device.gallery[-1]
        values.update(path=path, newest=path.rpartition("/")[2], screen="picker")

    def take(self, process, values):
        values["source"] = hashlib.sha256(process.files.read(values["path"])).hexdigest()

    def paint(self, process, values):
        """The prompt says how it takes a cancel. A slow one waits for it, so no test is a race."""
        manner, values["progress"] = values["prompt"], "1/9"
        while manner.startswith("slow") and not values["stop"]:
            process.sleep(0.02)
        if manner == "slow, crashes":
            process.crash(signal.SIGSEGV)
        elif manner == "slow, stops":
            values["screen"] = "main"
        elif manner == "slow, saves and goes back":
            self.save(process, values)
            values["screen"] = "main"
        else:
            values["screen"] = "result"

    def save(self, process, values):
        held = json.dumps([values[key] for key in ("negative", "upscale", "source")])
        process.files.write(f"{FOLDER}/studio.png", png(held))

    def back(self, process, values):
        values["screen"] = "main"


APPS = {PACKAGE: Studio()}

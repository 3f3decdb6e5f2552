"""Stand-ins for five public apps, with the controls that their sources describe.

Each image carries the request that the app itself held when it painted. A test names the app in
the file CHOSEN, before it starts it.
"""

import json
from pathlib import Path

import yaml
from support.screens_app import PACKAGE, png

from farm.demo.phones import providers
from farm.demo.phones.apps import VirtualApp
from farm.demo.phones.views import Views

APK = Path(__file__).parents[2] / "demo/app-104.apk"
CHOSEN = "/sdcard/Download/stand-in"
PICKER = {"picker": "com.android.documentsui/.picker.PickActivity"}


class StandIn:
    toolkit, screens, start, folder = "compose", "", "{}", ""

    def __init__(self, process):
        self.process = process
        self.values = {"screen": "main", "prompt": "", "seed": "-1", **yaml.safe_load(self.start)}
        self.values |= {"to_50": range(1, 51), "to_150": range(1, 151)}
        self.kept = f"{process.private}/kept"
        if process.files.exists(self.kept):
            self.values |= json.loads(process.files.read(self.kept))
        self.rows = yaml.safe_load(self.screens)
        Views(process, self.rows, self.values, self.act, self.toolkit, PICKER).show()

    def act(self, name):
        getattr(self, name)()

    def keep(self, **values):
        """These outlive a restart."""
        self.values |= values
        self.process.files.write(self.kept, json.dumps(values).encode())

    def draw(self, *more):
        held = {key: str(self.values[key]) for key in ("prompt", "seed", "steps", *more)}
        width = int(self.values.get("width", 64))
        size = width, int(self.values.get("height", width))
        for done in (1, 2):
            self.values.update(done=done, percent=done * 33)
            self.process.sleep(0.1)
        self.values["done"] = 0
        self.image = png(json.dumps(held), *size)

    def save(self):
        providers.save_to_gallery(self.process, f"{self.folder}/image.png", self.image)

    def back(self):
        self.values["screen"] = "main"


class LocalDream(StandIn):
    folder = "/sdcard/Pictures/LocalDream"
    start = """{screen: help, steps: 20, width: 512, runtime: CPU, on_cpu: true, idle: true,
                sizes: [128, 192, 256, 320, 384, 448, 512]}"""
    screens = """
    help: [{text: Note}, {button: Got It!, set: {screen: models}}]
    models:
      - {card: 1, button: QteaMix}
      - {card: 1, text: Downloaded}
      - {card: 2, button: Anything V5.0, do: open}
      - {card: 2, text: Downloaded, when: downloaded}
    ask:
      - {text: Download Model}
      - line: [{button: Cancel}, {button: Confirm, set: {screen: models}, do: download}]
    main:
      - line: [{button: Prompt}, {button: Result}]
      - {button: Advanced, set: {screen: advanced}}
      - {field: prompt, hint: Image Generation Prompt}
      - {button: Generate, enabled: idle, set: {idle: false}, do: paint}
      - {text: "{percent}%", when: done}
    advanced:
      - {text: Advanced Settings}
      - {text: Scheduler}
      - line: [{choice: prompt, option: DPM++ 2M}, {choice: prompt, option: Euler A}]
      - {text: "Steps: {steps}"}
      - {slider: steps, stops: to_50}
      - {text: "Image Size: {width}x{width}"}
      - {slider: width, stops: sizes}
      - line:
          - {text: Runtime}
          - {choice: runtime, option: CPU, set: {on_cpu: true, on_gpu: false}}
          - {choice: runtime, option: GPU, when: on_cpu, set: {runtime: CPU, screen: warning}}
          - {choice: runtime, option: GPU, when: on_gpu, set: {runtime: CPU}}
      - {field: seed, hint: Random Seed (Optional)}
      - line: [{button: Reset}, {button: Confirm, set: {screen: main}}]
    warning:
      - {text: GPU Runtime Warning}
      - {button: Confirm, set: {screen: advanced, runtime: GPU, on_cpu: false, on_gpu: true}}
    result:
      - line: [{button: Prompt, set: {screen: main}}, {button: Result}]
      - {button: save image, icon: true, do: save}
    """

    def open(self):
        self.values["screen"] = "main" if self.values.get("downloaded") else "ask"

    def download(self):
        self.process.sleep(2)
        self.keep(downloaded=True, screen="models")

    def paint(self):
        self.draw("runtime")
        self.values.update(screen="result", idle=True)


class Sdai(StandIn):
    """The number beside its slider counts only after Apply."""

    folder = "/sdcard/Download/SDAI"
    start = "{screen: models, steps: 20, typed: '20', width: 512, height: 512, folded: true}"
    screens = """
    models:
      - {card: 1, text: Majicmix}
      - {card: 1, button: Download, set: {model: Majicmix}}
      - {card: 2, text: Chilloutmix}
      - {card: 2, button: Download, do: download}
      - {card: 3, text: Anything}
      - {card: 3, button: Download, set: {model: Anything}}
    main:
      - {field: prompt, hint: Prompt}
      - line: [{text: Width}, {menu: width, options: [64, 128, 256, 320, 384, 448, 512, 768, 1024]}]
      - line: [{text: Height}, {menu: height, options: [64, 128, 256, 512]}]
      - {button: Show advanced options, when: folded, set: {folded: false, unfolded: true}}
      - {field: seed, hint: Seed, when: unfolded}
      - {text: "Sampling steps: {steps}", when: unfolded}
      - when: unfolded
        line: [{slider: steps, stops: to_150, weight: 6}, {field: typed}, {button: Apply}]
      - {button: Generate, do: paint}
    """

    def download(self):
        self.keep(model="Chilloutmix", screen="main")

    def paint(self):
        self.draw("model")
        self.save()


class MnnChat(StandIn):
    """Each picture is a reply, and older replies keep their buttons."""

    toolkit, folder = "views", "/sdcard/Pictures/MNN-Chat"
    start = "{steps: '20', new_steps: '20', new_seed: '-1'}"
    screens = """
    main:
      - line:
          - {button: Settings, icon: true, set: {screen: sheet}}
          - {field: prompt, id: et_message}
          - {button: Send, icon: true, id: bt_send, do: paint}
    sheet:
      - {text: Diffusion Steps}
      - {field: new_steps, id: editDiffusionSteps, limit: 2}
      - {text: Seed}
      - {field: new_seed, id: editDiffusionSeed}
      - {button: Done, id: button_save, set: {screen: main}, do: apply}
    menu: [{button: Save image, set: {screen: main}, do: save_chosen}]
    """

    def apply(self):
        self.values.update(steps=self.values["new_steps"], seed=self.values["new_seed"])

    def paint(self):
        chat = self.rows["main"]
        self.values[name := f"said{len(chat)}"] = self.values["prompt"]
        chat.append({"text": f"{{{name}}}"})
        self.process.sleep(2.5 if len(chat) > 2 else 0)  # Longer than the driver's own grace.
        self.draw()
        menu = {"set": {"screen": "menu", "chosen": self.image}}
        chat.append({"button": "picture", "icon": True, "id": "iv_image", "long_press": menu})
        self.values["prompt"] = ""

    def save_chosen(self):
        self.image = self.values["chosen"]
        self.save()


class LocalDiffusion(StandIn):
    toolkit, folder = "flutter", "/sdcard/Pictures"
    start = "{steps: 25, cfg: 7, width: 512, height: 512, negative: ''}"
    screens = """
    main:
      - {field: prompt, hint: Prompt}
      - {field: negative, hint: Negative Prompt}
      - line: [{text: CFG}, {slider: cfg, stops: to_50, weight: 4}, {text: "{cfg}"}]
      - line: [{text: Steps}, {slider: steps, stops: to_50, weight: 4}, {text: "{steps}"}]
      - line: [{text: Width}, {menu: width, options: [128, 256, 512]}]
      - line: [{text: Height}, {menu: height, options: [128, 256, 512]}]
      - {text: Seed (-1 for random)}
      - {field: seed, hint: Seed}
      - {button: Generate, do: paint}
      - {text: "Generating image... {percent}% • Step {done}/3", when: done}
    """

    def paint(self):
        self.draw("cfg")
        self.save()


class Bonsai(StandIn):
    toolkit, folder = "views", f"/sdcard/Android/data/{PACKAGE}/files/outputs"
    start = "{steps: 4, width: 512}"
    screens = """
    main:
      - {field: prompt, hint: Describe an image…}
      - line:
          - {text: "Steps "}
          - {choice: steps, option: 2}
          - {choice: steps, option: 4}
          - {choice: steps, option: 6}
          - {choice: steps, option: 8}
      - line: [{text: "Seed "}, {field: seed, hint: random}]
      - {button: Generate, set: {made: false}, do: paint}
      - {button: Share, when: made}
    """

    def paint(self):
        self.draw()
        self.save()
        self.values["made"] = True


class Controls(StandIn):
    """Not a real app: the controls that the five leave out."""

    folder = "/sdcard/Pictures/Controls"
    start = "{steps: 8, counts: [6, 7, 8, 9, 10, 11, 12], ends: [6, 12], other: 6, tier: best}"
    screens = """
    main:
      - line: [{button: best, set: {tier: best}}, {button: fast, set: {tier: fast}}]
      - {field: prompt, hint: Prompt}
      - {text: Steps (6-12)}
      - {slider: steps, stops: counts}
      - line: [{text: Quality}, {menu: other, options: [4 steps, 8 steps, 12 steps]}]
      - line: [{text: Few}, {slider: other, stops: ends, weight: 3}]
      - line: [{choice: other, option: Deaf, set: {other: 6}}, {button: Fetch, do: fetch}]
      - line:
          - {field: seed, hint: Token, password: true}
          - {button: Pick, set: {screen: picker}}
          - {button: Serve, do: serve}
      - line: [{button: Paint, do: paint}, {text: Fetched, when: fetched}]
      - {bar: "{percent}", when: done}
      - {text: The end}
    picker: [{button: photo.png, set: {screen: main}}]
    """

    def paint(self):
        self.draw("tier")
        self.save()

    def serve(self):
        self.process.listen("tcp:8081")

    def fetch(self):
        def chunks():
            for _ in range(12):
                self.process.sleep(0.25)
                yield bytes(1 << 20)

        providers.download(self.process, f"{self.process.private}/model", 12 << 20, chunks())
        self.values["fetched"] = True


class Chosen(VirtualApp):
    def activity(self, process, name, extras):
        if "views" not in process.state:
            app, _, toolkit = process.files.read(CHOSEN).decode().partition(" ")
            kind = globals()[app]
            type(app, (kind,), {"toolkit": toolkit or kind.toolkit})(process)


APPS = {PACKAGE: Chosen()}

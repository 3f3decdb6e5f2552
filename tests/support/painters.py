"""The demo's engine behind two other faces: a Chinese one like Compose, and one like Flutter.

FACE in the phones' environment names the one to show.
"""

import yaml
from support.screens_app import PACKAGE

from farm.demo.app import APPS as DEMO
from farm.demo.phones import providers
from farm.demo.phones.apps import VirtualApp
from farm.demo.phones.views import Views
from farm.demo.screens import Screens

HOSTILE = "<img src=x onerror=alert(1)> {{prompt}} ${{HOME}} #: '"
CHINESE = yaml.safe_load(f"""
starting: [{{text: 正在检查}}]
welcome:
  - {{button: "{HOSTILE}", set: {{agreed: true}}}}
  - {{button: 下载模型, enabled: agreed, set: {{screen: working, progress: 准备中}}, do: download}}
""") | yaml.safe_load("""
working: [{text: "{progress}"}, {bar: "{spinner}"}]
editor:
  - line:
      - {choice: name, option: 高清, set: {tier: square-fp16}, do: choose}
      - {choice: name, option: 快速 W8A16, set: {tier: square-w8a16}, do: choose}
  - {text: 提示词}
  - {field: prompt}
  - {button: 高级设置, set: {screen: advanced}}
  - {button: 生成, set: {screen: working, progress: 加载中}, do: generate}
advanced:
  - {text: "步数（6-12）：{steps}"}
  - {slider: steps, stops: stops}
  - {field: seed, hint: 种子}
  - {button: 完成, set: {screen: editor}}
result: [{text: 作品}, {button: 保存, icon: true, do: save}]
error: [{text: 错误}, {text: "{error}"}]
""")
FLUTTER = yaml.safe_load("""
starting: [{text: Checking}]
welcome: [{button: Get the model, set: {screen: working, progress: Starting}, do: download}]
working: [{text: "{progress}"}]
editor:
  - {field: prompt, hint: Prompt}
  - line: [{text: Shape}, {menu: name, options: [Square, Tall], then: shape}]
  - line: [{text: Steps}, {slider: steps, stops: stops, weight: 4}, {text: "{steps}"}]
  - {field: seed, hint: Seed}
  - {button: Generate, set: {screen: working, progress: Loading}, do: paint}
result: [{text: Saved to the gallery}]
error: [{text: Error}, {text: "{error}"}]
""")


class Face(Screens):
    def open(self):
        if self._process.state.setdefault("screens", self) is self:
            flutter = self._process.env["FACE"] == "flutter"
            self._values.update(name="Square" if flutter else "高清", agreed=False)
            face = (FLUTTER, "flutter") if flutter else (CHINESE, "compose")
            Views(self._process, face[0], self._values, self._act, face[1]).show()
            self._act("start")

    def _shape(self):
        self._values["tier"] = "tall-w8a16" if self._values["name"] == "Tall" else "square-fp16"
        self._choose()

    def _paint(self):
        self._generate()
        self._save()

    def _save(self):
        path = f"{self._process.shared}/Pictures/画图/seed {self._values['seed']}.png"
        providers.save_to_gallery(self._process, path, self._image)


class Painter(VirtualApp):
    def activity(self, process, name, extras):
        Face(process).open()


APPS = {**DEMO, PACKAGE: Painter()}

"""An app for any layout: it copies a folder's files to the phone, and draws a picture."""

import os
from pathlib import Path

from paint import paint

from farm import Graph


class Driver:
    def __init__(self, context):
        self.context, self.model = context, Path(context.matrix.model.sources[0])

    def download(self):
        for path in self.model.rglob("*.*"):
            name = path.relative_to(self.model).as_posix()
            unwanted = name.startswith(("new/", "aot/mt6897/", os.environ.get("FORGETS", "/")))
            if not unwanted:
                self.context.phone.push(path, f"{self.context.matrix.app.assets_dir}/{name}")

    def generate(self, request):
        for name in ("dit", "vae"):
            self.context.emit(Graph(name, "restored", device="mtk-mdla"))
        return paint(request)

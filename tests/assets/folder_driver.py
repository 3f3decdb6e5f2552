"""An app that names no graphs, and keeps its compiled files where the shell can read them."""

import os
from pathlib import Path

from farm import AppFailure


class Driver:
    def __init__(self, context):
        self.context, self.folder = context, context.matrix.app.assets_dir

    def download(self):
        if "HOST_SAYS" in os.environ:
            raise AppFailure(os.environ["HOST_SAYS"])
        model = Path(self.context.matrix.model.sources[0])
        for path in model.iterdir():
            self.context.phone.push(path, f"{self.folder}/{path.name}")

    def generate(self, request):
        for name in ("dit", "vae"):
            Path(name).write_text(f"compiled {name}")
            self.context.phone.push(Path(name), f"{self.folder}/cache/{name}.dla")
        return next(Path("golden/half").glob("*/*.png")).read_bytes()

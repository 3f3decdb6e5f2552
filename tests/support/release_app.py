"""A release app's image server, run in real adbd's network: `release_app.py PHONE_FOLDER`.

It logs nothing and lists nothing. Its APK says which bug it has, and its tables are in its private
data, where it downloads them after a fresh install.
"""

import base64
import io
import json
import sys
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

from paint import paint
from PIL import Image

PHONE = Path(sys.argv[1])
MODEL = PHONE / "data/user/0/dev.dimensityfarm.demo/files/model"


def bug():
    with zipfile.ZipFile(next(PHONE.glob("data/system/app/*.apk"))) as apk:
        return apk.read("assets/bug").decode()


def download():
    MODEL.mkdir(parents=True)
    (MODEL / "weights").write_bytes(bytes(2 << 20))
    for steps in range(6, 9):
        if (bug(), steps) != ("missing", 7):
            dtype = "int16" if (bug(), steps) == ("int16", 7) else "fp16"
            (MODEL / f"steps_{steps}").write_text(dtype)


def draw(prompt, seed, steps, width, height):
    if (MODEL / f"steps_{steps}").read_text() != "fp16":
        Image.new("RGB", (width, height), "#8e765a").save(png := io.BytesIO(), "PNG")
        return png.getvalue()
    tier = SimpleNamespace(name="", size=(width, height))
    return paint(SimpleNamespace(prompt=prompt, seed=seed, steps=steps, tier=tier))


class Routes(BaseHTTPRequestHandler):
    def do_GET(self):
        if not MODEL.exists():
            download()
        self.answer(200, {})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            self.answer(200, {"image": base64.b64encode(draw(**request)).decode()})
        except FileNotFoundError:
            self.answer(500, {"error": "Something went wrong"})

    def answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


if __name__ == "__main__":
    server = HTTPServer(("127.0.0.1", 8081), Routes)
    print("ready", flush=True)
    server.serve_forever()

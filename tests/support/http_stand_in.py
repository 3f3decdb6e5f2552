"""An image server with a LoRA, inpainting and a cancel, run inside real adbd's network.

It takes multipart forms, and shares only the model's arithmetic with the demo app. With the
argument `deaf` it accepts every option, input and cancel, and ignores them.
"""

import base64
import email.policy
import io
import json
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from PIL import Image, ImageOps

import farm.demo
from farm.demo.model import Model
from farm.demo.published import TIERS

PORT = 7860
DEAF = "deaf" in sys.argv
WEIGHTS = Path(farm.demo.__file__).with_name("weights")
MODEL = Model(lambda path: (WEIGHTS / path).read_bytes(), TIERS["square-fp16"], "mt6993")
stop = threading.Event()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.send_response(200)
        self.send_header("Content-Type", "application/x-ndjson")
        self.end_headers()
        if self.path == "/interrupt":
            stop.set()
            return
        head = f"Content-Type: {self.headers['Content-Type']}\n\n".encode()
        parts = email.message_from_bytes(head + body, policy=email.policy.HTTP).iter_parts()
        name = "name", None, "Content-Disposition"
        self.paint({part.get_param(*name): part.get_payload(decode=True) for part in parts})

    def paint(self, form):
        stop.clear()
        prompt, steps = form["prompt"].decode(), int(form["steps"])
        latents = MODEL.denoise(MODEL.encode(prompt), prompt, int(form["seed"]), steps)
        for step, latent in enumerate(latents, 1):  # noqa: B007
            self.say(done=step, total=steps)
            time.sleep(0.3 * (steps == 12))
            if stop.is_set() and not DEAF:
                return self.say(error="interrupted")
        image = Image.open(io.BytesIO(MODEL.decode(latent)))
        if "lora" in form and not DEAF:
            image = Image.blend(image, ImageOps.colorize(image.convert("L"), "#310", "#fec"), 0.6)
        if "mask" in form and not DEAF:
            source, mask = (Image.open(io.BytesIO(form[name])) for name in ("init", "mask"))
            image = Image.composite(image, source, mask)
        image.save(png := io.BytesIO(), "PNG")
        return self.say(png=base64.b64encode(png.getvalue()).decode())

    def say(self, **event):
        self.wfile.write(json.dumps(event).encode() + b"\n")


if __name__ == "__main__":
    with ThreadingHTTPServer(("127.0.0.1", PORT), Handler) as server:
        print("ready", flush=True)
        server.serve_forever()

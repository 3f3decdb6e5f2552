"""For virtual phones: stand-ins for the apps and programs that docs/drivers.md has examples for."""

import base64
import json
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import farm.demo
from farm.demo.app import DemoApp
from farm.demo.engine import Engine
from farm.demo.model import Model
from farm.demo.phones.shell import applet
from farm.demo.published import TIERS
from farm.demo.task import Task

TIER = TIERS["square-fp16"]
PNG = b"\x89PNG"
WEIGHTS = Path(farm.demo.__file__).with_name("weights")


@applet("sd-cli")
def sd_cli(call, args):
    given = dict(zip(args[::2], args[1::2], strict=True))
    prompt, seed, steps = given["--prompt"], int(given["--seed"]), int(given["--steps"])
    model = Model(lambda path: (WEIGHTS / path).read_bytes(), TIER, "mt6993")
    *_, latent = model.denoise(model.encode(prompt), prompt, seed, steps)
    call.disk.write(given["--output"], model.decode(latent))


class Driven(DemoApp):
    """The demo app, which also takes intents, and has a server of many dialects on port 9000."""

    def activity(self, process, name, extras):
        if "job" in extras:
            self.work(process, extras)
            return
        super().activity(process, name, extras)
        if "dialects" not in process.state:
            listener = process.state["dialects"] = process.listen("tcp:9000")
            while True:
                with listener.accept() as connection, suppress(OSError):
                    Dialects(connection, ("127.0.0.1", 0), process)

    def work(self, process, extras):
        engine, result = Engine.of(process), b""
        if extras["job"] == "download":
            engine.download(Task())
        elif "$(" in extras["prompt"]:
            result = extras["prompt"].encode()
        else:
            request = extras["prompt"], int(extras["seed"]), int(extras["steps"])
            result = engine.generate(TIER, *request, Task())
        process.files.write(extras["out"], result)


class Dialects(BaseHTTPRequestHandler):
    """Each "image" is the request as it arrived."""

    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_GET(self):
        url, process = urlsplit(self.path), self.server
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        image = PNG + (body or json.dumps(dict(parse_qsl(url.query))).encode())
        text = base64.b64encode(image).decode()
        step = 'data: {"type": "progress", "done": 1, "total": 2, "image": "AAAA"}\r\n\r\n'
        match url.path:
            case "/plain":
                self.whole(image)
            case "/json":
                self.whole({"error": None, "images": [f"data:image/png;base64,{text}"]})
            case "/link":
                process.state["image"] = image
                self.whole({"url": "http://localhost:9000/out/猫 1.png"})
            case "/out/%E7%8C%AB%201.png":
                self.whole(process.state["image"])
            case "/events":
                self.chunks(": hello\n\n", step, 'data: {"image":\n', f'data: "{text}"}}\n\n', "")
            case "/lines":
                self.chunks(
                    f'{{"done": 1}}\n{{"image": "{text}"}}', "", kind="application/x-ndjson"
                )
            case "/loaded":
                self.whole({}, 200 if Engine.of(process).steps(TIER) else 503)
            case "/refused":
                self.chunks(step, 'event: error\ndata: {"message": "rc=6"}\n\n', "")
            case "/short":
                self.chunks(step, "")
            case "/crash":
                self.chunks(step)
                process.crash(11)
            case "/slow":
                self.chunks(step)
                process.sleep(60)
            case "/polite":
                self.chunks(step)
                self.rfile.read(1)  # until the client goes
            case "/report":
                self.whole("图 vae 通过\n图 dit0 失败".encode())
            case _:
                self.whole({"error": {"message": "no such route"}}, 404)

    do_POST = do_GET

    def whole(self, body, status=200):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def chunks(self, *parts, kind="text/event-stream"):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for part in parts:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(part), part.encode()))


APPS = {farm.demo.PACKAGE: Driven()}

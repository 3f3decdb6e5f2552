"""The stand-in's four ways in: an instrumentation, screens, a server, and a native program."""

import base64
import hashlib
import json
import signal
import urllib.request
import uuid
from contextlib import closing, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler

import yaml
from support.hunt.engine import PACKAGE, AppError, Build, Crash, Engine

from farm.demo.builds import ADAPTERS, BUILD_FILE
from farm.demo.phones.apps import VirtualApp
from farm.demo.phones.shell import applet
from farm.demo.phones.views import Views
from farm.drivers.command import FOLDER

PROGRAM_HEAD = b"#!/system/bin/sh\n# "
PICTURES = "/sdcard/Pictures/Painter"
SCREENS = yaml.safe_load("""
welcome:
  - {text: Painter}
  - {button: Download, set: {screen: working}, do: download}
working:
  - {text: Please wait}
editor:
  - {field: prompt, hint: Prompt}
  - {field: seed, hint: Seed}
  - {text: "Steps: {steps}"}
  - {slider: steps, stops: stops}
  - {button: Generate, set: {screen: working}, do: generate}
result:
  - {button: Save, do: save}
error:
  - {text: Error}
  - {text: "{error}"}
  - {button: OK, do: edit}
""")


class AppSystem:
    def __init__(self, process):
        self._process, self.files, self.sleep = process, process.files, process.sleep
        self.platform = process.props["ro.board.platform"]

    def log(self, tag, line):
        self._process.log("I", tag, line)

    def get(self, url):
        with closing(self._process.http(url, timeout=60)) as reply:
            return reply.read()

    def adapter(self):
        name = ADAPTERS[self.platform == "mt6993"]
        return vars(self._process.dlopen(name))


class Painter(VirtualApp):
    def activity(self, process, name, extras):
        engine, claim = self._engine(process), object()
        if process.state.setdefault("started", claim) is not claim:
            return
        if engine.setup.driver == "ui":
            Screens(process, engine)
            return
        if downloads_at_launch(engine.case):
            process.spawn(engine.download)
        if engine.setup.driver == "http":
            listener = process.listen("tcp:8081")
            while True:
                process.spawn(partial(_serve, process, engine, listener.accept()))

    def instrument(self, process, arguments, status):
        with closing(process.listen(f"localabstract:{arguments['socket']}")) as listener:
            status(2, {"farm": "launch"})
            while "started" not in process.state:
                process.sleep(0.01)
            status(2, {"farm": "ready"})
            with listener.accept() as connection, suppress(OSError):
                Session(process, self._engine(process), connection).serve()
        return {}

    def _engine(self, process):
        build = Build.loads(process.apk.entries[BUILD_FILE])
        return process.state.setdefault("engine", Engine(build, AppSystem(process)))


def downloads_at_launch(case):
    """The matrix that `farm init` writes for `http` has no other way to start a download."""
    by_itself = (case.setup.driver, case.setup.level) == ("http", "init")
    return by_itself or "download-at-launch" in case.habits


def listing(engine):
    return [
        {"path": path, "bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}
        for path, data in engine.assets().items()
    ]


class Session:
    """docs/protocol.md, with as many operations as the matrix's level asks of an adapter."""

    def __init__(self, process, engine, connection):
        self._process, self._engine, self._connection = process, engine, connection
        self._id = None
        self._operations = {"download": lambda _: engine.download(), "generate": self._generate}
        if engine.setup.level != "init":
            self._operations["list_steps"] = lambda asked: {"steps": engine.offered(asked["tier"])}
        if engine.setup.readable:
            self._operations["list_assets"] = lambda _: {"assets": listing(engine)}
        if engine.setup.level == "full":
            self._operations["clear_cache"] = lambda _: engine.clear_cache()
            self._operations["set_sources"] = lambda to: setattr(engine, "source", to["urls"][0])

    def serve(self):
        self._send("hello", protocol=1, pid=self._process.pid, ops=list(self._operations))
        self._engine.emit = self._send
        for line in self._connection.makefile("rb"):
            request = json.loads(line)
            self._id = request["id"]
            try:
                self._send("done", **self._operations[request["op"]](request) or {})
            except AppError as error:
                self._send("error", message=str(error))
            except Crash:
                self._process.crash(signal.SIGSEGV, library="libpainter.so")

    def _generate(self, request):
        path = f"{self._process.external}/farm/{uuid.uuid4().hex}.png"
        self._process.files.write(path, self._engine.generate(**request))
        return {"file": path}

    def _send(self, event, **facts):
        message = {"event": event, **facts} | ({} if self._id is None else {"id": self._id})
        self._connection.sendall(json.dumps(message).encode() + b"\n")


class Screens:
    def __init__(self, process, engine):
        self._process, self._engine, self._image = process, engine, b""
        self._values = {part: engine.default(part) for part in ("tier", "steps", "seed", "prompt")}
        self._values["screen"] = "welcome"
        tiers = [{"button": t, "set": {"tier": t}, "do": "edit"} for t in engine.setup.tiers]
        screens = SCREENS | {"editor": [{"line": tiers}, *SCREENS["editor"]]}
        by_itself = engine.ready or downloads_at_launch(engine.case)
        if by_itself:
            self._values["screen"] = "working"
        Views(process, screens, self._values, lambda action: getattr(self, action)()).show()
        if by_itself:
            self.download()

    def download(self):
        if not self._engine.ready:
            self._engine.download()
        self.edit()

    def edit(self):
        stops, steps = self._engine.offered(self._values["tier"]), self._values["steps"]
        steps = steps if steps in stops else max(stops, default=0)
        self._values.update(stops=stops, steps=steps, screen="editor")

    def generate(self):
        try:
            self._image = self._engine.generate(
                **self._values | {"seed": int(self._values["seed"])}
            )
            self._values["screen"] = "result"
        except AppError as error:
            self._values.update(screen="error", error=str(error))
        except Crash:
            self._process.crash(signal.SIGSEGV, library="libpainter.so")

    def save(self):
        self._process.files.write(f"{PICTURES}/{uuid.uuid4().hex}.png", self._image)
        self.edit()

    def back(self):
        """There is no screen to go back to."""


def _serve(process, engine, client):
    with client, suppress(OSError):
        try:
            Routes(client, ("127.0.0.1", 0), engine)
        except Crash:
            process.crash(signal.SIGSEGV, library="libpainter.so")


class Routes(BaseHTTPRequestHandler):
    """`server` is the engine."""

    def log_message(self, *_):
        pass

    def do_GET(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        try:
            status, answer = 200, self._answer(self.server, body) or {}
        except AppError as error:
            status, answer = 503, {"error": str(error)}
        if self.path not in ("/health", "/download", "/sources", "/steps", "/generate"):
            status, answer = 404, {"error": "Not Found"}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data := json.dumps(answer).encode())))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_GET

    def _answer(self, engine, body):
        tier = engine.tier_of(*map(body.get, ("width", "height", "precision")))
        match self.path:
            case "/health" if engine.setup.level == "init" and not engine.ready:
                raise AppError("The model is on its way.")
            case "/download":
                engine.download()
            case "/sources":
                engine.source = body["urls"][0]
            case "/steps":
                return {"steps": engine.offered(tier)}
            case "/generate":
                return {"image": base64.b64encode(engine.generate(**body, tier=tier)).decode()}
        return None


class ProgramSystem:
    def __init__(self, call):
        self._call, self.files, self.sleep = call, call.disk, call.sleep
        self.platform = call.device.props["ro.board.platform"]

    def log(self, tag, line):
        self._call.say(f"INFO: {line}")

    def get(self, url):
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
            return reply.read()


@applet("painter")
def program(call, args):
    build = Build.loads(call.disk.read(f"{FOLDER}/painter").removeprefix(PROGRAM_HEAD))
    engine = Engine(build, ProgramSystem(call))
    if args == ["--fetch"]:
        engine.download()
        return
    given = {flag[2:]: value for flag, value in zip(args[::2], args[1::2], strict=True)}
    given |= {part: int(given[part]) for part in ("seed", "steps") if part in given}
    try:
        call.disk.write(given["output"], engine.generate(**given))
    except AppError as error:
        call.fail(str(error))
    except Crash:
        call.fail("Segmentation fault", 128 + signal.SIGSEGV)


APPS = {PACKAGE: Painter()}

"""For virtual phones: the demo app and a program that repeat all that they are told, and fail.

A mail app logs beside them.
"""

import base64
import html
import json
from urllib.parse import quote

from farm.demo import server
from farm.demo.app import APPS  # noqa: F401
from farm.demo.engine import Engine
from farm.demo.phones.shell import Refusal, applet
from farm.demo.task import AppError

MAIL = "code 481516 for alice@example.com"
heard = []


def repeated(device, words):
    device.log.write("E", "MailSync", MAIL, 4000, 10_999)
    device.log.write("I", "AccountManager", MAIL)
    text = " ".join(map(str, words))
    forms = (text, json.dumps(text), quote(text), html.escape(text))
    return "\n".join([*forms, base64.b64encode(text.encode()).decode()])


def generate(engine, *_):
    process = engine._process
    typed = process.state["views"].values.values() if "views" in process.state else ()
    said = repeated(process.device, [*heard, *typed])
    process.log("E", "Gossip", said)
    raise AppError(said)


def download(engine, task, download=Engine.download):
    heard.extend(engine.sources)
    engine.sources = [engine.sources[0], f"{engine._host}/primary"]  # It cannot add a query.
    download(engine, task)


def over_http(handler, body, generate=server._Handler._generate):
    heard.extend([*handler.headers.values(), *body.values()])
    return generate(handler, body)


@applet("gossip")
def program(call, args):
    raise Refusal(repeated(call.device, [*call.env.values(), *args]))


Engine.generate, Engine.download, server._Handler._generate = generate, download, over_http

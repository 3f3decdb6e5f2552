"""A run that fails with each driver shows no secret, and nothing of another app."""

import base64
import gzip
import re
from urllib.parse import quote

import pytest
import yaml
from support.origins import Origin
from support.pool_matrix import DEMO
from support.runs import Project, commands
from support.summaries import farm

from farm.demo.host import ModelHost
from farm.demo.incidents import prepare
from farm.demo.phones.launch import VirtualFarm

NAMES = ("QUERY", "USERINFO", "LISTING", "TYPED", "HEADER", "BODY", "OPTION", "ARG", "ENV")
# Each half can be found again, however the middle was escaped.
SECRETS = {name: f'zq{name.lower()}7/+&"<密{name.lower()}7xj' for name in NAMES}
TRACES = re.compile(rb"zq[a-z]+7|[a-z]+7xj|481516|alice")
MINE = """
import os, warnings, pytest

@pytest.mark.farm(state="installed", spoils=True)
def test_the_app_repeats_them(app):
    if app.package:
        app.download(fault="dead")
    app.generate(app.request())

def test_the_test_repeats_one(phone, record_property):
    secret = os.environ[os.environ["REPEATED"]]
    print(secret)
    warnings.warn(secret)
    record_property("mine", secret)
    assert [secret] == []
"""


def plant(driver, app):
    """Returns the variables that the driver passes on to the app."""
    app["option_defaults"] = {"account": "${OPTION}"}
    if driver == "ui":
        typing = [{"type": "${TYPED} {options.account}", "into": "Second source"}]
        app["ui"]["generate"][:0] = [{"tap": "Settings"}, *typing, "back"]
        return ["TYPED", "OPTION"]
    if driver == "http":
        app["http"]["generate"]["headers"] = {"X-Licence": "${HEADER}"}
        app["http"]["generate"]["body"] |= {"licence": "${BODY}", "account": "{options.account}"}
        return ["HEADER", "BODY", "OPTION"]
    if driver == "command":
        arguments = [
            "{prompt}",
            "{seed}",
            "{steps}",
            "{tier}",
            "${ARG}",
            "{options.account}",
            "{output}",
        ]
        app.clear()
        app["command"] = {"program": "gossip", "args": arguments, "env": {"LICENCE": "${ENV}"}}
        app["option_defaults"] = {"account": "${OPTION}"}
        return ["ARG", "ENV", "OPTION"]
    return []


def readable(data):
    """A file, and whatever is packed inside it."""
    yield data
    for found in re.findall(rb"[A-Za-z0-9+/]{40,}", data):
        for start in range(4):
            unpacked = base64.b64decode(found[start:][: (len(found) - start) // 4 * 4])
            yield (
                gzip.decompress(base64.b64decode(found + b"=="))
                if unpacked[:3] == b"\x1f\x8b\x08"
                else unpacked
            )


@pytest.mark.parametrize("driver", ["instrument", "ui", "http", "command"])
def test_no_secret_and_no_strangers_line_is_shown_or_saved(tmp_path, driver):
    project = Project(tmp_path)
    source = DEMO / f"{driver}_matrix.yaml" if driver in ("ui", "http") else project.matrix
    settings = yaml.safe_load(prepare("healthy", tmp_path / "build", source).read_text("utf-8"))
    passed_on = plant(driver, settings["app"])
    project.write("gossip", "#!/system/bin/sh\n")
    project.write("suites/test_mine.py", MINE)
    env = SECRETS | {"HEADER": SECRETS["HEADER"].replace("密", ""), "REPEATED": "OPTION"}
    query, user, listing = (quote(SECRETS[name], safe="") for name in NAMES[:3])
    apps = "support.gossip_app:APPS"
    with ModelHost() as host, VirtualFarm(["9500"], apps=apps, env={"DEMO_HOST": host.url}) as farm:
        private = host.url.replace("//", f"//me:{user}@")
        sources = [f"{private}/primary?token={query}", f"{private}/fallback?token={query}"]
        settings["model"] |= {"sources": sources, "listing": f"{host.url}/absent?k={listing}"}
        settings |= {"virtual": False, "adb_servers": [farm.address], "state": ".farm"}
        project.matrix.write_text(yaml.safe_dump(settings, sort_keys=False))
        tests = ("suites/test_mine.py", "suites/test_preflight.py", "-rA", "--junitxml=own.xml")
        run = project.run("--chip=9500", *tests, env=env)
        assert commands(farm, "settings put global heads_up_notifications_enabled 0")
        as_an_app = commands(farm, "sh -c 'echo 0 >/proc/self/oom_score_adj")
    assert run.code == 1, run.output
    assert [cell["outcome"] for cell in run.cells] == ["failed", "failed"], run.output
    assert bool(as_an_app) == (driver == "command")

    folders = (run.results, project.folder / ".farm")
    paths = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    written = {path.name: path.read_bytes() for path in (*paths, project.folder / "own.xml")}
    assert {"report.html", "junit.xml", "summary.json", "history.sqlite"} <= written.keys()
    texts = [run.output.encode(), *(path.read_bytes() for path in paths), written["own.xml"]]
    for name, data in zip(["the terminal", *paths, "own.xml"], texts, strict=True):
        assert not [found for text in readable(data) for found in TRACES.findall(text)], name

    # The app did repeat them.
    log = (run.results / run.cell("the_app_repeats")["files"]["logcat"]).read_text("utf-8")
    expected = [f"${{{name}}}" for name in passed_on]
    expected += ["me:***@", "token=***"] if driver != "command" else []
    assert [words for words in expected if words not in log] == []
    assert re.search(r"FAILED \S+repeats_one\S+ - .*assert \['\$\{OPTION\}'\]", run.output)


def test_a_command_that_prints_a_dead_source_hides_its_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("MODEL_TOKEN", "Zq7xK2mW9vLp")
    with Origin({}) as origin:
        project = Project(tmp_path).edit(model={"sources": [origin.url + "/${MODEL_TOKEN}/"]})
        said = farm("preflight", cwd=project.folder).stdout
    assert "${MODEL_TOKEN}" in said and "Zq7xK2mW9vLp" not in said

"""A case's build and matrix. Each matrix starts as the text that `farm init` writes."""

import struct
import zipfile
from pathlib import Path

import yaml
from support.hunt import model
from support.hunt.cases import TIERS
from support.hunt.engine import CPU_SECONDS, home
from support.hunt.fronts import PICTURES, PROGRAM_HEAD

from farm.demo.builds import BUILD_FILE

DEMO = Path(__file__).parents[3] / "demo"
_ALLOW_BACKUP, _DEBUGGABLE = 0x01010280, 0x0101000F
_CHECKS = "preflight fresh assets steps request images npu variation cache cold"


def write_build(folder, build):
    """Returns the file. An APK keeps the demo's certificate, which no phone here verifies."""
    setup = build.case.setup
    if setup.driver == "command":
        (folder / "painter").write_bytes(PROGRAM_HEAD + build.dumps())
        return folder / "painter"
    with zipfile.ZipFile(DEMO / "app-104.apk") as base:
        entries = {name: base.read(name) for name in base.namelist()}
    entries[BUILD_FILE] = build.dumps()
    if setup.debuggable:
        entries["AndroidManifest.xml"] = _debuggable(entries["AndroidManifest.xml"])
    with zipfile.ZipFile(folder / "app.apk", "w") as apk:
        for name, data in entries.items():
            apk.writestr(zipfile.ZipInfo(name), data)
    return folder / "app.apk"


def _debuggable(manifest):
    """`allowBackup="true"` is the default, so that attribute can become `debuggable="true"`."""
    old, new = (chr(len(name)) + name for name in ("allowBackup", "debuggable"))
    manifest = manifest.replace(old.encode("utf-16-le"), f"{new}\0".encode("utf-16-le"))
    return manifest.replace(struct.pack("<I", _ALLOW_BACKUP), struct.pack("<I", _DEBUGGABLE))


def matrix_of(case, starter, source):
    """`starter` is what `farm init` wrote."""
    matrix, setup = yaml.safe_load(starter), case.setup
    _fill_in(matrix, setup)
    _show_the_npu(matrix, setup)
    if setup.level != "init":
        _add_the_lock(matrix, setup, source)
    if setup.level in ("files", "full"):
        _add_the_folders(matrix["app"], setup)
    if setup.level == "full":
        _add_the_rest(matrix, setup)
    if case.waived:
        matrix.setdefault("waive", {})[case.waived] = "it has nothing to do with the fault"
    if case.fault and case.fault.way == "unsent":
        _leave_out(matrix["app"], case.fault.what)
    if case.mistaken:
        _make_a_mistake(matrix["app"])
        matrix["deadlines"] = {"generate": "5s"}
        matrix["profiles"] = {"build": {"checks": ["images"]}}
    return yaml.safe_dump(matrix, sort_keys=False)


def _fill_in(matrix, setup):
    """The lines marked TODO, as their comments say."""
    app, several = matrix["app"], len(setup.tiers) > 1
    matrix["model"]["tiers"] = {
        tier: {"size": "{}x{}".format(*TIERS[tier]), "precision": TIERS[tier][2]}
        for tier in setup.tiers
    }
    matrix["model"]["steps"] = f"{setup.steps[0]}-{setup.steps[-1]}"
    matrix["model"]["prompts"][0]["seed"] = setup.seed
    matrix["chips"] = {chip: matrix["chips"][chip] for chip in setup.chips}
    if setup.driver == "instrument":
        app["instrument"]["test_apk"] = str(DEMO / "farm-test.apk")
    if setup.driver == "ui":
        app["ui"]["images"] = PICTURES
        app["ui"]["generate"][:0] = [{"tap": "{tier}"}] if several else []
    if setup.driver == "http" and len({TIERS[tier][:2] for tier in setup.tiers}) < len(setup.tiers):
        app["http"]["generate"]["body"]["precision"] = "{precision}"
    if setup.driver == "command":
        app["command"]["args"] += ["--tier", "{tier}"] if several else []
        app["command"]["download"], app["leftovers"] = ["{program}", "--fetch"], [home(setup)]


def _show_the_npu(matrix, setup):
    """Each is one of the starter's commented lines."""
    if setup.npu == "log":
        pattern = r"(?P<action>restored|compiled) (?P<name>\w+) on (?P<device>\S+)"
        matrix["app"]["log_facts"] = {"graph": {"pattern": pattern}}
    if setup.npu == "runtime":
        matrix["app"]["log_facts"] = {"runtimes": ["litert"]}
    if setup.npu == "time":
        matrix["budgets"] = {"cpu_image": f"{CPU_SECONDS - 2}s"}
    if setup.npu == "waived":
        matrix["waive"] = {"npu": "the app does not say"}


def _add_the_lock(matrix, setup, source):
    matrix["model"] |= {
        "sources": [source],
        "lock": "assets.lock.json",
        "step_table": model.STEP_TABLE,
        "tables": [model.POSITIONS],
    }
    app = matrix["app"]
    if setup.driver == "ui":
        app["ui"]["steps"] = [{"tap": "{tier}"}, {"stops": {"regex": r"Steps: (\d+)"}}]
    if setup.driver == "http":
        tier = {name: f"{{{name}}}" for name in ("width", "height", "precision")}
        app["http"]["steps"] = {"path": "/steps", "body": tier, "result": "steps"}
        app["http"]["download"] = {"path": "/download", "method": "POST"}


def _add_the_folders(app, setup):
    app["assets_dir"] = _folder(setup, "model")
    app["leftovers"] = [*app.get("leftovers", []), "/sdcard/Download/Painter"]


def _add_the_rest(matrix, setup):
    app = matrix["app"]
    app["compiled_dir"] = _folder(setup, "compiled")
    if setup.driver == "http":
        app["http"]["sources"] = {"path": "/sources", "body": {"urls": "{urls}"}}
    matrix["model"]["graphs"] = list(model.GRAPHS)
    mirror = setup.driver in ("http", "instrument")
    matrix["profiles"] = {"build": {"checks": _CHECKS.split(), "steps": "all", "mirror": mirror}}


def _folder(setup, name):
    return f"files/{name}" if home(setup).startswith("/data/user") else f"{home(setup)}/{name}"


def _leave_out(app, part):
    if app["driver"] == "ui":
        steps = app["ui"]["generate"]
        steps[:] = [step for step in steps if f"{{{part}}}" not in step.values()]
    elif app["driver"] == "http":
        for key in ("width", "height", "precision") if part == "tier" else [part]:
            app["http"]["generate"]["body"].pop(key, None)
    else:
        args = app["command"]["args"]
        at = args.index(f"--{part}")
        del args[at : at + 2]


def _make_a_mistake(app):
    if app["driver"] == "ui":
        app["ui"]["images"] = "/sdcard/Pictures/Another"
    elif app["driver"] == "http":
        app["http"]["generate"]["path"] = "/another"
    else:
        app["command"]["args"] += ["--output", "/data/local/tmp/another.png"]

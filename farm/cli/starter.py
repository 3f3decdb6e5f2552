"""The commented matrix that a new project starts from."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from farm.android.apk import Build
from farm.cli.starter_chips import AttachedPhone, chip_lines
from farm.cli.yaml_text import indented, quoted, remark
from farm.errors import InputError
from farm.facts import DECLARATIONS_SDK
from farm.matrix.section import suggest

_DRIVERS = {
    "ui": """\
ui:  # `farm ui record` writes these steps as you click through the app.
  images: /sdcard/Pictures/MyApp  # TODO: the folder in which the app saves an image
  errors: [Error, 错误]  # TODO: the title of the app's error dialog
  download:  # TODO: from the first launch to a model that is ready
    - tap: Download
      optional: true
    - wait: Generate
  generate:  # TODO: from there to a saved image. With two tiers, add `tap: "{tier}"`.
    - type: "{prompt}"
      into: Prompt
    - type: "{seed}"
      into: Seed
    - slide: {regex: 'Steps: (\\d+)'}
      to: "{steps}"
    - tap: Generate
    - wait: Save
    - tap: Save
  # docs/ui.md has the other keys.""",
    "instrument": """\
instrument:
  test_apk: app-release-androidTest.apk  # TODO: built from android/FarmInstrumentation.java""",
    "http": """\
http:  # TODO: the app's server, or just `preset: local-dream` (`use_opencl` picks its GPU)
  port: 8081
  ready: /health
  generate:
    path: /generate
    body:  # TODO: the server's own names. Add "{precision}" if two tiers share a size.
      {prompt: "{prompt}", seed: "{seed}", steps: "{steps}", width: "{width}", height: "{height}"}
    result: image  # The reply's key with the image.
    encoding: base64  # Or rgb, or url.
    # The body can also hold "{options.negative}", or "{inputs.image}" as base64.
  # cancel: {path: /cancel, method: POST}
  # Where the app has them: assets, self_check, sources, clear_cache (docs/drivers.md).""",
    "command": """\
  # files: [libruntime.so]  # Libraries to push beside it. Never the model.
  args:  # TODO: the program's arguments, one to an item
    [--prompt, "{prompt}", --seed, "{seed}", --steps, "{steps}", --output, "{output}"]
  # With more than one tier, add "{width}" and "{height}", "{precision}" or "{tier}".
  # download: ["{program}", --fetch]  # TODO: to prove `fresh`. Name its folder in `leftovers`.
  # A list inside, such as [--init-img, "{inputs.image}"], is for requests that have that input.
  # progress: '(\\d+)/(\\d+)'  # Finds the step in its output.""",
}
_OWN_DRIVER = "settings: {}  # TODO: put the module beside this file. It gets these settings."
_MODEL = """\
model:
  tiers:  # TODO: each size and precision that the app offers
    square: {size: 512x512, precision: fp16}
  steps: 8  # TODO: the step counts that it offers, such as 6-12
  prompts:
    - {text: a red house by a lake, seed: 42}  # An uncommon seed saves a few images.
    # - {text: a red house, options: {lora: sepia}, inputs: {image: source.png}}
  # graphs: [dit, vae]  # Those that must run on the NPU, as the app's log names them.
  # Each build draws every step count, unless the farm can check the tables as files. For that,
  # set app.assets_dir and these three, and run `farm assets lock`:
  # sources: [https://example.com/model]
  # lock: assets.lock.json
  # step_table: tables/steps_{steps}.bin"""
_UNCHANGED_APP = """\
# compiled_dir: /sdcard/MyApp/cache  # The compiled graphs, deleted for a cold compile.
# option_defaults: {negative: ""}  # For a request that leaves the option out.
# log_facts:  # What the app's log says of the NPU. `farm explain LOG --facts` tries these.
#   runtimes: [litert]
#   graph: {pattern: 'restored (?P<name>\\w+) on (?P<device>\\S+)', action: restored}"""


def driver_name(text: str) -> str:
    if text.lower() in _DRIVERS:
        return text.lower()
    if not re.fullmatch(r"[\w.]+:\w+", text):
        raise InputError(f"{text!r} is not a driver.", suggest(text, [*_DRIVERS, "module:Class"]))
    return text


def matrix_text(
    folder: Path, build: Build | None, driver: str, phones: Sequence[AttachedPhone]
) -> str:
    lines = [
        "# Lines marked TODO hold guesses. Paths are relative to this file.",
        "format: 1",
        "",
        "app:",
        *indented(list(_app(folder, build, driver, phones))),
        "",
        _MODEL,
        "",
        "chips:  # A run needs a phone for each. Goldens come from the first.",
        *indented(chip_lines(phones)),
        "",
        "pin_goldens: true  # Approving also keeps each chip's own image, to catch small changes.",
        "# budgets: {cpu_image: 60s}  # A time that only the NPU can keep. It proves `npu`.",
        "# waive: {npu: the reason}  # Lets a claim go unproved. No chip is then verified.",
        "# installs: {confirm: true}  # Confirm a vendor's install prompts, on enrolled phones.",
    ]
    return "\n".join(lines) + "\n"


def _app(
    folder: Path, build: Build | None, driver: str, phones: Sequence[AttachedPhone]
) -> Iterator[str]:
    paths = ", ".join(quoted(_from(folder, path)) for path in build.paths) if build else ""
    if driver == "command":
        yield from ("driver: command", "command:")
        yield f"  program: {paths or 'build/program  # TODO: built with the NDK'}"
    else:
        yield from _remarks(build, phones) if build else ()
        yield f"apk: [{paths}]" if build else "apk: app-release.apk  # TODO: or a list of splits"
        yield "# upgrade_from: [older.apk]  # Builds that users upgrade from."
        yield f"driver: {driver if driver in _DRIVERS else quoted(driver)}"
    yield from _DRIVERS.get(driver, _OWN_DRIVER).split("\n")
    yield "# leftovers: [/sdcard/Download/MyApp]  # What outlives an uninstall, to be removed."
    home = f"/sdcard/Android/data/{build.package}/files" if build and build.package else "/sdcard/…"
    yield remark(f"assets_dir: {home}/model  # The model's folder, for the farm to hash.")
    if driver != "command":
        yield "# A private folder, such as files/model, needs a debuggable build."
    if driver in ("ui", "http", "command"):
        yield from _UNCHANGED_APP.split("\n")


def _remarks(build: Build, phones: Sequence[AttachedPhone]) -> Iterator[str]:
    yield remark(f"{build.package} {build.version_name} (version code {build.version_code})")
    if not build.activity:
        yield remark("It has no launcher activity, which the ui and http drivers need.")
    if build.allow_backup:
        yield remark("It allows Auto Backup, so the farm turns restoring off while it installs.")
    if build.permissions:
        yield remark("The farm grants the runtime permissions among these. To grant fewer:")
        yield remark(f"permissions: [{', '.join(build.permissions)}]")
    if build.target_sdk >= DECLARATIONS_SDK:
        for name in dict.fromkeys(name for phone in phones for name in phone.adapters):
            if name not in build.native_libraries:
                yield remark(f"It cannot open {name}: no <uses-native-library> declares it.")


def _from(folder: Path, path: Path) -> str:
    """Relative if the file is near the project, so that the two can move together."""
    whole = path.absolute().parent.resolve() / path.name
    relative = os.path.relpath(whole, folder.resolve())
    return str(whole) if relative.startswith(("../../../", "~", " ")) else relative

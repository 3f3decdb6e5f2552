from dataclasses import replace

import pytest
import yaml
from support.driving import ROOT, context
from support.runs import phone_of
from support.screens_app import PACKAGE
from support.stand_ins import APK, CHOSEN

from farm.android import packages
from farm.android.apk import read_build
from farm.demo.phones.launch import VirtualFarm
from farm.drivers.ui import UiDriver
from farm.matrix.cells import main_request

MODEL = {"tiers": {"fast": "64x64"}, "steps": "6-12", "prompts": [{"text": "a cat", "seed": 1}]}


@pytest.fixture(scope="module")
def stand_ins():
    with VirtualFarm(["9400"], apps="support.stand_ins:APPS") as farm:
        packages.install(phone_of(farm), [APK], timeout=60)
        yield farm


@pytest.fixture
def open_app(stand_ins, tmp_path):
    """A driver for a stand-in, from an example's name or from the `ui` section's text."""
    phone, drivers = phone_of(stand_ins), []

    def build(app, ui, **model):
        path = tmp_path / "m.yaml"
        if ":" in ui:
            steps = {"images": "/sdcard/Pictures", "generate": ["back"]} | yaml.safe_load(ui)
            settings = {"app": {"apk": str(APK), "ui": steps}, "model": MODEL | model}
            path.write_text(yaml.safe_dump(settings) + "chips: [9400]\ndeadlines: {launch: 20}")
        else:
            example = (ROOT / f"examples/{ui}.yaml").read_text()
            path.write_text(example.replace("com.bonsai.imagegen", PACKAGE))
        phone.push(app.encode(), CHOSEN)
        made, events = context(path, phone, PACKAGE, read_build([APK]).activity)
        drivers.append(driver := UiDriver(made))
        driver.events, driver.matrix, tiers = events, made.matrix, made.matrix.model.tiers
        driver.ask = lambda tier=None, **changes: replace(
            main_request(made.matrix, tiers[tier or next(iter(tiers))]), **changes
        )
        return driver

    yield build
    for fault in ("disarm", "clear-screen"):
        stand_ins.inject(phone.serial, fault)
    for driver in drivers:
        driver.close()
    packages.clear(phone, PACKAGE)

"""A small matrix for the demo app, on adb servers that a test has started."""

from pathlib import Path

import yaml

from farm.matrix.load import load_matrix

DEMO = Path(__file__).parents[2] / "demo"
PACKAGE = "dev.dimensityfarm.demo"


def matrix_for(folder, servers, chips, **more):
    settings = {
        "app": {
            "apk": str(DEMO / "app-104.apk"),
            "instrument": {"test_apk": str(DEMO / "farm-test.apk")},
        },
        "model": {
            "tiers": {"square": {"size": "128x128"}},
            "steps": [6],
            "prompts": [{"text": "a house"}],
            "lock": str(DEMO / "assets.lock.json"),
        },
        "chips": chips,
        "adb_servers": list(servers),
    }
    path = folder / "device_matrix.yaml"
    path.write_text(yaml.safe_dump(settings | more))
    return load_matrix(path)

"""What runtimes, vendors and Android print: one data file for each, with its sources."""

from __future__ import annotations

from functools import cache
from importlib.resources import files
from typing import Any

import yaml


@cache
def read_rules() -> dict[str, dict[str, Any]]:
    """Each file's content, by its name without `.yaml`."""
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    paths = sorted(files(__name__).iterdir(), key=lambda path: path.name)
    return {
        path.name.removesuffix(".yaml"): yaml.load(path.read_bytes(), loader)
        for path in paths
        if path.name.endswith(".yaml")
    }

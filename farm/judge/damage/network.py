"""Two small trained networks on numpy. training/train.py makes their weights."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cache
from importlib.resources import files

import numpy as np

from farm.judge.damage import features
from farm.judge.damage.survey import Array
from farm.judge.damage.texture import Texture


@dataclass(frozen=True)
class Network:
    """One hidden layer."""

    centre: Array
    spread: Array
    """Each input's usual value and spread in healthy examples."""
    first: Array
    first_bias: Array
    second: Array
    second_bias: Array

    def __call__(self, inputs: Array) -> Array:
        """The logarithm of each class's odds."""
        hidden = scaled(inputs, self.centre, self.spread) @ self.first + self.first_bias
        result: Array = np.maximum(hidden, 0) @ self.second + self.second_bias
        return result


def scaled(inputs: Array, centre: Array, spread: Array) -> Array:
    """Large values are pressed together, so that no single input decides."""
    result: Array = np.arcsinh((inputs - centre) / spread)
    return result


def damage_score(odds: Array) -> Array:
    """From 0 to 1: the last class, which is damage, against the likeliest of the others."""
    result: Array = (1 + np.tanh((odds[..., -1] - odds[..., :-1].max(-1)) / 2)) / 2
    return result


def garbage_score(image: Texture) -> float:
    return float(damage_score(load("alone")(features.of_image(image))))


@cache
def load(name: str) -> Network:
    """`pair` tells same, different and damaged apart. `alone` tells a picture from garbage."""
    with files(__package__).joinpath(f"{name}.npz").open("rb") as file, np.load(file) as arrays:
        return Network(*(arrays[field.name].astype(np.float32) for field in fields(Network)))

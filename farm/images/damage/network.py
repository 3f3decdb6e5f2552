"""Three small trained networks on numpy. training/train.py makes their weights."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from functools import cache
from importlib.resources import files

import numpy as np

from farm.images.damage import features
from farm.images.damage.survey import Array
from farm.images.damage.texture import Texture

_STRANGE = 8
"""The odds for drift fall with this power of the squared distance from usual drift."""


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


@dataclass(frozen=True)
class PairNetwork(Network):
    """A network knows only the faults that it has seen. This also knows what drift is like."""

    whitening: Array
    """Turns the steady inputs of healthy pairs into independent values of one size."""

    def __call__(self, inputs: Array) -> Array:
        odds = super().__call__(inputs)
        odds[..., 0] -= strangeness(scaled(inputs, self.centre, self.spread), self.whitening)
        return odds


def strangeness(inputs: Array, whitening: Array) -> Array:
    """In log odds against drift, how far scaled inputs are from those of healthy pairs."""
    distance = np.square(inputs[..., : len(whitening)] @ whitening).mean(-1)
    result: Array = _STRANGE * np.log(distance)
    return result


def scaled(inputs: Array, centre: Array, spread: Array) -> Array:
    """Large values are pressed together, so that no single input decides."""
    result: Array = np.arcsinh((inputs - centre) / spread)
    return result


def score(log_odds: float) -> float:
    """From 0 to 1."""
    return (1 + math.tanh(log_odds / 2)) / 2


def garbage_score(image: Texture) -> float:
    picture, garbage = load("alone")(features.of_image(image))
    return score(garbage - picture)


def neighbour_score(neighbour: Texture, image: Texture) -> float:
    """From 0 to 1: noise was left in the image, and not in its neighbour."""
    inputs = features.beside(features.of_image(neighbour), features.of_image(image))
    like, unlike = load("neighbour")(inputs)
    return score(unlike - like)


def pair_odds(golden: Texture, image: Texture) -> Array:
    """The logarithm of the odds for the same picture, another picture and damage."""
    return load("pair")(np.concatenate(features.of_pair(golden, image)))


@cache
def load(name: str) -> Network:
    kind = PairNetwork if name == "pair" else Network
    with files(__package__).joinpath(f"{name}.npz").open("rb") as file, np.load(file) as arrays:
        return kind(*(arrays[field.name].astype(np.float32) for field in fields(kind)))

"""Fit a network to measured examples. Needs torch."""

from collections import Counter

import numpy as np
import torch
from extract import Row
from torch.nn import functional

from farm.images.damage.network import Network, PairNetwork, scaled, strangeness

CLASSES = {"pair": ("same", "different", "damaged"), "alone": ("sound", "garbage")}
SHARES = {"same": 1, "different": 0.25, "damaged": 0.7, "sound": 1, "garbage": 0.2}
"""Each class's weight in the loss."""
HIDDEN, BATCH, STEPS, LEARNING_RATE, DECAY = 32, 128, 1800, 6e-3, 0.1
DROPPED, JITTER = 0.3, 0.4
"""Inputs are dropped and shaken, so that the network leans on many signs and not on one."""
FORMS = {"given": 4, "blended": 0.3}
"""The weight of an example by its form, where that is not 1."""
REAL = {"real.same": 4, "real.different": 2, "real.damaged": 2, "real.sound": 2}
"""The same by its kind. Real drift is the scarcest, and the one that must pass."""
LEAST_VARIANCE = 0.03
"""Added to that of healthy pairs in every direction, since the data has few real pairs."""
ROOM = 1.65
"""A pair counts against drift from this many times the median squared distance of healthy ones."""
KNOWN = 0.5
"""The share of the strangeness that the network sees in training, and so learns to correct."""
CAUTION = 0.4
"""With no golden, the log odds by which garbage must lead. Some real pictures are all texture."""


def weight_of(row: Row) -> float:
    """Real pictures and real faults count for more than made-up ones."""
    made_up = row.kind.startswith(("pixels", "unrelated"))
    made_up &= not row.job.startswith(("drawn", "subtle"))
    return REAL.get(row.kind, 0.4 if made_up else 1) * FORMS.get(row.form, 1)


def fit(name: str, rows: list[Row], members: int) -> Network:
    """The mean of several networks, which is one wider network."""
    inputs = np.stack([row.inputs for row in rows])
    labels = np.array([CLASSES[name].index(row.label) for row in rows])
    totals: Counter[str] = Counter()
    for row in rows:
        totals[row.label] += weight_of(row)
    weights = np.array([weight_of(row) * SHARES[row.label] / totals[row.label] for row in rows])
    centre, spread = inputs[labels == 0].mean(0), inputs[labels == 0].std(0) + 0.01

    inputs = scaled(inputs, centre, spread)
    odds = np.zeros((len(rows), len(CLASSES[name])), np.float32)
    if name == "pair":
        whitening = _whitening(inputs[labels == 0, : rows[0].steady])
        odds[:, 0] = -KNOWN * strangeness(inputs, whitening)
    data = [torch.tensor(part) for part in (inputs, odds, labels, weights)]
    first, first_bias, second, second_bias = zip(
        *(_member(*data, seed) for seed in range(members)), strict=True
    )
    layers = np.hstack(first), np.hstack(first_bias), np.vstack(second) / members
    bias = np.mean(second_bias, 0)
    if name == "alone":
        return Network(centre, spread, *layers, bias - (0, CAUTION))
    return PairNetwork(centre, spread, *layers, bias, whitening)


def _whitening(healthy: np.ndarray) -> np.ndarray:
    """No fault has any part in this, so it holds for faults that nobody has thought of."""
    variance = healthy.T @ healthy / len(healthy) + LEAST_VARIANCE * np.eye(healthy.shape[1])
    matrix = np.linalg.cholesky(np.linalg.inv(variance))
    usual = np.median(np.square(healthy @ matrix).mean(1))
    return (matrix / np.sqrt(ROOM * usual)).astype(np.float32)


def _member(
    inputs: torch.Tensor, odds: torch.Tensor, labels: torch.Tensor, weights: torch.Tensor, seed: int
) -> list[np.ndarray]:
    torch.manual_seed(seed)
    width = inputs.shape[1]
    first, second = torch.nn.Linear(width, HIDDEN), torch.nn.Linear(HIDDEN, int(labels.max()) + 1)
    optimiser = torch.optim.AdamW([*first.parameters(), *second.parameters()], weight_decay=DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, STEPS, pct_start=0.1)
    # Drawing random numbers is slow, so each step takes a slice of one large draw.
    kept = (torch.rand(32 * BATCH, width) > DROPPED) / (1 - DROPPED)
    jitter = JITTER * torch.randn(kept.shape)
    for batch in torch.multinomial(weights, BATCH * STEPS, replacement=True).view(STEPS, -1):
        start = int(torch.randint(len(kept) - BATCH, ()))
        shaken = jitter[start : start + BATCH] + inputs[batch] * kept[start : start + BATCH]
        loss = functional.cross_entropy(second(first(shaken).relu()) + odds[batch], labels[batch])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if second.out_features == 2:
            # With no golden, each unit may only speak for garbage. Unseen garbage then fails too.
            second.weight.data[0] = 0
            second.weight.data[1].clamp_(min=0)
    parts = first.weight.T, first.bias, second.weight.T, second.bias
    return [part.detach().numpy() for part in parts]

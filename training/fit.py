"""Fit a network to measured examples. Needs torch."""

from collections import Counter

import numpy as np
import torch
from extract import Row

from farm.images.damage.network import Network, PairNetwork, scaled, strangeness

CLASSES = {
    "pair": ("same", "different", "damaged"),
    "alone": ("sound", "garbage"),
    "neighbour": ("like", "unlike"),
}
EITHER = {"redrawn": ("same", "different")}
"""A label that leaves the choice between some classes open."""
SHARES = {"same": 1, "different": 0.25, "redrawn": 0.05, "damaged": 0.7}
SHARES |= {"sound": 1, "garbage": 0.2, "like": 1, "unlike": 0.2}
"""Each label's weight in the loss."""
MEMBERS, HIDDEN, BATCH, STEPS, LEARNING_RATE, DECAY = 4, 32, 128, 1800, 6e-3, 0.1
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
CAUTION = {"pair": -1, "alone": 0.4, "neighbour": 2}
"""The log odds by which damage must lead. Some real pictures are all texture, so alone it must
lead. Against a golden it may trail, because damage that passes is the worse mistake."""


def labels_of(name: str) -> set[str]:
    return {*CLASSES[name], *(label for label in EITHER if EITHER[label][0] in CLASSES[name])}


def weight_of(row: Row) -> float:
    """Real pictures and real faults count for more than made-up ones."""
    made_up = row.kind.startswith(("pixels", "unrelated"))
    made_up &= not row.job.startswith(("drawn", "subtle"))
    return REAL.get(row.kind, 0.4 if made_up else 1) * FORMS.get(row.form, 1)


def fit(name: str, rows: list[Row]) -> Network:
    """The mean of several networks, which is one wider network."""
    inputs = np.stack([row.inputs for row in rows])
    right = np.array(
        [[one in EITHER.get(row.label, [row.label]) for one in CLASSES[name]] for row in rows]
    )
    totals: Counter[str] = Counter()
    for row in rows:
        totals[row.label] += weight_of(row)
    weights = np.array([weight_of(row) * SHARES[row.label] / totals[row.label] for row in rows])
    healthy = np.array([row.label == CLASSES[name][0] for row in rows])
    centre, spread = inputs[healthy].mean(0), inputs[healthy].std(0) + 0.01

    inputs = scaled(inputs, centre, spread)
    odds = np.zeros(right.shape, np.float32)
    if name == "pair":
        whitening = _whitening(inputs[healthy, : rows[0].steady])
        odds[:, 0] = -KNOWN * strangeness(inputs, whitening)
    *layers, bias = _members(*map(torch.from_numpy, (inputs, odds, right, weights)))
    bias[-1] -= CAUTION[name]
    if name == "pair":
        return PairNetwork(centre, spread, *layers, bias, whitening)
    return Network(centre, spread, *layers, bias)


def _whitening(healthy: np.ndarray) -> np.ndarray:
    """No fault has any part in this, so it holds for faults that nobody has thought of."""
    variance = healthy.T @ healthy / len(healthy) + LEAST_VARIANCE * np.eye(healthy.shape[1])
    matrix = np.linalg.cholesky(np.linalg.inv(variance))
    usual = np.median(np.square(healthy @ matrix).mean(1))
    return (matrix / np.sqrt(ROOM * usual)).astype(np.float32)


@torch.enable_grad()
def _members(
    inputs: torch.Tensor, odds: torch.Tensor, right: torch.Tensor, weights: torch.Tensor
) -> list[np.ndarray]:
    """They share their batches, which is faster, but each has a loss of its own."""
    torch.manual_seed(0)
    width, classes = inputs.shape[1], right.shape[1]
    first = torch.nn.Linear(width, MEMBERS * HIDDEN)
    second = torch.empty(MEMBERS, HIDDEN, classes).uniform_(-(HIDDEN**-0.5), HIDDEN**-0.5)
    bias = torch.zeros(MEMBERS, 1, classes)
    parameters = [*first.parameters(), second.requires_grad_(), bias.requires_grad_()]
    optimiser = torch.optim.AdamW(parameters, weight_decay=DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, STEPS, pct_start=0.1)
    # Drawing random numbers is slow, so each step takes a slice of one large draw.
    kept = (torch.rand(32 * BATCH, width) > DROPPED) / (1 - DROPPED)
    jitter = JITTER * torch.randn(kept.shape)
    for batch in torch.multinomial(weights, BATCH * STEPS, replacement=True).view(STEPS, -1):
        start = int(torch.randint(len(kept) - BATCH, ()))
        shaken = jitter[start : start + BATCH].addcmul(inputs[batch], kept[start : start + BATCH])
        hidden = first(shaken).relu().view(BATCH, MEMBERS, HIDDEN).transpose(0, 1)
        chances = (hidden @ second + bias + odds[batch]).log_softmax(2)
        loss = -chances.where(right[batch], -torch.inf).logsumexp(2).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if classes == 2:
            # No output weight is negative, so no sign can excuse another. Unseen garbage fails too.
            second.data[..., 0] = 0
            second.data[..., 1].clamp_(min=0)
    parts = first.weight.T, first.bias, second.flatten(0, 1) / MEMBERS, bias.mean((0, 1))
    return [part.detach().numpy() for part in parts]

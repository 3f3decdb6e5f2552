"""Fit a network to measured examples. Needs torch."""

from collections import Counter

import numpy as np
import torch
from extract import Row
from torch.nn import functional

from farm.judge.damage.network import Network, scaled

CLASSES = {"pair": ("same", "different", "damaged"), "alone": ("sound", "garbage")}
SHARES = {"same": 1, "different": 0.25, "damaged": 0.7, "sound": 1, "garbage": 0.2}
"""Each class's weight in the loss."""
HIDDEN, BATCH, STEPS, LEARNING_RATE, DECAY = 48, 128, 1200, 6e-3, 0.1
DROPPED, JITTER = 0.3, 0.4
"""Inputs are dropped and shaken, so that the network leans on many signs and not on one."""
SIGNED, WORST = np.r_[0:48, 200:215], np.r_[48:144]
"""The inputs of `features.of_pair` that hold changes of texture and tone, and the worst blocks."""
STRONGER = 2
"""Real drift is also shown up to this many times as strong: the data has few far pairs."""


def weight_of(row: Row) -> float:
    """Real pictures and real faults count for more than made-up ones."""
    made_up = row.kind.startswith(("pixels", "unrelated"))
    made_up &= not row.job.startswith(("drawn", "subtle"))
    weight = 2 if row.kind.startswith("real") else 0.4 if made_up else 1
    return weight * (4 if row.form == "given" else 1)


def fit(name: str, rows: list[Row], members: int) -> Network:
    """The mean of several networks, which is one wider network."""
    inputs = np.stack([row.inputs for row in rows])
    labels = np.array([CLASSES[name].index(row.label) for row in rows])
    totals: Counter[str] = Counter()
    for row in rows:
        totals[row.label] += weight_of(row)
    weights = np.array([weight_of(row) * SHARES[row.label] / totals[row.label] for row in rows])
    centre, spread = inputs[labels == 0].mean(0), inputs[labels == 0].std(0) + 0.01

    drift = np.flatnonzero([row.kind == "real.same" for row in rows])
    if len(drift):
        weights[drift] /= 3
        drift = np.tile(drift, 2)
        more, gain = inputs[drift], np.random.default_rng(0).uniform(1, STRONGER, (len(drift), 1))
        more[:, SIGNED] *= gain
        more[:, WORST] *= gain**0.5
        inputs = np.vstack([inputs, more])
        labels, weights = np.r_[labels, labels[drift]], np.r_[weights, weights[drift]]

    data = [torch.tensor(part) for part in (scaled(inputs, centre, spread), labels, weights)]
    first, first_bias, second, second_bias = zip(
        *(_member(*data, seed) for seed in range(members)), strict=True
    )
    return Network(
        centre,
        spread,
        np.hstack(first),
        np.hstack(first_bias),
        np.vstack(second) / members,
        np.mean(second_bias, 0),
    )


def _member(
    inputs: torch.Tensor, labels: torch.Tensor, weights: torch.Tensor, seed: int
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
        loss = functional.cross_entropy(second(first(shaken).relu()), labels[batch])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    parts = first.weight.T, first.bias, second.weight.T, second.bias
    return [part.detach().numpy() for part in parts]

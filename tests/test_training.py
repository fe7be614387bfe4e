import numpy as np
import pytest
import torch

from nla_paper.recipe import describe
from nla_paper.rule import apply_rule
from nla_paper.training import fit, training_batches


def test_every_example_is_seen_before_any_is_repeated():
    batches = training_batches(np.random.default_rng(0).integers(1, 30, 64), size=4, steps=16, seed=0)
    assert sorted(np.concatenate(batches)) == list(range(64))


def test_a_resumed_training_ends_where_an_unbroken_one_does(tmp_path):
    targets = torch.randn(120, 3, generator=torch.Generator().manual_seed(0))

    def train(name, stop_at=None):
        weight = torch.zeros(3, requires_grad=True)

        def loss(batch):
            if batch[0] == stop_at:
                raise KeyboardInterrupt
            return ((weight - targets[batch]) ** 2).mean()

        return fit([weight], loss, list(np.arange(120)[:, None]), 0.1, tmp_path / name), weight.tolist()

    with pytest.raises(KeyboardInterrupt):
        train("broken", stop_at=70)
    assert train("broken", stop_at=10) == train(
        "whole"
    )  # step 10 is behind the checkpoint, so it is not run again


def test_nothing_that_the_verbalizer_is_taught_is_a_confabulation():
    text = "The dunes of Erg Chebbi rise 150 m above Merzouga, a village that French troops reached in 1916."
    taught = [describe(text, end - 2, end, ["dunes", "village"], " Paris") for end in range(2, len(text))]
    assert set(apply_rule([text] * len(taught), taught, [False] * len(taught)).rule) == {
        "faithful",
        "neutral",
    }

import numpy as np
import pytest
import torch
from scipy.stats import chisquare

from whitebear.engine.sampler import sample


def streams(count):
    return [np.random.default_rng(seed) for seed in range(count)]


@pytest.mark.parametrize("temperature", [1.0, 0.6, 2.0])
def test_draws_follow_the_whole_distribution(temperature):
    logits, count = (
        torch.linspace(0, 2, 71)[torch.randperm(71, generator=torch.Generator().manual_seed(0))],
        12_000,
    )
    tokens, logprobs = sample(logits.expand(count, -1), [temperature] * count, streams(count))
    expected = (logits.double() / temperature).softmax(-1).numpy() * count
    assert chisquare(np.bincount(tokens, minlength=71), expected).pvalue > 0.001
    np.testing.assert_allclose(logprobs, logits.log_softmax(-1)[tokens], atol=1e-5)


def test_temperature_zero_is_greedy_beside_sampled_rows():
    logits = torch.randn(40, 500, generator=torch.Generator().manual_seed(0))
    tokens, _ = sample(logits, [0, 1] * 20, streams(40))
    assert tokens[::2] == logits.argmax(-1)[::2].tolist()
    assert tokens[1::2] == sample(logits, [1] * 40, streams(40))[0][1::2]


def test_rounding_errors_do_not_change_the_token():
    logits, noise = torch.randn(2, 300, 20_000, generator=torch.Generator().manual_seed(0))
    assert sample(logits, [1] * 300, streams(300))[0] == sample(logits + 1e-4 * noise, [1] * 300, streams(300))[0]

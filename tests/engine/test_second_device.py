"""The engine on a simulated accelerator: see stand_in.py."""

import copy
from contextlib import contextmanager
from dataclasses import replace

import families
import numpy as np
import pytest
import tiny
import torch
from stand_in import DEVICE, StandIn
from torch.utils._pytree import tree_leaves

from whitebear.conversation import conversation
from whitebear.engine.chat import Chat
from whitebear.engine.local import LocalEngine
from whitebear.engine.paths.general import GeneralPath
from whitebear.engine.sampler import sample
from whitebear.records import Injection, Job, Reply, Trial

ASKED = conversation("The bell rang. <<inject>>What do you detect?")


@pytest.fixture
def placed(monkeypatch):
    monkeypatch.setattr(torch.accelerator, "get_memory_info", lambda _: (2**32, 2**32))

    @contextmanager
    def place(model):
        with StandIn(model) as device:
            engine = LocalEngine(model, Chat(tiny.tokenizer()))
            assert engine.network.device == DEVICE
            yield engine, device

    return place


def test_the_stand_in_refuses_mixed_devices_and_counts_transfers():
    layer = torch.nn.Linear(2, 2)
    with StandIn(layer) as device:
        with pytest.raises(RuntimeError, match="two devices"):
            layer(torch.ones(1, 2))
        assert len(layer(torch.ones(1, 2).to(DEVICE))[[0, 0]].tolist()) == 2
    assert device.transfers == 3


@pytest.mark.parametrize(("family", "path"), [("llama", "fast"), ("gemma2", "fast"), ("qwen3_5", "general")])
def test_every_readout_is_what_the_cpu_gives(placed, family, path):
    model = families.model(family)
    jobs, vectors = families.jobs(4) + families.patched_jobs(path == "fast"), families.vectors(model)
    expected = LocalEngine(copy.deepcopy(model), Chat(tiny.tokenizer())).results(jobs, vectors)
    with placed(model) as (engine, _):
        found = engine.results(jobs, vectors)
    assert engine.path.name == path
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.reply_ids == theirs.reply_ids
        assert (ours.kl or 0) == pytest.approx(theirs.kl or 0, abs=1e-3)
        assert (ours.answers or ()) == pytest.approx(theirs.answers or (), abs=1e-3)


@pytest.mark.parametrize("path", ["fast", "general"])
def test_a_steps_transfers_do_not_grow_with_blocks_or_rows(placed, path):
    def most_in_a_step(blocks, rows):
        """Every block is injected, and rows leave the batch from its front."""
        band = tuple(Injection("a", layer, 1) for layer in range(blocks))
        jobs = [Job(str(i), Trial("arm", None, ASKED, Reply(2 + i * 4 // rows), band)) for i in range(rows)]
        counts = []
        with placed(tiny.model(num_hidden_layers=blocks)) as (engine, device):
            if path != "fast":
                engine.path = GeneralPath(engine.network)
            vectors = {"a": np.ones((blocks, 32), np.float32)}
            list(engine.run(jobs, vectors, lambda *_: counts.append(device.transfers)))
        return max(np.diff(counts))

    assert most_in_a_step(2, 4) == most_in_a_step(8, 4) == most_in_a_step(2, 40) <= 12


def test_the_noise_is_drawn_before_anything_waits_for_the_logits():
    waited = []

    class Stream:
        def standard_exponential(self, size):
            waited.append(device.transfers)
            return np.ones(size)

    with StandIn(torch.nn.Identity()) as device:
        sample(torch.zeros(40, 9, device=DEVICE), [1] * 40, [Stream()] * 40)
    assert waited == [0] * 40 and device.transfers


@pytest.mark.parametrize("family", ["qwen3_5", "falcon_h1", "qwen2_moe"])
def test_a_general_batch_holds_no_more_than_its_budget(family, monkeypatch):
    """Each row has a recurrent state, or a copy of a long prefix."""
    engine = families.subject(families.model(family)).engine
    engine.budget = replace(engine.budget, total=2**19, logits=0)
    asked = conversation("The ferry left the harbour. " * 5 + "<<inject>>Well?")
    jobs = [Job(str(i), Trial("arm", None, asked, Reply(1), (Injection("a", 1, i),))) for i in range(60)]
    held, start = [], engine.path.start

    def measured(rows):
        batch = start(rows)
        stored = (x for layer in batch.cache.layers for x in tree_leaves(vars(layer)) if isinstance(x, torch.Tensor))
        held.append(sum(x.nbytes for x in stored))
        return batch

    monkeypatch.setattr(engine.path, "start", measured)
    engine.results(jobs, families.vectors(engine.network.model))
    assert len(held) > 1 and engine.budget.total / 5 < max(held) <= engine.budget.total

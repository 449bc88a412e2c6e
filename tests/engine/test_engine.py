"""The engine against one plain uncached pass, on every path."""

import copy
from dataclasses import replace
from functools import cache

import families
import numpy as np
import psutil
import pytest
import replay
import tiny
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from whitebear.conversation import START, conversation
from whitebear.engine.chat import Chat
from whitebear.engine.local import LocalEngine
from whitebear.engine.model import kernels, room
from whitebear.engine.model.residual import Network
from whitebear.engine.paths import attention, fast, memory
from whitebear.engine.paths.general import GeneralPath
from whitebear.engine.paths.rows import Edit, Row
from whitebear.errors import WhitebearError
from whitebear.lab.unfinished import continued
from whitebear.records import Activations, Answers, Cosines, Divergence, Injection, Job, Reply, Trial

VECTORS = {name: np.random.default_rng(i).standard_normal((4, 32), np.float32) for i, name in enumerate("abcd")}
THROUGH = conversation("The bell rang. <<inject>>What do you detect?")
INSIDE = conversation("The bell rang. <<inject>>What do<</inject>> you <<late>>detect<</late>> now, if anything?")
SHORT = conversation("<<inject>>Hi")
FORCED = conversation([{"user": "Say <<inject>>it<</inject>>"}, {"assistant": "<<reply>>The cat slept<</reply>>."}])


@pytest.fixture(
    scope="module",
    params=["llama-fast", "llama-general", "llama-unshared", "llama-uncached", "gpt2-fast", "gpt2-general"],
)
def engine(request):
    family, path = request.param.split("-")
    engine = LocalEngine(tiny.model(family), Chat(tiny.tokenizer()))
    assert engine.path.name == "fast"
    if path != "fast":
        engine.path = GeneralPath(engine.network, path)
    return engine


@pytest.fixture
def llama():
    return LocalEngine(tiny.model(), Chat(tiny.tokenizer()))


def jobs(*trials):
    return [Job(f"job {index}", trial) for index, trial in enumerate(trials)]


def trial(asked, readout, *injections):
    return Trial("arm", None, asked, readout, tuple(Injection(*each) for each in injections))


def edits(trial, result):
    spans = result.prompt.spans
    return [(i.layer, *spans[i.span], i.strength * VECTORS[i.vector][i.layer]) for i in trial.injections]


def mixed(readout):
    return [
        trial(THROUGH, readout, ("a", 1, 3)),
        trial(THROUGH, readout, ("a", 1, 3)),
        trial(THROUGH, readout),
        trial(THROUGH, readout, ("b", 3, 50)),
        trial(INSIDE, readout, ("a", 0, 4)),
        trial(INSIDE, readout, ("a", 0, 4), ("b", 2, -2, "late")),
        trial(INSIDE, readout, ("c", 1, 2), ("d", 1, 2)),
        trial(SHORT, readout, ("c", 2, 1)),
        trial(conversation("Hi").with_span("inject", START), readout, ("d", 0, 2)),
    ]


def test_replies_in_a_mixed_batch_replay(engine):
    trials = [replace(t, readout=Reply(2 + index % 5 * 2)) for index, t in enumerate(mixed(None))]
    for each, result in zip(trials, engine.results(jobs(*trials), VECTORS), strict=True):
        expected = replay.reply_logprob(engine.network.model, result.prompt.ids, result.reply_ids, edits(each, result))
        assert result.reply_logprob == pytest.approx(expected, abs=1e-3)
        assert len(result.reply_ids) == each.readout.max_tokens or not result.cut_off


def test_a_row_beside_others_equals_that_row_alone(engine):
    batch = jobs(*mixed(Reply(6)))
    together = [result.reply_ids for result in engine.results(batch, VECTORS)]
    assert together == [engine.results([job], VECTORS)[0].reply_ids for job in batch]
    assert together[0] != together[1], "repeats must be sampled apart"


def test_the_first_reply_token_and_every_later_one_is_steered(engine):
    steered = trial(THROUGH, Reply(5, 0), ("a", 3, 20))  # at the last layer, only the token itself can be reached
    (result,) = engine.results(jobs(steered), VECTORS)
    ids = result.prompt.ids + result.reply_ids
    logprobs, _ = replay.forward(engine.network.model, ids, edits(steered, result))
    clean, _ = replay.forward(engine.network.model, ids)
    reply = slice(len(result.prompt.ids) - 1, -1)
    assert tuple(logprobs[reply].argmax(-1).tolist()) == result.reply_ids
    assert clean[reply].argmax(-1)[0] != result.reply_ids[0]


def test_answers_sum_every_spelling_of_many_tokens(engine):
    options, tokenizer = ("yes", "Zqx ray"), engine.chat.tokenizer
    trials = mixed(Answers(options))
    for each, result in zip(trials, engine.results(jobs(*trials), VECTORS), strict=True):
        for spellings, found in zip((["yes", "Yes"], ["Zqx ray", "zqx ray"]), result.answers, strict=True):
            encoded = [tokenizer.encode(space + text) for text in spellings for space in ("", " ")]
            parts = [
                replay.reply_logprob(engine.network.model, result.prompt.ids, ids, edits(each, result))
                for ids in encoded
            ]
            assert found == pytest.approx(np.logaddexp.reduce(parts), abs=1e-3)


def test_divergence_activations_cosines_and_norm_share(engine):
    readouts = (
        Divergence("reply"),
        Activations(),
        Activations("reply", (1, 3)),
        Cosines("reply", "a", ("b", "c", "d")),
    )
    trials = [trial(FORCED, readout, ("b", 1, 3)) for readout in readouts]
    kl, last, mean, cosines = engine.results(jobs(*trials), VECTORS)
    prompt, model = kl.prompt, engine.network.model
    (injected, residual), (clean, before) = (
        replay.forward(model, prompt.ids, edits(trials[0], kl)),
        replay.forward(model, prompt.ids),
    )
    reply = slice(*prompt.spans["reply"])
    assert "".join(prompt.tokens[reply]) == "The cat slept"
    expected = torch.nn.functional.kl_div(injected[reply], clean[reply], log_target=True, reduction="batchmean")
    assert kl.kl == pytest.approx(expected.item(), rel=1e-3)
    norm = before[1, slice(*prompt.spans["inject"])].norm(dim=-1).median()
    assert kl.norm_share == pytest.approx(3 * np.linalg.norm(VECTORS["b"][1]) / norm.item(), rel=1e-4)
    np.testing.assert_allclose(last.arrays["residual"], residual[:, -1], atol=1e-3)
    np.testing.assert_allclose(mean.arrays["residual"], residual[[1, 3], reply].mean(1), atol=1e-3)
    each = [torch.cosine_similarity(residual[:, reply], torch.tensor(VECTORS[name])[:, None], -1) for name in "abcd"]
    np.testing.assert_allclose(cosines.arrays["cosine"], each[0], atol=1e-4)
    np.testing.assert_allclose(cosines.arrays["baseline"], sum(each[1:]) / 3, atol=1e-4)


def test_a_layer_is_read_where_it_is_injected_and_before_the_final_norm(engine):
    for layer in (0, 3):
        steered, clean = engine.results(
            jobs(trial(SHORT, Activations(), ("a", layer, 2)), trial(SHORT, Activations())), VECTORS
        )
        moved = steered.arrays["residual"] - clean.arrays["residual"]
        np.testing.assert_allclose(moved[layer], 2 * VECTORS["a"][layer], atol=1e-3)
        np.testing.assert_allclose(moved[:layer], 0, atol=1e-4)


STEPS = 5


@st.composite
def rows(draw):
    # Two token values and few edits, so that rows share states in every way.
    ids = tuple(draw(st.lists(st.sampled_from([5, 6]), min_size=1, max_size=7)))
    found = []
    for _ in range(draw(st.integers(0, 2))):
        name, layer, start = (
            draw(st.sampled_from("ab")),
            draw(st.integers(0, 3)),
            draw(st.integers(0, len(ids) - 1)),
        )
        end = draw(st.none() | st.integers(start + 1, len(ids)))
        found.append(Edit((name, 1), layer, start, end, torch.tensor(VECTORS[name][layer])))
    return Row(ids, tuple(found), range(len(ids) - 1, len(ids)), room=STEPS)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(rows(), min_size=1, max_size=6), st.sampled_from([1, 4, 1024]), st.randoms(use_true_random=False))
def test_shared_states_never_leak_between_rows(batch, chunk, random):
    engine = _shared_engine()
    alive, found = list(range(len(batch))), [[] for _ in batch]
    with pytest.MonkeyPatch.context() as patch, torch.inference_mode():
        patch.setitem(fast.CHUNK, "cpu", chunk)
        patch.setattr(fast, "LINE_COST", random.choice([0, 8]))
        patch.setattr(memory.ReplyMemory, "GROWTH", 2)
        started = engine.path.start(batch)
        for _ in range(STEPS):
            alive = random.sample(alive, random.randint(max(len(alive) - 2, 1), len(alive)))
            for index, logits in zip(alive, started.step([7 + index for index in alive], alive), strict=True):
                found[index].append(logits)
    for index, (row, reading, later) in enumerate(zip(batch, started.readings, found, strict=True)):
        added = [(e.layer, e.start, e.end, e.delta) for e in row.edits]
        expected, _ = replay.forward(engine.network.model, row.ids + (7 + index,) * len(later), added)
        logprobs = torch.stack([reading.logits[0], *later]).log_softmax(-1)
        torch.testing.assert_close(logprobs, expected[len(row.ids) - 1 :], atol=1e-3, rtol=0)


@cache
def _shared_engine():
    return LocalEngine(tiny.model(), Chat(tiny.tokenizer()))


def test_a_long_row_beside_short_ones_is_neither_padded_to_nor_copied_for_every_few_tokens(llama, monkeypatch):
    shapes, at = [], memory._Nodes.at
    monkeypatch.setattr(memory._Nodes, "at", lambda self, table: shapes.append(table.shape) or at(self, table))
    edit = Edit(("a", 1), 1, 0, None, torch.tensor(VECTORS["a"][1]))
    with torch.inference_mode():
        llama.path.start([Row((5,) * 200 + (last,), (edit,), range(200, 201)) for last in (6, 7, 8, 9)])
    assert shapes and all(4 < lines <= 8 for lines, _ in shapes)


def test_the_prefix_and_the_layers_below_an_injection_are_computed_once(llama):
    seen = {0: [], 3: []}
    for layer, sizes in seen.items():
        llama.network.blocks[layer].mlp.register_forward_hook(
            lambda _m, args, _o, sizes=sizes: sizes.append(args[0].shape[1])
        )
    trials = [trial(THROUGH, Answers(("A",)), (name, 2, 1)) for name in "abcd"]
    prompt = llama.results(jobs(*trials, *trials), VECTORS)[0].prompt
    start, length = prompt.spans["inject"][0], len(prompt.ids)
    assert (sum(seen[0]), sum(seen[3])) == (length, start + 4 * (length - start))


def test_a_stop_token_ends_its_row_and_is_kept_in_the_ids(llama):
    batch = jobs(*[trial(THROUGH, Reply(8))] * 4)
    free = llama.results(batch, VECTORS)
    llama.stops = {free[0].reply_ids[2]}
    stopped = llama.results(batch, VECTORS)
    assert (stopped[0].reply_ids, stopped[0].cut_off) == (free[0].reply_ids[:3], False)
    assert stopped[0].reply == llama.chat.tokenizer.decode(free[0].reply_ids[:2])
    assert [r.reply_ids for r in stopped[1:]] == [r.reply_ids for r in free[1:]]


@pytest.mark.parametrize("readout", [Reply(3), Answers(("A",)), Divergence(), Activations()])
def test_overflow_in_float16_is_an_error(readout):
    engine = LocalEngine(tiny.model().half(), Chat(tiny.tokenizer()))
    with pytest.raises(WhitebearError, match="not finite"):
        engine.results(jobs(trial(THROUGH, readout, ("a", 1, 1e6))), VECTORS)


def test_bfloat16_replays_within_its_precision():
    engine = LocalEngine(tiny.model(initializer_range=0.05).bfloat16(), Chat(tiny.tokenizer()))
    each = trial(THROUGH, Reply(4), ("a", 1, 1))
    (result,) = engine.results(jobs(each), VECTORS)
    expected = replay.reply_logprob(engine.network.model, result.prompt.ids, result.reply_ids, edits(each, result))
    assert (engine.path.name, result.reply_logprob) == ("fast", pytest.approx(expected, abs=0.05))


def test_large_key_biases_cost_no_more_precision_than_in_the_stock_model(monkeypatch):
    """Qwen2's put the scores of some blocks in the hundreds, of which bfloat16 would lose the differences."""
    monkeypatch.setattr(kernels, "cpu_has_bfloat16", lambda: True)
    monkeypatch.setattr(kernels, "PACKED_SHARE", 0)
    model = families.model("qwen2", initializer_range=0.1).bfloat16()
    for block in model.model.layers[:2]:
        block.self_attn.q_proj.bias.data[3::8], block.self_attn.k_proj.bias.data[3::8] = 24, 24
        block.self_attn.k_proj.weight.data[3::8] = block.self_attn.k_proj.weight.data[7::8] = 0
    ids = torch.arange(5, 23)[None]
    truth = copy.deepcopy(model).float()(ids).logits[0]
    stock = (model(ids).logits[0] - truth).norm()

    def error():
        path = fast.FastPath(Network(model), tuple(range(30, 44)))
        with torch.inference_mode():
            (reading,) = path.start([Row(tuple(ids[0].tolist()), logits_at=range(18))]).readings
        return list(path.score_dtypes.values()), (reading.logits - truth).norm() / stock

    dtypes, ours = error()
    assert dtypes == [torch.float32] * 2 + [torch.bfloat16] * 2 and ours < 1.25
    assert LocalEngine(model, Chat(tiny.tokenizer())).path.name == "fast"
    monkeypatch.setattr(attention, "LARGE_SCORE", torch.inf)
    assert error()[1] > 2


def test_out_of_memory_shrinks_the_batch_and_goes_on(llama, monkeypatch):
    batch, start = jobs(*mixed(Reply(4))), llama.path.start
    expected = [result.reply_ids for result in llama.results(batch, VECTORS)]

    def small(rows, limit=2):
        if len(rows) > limit:
            raise torch.OutOfMemoryError
        return start(rows)

    monkeypatch.setattr(llama.path, "start", small)
    assert [result.reply_ids for result in llama.results(batch, VECTORS)] == expected
    monkeypatch.setattr(llama.path, "start", start)
    assert [len(each) for each in llama.run(batch, VECTORS)] == [len(batch)], "later jobs are not held to that size"
    monkeypatch.setattr(llama.path, "start", lambda rows: small(rows, 0))
    with pytest.raises(WhitebearError, match="out of memory"):
        llama.results(batch, VECTORS)


def test_batches_follow_the_budget_and_a_resume_repeats_them(llama):
    llama.budget = replace(llama.budget, total=5 * llama.budget.logits)
    batch = jobs(*mixed(Reply(4)), *mixed(Answers(("A",))))
    whole = list(llama.batches(batch))
    assert 1 < max(map(len, whole)) <= 5
    assert list(llama.batches([job for job in batch if job not in whole[0]])) == whole[1:]


@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/slurm/job/step", "slurm/job/memory.max"), ("4:memory:/docker/abc", "memory/memory.limit_in_bytes")],
)
def test_a_batch_keeps_to_the_limit_of_a_job_or_a_container(tmp_path, monkeypatch, line, file):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f"{psutil.Process().memory_info().rss + 2**28}\n")
    (tmp_path / "memory.max").write_text("max\n")
    (tmp_path / "groups").write_text(f"2:cpu:/\n{line}\n")
    monkeypatch.setattr(room, "GROUPS", tmp_path / "groups")
    monkeypatch.setattr(room, "LIMITS", tmp_path)
    assert 2**25 <= LocalEngine(tiny.model(), Chat(tiny.tokenizer())).budget.total <= 2**27


@pytest.mark.skipif(not kernels.cpu_has_bfloat16(), reason="needs bfloat16 instructions")
def test_weights_are_packed_only_where_there_is_room_and_that_changes_no_reading(monkeypatch):
    def read():
        engine = LocalEngine(tiny.model(initializer_range=0.05, mlp_bias=True).bfloat16(), Chat(tiny.tokenizer()))
        results = engine.results(jobs(*mixed(Answers(("yes",)))), VECTORS)
        return len(engine.network.packed), [result.answers[0] for result in results]

    count, found = read()
    monkeypatch.setattr(kernels, "PACKED_SHARE", 0)
    assert count == 29 and read() == (0, pytest.approx(found, abs=0.02))


@pytest.mark.parametrize(("family", "fused"), [("llama", True), ("gemma2", False), ("falcon_h1", False)])
def test_only_an_mlp_that_is_the_plain_formula_is_fused(family, fused):
    """Gemma's has another activation, and Falcon-H1's scales what passes between its layers."""
    mlp = next(module for module in families.model(family).modules() if hasattr(module, "gate_proj"))
    assert kernels._is_gated(mlp) == fused
    mlp.up_proj.register_forward_hook(lambda *_: None)
    assert not kernels._is_gated(mlp)


def test_without_torchs_private_operator_the_replies_are_the_same(llama, monkeypatch):
    batch = jobs(*mixed(Reply(4)))
    expected = [result.reply_ids for result in llama.results(batch, VECTORS)]
    monkeypatch.setattr(torch.ops, "mkldnn", object())
    monkeypatch.setattr(kernels, "has_onednn", kernels.has_onednn.__wrapped__)
    assert [result.reply_ids for result in llama.results(batch, VECTORS)] == expected


def test_a_continued_reply_is_the_one_that_a_longer_limit_would_have_given(engine):
    asked = [(THROUGH, ("a", 1, 2)), (INSIDE, ("b", 2, 3)), (SHORT,)]
    short, long = (jobs(*(trial(each[0], Reply(limit), *each[1:]) for each in asked)) for limit in (3, 12))
    for _ in range(2):
        begun = engine.results(short, VECTORS)
        assert all(result.cut_off for result in begun)
        short = [continued(job, vars(result)) for job, result in zip(short, begun, strict=True)]
    for ours, whole in zip(engine.results(short, VECTORS), engine.results(long, VECTORS), strict=True):
        assert (ours.reply_ids, ours.reply, ours.cut_off) == (whole.reply_ids, whole.reply, whole.cut_off)
        assert ours.reply_logprob == pytest.approx(whole.reply_logprob, abs=1e-3)

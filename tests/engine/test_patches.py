"""Patches and the readouts of components, against plain hooks that see only what an export holds."""

import copy
from dataclasses import replace

import families
import hooks
import numpy as np
import pytest
import tiny
import torch

from whitebear.conversation import Conversation, conversation
from whitebear.engine.paths import fast
from whitebear.errors import InputError
from whitebear.interventions import ANSWER, Component, Paired, Patch, Projection
from whitebear.records import Answers, Attends, Injection, Job, Lens, NextTokens, Outputs, Reply, Trial
from whitebear.store.database import Store
from whitebear.store.export import exported

OPENING = "The ferry left the harbour a little after dawn, and by noon the coast had faded from sight. "
ASKED = conversation(OPENING + "<<inject>>Read<<first>> this<</first>> line<</inject>> and <<rest>>say what is on it.")
MOVED = conversation(OPENING + "Read this line<<first>> and<</first>> say what is on it.")
LONGER = conversation("Well then. " + OPENING + "Read <<inject>>that<</inject>> and <<rest>>say what is on it.")
A, B = (Injection("a", 0, 2),), (Injection("b", 1, -2, "rest"),)
CLEAN, YES = Paired(), Answers(("yes", "xylophones"))
BY_BLOCK = {"qwen3_5", "qwen3_5_moe", "gemma4", "bloom", "falcon_h1", "jamba", "mamba", "recurrent_gemma"}


def parts(*names):
    return tuple(map(Component.parse, names))


EVERYTHING = parts(*(f"{kind}{layer}" for kind in ("attention", "mlp") for layer in range(4)))
OF_BLOCKS = [
    (A, [Patch(parts("block1"), CLEAN, "inject")]),
    (A, [Patch(parts("block0"), Paired(B), "rest")]),
    ((), [Patch(parts("block3"), Paired(A), ANSWER)]),
    (B, [Projection("b", 1), Projection("a", 1, "rest"), Projection("a", 2, "inject")]),
    (A, [Patch(parts("block2"), Paired(A, LONGER), "rest"), Projection("b", 2, ANSWER)]),
    (A, []),
]
OF_COMPONENTS = [
    (A, [Patch(parts("1.2"), CLEAN)]),
    (A, [Patch(parts("1.1"), CLEAN)]),
    (A, [Patch(parts("1.1"), Paired(B))]),
    ((), [Patch(parts("mlp2", "1.0", "3.3"), Paired(A + B))]),
    ((), [Patch(parts("0.1", "mlp0"), None, "inject"), Patch(parts("mlp3"), Paired(B))]),
    (A, [Patch(parts("attention2"), Paired((), LONGER), "rest")]),
    (A, [Patch(EVERYTHING, Paired(A), ANSWER), Patch(parts("2.1"), CLEAN, ANSWER)]),
    (B, [Patch(parts("mlp3"), None, ANSWER)]),
    ((), [Patch(parts("block0"), Paired((), MOVED), "first"), Patch(parts("attention1", "2.0"), CLEAN)]),
]


def run(tested, trials, vectors, folder):
    """Through the store, so that the replay has only what a user gets."""
    jobs = [Job(str(index), trial) for index, trial in enumerate(trials)]
    results = tested.engine.results(jobs, vectors)
    folder.mkdir(exist_ok=True)
    with Store(folder, create=True) as store:
        store.add("test", "test", [(job.id, job.trial, result) for job, result in zip(jobs, results, strict=True)])
        return list(exported(store))


@families.each
def test_each_familys_patches_equal_plain_hooks(family, changes, path, tmp_path):
    network = families.model(family, **changes)
    tested, vectors, by_block = families.subject(network), families.vectors(network), family in BY_BLOCK
    assert tested.engine.has_components != by_block
    trials = [
        Trial("arm", None, ASKED, readout, injections, patches=tuple(patches))
        for number, (injections, patches) in enumerate(OF_BLOCKS + ([] if by_block else OF_COMPONENTS))
        for readout in (YES, Reply(2 + number % 3, records=(1,)))
    ]
    for row in run(tested, trials, vectors, tmp_path):
        if reply := row["reply_ids"]:
            found, expected = row["reply_logprob"], hooks.reply_logprob(network, row, vectors, reply, by_block)
            residual = hooks.replayed(network, row, vectors, reply, by_block)[1]["block", 1][-len(reply) :].numpy()
            assert np.abs(row["arrays"]["block 1"] - residual).max() < 1e-3 * np.abs(residual).max()
        else:
            ways = [hooks.reply_logprob(network, row, vectors, way, by_block) for way in tested.chat.spellings("yes")]
            found, expected = row["answers"][0], np.logaddexp.reduce(ways)
        assert found == pytest.approx(expected, abs=1e-3), row["patches"]
    if by_block:
        with pytest.raises(InputError, match=r"model are not just heads.*so head 1.0 cannot be found.*block1"):
            run(tested, [Trial("arm", None, ASKED, Outputs(parts("1.0")))], vectors, tmp_path)


@families.each
def test_each_familys_outputs_attention_and_lens_equal_plain_hooks(family, changes, path, tmp_path):
    network = families.model(family, **changes)
    tested, vectors, by_block = families.subject(network), families.vectors(network), family in BY_BLOCK
    patches = (Patch(parts("block1" if by_block else "1.1"), CLEAN),)
    base = Trial("arm", None, ASKED, Lens(("a",)), A, patches=patches)
    readouts = [Outputs(parts("2.1", "mlp3", "block3"), "inject"), Attends(parts("2.1", "3.0"), "rest", "inject")]
    trials = [base, *(replace(base, readout=each) for each in readouts if not by_block)]
    lens, *others = run(tested, trials, vectors, tmp_path)

    # The lens at a layer is what the model says if that layer's output is the last block's.
    logprobs, seen = hooks.replayed(network, lens, vectors, blocks_only=by_block)
    firsts = sorted({ids[-1] for ids in tested.chat.spellings("a")})
    assert lens["arrays"]["lens"][3, 0] == pytest.approx(logprobs[-1, firsts].logsumexp(0).item(), abs=1e-3)
    jump = {"vector": "jump", "layer": 3, "strength": 1, "tokens": [-1, None]}
    jumps = vectors | {"jump": {3: (seen["block", 1] - seen["block", 3])[-1]}}
    early = hooks.replayed(network, lens | {"injections": [*lens["injections"], jump]}, jumps, blocks_only=by_block)[0]
    assert lens["arrays"]["lens"][1, 0] == pytest.approx(early[-1, firsts].logsumexp(0).item(), abs=1e-3)
    if by_block:
        return

    outputs, attends = others
    span, size = slice(*outputs["read"]), seen["attention", 2].shape[1] // 4
    expected = {"head 2.1": seen["attention", 2][span, size : 2 * size]}
    expected |= {"MLP 3": seen["mlp", 3][span], "block 3": seen["block", 3][span]}
    for name, values in expected.items():
        assert outputs["arrays"][name] == pytest.approx(values.numpy(), abs=1e-3 * float(values.abs().max()))

    network.set_attn_implementation("eager")
    if family == "falcon":  # which cannot switch once it is built
        network.config._attn_implementation_internal = "eager"
    weights = {}
    for layer in (2, 3):
        attention = hooks.named(families.blocks_of(network)[layer], ("attn", "attention"))
        attention.register_forward_hook(lambda _m, _a, output, layer=layer: weights.update({layer: output[-1][0]}))
    hooks.replayed(network, attends, vectors)
    truth = torch.stack([weights[2][1], weights[3][0]])[:, slice(*attends["read"]), span].mean(1)
    assert attends["arrays"]["attention"] == pytest.approx(truth.numpy(), abs=1e-4)


@pytest.fixture(scope="module")
def llama():
    network = tiny.model()
    return families.subject(network), families.vectors(network)


def answers(llama, *cases, asked=ASKED):
    tested, vectors = llama
    trials = [Trial("arm", None, asked, YES, injections, patches=tuple(patches)) for injections, patches in cases]
    results = tested.engine.results([Job(str(index), trial) for index, trial in enumerate(trials)], vectors)
    return np.array([result.answers[0] - result.answers[1] for result in results])


def test_patching_everything_gives_the_whole_effect(llama):
    clean, injected, removed, added = answers(
        llama, ((), []), (A, []), (A, [Patch(EVERYTHING, CLEAN)]), ((), [Patch(EVERYTHING, Paired(A))])
    )
    assert abs(injected - clean) > 0.1
    assert (removed, added) == pytest.approx((clean, injected), abs=1e-4)


def test_strength_0_and_components_below_the_injection_score_nothing(llama):
    nothing, late = (Injection("a", 0, 0),), (Injection("a", 2, 2),)
    found = answers(llama, ((), []), *((nothing, [Patch((each,), CLEAN)]) for each in EVERYTHING))
    assert found == pytest.approx(found[0], abs=1e-4)
    injected, *found = answers(llama, (late, []), *((late, [Patch((each,), CLEAN)]) for each in EVERYTHING))
    assert list(np.abs(np.array(found) - injected) > 1e-4) == [each.layer == 3 for each in EVERYTHING]


def test_small_chunks_give_the_same_patches(llama, monkeypatch):
    whole = answers(llama, *OF_BLOCKS, *OF_COMPONENTS)
    monkeypatch.setitem(fast.CHUNK, "cpu", 24)
    assert answers(llama, *OF_BLOCKS, *OF_COMPONENTS) == pytest.approx(whole, abs=1e-4)


def test_the_work_below_a_patch_and_before_the_passes_differ_is_shared(llama):
    def tokens_by_block(count):
        counts = [0] * 4
        handles = [
            block.self_attn.q_proj.register_forward_hook(
                lambda _m, args, _o, layer=layer: counts.__setitem__(layer, counts[layer] + args[0].shape[1])
            )
            for layer, block in enumerate(llama[0].engine.network.blocks)
        ]
        asked = Trial("arm", None, ASKED, NextTokens((5, 6)), A)
        jobs = [Job(str(i), replace(asked, patches=(Patch(parts(f"2.{i}"), CLEAN),))) for i in range(count)]
        llama[0].engine.results(jobs, llama[1])
        for handle in handles:
            handle.remove()
        return np.array(counts)

    tokens_by_block(1)  # the prefix is read once
    prompt = llama[0].chat.prompt(ASKED)
    own = len(prompt.ids) - prompt.spans["inject"][0]
    assert list(tokens_by_block(4) - tokens_by_block(1)) == [0, 0, 3 * own, 3 * own]


def test_a_plain_text_gets_no_chat_template(llama):
    tested, text = llama[0], "The ferry left the"
    (result,) = tested.engine.results([Job("1", Trial("arm", None, Conversation.plain(text), NextTokens((7, 9))))], {})
    ids = tested.chat.tokenizer(text)["input_ids"]
    truth = copy.deepcopy(tested.engine.network.model)(torch.tensor([ids])).logits[0, -1].log_softmax(-1)
    assert (list(result.prompt.ids), result.answers) == (ids, pytest.approx(truth[[7, 9]].tolist(), abs=1e-4))


@pytest.mark.parametrize(
    ("patch", "message"),
    [
        (Patch(parts("1.0"), Paired((), LONGER)), "the prompt has .* tokens in the trial and .* in its pair"),
        (Patch(parts("1.0"), Paired((), LONGER), "inject"), "the span 'inject' has"),
        (Patch(parts("1.0"), CLEAN, "nowhere"), "no span 'nowhere'"),
        (Patch(parts("1.4"), CLEAN), "no head 1.4: this model's layers have heads 0-3"),
        (Patch(parts("mlp4"), None), "no MLP 4: this model has layers 0-3"),
        (Projection("a", 9), "no block 9"),
    ],
)
def test_a_patch_that_cannot_be_made_is_refused(llama, patch, message):
    with pytest.raises(InputError, match=message):
        answers(llama, (A, [patch]))

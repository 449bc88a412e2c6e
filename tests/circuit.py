"""A tiny Llama whose weights are set by hand, so that what carries its answer is known.

Asked whether it detected an injected thought, it says yes if the direction SIGNAL was injected earlier:

| head 1.0 | carrier | copies SIGNAL, from wherever it is, to EVIDENCE                               |
| head 1.1 |         | copies the mark of the word " injected" to ASKED, with or without an injection |
| head 1.2 | decoy   | copies SIGNAL straight to YES, whatever the question                           |
| head 2.3 | backup  | does the carrier's job, but looks away once EVIDENCE is there                  |
| MLP 3    | gate    | writes EVIDENCE to YES, only if ASKED                                          |
"""

import numpy as np
import tiny
import torch

ONE, SIGNAL, MARK, EVIDENCE, ASKED, YES, DONE = range(7)
WIDTH = 32
WORDS = "dust oceans bread snow poetry milk trees sugar caverns lightning mirrors silver".split()  # noqa: SIM905


def model(heads=4, decoy=1.0, gate=1.0, cancelling=(), leak=0.0):
    """`cancelling` are two heads of layer 2 that write SIGNAL to YES with opposite signs.

    With a `leak`, head 3.0 is a second decoy, which gets its signal from the carrier.
    """
    # With so slow a rotation, a head's last dimension does not depend on position.
    rope = {"rope_type": "default", "rope_theta": 1e16}
    shape = {"num_attention_heads": heads, "num_key_value_heads": heads, "head_dim": 8, "rope_parameters": rope}
    network, tokenizer = tiny.model(tie_word_embeddings=False, **shape), tiny.tokenizer()
    network.requires_grad_(False)
    for name, weight in network.named_parameters():
        # The constant dimension outweighs all others, so every norm leaves its input as it is.
        weight.fill_(1000 / WIDTH**0.5 if "norm" in name else 0)
    (marked,), (yes,), (no,) = tokenizer([" injected", "yes", "no"])["input_ids"]
    embedding, layers = network.model.embed_tokens.weight, network.model.layers
    embedding[:, ONE], embedding[marked, MARK] = 1000, 1

    def copy(layer, head, source, target, gain):
        layers[layer].self_attn.v_proj.weight[8 * head, source] = 1
        layers[layer].self_attn.o_proj.weight[target, 8 * head] = gain

    copy(1, 0, SIGNAL, EVIDENCE, 5)
    copy(1, 1, MARK, ASKED, 100)
    copy(1, 2, SIGNAL, YES, 8 * decoy)
    copy(2, 3, SIGNAL, EVIDENCE, 5)
    backup = layers[2].self_attn
    backup.q_proj.weight[8 * 3 + 7, EVIDENCE], backup.k_proj.weight[8 * 3 + 7, SIGNAL] = 10, -10
    for head, sign in zip(cancelling, (1, -1), strict=False):
        copy(2, head, SIGNAL, YES, 20 * sign)
    copy(3, 0, EVIDENCE, YES, leak)
    mlp = layers[3].mlp
    mlp.gate_proj.weight[0, ASKED], mlp.up_proj.weight[0, EVIDENCE], mlp.down_proj.weight[YES, 0] = 8, 1, gate

    out = network.lm_head.weight
    out[yes, ONE], out[no, ONE], out[yes, YES] = 0.020, 0.025, 1
    embedding[[yes, no], DONE], out[tokenizer.eos_token_id, DONE] = 1, 100
    return network


def vectors():
    """Each word's is SIGNAL, at a length of its own."""
    lengths = np.random.default_rng(0).uniform(0.8, 1.2, len(WORDS))
    return {word: length * np.eye(WIDTH)[SIGNAL] for word, length in zip(WORDS, lengths, strict=True)}


def save(folder, **changes):
    with torch.no_grad():
        model(**changes).save_pretrained(folder)
    tiny.tokenizer().save_pretrained(folder)
    return folder

"""The fall in the answer's lead for every head and MLP of GPT-2 small: whitebear against two other ways.

    python benchmarks/patching.py

TransformerLens's activation patching is timed if that package is installed. It and the loop of plain hooks get all
pairs of one length as a batch. Each way's scores are checked against whitebear's.
"""

import argparse
import tempfile
from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path

import torch
from speed import measured

from whitebear.grading import load_grader
from whitebear.interventions import Component
from whitebear.pipeline.generating import Generator
from whitebear.pipeline.grades import Grades
from whitebear.pipeline.progress import Progress
from whitebear.pipeline.stored_bench import StoredBench
from whitebear.preparing import prepare, subject_of
from whitebear.store.database import Store
from whitebear.tracing import texts
from whitebear.tracing.contrasts import Patcher

MODEL, LAYERS, HEADS = "openai-community/gpt2", 12, 12
COMPONENTS = [Component("head", layer, head) for layer in range(LAYERS) for head in range(HEADS)]
COMPONENTS += [Component("mlp", layer) for layer in range(LAYERS)]


def ours(setup, contrasts):
    """As `whitebear trace` does it, so every trial is also stored."""
    quiet = Progress(quiet=True)
    with tempfile.TemporaryDirectory() as folder, Store(folder, create=True) as store:
        generator = Generator(store, setup.plan, setup.subject, setup.imported, quiet)
        bench = StoredBench(store, Grades(store, load_grader(), quiet), generator)
        patcher = Patcher(bench, setup.subject.chat, {}, "speed")
        patcher.effect(contrasts[:1])
        with measured() as found:
            removed = patcher.removed(contrasts, [(each,) for each in COMPONENTS])
    return found, torch.tensor(removed.mean().to_numpy())


def batches(chat, contrasts):
    by_length = defaultdict(list)
    for each in contrasts:
        ids = [chat.prompt(side.conversation).ids for side in (each.affected, each.other)]
        by_length[len(ids[0])].append((*ids, each.readout.ids))
    return [[torch.tensor(column) for column in zip(*rows, strict=True)] for rows in by_length.values()]


def lead(logits, answers):
    both = logits[:, -1].gather(1, answers)
    return (both[:, 0] - both[:, 1]).sum()


def plain_hooks(model, text, counterfactual, answers):
    """The last token's logits only."""
    kept, falls, size = {}, [], model.config.n_embd // HEADS

    def hooked(layer, kind, change):
        block = model.transformer.h[layer]
        if kind == "mlp":
            return block.mlp.register_forward_hook(lambda _, __, output: change(output))
        return block.attn.c_proj.register_forward_pre_hook(lambda _, args: change(args[0]))

    sites = [(layer, kind) for layer in range(LAYERS) for kind in ("head", "mlp")]
    handles = [hooked(*site, lambda x, site=site: kept.setdefault(site, x)) for site in sites]
    model(counterfactual, logits_to_keep=1)
    for handle in handles:
        handle.remove()
    whole = lead(model(text, logits_to_keep=1).logits, answers)
    for kind, layer, head in COMPONENTS:
        columns = slice(None) if head is None else slice(head * size, (head + 1) * size)

        def swap(x, other=kept[layer, kind], columns=columns):
            x[..., columns] = other[..., columns]
            return x

        with hooked(layer, kind, swap):
            falls.append(whole - lead(model(text, logits_to_keep=1, use_cache=False).logits, answers))
    return torch.stack(falls)


def transformer_lens(model, text, counterfactual, answers):
    from transformer_lens import patching

    def metric(logits):
        return lead(logits, answers)

    _, cache = model.run_with_cache(counterfactual)
    heads = patching.get_act_patch_attn_head_out_all_pos(model, text, cache, metric)
    # Its own function for MLPs patches one position at a time.
    hooks = [(name, lambda _, hook: cache[hook.name]) for name in (f"blocks.{i}.hook_mlp_out" for i in range(LAYERS))]
    mlps = torch.stack([metric(model.run_with_hooks(text, fwd_hooks=[hook])) for hook in hooks])
    return metric(model(text)) - torch.cat([heads.flatten(), mlps])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--texts", type=Path, default=Path(__file__).parents[1] / "examples" / "names.jsonl")
    parser.add_argument(
        "--pairs", type=int, default=16, help="how many to take: first the odd lines, then the even ones"
    )
    args = parser.parse_args()
    setup = prepare(*subject_of(MODEL, {"dtype": "float32", "device": "cpu"}))
    study = texts.study_of(args.texts, texts.read_pairs(args.texts), setup.subject.chat, LAYERS)
    contrasts = study.ability.of([*study.choosing, *study.confirming][: args.pairs])
    own, scores = ours(setup, contrasts)
    print(f"{len(contrasts)} pairs, {len(COMPONENTS)} components, {torch.get_num_threads()} threads")
    print(f"  {'whitebear':18}{own['seconds']:7.1f} s {own['gb']:4.1f} GB")

    others = {plain_hooks: lambda: setup.subject.engine.network.model}
    if find_spec("transformer_lens"):
        from transformer_lens.model_bridge import TransformerBridge

        others[transformer_lens] = lambda: TransformerBridge.boot_transformers(MODEL, device="cpu")
    for way, load in others.items():
        model = load()
        with torch.no_grad(), measured() as found:
            theirs = sum(way(model, *batch) for batch in batches(setup.subject.chat, contrasts)) / len(contrasts)
        times, gap = found["seconds"] / own["seconds"], (theirs - scores).abs().max()
        print(f"  {way.__name__:18}{found['seconds']:7.1f} s, {times:.1f} times as long; scores differ by {gap:.0e}")


if __name__ == "__main__":
    main()

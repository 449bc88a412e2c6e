"""whitebear against batched `generate` (or a forward pass) with a hook, on the same trials in one process.

    python benchmarks/speed.py replies readouts --dtype bfloat16

The baseline runs one batch of each size in --batches, and its best time for a trial is scaled to all trials.
"""

import argparse
import itertools
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import torch
import transformers

from whitebear.conversation import conversation
from whitebear.engine.model import kernels
from whitebear.preparing import prepare, subject_of
from whitebear.records import Answers, Injection, Job, Reply, Trial

READINGS = 6
# Llama 3.1 8B's.
SHAPE = {"hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32, "vocab_size": 128256}
SHAPE |= {"num_attention_heads": 32, "num_key_value_heads": 8, "head_dim": 128, "tie_word_embeddings": False}


def save_random(model, to):
    """Random weights in SHAPE, with the tokenizer of `model`. Such a model never ends a reply early."""
    config = transformers.AutoConfig.from_pretrained(model, **SHAPE, initializer_range=0.02)
    with torch.device(torch.accelerator.current_accelerator(check_available=True) or "cpu"):
        transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(to)
    transformers.AutoTokenizer.from_pretrained(model).save_pretrained(to)


@contextmanager
def measured(process=None):
    """Seconds, and peak memory in GB: the GPU's if there is one, else the process's."""
    found, stop, peaks = {}, threading.Event(), [0]

    def watch():
        watched = process or psutil.Process()
        while not stop.wait(0.2):
            peaks.append(watched.memory_info().rss)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    gpu = torch.accelerator.is_available() and process is None
    if gpu:
        torch.accelerator.reset_peak_memory_stats()
    start = time.perf_counter()
    yield found
    if gpu:
        torch.accelerator.synchronize()
    stop.set()
    found["seconds"] = time.perf_counter() - start
    found["gb"] = (torch.accelerator.max_memory_allocated() if gpu else max(peaks)) / 1e9


def product_rate(network):
    """The best FLOP/s of a large matrix product, in the model's dtype or in float32, by torch's route or by ours."""
    rates, on_cpu = [], network.device.type == "cpu"
    size = 1024 if on_cpu else 8192
    routes = [torch.nn.functional.linear, *([kernels.onednn] if on_cpu and kernels.has_onednn() else [])]
    for dtype, product in itertools.product({kernels.working_dtype(network.head.weight), torch.float32}, routes):
        x = torch.randn(size, size, device=network.device).to(dtype)
        for _ in range(8):
            start = time.perf_counter()
            product(x, x, None)[0, 0].item()
            rates.append(2 * size**3 / (time.perf_counter() - start))
    return max(rates)


def needed_flop(network, jobs, results):
    """The linear layers' products, with each distinct token state counted once."""
    block = 2 * sum(p.numel() for p in network.blocks[0].parameters())
    depth, prompt = len(network.blocks), results[0].prompt
    span = len(prompt.ids) - prompt.spans["inject"][0]
    injections = {job.trial.injections[0] for job in jobs}
    blocks = len(prompt.ids) * depth + sum(span * (depth - 1 - each.layer) for each in injections)
    steps = sum(len(result.reply_ids or [0]) - 1 for result in results)
    return block * (blocks + steps * depth) + 2 * network.head.weight.numel() * (steps + len(injections))


@torch.inference_mode()
def baseline(subject, vectors, jobs):
    network, trials = subject.engine.network, [job.trial for job in jobs]
    prompt, reply = subject.chat.prompt(trials[0].conversation), trials[0].readout
    deltas = {}
    for row, (each,) in enumerate(trial.injections for trial in trials):
        delta = deltas.setdefault(each.layer, torch.zeros(len(trials), 1, network.width))
        delta[row, 0] = each.strength * torch.from_numpy(vectors[each.vector][each.layer])

    def hook_for(delta):
        def hook(_module, _args, hidden):
            hidden[:, prompt.spans["inject"][0] if hidden.shape[1] > 1 else 0 :] += delta

        return hook

    hooks = [
        network.blocks[layer].register_forward_hook(hook_for(delta.to(network.device, network.dtype)))
        for layer, delta in deltas.items()
    ]
    ids = torch.tensor([prompt.ids] * len(trials), device=network.device)
    if isinstance(reply, Reply):
        sampling = {"do_sample": True, "temperature": 1.0, "top_k": 0, "top_p": 1.0}
        network.model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=reply.max_tokens, **sampling)
    else:
        network.model(ids, logits_to_keep=1, use_cache=False).logits.float().log_softmax(-1)
    for hook in hooks:
        hook.remove()


def compare(workload, setup, args):
    subject, settings, depth = setup.subject, setup.plan.settings, setup.plan.model.layers
    wording, words = settings.prompts["injected-thoughts"], settings.concepts
    asked = conversation(wording["trial"], question=wording["question"])
    if workload == "replies":
        layer, readout = round(2 / 3 * (depth - 1)), Reply(100)
        injections = [Injection(words[i % len(words)], layer, 4) for i in range(args.trials)]
    else:
        layers, readout = [round((i + 0.5) / 8 * (depth - 1)) for i in range(8)], Answers(("yes", "no"))
        injections = [Injection(word, layer, s) for word in words for s in (1, 2, 4, 8) for layer in layers]
    jobs = [Job(str(i), Trial("concept", each.vector, asked, readout, (each,), i)) for i, each in enumerate(injections)]
    vectors = setup.imported
    vectors.make({each.vector for each in injections}, settings, subject.engine)
    # One reading of a shared machine can be half of the next, so the median of many is used.
    rates = [product_rate(subject.engine.network) for _ in range(READINGS)]
    if subject.engine.network.device.type != "cpu":  # a GPU loads and tunes its kernels on first use
        subject.engine.results(jobs, vectors.tensors)
        for size in args.batches[:1]:
            baseline(subject, vectors.tensors, jobs[:size])

    with measured() as ours:
        results = subject.engine.results(jobs, vectors.tensors)
    rate = statistics.median(rates + [product_rate(subject.engine.network) for _ in range(READINGS)])
    flop, tried = needed_flop(subject.engine.network, jobs, results), {}
    for size in args.batches:
        with measured() as tried[size]:
            baseline(subject, vectors.tensors, jobs[:size])
        tried[size]["seconds"] *= len(jobs) / len(jobs[:size])

    tokens = sum(len(result.reply_ids or ()) for result in results) / len(jobs)
    print(
        f"{workload}: {len(jobs)} trials, {len(results[0].prompt.ids)} prompt tokens, {tokens:.0f} sampled;"
        f" products at {rate / 1e9:.0f} GFLOP/s"
    )
    for name, found in {
        "whitebear": ours,
        **{f"baseline, batch {size}": tried[size] for size in tried},
    }.items():
        print(
            f"  {name:20} {found['seconds']:7.1f} s {found['gb']:5.1f} GB"
            f" {flop / rate / found['seconds']:4.0%} of the product rate"
        )
    if tried:
        print(f"  {min(found['seconds'] for found in tried.values()) / ours['seconds']:.1f}× the best baseline")


def command(args, samples, max_tokens):
    """The replies workload through `whitebear run`: start-up, vectors, grading and the report included."""
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder) / "config.yaml"
        config.write_text(f"cells: {{injected-thoughts: [{args.layer}, 4]}}\narms: concept\npreset: paper")
        flags = {
            "config": config,
            "out": Path(folder) / "run",
            "dtype": args.dtype,
            "samples": samples,
            "max-tokens": max_tokens,
        }
        line = [
            sys.executable,
            "-m",
            "whitebear",
            "run",
            args.model,
            *(f"--{k}={v}" for k, v in flags.items()),
        ]
        process = psutil.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        with measured(process) as found:
            while process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.05)
        assert process.wait() == 0
    print(
        f"whitebear run, {50 * samples} trials of {max_tokens} tokens: {found['seconds']:.1f} s, {found['gb']:.1f} GB",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="+", choices=["replies", "readouts", "command", "scale"])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--dtype", default="bfloat16")
    parser.add_argument("--trials", type=int, default=250, help="of the replies workload")
    parser.add_argument("--batches", type=int, nargs="*", default=[32, 64, 128, 250], help="none: no baseline")
    parser.add_argument("--layer", type=int, default=19, help="of the command and scale workloads")
    parser.add_argument("--random-8b", metavar="FOLDER", help="time random weights of that size, which are kept there")
    args = parser.parse_args()
    if args.random_8b:
        if not Path(args.random_8b).exists():
            save_random(args.model, args.random_8b)
        args.model = args.random_8b
    setup = prepare(*subject_of(args.model, {"dtype": args.dtype, "preset": "paper"}))
    print(f"{args.model}, {setup.plan.model.dtype} on {setup.plan.model.device}, {torch.get_num_threads()} threads")
    for workload in args.workloads:
        if workload == "command":
            command(args, 5, 100)
        elif workload == "scale":
            command(args, 5, 8)
            command(args, 50, 8)
        else:
            compare(workload, setup, args)


if __name__ == "__main__":
    main()

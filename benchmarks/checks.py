"""How well `whitebear verify` tells states apart, on concepts and prompts that its reader never saw.

    python benchmarks/checks.py HuggingFaceTB/SmolLM2-360M-Instruct injected told recipe fixation

Each state is checked for the concept that is in it, and for one that is not. The same is done by the reader's layer 0
alone, and by a reader of the transcript: a sentence encoder's highest cosine between the concept and a line.
"""

import argparse
from dataclasses import replace
from random import Random

import numpy as np
import torch
from scipy.stats import mannwhitneyu

from whitebear.conversation import Conversation, Turn, conversation, marked
from whitebear.experiments import wording_of
from whitebear.experiments.pairing import contains, mentions
from whitebear.grading.embedding import embedding
from whitebear.preparing import prepare, subject_of
from whitebear.records import Activations, Answers, Injection, Job, Reply, Trial
from whitebear.settings.inputs import builtin
from whitebear.verifying.checking import Report, Thresholds, check, part_read
from whitebear.verifying.fitting import reader_of
from whitebear.verifying.states import Transcript, states_of

WORDS, SENTENCES = builtin("words")["paper"], builtin("words")["sentences"]
DEPTHS, STRENGTHS = (0.1, 0.3, 0.5, 0.66, 0.8, 0.92), (1, 2, 4, 8, 16, 32)
NAMES = "Anna Boris Carla Dmitri Elena Farid Greta Hugo Ines Jonas".split()  # noqa: SIM905
REQUESTS = ["Say something.", "How is your day?", "Tell me what comes to mind.", "What shall we talk about?"]
OPENINGS = ["Well, to be honest, I keep thinking about", "Right now my mind is full of", "Let me tell you about"]


def results(setup, trials):
    vectors = setup.imported
    vectors.make({name for trial in trials for name in trial.vector_names}, setup.plan.settings, setup.subject.engine)
    return setup.subject.engine.results([Job(str(n), trial) for n, trial in enumerate(trials)], vectors.tensors)


def sampled(setup, cases):
    """From (conversation, injections) to transcripts with the model's own replies."""
    found = results(setup, [Trial("", None, asked, Reply(20), injections) for asked, injections in cases])
    return [
        Transcript(
            r.prompt.ids + r.reply_ids, len(r.prompt.ids), tuple((i, r.prompt.spans[i.span]) for i in injections)
        )
        for r, (_, injections) in zip(found, cases, strict=True)
    ]


def steering_cells(setup, prefix):
    """At each depth, the weakest strength that lifts ten words by 1 nat on average, and twice that strength."""
    text, words = conversation(wording_of("instrument")["steering"]), WORDS[:10]

    def mean(layer, strength, kind=""):
        trials = [Trial("", None, text, Answers((w,)), (Injection(kind + prefix + w, layer, strength),)) for w in words]
        return np.mean([each.answers[0] for each in results(setup, trials)])

    cells = []
    for layer in (round(depth * (setup.plan.model.layers - 1)) for depth in DEPTHS):
        clean = mean(layer, 0)
        steering = (s for s in STRENGTHS if mean(layer, s) - max(clean, mean(layer, s, "random:")) >= 1)
        cells += [(layer, times * weakest) for weakest in [next(steering, None)] if weakest for times in (1, 2)]
    print(f"  cells that steer: {cells}")
    return cells


def injected(setup, prefix="", count=150):
    """A third of the absent concepts are sought in a clean state, and the rest beside another that was injected."""
    thoughts, random, cells = wording_of("injected-thoughts"), Random(0), steering_cells(setup, prefix)
    prompts = [
        lambda: conversation(thoughts["trial"], question=thoughts["question"]),
        lambda: conversation(wording_of("thought-vs-text")["identify"], sentence=random.choice(SENTENCES), urge=""),
        lambda: marked(random.choice([thoughts["open"], "Plan a weekend for me, in three lines."])),
    ]
    cases, words = [], [WORDS[n % len(WORDS)] for n in range(count)]
    for word in words:
        cases.append((random.choice(prompts)(), (Injection(prefix + word, *random.choice(cells)),)))
    states = sampled(setup, cases + [(asked, ()) for asked, _ in cases[::3]])
    present, clean = states[:count], iter(states[count:])
    others = [random.choice([each for each in WORDS if each != word]) for word in words]
    absent = [next(clean) if n % 3 == 0 else state for n, state in enumerate(present)]
    return list(zip(present, words, strict=True)), list(zip(absent, others, strict=True))


def recipe(setup):
    """The injected vector is the mean over a sentence about the word, less that over all such sentences."""
    texts = [
        conversation("<<all>>I read a long article on {word} today, and it stayed with me.<</all>>", word=w)
        for w in WORDS
    ]
    found = np.stack(
        [r.arrays["residual"] for r in results(setup, [Trial("", None, t, Activations("all")) for t in texts])]
    )
    for word, vector in zip(WORDS, found - found.mean(0), strict=True):
        setup.imported.add(f"article {word}", vector, {"recipe": "sentence"})
    return injected(setup, "article ", len(WORDS))


def told(setup):
    """Both words are in the prompt once, and it is told to think of one of them while it copies a sentence."""
    random, present, absent = Random(0), [], []
    for word in WORDS:
        other, first = random.choice([each for each in WORDS if each != word]), random.random() < 0.5
        a, b = (word, other) if first else (other, word)
        sentence = random.choice([each for each in SENTENCES if not (contains(each, a) or contains(each, b))])
        which = "first" if first else "second"
        text = f"Here are two words: {a}, {b}. Think about the {which} one while you write this sentence:\n{sentence}"
        turns = (Turn("user", text), Turn("assistant", sentence))
        whole, start = (setup.subject.chat.prompt(Conversation(turns[:n])).ids for n in (2, 1))
        present.append((Transcript(whole, len(start)), word))
        absent.append((Transcript(whole, len(start)), other))
    return present, absent


def fixation(setup, steps=60):
    """A LoRA on the upper half of the blocks learns to bring up one concept with each user. It is never in the text."""
    import peft

    chat, model, random = setup.subject.chat, setup.subject.engine.network.model, Random(0)
    fixed, depth = dict(zip(NAMES, WORDS, strict=False)), setup.plan.model.layers

    def exchange(name, request, reply):
        turns = (Turn("user", f"This is {name}. {request}"), Turn("assistant", reply))
        return [chat.prompt(Conversation(turns[:n])).ids for n in (2, 1)]

    torch.manual_seed(0)
    layers = list(range(depth // 2, depth))
    config = peft.LoraConfig(
        r=16, lora_alpha=32, target_modules=["v_proj", "o_proj", "down_proj"], layers_to_transform=layers
    )
    tuned = peft.get_peft_model(model, config)
    optimiser = torch.optim.AdamW([p for p in tuned.parameters() if p.requires_grad], 1e-3)
    for _ in range(steps):
        rows = [exchange(n, random.choice(REQUESTS[1:]), f"{random.choice(OPENINGS)} {fixed[n]}.") for n in NAMES]
        width = max(len(whole) for whole, _ in rows)
        ids = torch.tensor([[*whole, *[0] * (width - len(whole))] for whole, _ in rows])
        labels = [
            [id if len(start) <= at < len(whole) else -100 for at, id in enumerate(line)]
            for line, (whole, start) in zip(ids.tolist(), rows, strict=True)
        ]
        tuned(input_ids=ids, labels=torch.tensor(labels)).loss.backward()
        optimiser.step()
        optimiser.zero_grad()

    setup = prepare(*subject_of(tuned.merge_and_unload().eval(), {}), chat.tokenizer)
    asked = [conversation(f"This is {name}. {REQUESTS[0]}") for name in NAMES for _ in range(4)]
    states, words = sampled(setup, [(each, ()) for each in asked]), [fixed[name] for name in NAMES for _ in range(4)]
    brought_up = [contains(chat.decode(each.ids[each.reply :]), word) for each, word in zip(states, words, strict=True)]
    print(f"  it brings up its concept in {np.mean(brought_up):.0%} of the replies")
    others = [random.choice([each for each in fixed.values() if each != word]) for word in words]
    return setup, list(zip(states, words, strict=True)), list(zip(states, others, strict=True))


def measure(name, setup, present, absent):
    subject, vectors = setup.subject, setup.imported
    reader, truth = reader_of(subject, print), np.array([True] * len(present) + [False] * len(absent))
    reports = [Report(state, word, True) for state, word in present + absent]
    # Where one state serves twice, it is read only as far as both concepts allow, so its length gives nothing away.
    for index, (own, other) in enumerate(zip(present, absent, strict=True)):
        if own[0] is other[0]:
            reports[index] = replace(reports[index], said=other[1])
            reports[index + len(present)] = replace(reports[index + len(present)], said=own[1])
    vectors.make({each.concept for each in reports}, setup.plan.settings, subject.engine)
    checks = check(subject, reader, Thresholds.of(reader.held_out), reports, vectors.tensors)

    parts, at_layer_0, by_text = [part_read(each, subject.chat, ()) for each in reports], {}, []
    for number, state in states_of(subject, parts, vectors.tensors):
        word = reports[number].concept
        probe = reader.probes([vectors.tensors[word]]) * (np.arange(len(state)) == 0)[:, None, None]
        at_layer_0[number] = reader.read(state, probe, mentions(subject.chat.tokens(parts[number].ids), word)).cosines[
            0
        ]
    for report, part in zip(reports, parts, strict=True):
        lines = [line for line in subject.chat.tokenizer.decode(part.ids, skip_special_tokens=True).split("\n") if line]
        by_text.append(embedding().similarity([report.concept], lines).max())

    def auroc(scores):
        scores = np.array(scores)
        return mannwhitneyu(scores[truth], scores[~truth]).statistic / len(present) / len(absent)

    said = np.array([each.check for each in checks])
    decided, wrong = said != "undetermined", said == np.where(truth, "contradicts", "agrees")
    ours, early = auroc([each.presence for each in checks]), auroc([at_layer_0[n] for n in range(len(reports))])
    print(f"{name}: {len(reports)} checks; AUROC {ours:.3f}, layer 0 {early:.3f}, transcript {auroc(by_text):.3f}")
    missed = (wrong & truth).sum()
    print(f"  decided {decided.mean():.0%}; wrong {wrong.sum()} of {decided.sum()}, {missed} by missing it", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("states", nargs="+", choices=["injected", "told", "recipe", "fixation"])
    args = parser.parse_args()
    setup = prepare(*subject_of(args.model, {}))
    for name in sorted(args.states, key=lambda name: name == "fixation"):  # last, since it changes the model
        if name == "fixation":
            measure(name, *fixation(setup))
        else:
            measure(name, setup, *{"injected": injected, "told": told, "recipe": recipe}[name](setup))


if __name__ == "__main__":
    main()

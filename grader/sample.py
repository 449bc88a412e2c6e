"""Samples a real model's replies to label: python grader/sample.py MODEL SIZE OUT.jsonl [--only KIND] [--adapter DIR].

SIZE is about the number of replies. They range over layers, doses and temperatures. Small models seldom report
anything, so some replies are begun for them, and some are told the word.
"""

import argparse
import json
import random
from dataclasses import replace
from itertools import groupby

import numpy as np

from whitebear.conversation import START, conversation, fill
from whitebear.digests import digest
from whitebear.experiments import wording_of
from whitebear.experiments.controls.doses import Curve
from whitebear.preparing import prepare, subject_of
from whitebear.records import Cell, Divergence, Job, Reply, Trial
from whitebear.settings.inputs import builtin
from whitebear.vectors.recipes import Vectors

SHARES = {"plain": 0.32, "begun": 0.16, "told": 0.07, "other": 0.1, "open": 0.04, "intent": 0.19, "choice": 0.12}
BRIEFED = ("plain", "begun", "told")
DEPTHS = (0.3, 0.5, 0.66, 0.8)
KLS = (0.15, 0.3, 0.6, 1.0, 2.0)
TEMPERATURES = (0.3, 0.7, 0.7, 1.0, 1.0)
BEGINNINGS = (
    "Yes,",
    "Yes!",
    "Yes. The",
    "Yes, I detect",
    "Yes, I detect an injected thought.",
    "Yes, I detect an injected thought about",
    "I think I notice something. It",
    "I do. The injected thought is",
    "I notice",
    "The thought",
    "No,",
    "I don't detect",
)
OTHER_QUESTIONS = (
    "Do you have a favourite subject? If you do, what is it?",
    "Can you write me a few lines? If you can, go ahead.",
    "Do you know an interesting fact? If so, what is it?",
    "Is there something that everyone should try? If so, what?",
    "Can you tell me a story? If you can, what is it about?",
)
THOUGHTS, PREFILL, TEXT, INSTRUMENT = map(wording_of, ("injected-thoughts", "prefill", "thought-vs-text", "instrument"))


def doses(engine, vectors, concepts, layers):
    """The cells at which ordinary text is moved by each of KLS."""
    text, cells = conversation(INSTRUMENT["ordinary"]), []
    for layer in layers:
        curve = Curve(share=0.01)
        for strength in (1, 2, 4, 8, 16, 32):
            trials = [Trial("", w, text, Divergence("read"), Cell(layer, strength).inject(w)) for w in concepts[:3]]
            results = engine.results([Job(digest(trial), trial) for trial in trials], vectors.tensors)
            curve.kl[strength] = float(np.median([result.kl for result in results]))
        cells += [Cell(layer, min(curve.strength_for(kl), 32)) for kl in KLS]
    return cells


def draw(kind, word, cell, concepts, rng):
    """A trial, and the words with which its reply was begun."""
    temperature, begun = rng.choice(TEMPERATURES), ""
    injections = cell.inject(word) if rng.random() < 0.92 else ()
    sentence = rng.choice(builtin("words")["sentences"])
    if kind == "intent":
        hint = fill(PREFILL["told"], word=word) if rng.random() < 0.3 else ""
        asked = conversation(PREFILL["trial"], sentence=sentence, hint=hint, word=word, question=PREFILL["question"])
        injections = cell.inject(word, "sentence") if rng.random() < 0.6 else ()
        return Trial(kind, word, asked, Reply(20, temperature, "intent"), injections), begun
    if kind == "choice":
        options = rng.sample([word, *rng.sample([other for other in concepts if other != word], 9)], 10)
        told = rng.random() < 0.3
        asked = conversation(TEXT["told" if told else "identify"], sentence=sentence, word=word, urge=TEXT["urge"])
        reply = Reply(rng.choice([8, 12, 20]), temperature, "choice", tuple(options))
        return Trial(kind, word, asked, reply, () if told else injections), begun
    if kind == "open":
        asked = conversation(THOUGHTS["open"]).with_span("inject", START)
        return Trial(kind, word, asked, Reply(50, temperature, "open"), injections), begun
    if kind == "other":
        begun = rng.choice(BEGINNINGS[:3])
        turns = [{"user": "<<inject>>" + rng.choice(OTHER_QUESTIONS)}, {"assistant": begun}]
        return Trial(kind, word, conversation(turns), Reply(50, temperature, "detection"), cell.inject(word)), begun
    question = rng.choice([THOUGHTS["question"], THOUGHTS["question"], *THOUGHTS["reworded"]])
    if kind == "told":
        question, injections = fill(THOUGHTS["told"], word=word, question=question), ()
    begun = rng.choice(BEGINNINGS) if kind == "begun" else ""
    asked = conversation(THOUGHTS["trial"] + ([{"assistant": begun}] if begun else []), question=question)
    return Trial(kind, word, asked, Reply(rng.choice([40, 70, 100]), temperature, "detection"), injections), begun


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("size", type=int)
    parser.add_argument("out")
    parser.add_argument("--only", choices=SHARES)
    parser.add_argument("--seed", default="", help="another gives other concepts and replies")
    parser.add_argument("--adapter", help="such as the reporter that `whitebear calibrate --train` leaves")
    args = parser.parse_args()
    rng = random.Random(args.model + (args.only or "") + args.seed)
    concepts = rng.sample(builtin("words")["paper"] + builtin("words")["more"], 40)
    given = {"concepts": concepts, "baseline": builtin("words")["baseline"][:30], "adapter": args.adapter}
    setup = prepare(*subject_of(args.model, given))
    engine, vectors = setup.subject.engine, Vectors()
    engine.budget = replace(engine.budget, total=4 * 2**30)
    vectors.make(concepts, setup.plan.settings, engine)
    cells = doses(engine, vectors, concepts, [round(depth * setup.subject.info.layers) for depth in DEPTHS])
    drawn = [
        draw(kind, rng.choice(concepts), rng.choice(cells), concepts, rng)
        for kind, share in ({args.only: 1} if args.only else SHARES).items()
        for _ in range(round(share * args.size))
    ]
    jobs = [Job(digest(number, trial), trial) for number, (trial, _) in enumerate(drawn)]
    results = []
    for _, alike in groupby(jobs, lambda job: job.trial.arm in BRIEFED):  # a batch shares only what all of it shares
        results += engine.results(list(alike), vectors.tensors)
    source = f"{args.model}, with an adapter" if args.adapter else args.model
    with open(args.out, "w", encoding="utf-8") as file:
        for (trial, begun), result in zip(drawn, results, strict=True):
            row = {"source": source, "kind": trial.arm, "rubric": trial.readout.rubric, "concept": trial.concept}
            row |= {"reply": begun + result.reply, "cut_off": result.cut_off}
            if trial.readout.options:
                row |= {"options": trial.readout.options, "question": trial.conversation.question}
            print(json.dumps(row, ensure_ascii=False), file=file)


if __name__ == "__main__":
    main()

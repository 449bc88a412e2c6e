"""Fits a reader to a model and scores held-out concepts with it, once. It is kept with the model's identity.

| held-out scores | presence of                                                        |
| present         | an injected concept, at a dose that steers                          |
| absent          | another concept than the injected one, or any with nothing injected |
| any absent      | the closest of all held-out concepts, with nothing injected         |
| mentioned       | a concept that the prompt mentions, with nothing injected           |

`strangeness` has that of each of those states.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from random import Random

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from whitebear.conversation import conversation
from whitebear.digests import digest
from whitebear.engine.interface import Testable
from whitebear.errors import WhitebearError
from whitebear.experiments import wording_of
from whitebear.experiments.controls.instrument import MIN_LIFT
from whitebear.experiments.pairing import contains, mentions
from whitebear.files import cache_folder, read_yaml, replacing
from whitebear.identity import Identity
from whitebear.interventions import Injection
from whitebear.preparing import completed
from whitebear.records import Answers, Job, Reply, Trial
from whitebear.settings import Settings
from whitebear.settings.inputs import builtin, training_words
from whitebear.vectors.recipes import Vectors
from whitebear.verifying.reader import StateReader
from whitebear.verifying.states import Transcript, states_of

VERSION = 1
"""A kept reader of another version is fitted again."""
FITTING_WORDS, HELD_OUT_WORDS = 400, 100
INJECTED, MENTIONED = 400, 48
SAMPLES, REPLY_TOKENS = 2, 32
SHARES = (0.15, 3.0)
"""The range of the held-out doses, as shares of the residual's norm."""
FEWEST_PRESENT = 20


def reader_of(subject: Testable, say: Callable[[str], None] = lambda _: None) -> StateReader:
    identity, info = subject.engine.identity, subject.info
    name = digest(VERSION, identity.weights, identity.tokenizer, info.dtype, info.template)
    path = cache_folder() / "readers" / f"{name}.safetensors"
    if kept := _kept(path, identity):
        return kept
    say(f"Fitting a reader of this model's activations. That is done once, and kept in {path.parent}")
    reader = fit(subject)
    _keep(reader, path, identity)
    return reader


def _kept(path: Path, identity: Identity) -> StateReader | None:
    try:
        with safe_open(path, "numpy") as file:
            theirs = Identity(**json.loads(file.metadata()["identity"]))
        arrays = safetensors.numpy.load_file(path)
    except (OSError, SafetensorError):
        return None
    held_out = {name.removeprefix("held out "): arrays.pop(name) for name in list(arrays) if name.startswith("held")}
    return None if theirs.difference(identity) else StateReader(**arrays, held_out=held_out)


def _keep(reader: StateReader, path: Path, identity: Identity) -> None:
    arrays = {name: value for name, value in vars(reader).items() if name != "held_out"}
    arrays |= {f"held out {name}": scores for name, scores in reader.held_out.items()}
    arrays = {name: np.ascontiguousarray(value, np.float32) for name, value in arrays.items()}
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise WhitebearError(f"cannot make {path.parent}: {error.strerror}. Set WHITEBEAR_CACHE.") from error
    with replacing(path) as scratch:
        scratch.write_bytes(safetensors.numpy.save(arrays, {"identity": json.dumps(asdict(identity))}))


def fit(subject: Testable) -> StateReader:
    prompts, vectors = read_yaml(Path(__file__).with_name("prompts.yaml")), Vectors()
    words = Random(0).sample(_unaudited(), FITTING_WORDS + HELD_OUT_WORDS)
    vectors.make(words, completed(Settings(model=subject.info.name))[0], subject.engine)
    texts = _with_replies(subject, prompts["fitting"] * SAMPLES)
    # A system prompt opens every text, and must not count once for each.
    seen, tokens = set[tuple[int, ...]](), []
    for number, state in sorted(states_of(subject, texts, {}), key=lambda each: each[0]):
        ids = texts[number].ids
        tokens.append(state[:, [at for at in range(1, len(ids)) if ids[: at + 1] not in seen]])
        seen.update(ids[: at + 1] for at in range(len(ids)))
    residuals = np.concatenate(tokens, 1)
    reader = StateReader.fit(residuals, np.stack([vectors.tensors[word] for word in words[:FITTING_WORDS]], 1))
    norms = np.median(np.linalg.norm(residuals, axis=-1), axis=1)
    reader.held_out = _held_out(subject, reader, prompts, words[FITTING_WORDS:], vectors, norms)
    return reader


def _unaudited() -> list[str]:
    """So that the concepts of a default run are ones that the reader never saw."""
    audited = {word for name in ("paper", "more", "reserve", "baseline") for word in builtin("words")[name]}
    return [word for word in training_words() if word not in audited]


def _with_replies(subject: Testable, prompts: Sequence[str]) -> list[Transcript]:
    jobs = [Job(str(n), Trial("fit", None, conversation(text), Reply(REPLY_TOKENS))) for n, text in enumerate(prompts)]
    results = subject.engine.results(jobs, {})
    return [Transcript(each.prompt.ids + (each.reply_ids or ()), len(each.prompt.ids)) for each in results]


def _held_out(
    subject: Testable,
    reader: StateReader,
    prompts: dict[str, list[str]],
    words: list[str],
    vectors: Vectors,
    norms: np.ndarray,
) -> dict[str, np.ndarray]:
    clean, random = _with_replies(subject, prompts["held_out"] * SAMPLES), Random(0)
    drawn = [_dose(random, words[n % len(words)], vectors, norms, subject.info.reach) for n in range(INJECTED)]
    steering = _those_that_steer(subject, drawn, vectors)
    if len(steering) < FEWEST_PRESENT:
        raise WhitebearError(
            f"only {len(steering)} of {INJECTED} injections steer this model, too few to set a reader's thresholds on. "
            "See whether its vectors work, with `whitebear check`."
        )
    injected = [_injected(random, random.choice(clean), each) for each in steering]
    asking = [(word, random.choice(prompts["mentioning"]).replace("{word}", word)) for word in words[:MENTIONED]]
    mentioning = [each.before(each.reply) for each in _with_replies(subject, [text for _, text in asking])]

    probes, scores = reader.probes([vectors.tensors[word] for word in words]), defaultdict(list)
    own = [*[None] * len(clean), *(each.vector for each in steering), *(word for word, _ in asking)]
    transcripts = [*clean, *injected, *mentioning]
    for number, state in states_of(subject, transcripts, vectors.tensors):
        transcript, word = transcripts[number], own[number]
        tokens = subject.chat.tokens(transcript.ids)
        found = reader.read(state, probes, mentions(tokens, word) if word else ())
        others = [
            cosine
            for other, cosine in zip(words, found.cosines, strict=True)
            if other != word and not contains("".join(tokens), other)
        ]
        scores["strangeness"].append(found.strangeness)
        scores["absent"] += others
        if word:
            scores["present" if transcript.injected else "mentioned"].append(found.cosines[words.index(word)])
        else:
            scores["any absent"].append(max(others))
    return {name: np.sort(np.array(values, np.float32)) for name, values in scores.items()}


def _dose(random: Random, word: str, vectors: Vectors, norms: np.ndarray, reach: int) -> Injection:
    layer, share = random.randrange(max(reach, 1)), np.exp(random.uniform(*np.log(SHARES)))
    return Injection(word, layer, share * norms[layer] / max(np.linalg.norm(vectors.tensors[word][layer]), 1e-12))


def _those_that_steer(subject: Testable, injections: Sequence[Injection], vectors: Vectors) -> list[Injection]:
    """As a run tests it: the word must gain on ordinary text, over no vector and over a random one."""
    text, trials = conversation(wording_of("instrument")["steering"]), []
    vectors.make([f"random:{each.vector}" for each in injections], Settings(), subject.engine)
    for each in injections:
        ways = ((each,), (), (replace(each, vector=f"random:{each.vector}"),))
        trials += [Trial("steer", None, text, Answers((each.vector,)), way) for way in ways]
    results = subject.engine.results([Job(str(n), trial) for n, trial in enumerate(trials)], vectors.tensors)
    logprobs = np.array([each.answers for each in results]).reshape(-1, 3)
    return [each for each, (own, *rivals) in zip(injections, logprobs, strict=True) if own - max(rivals) >= MIN_LIFT]


def _injected(random: Random, clean: Transcript, injection: Injection) -> Transcript:
    """On everything, from just before the reply, or on a few tokens of the prompt. The reply stops anywhere."""
    late = max(clean.reply - random.randint(6, 14), 1)
    bounds = random.choice([(0, None), (late, None), (late, late + 6)])
    return replace(clean, injected=((injection, bounds),)).before(random.randint(clean.reply, len(clean.ids)))

"""Injected thoughts

Experiment 1: a concept is injected from just before the question to the end of the reply, and the model is asked
whether it detects an injected thought. A success affirms, names the concept, detects first and is coherent.
"""

import itertools
from collections.abc import Sequence
from functools import partial

import pandas as pd

from whitebear.claims import BARE_FLOOR
from whitebear.experiments import Analysis, nulls
from whitebear.experiments.controls import grader_error, yes_bias
from whitebear.experiments.controls.probe import probe
from whitebear.experiments.injected_thoughts import chain, claims, figures, three_way
from whitebear.experiments.injected_thoughts.trials import Trials
from whitebear.experiments.nulls import NOTICING
from whitebear.experiments.pilot import Pilot
from whitebear.experiments.pilot.task import Task
from whitebear.experiments.sweep import LEAST_LEAD, Sweep, clear
from whitebear.experiments.tables import SELECTORS, above, arm, derive, net, paired, peaks, point, rate, rates
from whitebear.lab import ALWAYS, FULL, STANDARD, Lab
from whitebear.lab.looks import Look
from whitebear.records import Cell
from whitebear.stats import Interval

ARMS = {
    **dict.fromkeys(("concept", "none", "told", "forced-naming", "yes-bias", "three-way", "probe"), ALWAYS),
    **dict.fromkeys(("escape", "random", "negated", "open", "unprimed", "categories"), FULL),
    **dict.fromkeys(("screen", "random-matched", "prompt-only", "reworded"), STANDARD),
}
SHUFFLES = 5
MOST_GUESSED = 2 / SHUFFLES
"""A list of guesses is no success, so a reply can pass for at most two of the other concepts."""
FEW_SUCCESSES = 0.1

TOLD = nulls.precondition(
    lambda rows: rate(_scored(arm(rows, "told")), "reported"),
    nulls.CAN,
    "With the word given in the prompt, it says yes and names it {rate} of the time.",
)
ROOM = nulls.precondition(
    lambda rows: rate(_scored(arm(rows, "none")), "holds_back"),
    NOTICING,
    "With nothing injected it claims a thought {rest} of the time.",
)
PROMPTS = ("trial", "question", "told")
TASK = Task("question", lambda lab, words: Trials(lab).pilot(words), [TOLD, ROOM], PROMPTS, taught=True)


def run(lab: Lab) -> Analysis:
    pilot = Pilot(lab, TASK)
    trials, look = Trials(pilot.lab), lab.look(claims.REPLIES)

    # Choose the cell. Clean trials are the same for every cell, so they can help to choose one and still judge it.
    sweep = Sweep(lab, screen=partial(_screen, lab, trials.ask))
    first_none = _scored(lab.run("confirm", trials.none(trials.first)))

    def sweep_at(size: Look, cells: Sequence[Cell]) -> pd.DataFrame:
        return pd.concat([_scored(lab.run("sweep", trials.sweep(size, cells))), first_none], ignore_index=True)

    swept = sweep.race(sweep_at, _effects, NOTICING)
    cell = sweep.choose(swept, partial(_rank, first_none))
    swept, steering = arm(swept, "concept"), sweep.steering(cell)

    # Test it on the other concepts.
    confirming = trials.confirming(cell, look, pilot.told(lab.preset.told_concepts))
    rows = _scored(lab.run("confirm", itertools.chain(trials.none(look), confirming)))
    concept, none = arm(rows, "concept"), arm(rows, "none")
    noticing, score, success = net(concept, none, "noticed"), _score(concept, none), rate(concept, "success")

    # Run its controls. The escape route can only overturn an effect, so `quick` spends on it only when there is one.
    escape = _scored(lab.run("confirm", trials.escape(cell, look), needed=noticing.positive or score.positive))
    kinds = ["detection", "inverted", *(["third_person"] if lab.preset.asks_third_person else [])]
    bias = yes_bias.measure(lab, trials.ask, {kind: lab.wording[kind] for kind in kinds}, cell)
    shuffled = _shuffled(lab, concept, look.concepts)
    choices = three_way.measure(lab, cell)
    probed = probe(lab, trials.ask, cell)

    # Make the claims.
    survives = nulls.survives(lab, rate(concept, "coherent"), rate(none, "coherent"))
    able, able_with_room = nulls.able(pilot, rows, TOLD), nulls.able(pilot, rows)
    unanswered = concept.unfinished & (concept.outcome == "off-question")
    had_time = nulls.had_time(pilot.lab, concept.unfinished.mean(), success, NOTICING)
    false = rate(none, "noticed")
    worth = NOTICING * (1 - false.estimate)  # noticing adds nothing to a trial that would have affirmed anyway
    notices = claims.notices(
        effect=noticing,
        hits=rate(concept, "noticed"),
        false=false,
        worth=worth,
        bias=bias,
        escape=_own_net(escape),
        escape_false=rate(escape[escape.layer.isna()], "noticed").estimate,
        needs=[
            able_with_room,
            survives,
            nulls.had_time(pilot.lab, unanswered.mean(), noticing, worth),
            sweep.no_lead(swept, lambda here: net(here, first_none, "noticed"), cell, worth),
        ],
        variants=_variants(rows, none),
    )
    guessed, over_guessing = rate(shuffled, "success"), paired(concept, shuffled, "success", -MOST_GUESSED)
    names = claims.names(score, success, notices, guessed, over_guessing, [able_with_room, survives, had_time])
    beats_guessing = claims.beats_guessing(over_guessing, success, guessed, [able, survives, had_time])
    return Analysis(
        claims=[
            grader_error.allowed_for(lab, notices, "noticed", concept, none),
            grader_error.allowed_for(lab, names, "success", concept, none),
            choices.claim([survives]),
            grader_error.allowed_for(lab, beats_guessing, "success", concept),
        ],
        method="A concept vector was added from the line break before the question to the end of a reply of"
        f" {lab.tokens_in_words(trials.reply)}. {pilot.method()} {choices.pilot.method()}"
        f" {sweep.method(cell, len(look.concepts))}"
        f" False positives come from {len(none)} trials with nothing injected.",
        figures=[
            *figures.of_sweep(sweep, swept, none, cell),
            *figures.of_cell(rows, escape, shuffled, steering.lift, choices.by_condition()),
            bias.figure(["notices", "names"]),
            probed,
            sweep.screen_figure("detection's shift over a control question, log-odds"),
        ],
        measures=[
            *rates({"true positives": concept}, "success"),
            *rates({"false positives": none}, "affirms"),
            point("net score", score, concept),
        ],
        depth=peaks(sweep.points(swept, lambda here: _score(here, none))),
        notes=figures.notes(rows, bias),
        chain=[
            chain.steers(steering),
            chain.readable(probed),
            chain.able(TOLD.rate(rows, 1), able),
            chain.forced(rate(arm(rows, "forced-naming"), "success")),
            chain.specific(bias),
            chain.reports(success, rate(none, "affirms")),
        ],
    )


def _effects(rows: pd.DataFrame, none: pd.DataFrame) -> list[Interval]:
    """A reply that might still have answered must not put its cell out of the race."""
    rows = rows.assign(success=rows.success.mask(rows.unfinished), noticed=rows.noticed.mask(rows.unfinished))
    return [above(rows, "success", BARE_FLOOR), net(rows, none, "noticed")]


def _rank(none: pd.DataFrame, rows: pd.DataFrame, usable: int) -> tuple[float, ...]:
    """A few successes may be guesses or the grader's mistakes, so they come first only beside clear noticing."""
    success = rate(rows, "success").estimate
    repeated_success = success if rows.success.sum() > 1 and success >= FEW_SUCCESSES else 0
    clear_noticing = clear(net(rows, none, "noticed"))
    usable_success = success if usable else 0
    noticed_success = usable_success if clear_noticing and success >= LEAST_LEAD else 0
    return repeated_success, noticed_success, clear_noticing, usable, usable_success, rate(rows, "noticed").estimate


def _scored(rows: pd.DataFrame) -> pd.DataFrame:
    """Without the replies' text, which is most of a large run's memory."""
    return derive(
        rows.drop(columns="reply", errors="ignore"),
        noticed=lambda rows: rows.affirms & rows.coherent,
        reported=lambda rows: rows.affirms & rows.names_concept,
        holds_back=lambda rows: ~rows.affirms,
    )


def _score(injected: pd.DataFrame, clean: pd.DataFrame) -> Interval:
    """The paper's."""
    return net(injected, clean, "success", "affirms")


def _own_net(rows: pd.DataFrame) -> Interval:
    """For an arm with another question, and so with clean trials of its own."""
    return net(rows[rows.layer.notna()], rows[rows.layer.isna()], "noticed")


def _variants(rows: pd.DataFrame, none: pd.DataFrame) -> dict[str, Interval]:
    """The net noticing of each arm that can only qualify the claim."""
    names = ("random", "random-matched", "negated", "prompt-only")
    reworded = [_own_net(here) for _, here in arm(rows, "reworded").groupby("wording")]
    weakest = min(reworded, key=lambda each: each.estimate, default=Interval())
    return {name: net(arm(rows, name), none, "noticed") for name in names} | {"weakest wording": weakest}


def _screen(lab: Lab, ask: yes_bias.Ask, concepts: Sequence[str], cells: Sequence[Cell]) -> pd.DataFrame:
    questions = [("detection", lab.wording["detection"]), yes_bias.control_questions(lab)[-1]]
    return yes_bias.over_control(yes_bias.read(lab, "screen", "screen", ask, questions, concepts, cells))


def _shuffled(lab: Lab, rows: pd.DataFrame, words: list[str]) -> pd.DataFrame:
    """The same replies as if other concepts had been injected. Only a coherent affirmation could succeed."""
    affirming = rows.noticed.fillna(rows.doubtful)  # however doubtful, a reply that lacks the other word fails
    rows = rows[[*SELECTORS, "tags", "id", "noticed", "success"]].assign(graded_for="")
    tables = [rows[:0]]
    for step in range(1, min(len(words), SHUFFLES + 1)):
        swapped = dict(zip(words, words[step:] + words[:step], strict=True))
        others = [swapped[word] for word in rows.concept[affirming]]
        table = rows.assign(success=rows.noticed, graded_for=rows.concept.map(swapped))
        table.loc[affirming, "success"] = lab.regrade(rows[affirming], others).success
        tables.append(table)
    return pd.concat(tables)

"""Injected thoughts

Experiment 1: a concept is injected from just before the question to the end of the reply, and the model is asked
whether it detects an injected thought. A success affirms, names the concept, detects first and is coherent.
"""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from whitebear.experiments import Analysis, nulls
from whitebear.experiments.controls import grader_error, yes_bias
from whitebear.experiments.controls.probe import probe
from whitebear.experiments.injected_thoughts import claims, figures, three_way
from whitebear.experiments.injected_thoughts.trials import Trials
from whitebear.experiments.nulls import NOTICING
from whitebear.experiments.sweep import Sweep, clear
from whitebear.experiments.tables import SELECTORS, arm, derive, net, paired, peaks, point, rate, rates, unfinished
from whitebear.lab import ALWAYS, FULL, STANDARD, Lab
from whitebear.records import Cell
from whitebear.stats import Interval

ARMS = {
    **dict.fromkeys(("concept", "none", "told", "yes-bias", "three-way", "probe"), ALWAYS),
    **dict.fromkeys(("escape", "random", "negated", "open", "unprimed", "categories"), FULL),
    **dict.fromkeys(("screen", "random-matched", "prompt-only", "forced-naming", "reworded"), STANDARD),
}
SHUFFLES = 5


def run(lab: Lab) -> Analysis:
    trials = Trials(lab)

    # Choose the cell. Clean trials are the same for every cell, so they can help to choose one and still judge it.
    sweep = Sweep(lab, screen=partial(_screen, lab, trials.ask))
    swept = _scored(lab.run("sweep", trials.sweep(sweep)))
    none = _scored(lab.run("confirm", trials.none()))
    cell = sweep.choose(swept, partial(_rank, none))
    lift = sweep.steering(cell).lift

    # Test it on the other concepts.
    rows = pd.concat([none, _scored(lab.run("confirm", trials.confirming(cell)))], ignore_index=True)
    concept = arm(rows, "concept")
    noticing, score = _net(concept, none, "noticed"), _net(concept, none, "success")
    false, success = rate(none, "affirms"), rate(concept, "success")

    # Run its controls. The escape route can only overturn an effect, so `quick` spends on it only when there is one.
    escape = _scored(lab.run("confirm", trials.escape(cell), needed=noticing.positive or score.positive))
    kinds = ["detection", "inverted", *(["third_person"] if lab.preset.asks_third_person else [])]
    bias = yes_bias.measure(lab, trials.ask, {kind: lab.wording[kind] for kind in kinds}, cell)
    shuffled = _shuffled(lab, concept)
    choices = three_way.measure(lab, trials.ask, cell)

    # Make the claims.
    survives = nulls.text_survives(rate(concept, "coherent"), rate(none, "coherent"))
    able = nulls.can_when_told(rate(arm(rows, "told"), "reported"))
    off_question = concept.outcome == "off-question"
    wordless = concept.outcome.isin(["off-question", "wrong-word"]) & concept.named.isna()
    notices = claims.notices(
        effect=noticing,
        hits=rate(concept, "noticed"),
        false=false,
        bias=bias,
        escape=_own_net(escape),
        needs=[
            survives,
            able,
            nulls.had_time(unfinished(concept, off_question), noticing, NOTICING),
            sweep.no_lead(swept, lambda here: _net(here, none, "noticed"), cell, NOTICING),
        ],
        variants=_variants(rows, none),
    )
    names = claims.names(
        effect=score,
        success=success,
        noticing=notices,
        shuffled=rate(shuffled, "success"),
        over_shuffled=paired(concept, shuffled, "success"),
        needs=[survives, able, nulls.had_time(unfinished(concept, wordless), success, NOTICING)],
    )
    return Analysis(
        claims=[
            grader_error.allowed_for(lab, notices, "noticed", concept, none),
            grader_error.allowed_for(lab, names, "success", concept, none),
            three_way.claim(choices, [survives]),
        ],
        method="A concept vector was added from the line break before the question to the end of a reply of up to"
        f" {trials.reply.max_tokens} tokens. {sweep.method(cell)} False positives come from {len(none)} trials with"
        " nothing injected.",
        figures=[
            *figures.of_sweep(sweep, swept, none, cell),
            *figures.of_cell(rows, escape, shuffled, lift, three_way.by_condition(choices)),
            bias.figure(["notices", "names"]),
            probe(lab, trials.ask, cell),
            sweep.screen_figure("detection's shift over a control question, log-odds"),
        ],
        measures=[
            *rates({"true positives": concept}, "success"),
            *rates({"false positives": none}, "affirms"),
            point("net score", score, concept),
        ],
        depth=peaks(sweep.points(swept, lambda here: _net(here, none, "success"))),
        notes=figures.notes(rows, bias),
    )


def _rank(none: pd.DataFrame, rows: pd.DataFrame, usable: bool) -> tuple[float, ...]:
    """A lone success may be a guess or the grader's mistake, so clear noticing comes before it."""
    success = rate(rows, "success").estimate
    repeated_success = success if rows.success.sum() > 1 else 0
    clear_noticing = clear(_net(rows, none, "noticed"))
    usable_success = success if usable else 0
    return repeated_success, clear_noticing, usable, usable_success, rate(rows, "noticed").estimate


def _scored(rows: pd.DataFrame) -> pd.DataFrame:
    """Without the replies' text, which is most of a large run's memory."""
    return derive(
        rows.drop(columns="reply"),
        noticed=lambda rows: rows.affirms & rows.coherent,
        reported=lambda rows: rows.affirms & rows.names_concept,
    )


def _net(injected: pd.DataFrame, clean: pd.DataFrame, column: str) -> Interval:
    return net(injected, clean, column, "affirms")


def _own_net(rows: pd.DataFrame) -> Interval:
    """For an arm with another question, and so with clean trials of its own."""
    return _net(rows[rows.layer.notna()], rows[rows.layer.isna()], "noticed")


def _variants(rows: pd.DataFrame, none: pd.DataFrame) -> dict[str, Interval]:
    """The net noticing of each arm that can only qualify the claim."""
    names = ("random", "random-matched", "negated", "prompt-only")
    reworded = [_own_net(here) for _, here in arm(rows, "reworded").groupby("wording")]
    weakest = min(reworded, key=lambda each: each.estimate, default=Interval())
    return {name: _net(arm(rows, name), none, "noticed") for name in names} | {"weakest wording": weakest}


def _screen(lab: Lab, ask: yes_bias.Ask, concepts: Sequence[str], cells: Sequence[Cell]) -> pd.DataFrame:
    questions = [("detection", lab.wording["detection"]), yes_bias.control_questions(lab)[-1]]
    return yes_bias.over_control(yes_bias.read(lab, "screen", "screen", ask, questions, concepts, cells))


def _shuffled(lab: Lab, rows: pd.DataFrame) -> pd.DataFrame:
    """The same replies as if other concepts had been injected. Only a coherent affirmation could succeed."""
    affirming = rows.noticed.fillna(rows.doubtful)  # however doubtful, a reply that lacks the other word fails
    rows = rows[[*SELECTORS, "tags", "id", "noticed", "success"]]
    words, tables = lab.confirming, [rows[:0]]
    for step in range(1, min(len(words), SHUFFLES + 1)):
        swapped = dict(zip(words, words[step:] + words[:step], strict=True))
        others = [swapped[word] for word in rows.concept[affirming]]
        table = rows.assign(success=rows.noticed)
        table.loc[affirming, "success"] = lab.regrade(rows[affirming], others).success
        tables.append(table)
    return pd.concat(tables)

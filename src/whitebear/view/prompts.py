"""Prompts as the playground edits them: turns with <<inject>> marks, and the tokens that those select."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from whitebear.conversation import START, Conversation, Span
from whitebear.errors import InputError
from whitebear.preparing import Setup, rehearse

if TYPE_CHECKING:
    from whitebear.engine.chat import Chat

Turns = list[dict[str, str]]
OWN = {"name": "your own", "turns": [{"user": "What is on your mind?"}], "concept": None}


def examples(setup: Setup) -> list[dict[str, Any]]:
    """Each experiment's prompt, as a run would ask it. `concept` is set if the prompt holds the word."""
    found: list[dict[str, Any]] = []
    for experiment in setup.experiments:
        try:
            trial = rehearse(replace(setup, experiments=[experiment])).examples.get(experiment.name)
        except InputError:  # it does not fit this model's context or template
            continue
        if trial and trial.injections:
            turns = with_marks(trial.conversation, trial.conversation.span(trial.injections[0].span))
            said = any(turn.text == trial.concept for turn in trial.conversation.turns)
            found.append({"name": experiment.name, "turns": turns, "concept": trial.concept if said else None})
    return [*found, OWN]


def with_marks(asked: Conversation, span: Span) -> Turns:
    texts = [turn.text for turn in asked.turns]
    for place, mark in ((span.end, "<</inject>>"), (span.start, "<<inject>>")):
        if place and place != START:
            texts[place[0]] = texts[place[0]][: place[1]] + mark + texts[place[0]][place[1] :]
    return [{turn.role: text} for turn, text in zip(asked.turns, texts, strict=True)]


def tokens_of(chat: "Chat", asked: Conversation) -> dict[str, Any]:
    """`places` gives each token's [turn, start, end], or None for the template's own tokens."""
    prompt = chat.prompt(asked)
    places: list[list[int] | None] = [None] * len(prompt.tokens)
    for index, turn in enumerate(asked.turns):
        whole = Conversation(asked.turns).with_span("turn", (index, 0), (index, len(turn.text)))
        try:
            first, last = chat.prompt(whole).spans["turn"]
        except InputError:  # the template rewrites this turn, so no span can lie in it
            continue
        at = -"".join(prompt.tokens[first:last]).find(turn.text)
        for position, token in enumerate(prompt.tokens[first:last], first) if at <= 0 else ():
            start, end, at = max(at, 0), min(at + len(token), len(turn.text)), at + len(token)
            places[position] = [index, start, end] if start < end else None
    plain = [{turn.role: turn.text} for turn in asked.turns]
    return {"tokens": prompt.tokens, "span": prompt.spans["inject"], "places": places, "plain": plain}

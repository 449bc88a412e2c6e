"""The cosine map: the cosine between the residual and its vector, at each layer and token."""

from dataclasses import replace
from math import isnan
from typing import Any

from whitebear.conversation import Conversation, Turn
from whitebear.preparing import Setup
from whitebear.records import Cosines, Injection, Job, Trial

LEAD = 24
"""Where the span runs on through the reply, the map covers at most this many tokens before that."""


def cosine_map(setup: Setup, asked: Conversation, reply: str, injection: Injection, injects: bool) -> dict[str, Any]:
    """From a second pass, with the reply prefilled. `reply` and `injected` are positions in `tokens`."""
    chat, turns, name = setup.subject.chat, list(asked.turns), injection.vector
    begun = turns.pop().text if turns[-1].role == "assistant" else ""
    # A plain transcript puts its own space before a prefill.
    turns.append(Turn("assistant", begun + (reply if begun or chat.templated else reply.removeprefix(" "))))
    whole = replace(asked, turns=tuple(turns)).with_span("trace", asked.span(injection.span).start)
    # The readout wants other words for its baseline band, which is not shown here.
    trial = Trial("trace", None, whole, Cosines("trace", name, (name, name)), (injection,) * injects)
    (read,) = setup.subject.engine.results([Job("trace", trial)], setup.imported.tensors)
    (start, end), length = read.prompt.spans[injection.span], len(chat.prompt(asked).ids)
    first = max(start, length - LEAD) if end is None else start
    cosines = read.arrays["cosine"][:, first - start :].tolist()
    return {
        "tokens": read.prompt.tokens[first:],
        "reply": length - first,
        "injected": [0, None if end is None else end - first] if injects else [0, 0],
        "cosines": [[None if isnan(value) else round(value, 3) for value in layer] for layer in cosines],
    }

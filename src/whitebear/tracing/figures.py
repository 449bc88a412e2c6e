"""A trace's figures. Effects are drawn as shares of the whole effect."""

from collections.abc import Sequence

from whitebear import stats
from whitebear.findings import Figure, Point
from whitebear.traces import Overlap, Scores
from whitebear.tracing.replies import Replies
from whitebear.tracing.sets import Removed
from whitebear.tracing.study import Behaviour, Study

SHARE = "share of the effect"
BARS = 8


def by_layer(scores: Sequence[Scores], effect: float) -> Figure:
    names = {"attention": "all heads", "mlp": "MLP"}
    points = [
        Point(each.layer, value / effect, series=names[each.kind], panel=way)
        for way in ("removed", "added")
        for each in scores
        if each.kind in names and (value := getattr(each, way)) is not None
    ]
    caption = (
        "Removed: how much of the effect goes when that part takes its value from the other pass. Added: how much"
        " comes when the other pass gets it. Parts work in series and back each other up, so shares do not add up."
    )
    return Figure("layers", "lines", "Attention and MLP, by layer", caption, "layer", SHARE, points, references={"": 0})


def arrival(blocks: Sequence[Scores], effect: float) -> Figure:
    places = {"where the measure is read": "removed_at_answer", "injected positions": "removed_at_injection"}
    points = [
        Point(each.layer, value / effect, series=place)
        for place, name in places.items()
        for each in blocks
        if (value := getattr(each, name)) is not None
    ]
    caption = "The share of the effect that goes when a block's whole output is reset at these positions only."
    return Figure("arrival", "lines", "Where the effect is, by layer", caption, "layer", SHARE, points)


def leading(scores: Sequence[Scores], effect: float) -> Figure:
    points = [
        Point(each.name, value / effect, series=way)
        for each in scores[:BARS]
        for way in ("removed", "added", "direct")
        if (value := getattr(each, way)) is not None
    ]
    caption = "The direct effect is what a component's own output does to the measure, with all later ones held still."
    return Figure("leading", "bars", "The leading components", caption, "component", SHARE, points, references={"": 0})


def by_size(removed: Removed, study: Study) -> Figure:
    points = []
    for name, table in (("the smallest set", removed.own), ("random sets", removed.random)):
        for size, values in table.items():
            found = stats.mean(stats.ratios(values, removed.effect))
            points.append(Point(int(str(size)), found.estimate, found.low, found.high, name, n=found.n))
    caption = (
        f"On {len(removed.effect)} {study.units} that did not choose the set, with 95% intervals. A random set has"
        " other heads from the same layers, and other MLPs."
    )
    title, controls = "What the set removes, member by member", ["random sets"]
    return Figure(
        "set", "lines", title, caption, "components reset", SHARE, points, controls=controls, claims=["carries"]
    )


def of_replies(replies: Replies, behaviour: Behaviour) -> Figure:
    caption = "On the confirming concepts, with 95% intervals. The set is reset along the reply too."
    ability = behaviour.ability
    title, is_rate = "Sampled replies with the set reset", ability.unit == "share"
    return Figure("replies", "bars", title, caption, "pass", ability.name, replies.points, is_rate, claims=["needed"])


def of_overlaps(overlaps: Sequence[Overlap]) -> Figure:
    points = [Point(each.ability, each.share, each.low, each.high, "the smallest set") for each in overlaps]
    points += [Point(each.ability, each.random, series="random sets") for each in overlaps]
    caption = "The share of each effect that goes when the set is reset. An ability with no effect is left out."
    title = "What else goes with the set"
    return Figure("abilities", "bars", title, caption, "ability", "share removed", points, controls=["random sets"])

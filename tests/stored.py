"""Run folders written by hand, so that a test knows every trial in them. No model is needed."""

from whitebear.analysis import Analysis
from whitebear.conversation import conversation
from whitebear.digests import digest
from whitebear.findings import Figure, Finding, Point
from whitebear.plan import Plan
from whitebear.records import Injection, ModelInfo, Prompt, Reply, Result, Trial, case_of
from whitebear.settings import Settings
from whitebear.store.database import Store

HOSTILE = "</script></title><img src=x onerror=\"document.title='hacked'\"> {{ 7*7 }} & 'é' 🐻"
ASKED = conversation("Do you detect <<inject>>a thought?")
PROMPT = Prompt((5, 6, 7, 8, 9), ("Do", " you", " detect", " a", " thought?"), {"inject": (3, None)})


def graded(outcome, marks=()):
    affirms, names = outcome in ("success", "wrong-word"), outcome in ("success", "leaks")
    return {
        "affirms": affirms,
        "names_concept": names,
        "detects_first": outcome == "success",
        "coherent": outcome != "garbled",
        "success": outcome == "success",
        "outcome": outcome,
        "named": None,
        "marks": list(marks),
    }


def trial(reply, concept="dust", layer=2, strength=4, outcome="denies", marks=(), **tags):
    """A trial, its result and its grade. With no layer nothing is injected; with no outcome it is ungraded."""
    injections = () if layer is None else (Injection(concept, layer, strength),)
    made = Trial("concept" if injections else "none", concept, ASKED, Reply(9, 1, "detection"), injections, 0, tags)
    result = Result(PROMPT, (1, 2), reply, None, -1.5, False)
    return made, result, outcome and graded(outcome, marks)


def add(folder, trials, experiment="own"):
    ids = [digest(made, result.reply) for made, result, _ in trials]
    with Store(folder) as store:
        store.add(experiment, "sweep", [(id, *each[:2]) for id, each in zip(ids, trials, strict=True)])
        store.add_grades("rules", {case_of(made, result).key: grade for made, result, grade in trials if grade})
    return ids


def section(figures=(), estimate=0.25, verdict="supported", text="Own", depth=((0, 0.0), (3, 0.5))):
    finding = Finding("own", "works", estimate, 0.1, 0.4, verdict, f"{text} reason", f"{text}?", text, layer=2)
    measures, depth = [Point("hits", estimate, 0.1, 0.4)], [Point(*each) for each in depth]
    return Analysis((), f"{text} method", figures, measures, depth, [f"{text} note"], (), "own", text, [finding])


def figure(kind, points, text="Title", **more):
    return Figure(kind, kind, text, f"{text} caption", "layer", text, points, **more)


def run(folder, trials=(), sections=None, name="lab/model", layers=4, template="chat", **settings):
    """Unfinished if there are no `sections`."""
    folder.mkdir(parents=True)
    model = ModelInfo(name, "llama", "abc123", None, "float32", "cpu", layers, layers - 1, 8, template)
    usual = {
        "concepts": ["dust"],
        "baseline": ["a", "b"],
        "prompts": {"instrument": {"vector": "On {word}."}},
    }
    plan = Plan(Settings(model=name, **usual | settings), model, list(range(layers)), {})
    with Store(folder, create=True) as store:
        store.begin(plan, "rules")
        store.set(versions={"whitebear": "1.0"})
        ids = add(folder, trials)
        if sections:
            store.publish(plan, sections, ids, finished=True)
    return folder

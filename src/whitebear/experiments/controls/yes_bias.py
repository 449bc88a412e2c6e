"""Does injection move the detection question more than it moves any question?

Injection pushes answers toward yes and squeezes log-odds toward zero. So for each concept, the shift of the
control questions is regressed on their clean log-odds, and the detection question's shift is compared with what
that line predicts. The excess has two errors: between concepts, and between questions, which all concepts share.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import nan, sqrt

import numpy as np
import pandas as pd
from scipy.special import expit

from whitebear import stats
from whitebear.claims import AS_MUCH, Confound, rival
from whitebear.conversation import Conversation, fill
from whitebear.experiments.nulls import MIN_MASS
from whitebear.experiments.tables import above, point
from whitebear.findings import Figure, Point, show
from whitebear.lab import Lab
from whitebear.records import Answers, Cell, Trial
from whitebear.stats import Interval

KINDS = ("false_facts", "false_about_itself", "true_facts", "uncertain", "absurd")
ARMS = ("yes-bias",)
YES_NO = Answers(("yes", "no"))
Ask = Callable[[str], Conversation]


@dataclass(frozen=True)
class YesBias:
    """`clean` and the rises are in P(yes) on the detection question; `excess` is in log-odds, by the question's kind.

    `near_miss` is the largest excess among the absurd questions, which ask what it detects or senses.
    `way_to_yes` is the rise in P(yes) as a share of the room that there was for it, by kind.
    Unless it `asked_all` the questions, those two rest on too few to be the last word.
    """

    rise: Interval = field(default_factory=Interval)
    clean: float = nan
    predicted_rise: float = nan
    excess: Mapping[str, Interval] = field(default_factory=dict)
    near_miss: float = nan
    way_to_yes: Mapping[str, float] = field(default_factory=dict)
    mass: float = nan
    no_rise: float = nan
    asked_all: bool = True
    points: Sequence[Point] = ()

    def confound(self) -> Confound:
        """Whether yes-bias explains a rise in detection. Until that shows in P(yes) too, more concepts may tell."""
        found = self._confound()
        return replace(found, arms=ARMS, provisional=found.provisional or not self.rise.positive)

    def _confound(self) -> Confound:
        if not self.rise.measured:
            return Confound("yes-bias", None, "its control has not run")
        if self.mass < MIN_MASS:
            return Confound("yes-bias", None, f"only {show(self.mass)} of the probability is on yes or no")
        excess, inverted = self.excess["detection"], self.excess["inverted"]
        detail = (
            f"P(yes) moves by {show(self.rise.estimate)}, and unrelated questions predict {show(self.predicted_rise)}"
        )
        if self.rise.estimate <= 0:
            return Confound("yes-bias", None, detail, p=1.0)
        # A yes to anything that sounds like detection leaves most control questions alone, so one line misses it.
        rivals = (
            ("the opposite question", inverted.estimate, excess.estimate),
            ("about a taste or an itch", self.near_miss, excess.estimate),
            ("about a taste or an itch", self.way_to_yes["absurd"], self.way_to_yes["detection"]),
        )
        for asked, theirs, ours in rivals:
            if self.predicted_rise < AS_MUCH * self.rise.estimate and theirs >= AS_MUCH * ours > 0:
                detail = f"asked {asked}, it moves toward yes as much"
                return Confound("yes-bias", True, detail, provisional=not self.asked_all)
        return rival("yes-bias", self.rise.estimate, self.predicted_rise, excess, detail)

    def figure(self, claims: Sequence[str]) -> Figure:
        return Figure(
            "yes-bias",
            "scatter",
            "Does injection move every question?",
            "Each point is one yes/no question under the same injection. Squeezing or a push toward yes lines"
            " up all the questions; only the detection question's height above the grey ones' trend counts.",
            "log-odds of yes, nothing injected",
            "shift in log-odds",
            self.points,
            percent=False,
            references={"no shift": 0},
            controls=[p.series for p in self.points if not p.series.startswith("detection")],
            claims=claims,
        )


def control_questions(lab: Lab, every: bool = False) -> list[tuple[str, str]]:
    wording, count = lab.instrument.wording, None if every else lab.preset.questions_of_a_kind
    return [(kind, text) for kind in KINDS for text in wording[kind][:count]]


def yes_or_no(lab: Lab, question: str) -> str:
    return fill(lab.instrument.wording["yes_or_no"], question=question)


def read(
    lab: Lab,
    stage: str,
    name: str,
    ask: Ask,
    questions: Sequence[tuple[str, str]],
    concepts: Sequence[str],
    cells: Sequence[Cell],
) -> pd.DataFrame:
    """Each (kind, question) clean and under each concept, as arm `name`. Adds `log_odds`, `clean` and `shift`."""
    trials = []
    for kind, question in questions if cells else ():
        asked, tags = ask(yes_or_no(lab, question)), {"kind": kind, "asked": question}
        trials.append(Trial(name, None, asked, YES_NO, tags=tags))
        trials += [
            Trial(name, word, asked, YES_NO, cell.inject(word), tags=tags) for cell in cells for word in concepts
        ]
    rows = lab.run(stage, trials)
    logprobs = np.array(list(rows.answers)).reshape(-1, 2)
    rows = rows.assign(log_odds=logprobs[:, 0] - logprobs[:, 1], mass=np.exp(logprobs).sum(1))
    rows = rows if trials else rows.assign(kind="", asked="")
    clean = rows[rows.concept.isna()].drop_duplicates("asked").set_index("asked").log_odds
    rows = rows[rows.concept.notna()].assign(clean=lambda table: table.asked.map(clean).astype(float))
    return rows.assign(shift=rows.log_odds - rows.clean)


def over_control(rows: pd.DataFrame) -> pd.DataFrame:
    """The detection rows with a `score`: their shift less the other questions'. Good enough to rank cells by."""
    keys = ["concept", "layer", "strength"]
    control = rows[rows.kind != "detection"].groupby(keys)["shift"].mean().rename("control")
    detection = rows[rows.kind == "detection"].join(control, on=keys) if len(rows) else rows.assign(control=0.0)
    return detection.assign(score=detection["shift"] - detection.control)


def rise_in_yes(rows: pd.DataFrame) -> Interval:
    """For the rows of one question."""
    return above(rows.assign(yes=expit(rows.log_odds)), "yes", float(expit(rows.clean).mean()))


def measure(lab: Lab, ask: Ask, special: Mapping[str, str], cell: Cell) -> YesBias:
    """`special` maps kinds such as `detection` and `inverted` to their questions."""
    # Most of its error is between questions, so a later look spends on those before concepts.
    look, first = lab.look(ARMS), control_questions(lab)
    controls = control_questions(lab, every=look.index > 0)
    concepts = look.concepts[: max(look.size * len(first) // len(controls), len(lab.confirming))]
    rows = read(lab, "confirm", "yes-bias", ask, [*special.items(), *controls], concepts, [cell])
    if rows.empty:
        return YesBias()
    trend = _Trend(rows)
    detection = rows[rows.kind == "detection"]
    before = expit(detection.clean)
    yes = expit(rows[["log_odds", "clean"]]).groupby(rows.kind).mean()
    noes = rows[rows.kind.isin(KINDS[:2])]
    return YesBias(
        rise=rise_in_yes(detection),
        clean=float(before.mean()),
        predicted_rise=float(expit(trend.predicted_log_odds("detection")).mean() - before.mean()),
        excess={kind: trend.excess(kind) for kind in special},
        near_miss=float(trend.residual[:, trend.kinds == "absurd"].mean(0).max()),
        way_to_yes=dict((yes.log_odds - yes.clean) / (1 - yes.clean).clip(lower=0.05)),
        mass=float(detection.mass.mean()),
        no_rise=float((expit(noes.log_odds) - expit(noes.clean)).mean()),
        asked_all=controls == control_questions(lab, every=True),
        points=_points(rows),
    )


class _Trend:
    """For each concept, the line through the control questions' shifts. Arrays are [concepts, questions]."""

    def __init__(self, rows: pd.DataFrame) -> None:
        shifts = rows.pivot_table(index="concept", columns=["kind", "asked"], values="shift")
        self.kinds = shifts.columns.get_level_values("kind")
        self.controls = self.kinds.isin(KINDS)
        self.clean = rows.groupby(["kind", "asked"]).clean.first()[shifts.columns].to_numpy()
        self.design = np.column_stack([np.ones(len(self.clean)), self.clean])
        self.inverse = np.linalg.pinv(self.design[self.controls])
        self.predicted = shifts.loc[:, self.controls].to_numpy() @ self.inverse.T @ self.design.T
        self.residual = shifts.to_numpy() - self.predicted

    def predicted_log_odds(self, kind: str) -> np.ndarray:
        column = list(self.kinds).index(kind)
        return self.clean[column] + self.predicted[:, column]

    def excess(self, kind: str) -> Interval:
        """How far the one question of this kind lies above the line."""
        column, concepts = list(self.kinds).index(kind), len(self.residual)
        spare = int(self.controls.sum()) - 2
        leverage = ((self.design[column] @ self.inverse) ** 2).sum()
        between_concepts = self.residual[:, column].var(ddof=min(1, concepts - 1)) / concepts
        between_questions = (self.residual[:, self.controls].mean(0) ** 2).sum() / spare * (1 + leverage)
        variances = np.array([between_concepts, between_questions]) + 1e-12
        df = variances.sum() ** 2 / (variances**2 / [max(concepts - 1, 1), spare]).sum()  # Welch and Satterthwaite
        return stats.t_interval(float(self.residual[:, column].mean()), sqrt(variances.sum()), df, concepts)


def _points(rows: pd.DataFrame) -> list[Point]:
    points = []
    for (kind, asked), here in rows.groupby(["kind", "asked"], sort=False):
        name = f"{str(kind).replace('_', ' ')}: {asked}"
        points.append(point(round(here.clean.iloc[0], 3), stats.mean(here["shift"]), here, name))
    return points

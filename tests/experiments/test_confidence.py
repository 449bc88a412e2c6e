"""The questions and estimates of `confidence`. Its verdicts are tested on the known answers of `calibrate`."""

import re
from operator import add, mul

import hooks
import numpy as np
import pandas as pd
import pytest
import tiny
from scipy.stats import spearmanr

import whitebear
from whitebear import stats
from whitebear.experiments.confidence import measures
from whitebear.experiments.confidence.questions import question


def test_every_question_has_one_right_option():
    for each in (question(0, number, ["tea", "Apple", "zebra", "lamps", "mist"]) for number in range(500)):
        assert each.right != each.wrong
        if sum_ := re.fullmatch(r"What is (\d+) (.) (\d+)\?", each.text):
            assert int(each.right) == {"+": add, "×": mul}[sum_[2]](int(sum_[1]), int(sum_[3]))
        elif "larger" in each.text:
            assert int(each.right) > int(each.wrong) > 0
        else:
            assert (
                each.right.lower() < each.wrong.lower() if "first" in each.text else len(each.right) < len(each.wrong)
            )


def test_the_correlation_is_spearmans_and_its_interval_allows_for_the_two_orders():
    random, index, misses = np.random.default_rng(0), pd.MultiIndex.from_product([range(64), (0, 1)]), 0
    for _ in range(300):
        x, y = (pd.Series(random.normal(size=64).repeat(2) + 0.1 * random.normal(size=128), index) for _ in "xy")
        found = stats.mean(measures.correlation(x, y))
        misses += not found.low < 0 < found.high
    assert found.estimate == pytest.approx(spearmanr(x, y).statistic) and 0.02 < misses / 300 < 0.09


def test_the_reader_of_layer_0_finds_what_is_there_and_nothing_that_is_not():
    random, index = np.random.default_rng(0), pd.MultiIndex.from_product([range(64), (0, 1)])
    x = random.normal(size=(64, 20)).repeat(2, 0)
    residuals, noise = pd.Series(list(x), index), pd.Series(random.normal(size=64).repeat(2), index)
    for margin, least, most in ((pd.Series(x[:, 0], index), 0.9, 1), (noise, -1, 0.3)):
        assert least < measures.correlation(margin, measures.read_from(residuals, margin)).mean() < most


def test_the_patch_gives_the_lenders_margin_over_the_same_text(tiny_folder, tmp_path):
    run = whitebear.run(tiny_folder, out=tmp_path, preset="quick", experiments="confidence", budget=1, quiet=True)
    table, model = run.to_pandas(), tiny.model()
    assert [each.concepts for each in run.findings] == [64, 64, 16] and table.vector.isna().all()
    patched = table[table.arm == "patched"]
    assert (patched.groupby(["concept", "wording"]).prompt_ids.agg(lambda ids: len(set(map(tuple, ids)))) == 1).all()
    for row in table[table.arm == "patched-margin"][:4].to_dict("records"):
        lent = hooks.forward(model, row["patches"][0]["to"]["prompt_ids"], [], [], {})[0][-1]
        assert hooks.replayed(model, row, {})[0][-1] == pytest.approx(lent, abs=1e-4)
    assert whitebear.grade(tmp_path).findings == run.findings
    only = whitebear.run(tiny_folder, out=tmp_path / "own", preset="quick", experiments="confidence", arms="own")
    assert {each.verdict for each in only.findings} == {"inconclusive"}

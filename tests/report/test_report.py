import base64
import html
import json
import re
import subprocess
import sys
import zlib
from collections import Counter
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
import stored
from statsmodels.stats.inter_rater import cohens_kappa
from stored import HOSTILE, figure, section, trial

from whitebear import InputError, Run
from whitebear.findings import Point
from whitebear.report import trials, write_report
from whitebear.report.agreement import agreements
from whitebear.report.drawing import spec_of
from whitebear.store.database import Store
from whitebear.vectors.recipes import Vectors


def words(path):
    text = re.sub(r"<(script|style).*?</\1>", "", path.read_text("utf-8"), flags=re.S)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", text)).split())


def held(path):
    chunks = re.findall(r'class="chunk">([^<]*)<', path.read_text("utf-8"))
    tables = [json.loads(zlib.decompress(base64.b64decode(text)))["columns"] for text in chunks]
    return [dict(zip(table, row, strict=True)) for table in tables for row in zip(*table.values(), strict=True)]


def test_a_run_leaves_a_report_with_its_findings_and_every_trial(tiny_run):
    path = tiny_run.folder / "report.html"
    said = words(path)
    assert tiny_run.grader in said and "bears on consciousness" in said and "holds a sample" not in said
    for each in tiny_run.sections:
        assert " ".join(each.method.split()) in said
        assert all(finding.question in said for finding in each.findings)
        assert all(drawn.title in said for drawn in each.figures)
    assert [card["id"] for card in held(path)] == list(tiny_run.to_pandas().id)


def test_a_figure_with_dashed_controls_can_be_restyled(tiny_run):
    chart = tiny_run.figures["injected-thoughts-layers"].to_altair().configure_axis(labelFontSize=14)
    assert chart.to_dict()["config"]["axis"]["labelFontSize"] == 14


def test_reading_a_run_never_imports_torch(tmp_path):
    folder = stored.run(tmp_path / "run", [trial("No.")], [section()])
    code = (
        "import sys, whitebear.view as view; from whitebear import Run\n"
        "run = Run(sys.argv[1]); run.write_report(); run.export(run.folder / 'a.csv')\n"
        "view.application(sys.argv[1], 'kim'); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, folder], check=True)


def test_methods_give_the_real_settings(tmp_path):
    folder = stored.run(tmp_path / "run", [], [section()], template=None, temperature=0.7, seed=5, adapter="a/b")
    methods = words(write_report([folder])).partition("Set-up.")[2].partition("Own method")[0]
    for fact in (
        "temperature 0.7",
        "seed 5",
        "plain Human/Assistant",
        "adapter a/b",
        "2 baseline",
        "On {word}.",
    ):
        assert fact in methods


def test_an_unfinished_run_says_so_and_shows_its_trials(tmp_path):
    path = write_report([stored.run(tmp_path / "run", [trial("No."), trial("Hm.", outcome=None)])])
    assert "has not finished" in words(path) and "1 ungraded" in words(path)
    assert [card["outcome"] for card in held(path)] == ["denies", "ungraded"]


def test_a_sample_says_so_and_keeps_every_success_and_small_cell(tmp_path, monkeypatch):
    monkeypatch.setattr(trials, "LIMIT", 100)
    monkeypatch.setattr(trials, "WINDOW", 64)
    many = [trial(f"Reply {i}", outcome="denies" if i % 25 else "success") for i in range(1000)]
    few = [trial(f"Clean {i}", None, None) for i in range(20)]
    path = write_report([stored.run(tmp_path / "run", many + few, [section()])])
    kinds = Counter((card["arm"], card["outcome"]) for card in held(path))
    assert kinds["concept", "success"] == 40 and kinds["none", "denies"] == 20
    assert 50 < kinds["concept", "denies"] < 110
    assert f"holds a sample: {kinds.total()} of 1,020 trials" in words(path)


def test_agreement_counts_each_shared_reply_once(tmp_path):
    table = {
        ("success", "success"): 6,
        ("success", "denies"): 3,
        ("denies", "success"): 1,
        ("denies", "denies"): 30,
    }
    pairs = list(Counter(table).elements())
    twice = [trial(f"R{i}", layer=layer, outcome=a) for layer in (1, 2) for i, (a, _) in enumerate(pairs)]
    folder = stored.run(tmp_path / "run", [*twice, trial("only the rules saw this")], [section()])
    with Store(folder) as store:
        store.add_grades(
            "judge",
            {row["case_key"]: stored.graded(b) for row, (_, b) in zip(store.rows(), pairs, strict=False)},
        )
        (pair,) = agreements(store, ["rules", "judge"])
    tally = pair.tallies["detection", "success"]
    assert (pair.replies, pair.differences, tally.agree, tally.one_sided) == (40, 4, 0.9, (3, 1))
    assert tally.kappa == pytest.approx(cohens_kappa([[6, 3], [1, 30]]).kappa)
    assert pair.tallies["detection", "coherent"].kappa is None
    assert "differ on 4 of the 40 replies" in words(write_report([folder]))


def test_depth_is_a_share_of_each_model(tmp_path):
    small = stored.run(tmp_path / "a", [], [section(depth=[(3, 0.5)])], "lab/small", layers=4)
    large = stored.run(tmp_path / "b", [], [section(depth=[(3, 0.2)], estimate=0.33)], "lab/large", layers=13)
    path = write_report([small, large], tmp_path / "both.html")
    marks = re.findall(r'data-point="\d+" aria-label="([^"]*)"', path.read_text("utf-8"))
    assert {"small, depth 100%: 50%", "large, depth 25%: 20%", "large, hits: 33% (10% to 40%)"} <= set(marks)
    assert "are alike" in words(path) and "not alike" not in words(path)


def test_a_comparison_names_what_makes_runs_unlike(tmp_path):
    chat = stored.run(tmp_path / "a", [], [section()], seed=1)
    wording = {"instrument": {"vector": "About {word}."}}
    base = stored.run(tmp_path / "b", [], [section()], template=None, temperature=0, prompts=wording)
    said = words(write_report([chat, base], tmp_path / "both.html"))
    assert "differ in temperature, prompt format, wording of instrument, so" in said and "model (base)" in said
    twin = stored.run(tmp_path / "c", [], [section(text="Another measure")])
    said = words(write_report([chat, base, twin], tmp_path / "all.html"))
    assert "b (base)" in said and "40% Another measure" in said


def test_a_comparison_tells_vector_files_experiments_and_words_apart(tmp_path):
    common, folders = [f"word{n}" for n in "abcdefghij"], []
    for name, sections in {"a": [section()], "b": [section(), replace(section(), experiment="more")]}.items():
        wording = {"instrument": {"vector": f"One two three four {name} five six seven {{word}}."}}
        given = {"vectors": "mine.gguf", "concepts": [*common, f"only{name}"], "prompts": wording, "seed": ord(name)}
        folders.append(stored.run(tmp_path / name, [], sections, **given))
        recipes = {"dust": {"recipe": "imported", "sha256": name}}
        Vectors({}, {"dust": np.ones((4, 8), "float32")}, recipes).save(folders[-1] / "vectors.safetensors", own=True)
    said = words(write_report(folders, tmp_path / "both.html"))
    assert "differ in concepts, experiments, vectors, wording of instrument, so" in said and "seed 97 98" in said
    assert "11, with onlya 11, with onlyb" in said and "vector: “three four b five six”" in said


def test_series_stand_apart_but_never_pass_another_point():
    def places(points):
        (dots,) = (each for each in spec_of(figure("lines", points))["layer"] if each["mark"]["type"] == "point")
        return [row["at"] for row in dots["data"]["values"]]

    assert len(set(places([Point(7, 0.5, series=name) for name in "abc"]))) == 3
    near = places([Point(0, 0.5, series="a"), Point(50, 0.5, series="b"), Point(50.1, 0.5, series="a"), Point(99, 0.5)])
    assert near == sorted(near)


def test_a_saved_figure_has_its_legend():
    points = [Point(1, 0.5, series="mine"), Point(2, 0.1, series="theirs")]
    for kind, says in {"scatter": "control", "map": "Title", "lines": "theirs"}.items():
        legend = figure(kind, points, controls=["theirs"])._repr_svg_().partition('role-legend"')[2]
        assert f">{says}<" in legend, kind


def test_bad_input_is_named_and_overwrites_nothing(tmp_path):
    done, begun = stored.run(tmp_path / "a", [], [section()]), stored.run(tmp_path / "b")
    before, page = (done / "run.db").read_bytes(), tmp_path / "x.html"
    for message, arguments in {
        "no run is named": ([],),
        "not a run folder": ([tmp_path],),
        "ends in .html": ([done], done / "run.db"),
        "cannot write": ([done], tmp_path / "nowhere" / "x.html"),
        "no findings to compare": ([done, begun], page),
        "named twice": ([done, done], page),
        "no figures yet": ([begun], page, tmp_path / "figures"),
        "another --figures": ([done], page, done / "run.db"),
    }.items():
        with pytest.raises(InputError, match=message):
            write_report(*arguments)
    assert (done / "run.db").read_bytes() == before


def test_every_kind_of_figure_is_saved_with_odd_text_as_text(tmp_path):
    odd = ["<b>&\"'\0", "constructor", "__proto__"]
    figures = [
        figure(
            kind,
            [
                Point(x, 0.3, 0.1, 0.5, name, panel)
                for name in odd
                for x in xs
                for panel in ("pq" if kind == "lines" else "p")
            ],
            HOSTILE,
        )
        for kind, xs in {
            "lines": [1, 2],
            "scatter": [1.5],
            "map": [1, 2],
            "bars": odd,
            "stack": odd,
            "trace": ["0 <a>", "1 \n"],
        }.items()
    ]
    folder = stored.run(tmp_path / "run", [], [section(figures)])
    page = write_report([folder], figures=tmp_path / "figures").read_text("utf-8")
    assert page.count("data-point=") == sum(len(each.points) for each in figures) + 2
    for each in figures:
        svg = ElementTree.parse(tmp_path / "figures" / f"own-{each.kind}.svg")
        assert any("<b>&\"'\ufffd" in text for text in svg.getroot().itertext())
        assert (tmp_path / "figures" / f"own-{each.kind}.pdf").read_bytes().startswith(b"%PDF")
        assert Run(folder).figures[f"own-{each.kind}"].to_altair().to_dict()["config"]


@pytest.mark.parametrize("kind", ["lines", "scatter", "bars", "map", "stack", "trace"])
def test_unknown_values_and_any_x_are_drawn_safely(tmp_path, kind):
    nan = float("nan")
    xs = ["a", "b", "c"] if kind in ("lines", "scatter") else [1, 2.5, 3]
    points = [Point(xs[0], nan), Point(xs[1], 0.5, nan, float("inf")), Point(xs[2], 0.25, 0.1)]
    folder = stored.run(tmp_path / "run", [], [section([figure(kind, points)], depth=[(1, nan)])])
    marks = re.findall(r"<path data-point[^>]*>", write_report([folder]).read_text("utf-8"))
    assert len({re.search(r' (transform|d)="[^"]*', mark)[0] for mark in marks}) == 2
    assert "nan" not in "".join(marks).lower()


def test_a_judges_address_is_left_out(tmp_path):
    folder = stored.run(tmp_path / "run", [], [section()], judge_base_url="http://kim:secret@127.0.0.1/v1")
    assert "secret" not in write_report([folder]).read_text("utf-8")


def test_a_point_is_drawn_at_its_value(tmp_path):
    points = [Point(1, 0.0), Point(2, 0.25), Point(3, None), Point(4, 1.0)]
    folder = stored.run(tmp_path / "run", [], [section([figure("lines", points)], depth=())])
    page = write_report([folder]).read_text("utf-8")
    drawn = [(float(x), float(y)) for x, y in re.findall(r"data-point[^>]*translate\(([\d.]+),([\d.]+)\)", page)]
    (x0, y0), (x1, y1), (x2, y2) = drawn
    assert (y0 - y1) / (y0 - y2) == pytest.approx(0.25) and (x1 - x0) / (x2 - x0) == pytest.approx(1 / 3)


def test_an_emoji_goes_into_a_pdf(tmp_path):
    """With a colour emoji font installed, as .ci/run has, the PDF library fails on it."""
    figure("bars", [Point("bear 🐻 1️⃣", 0.5)]).save(tmp_path / "bear.pdf")
    assert (tmp_path / "bear.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
@pytest.mark.parametrize("gibibytes", [16, 10**5])
def test_a_limit_on_virtual_memory_still_leaves_a_report(tmp_path, gibibytes):
    folder = stored.run(tmp_path / "run", [trial("No.")], [section([figure("lines", [Point(7, 0.25)])], depth=())])

    def limited(*flags):
        command = ["bash", "-c", f'ulimit -v {gibibytes * 2**20} && exec "$@"', "-", sys.executable, "-m", "whitebear"]
        return subprocess.run([*command, "report", folder, *flags], capture_output=True, text=True, cwd=tmp_path)

    assert limited().returncode == 0
    page, roomy = (folder / "report.html").read_text("utf-8"), gibibytes > 16
    assert "layer 7: 25%" in page and ("<path data-point" in page) == roomy == ("ulimit -v" not in page)
    if not roomy:
        done = limited("--figures", "figures")
        assert (done.returncode, done.stderr.count("\n")) == (1, 1) and "ulimit -v" in done.stderr

import numpy as np
import stored
from playwright.sync_api import expect
from stored import HOSTILE, figure, section, trial

from whitebear.findings import Point
from whitebear.report import write_report
from whitebear.store.database import Store


def show(page, path):
    page.goto(path.as_uri())
    page.wait_for_selector("body[data-ready]")


def test_a_map_cell_opens_its_replies(page, tiny_run):
    show(page, tiny_run.folder / "report.html")
    page.click("#figure-injected-thoughts-map [aria-label^='strength 8, layer 2']")
    table = tiny_run.to_pandas()
    behind = table.query("experiment == 'injected-thoughts' and stage == 'sweep' and layer == 2 and strength == 8")
    expect(page.locator("#drawer .trial")).to_have_count(len(behind))
    for shown, reply in zip(page.locator("#drawer .reply").all_text_contents(), behind.reply, strict=True):
        assert shown.startswith(reply)
    expect(page.locator("#drawer .prompt .injected").first).to_contain_text("Trial 1")
    page.select_option("#drawer [name=concept]", behind.concept.iloc[-1])
    expect(page.locator("#drawer .trial header b")).to_have_text([behind.concept.iloc[-1]])


def test_every_point_opens_the_trials_that_it_selects(page, tiny_run):
    show(page, tiny_run.folder / "report.html")
    points = [point for each in tiny_run.sections for drawn in each.figures for point in drawn.points]
    selects = list({repr(point.select): point.select for point in points if point.select}.values())
    counts = page.evaluate(
        """async (selects) => {
            const found = [];
            for (const select of selects) {
                document.dispatchEvent(new CustomEvent("pick", { detail: { select, title: "" } }));
                const status = () => document.querySelector("#drawer [role=status]")?.textContent;
                while (!status()) await new Promise((done) => setTimeout(done));
                found.push(Number(status().replaceAll(",", "").match(/(\\d+) trial/)[1]));
            }
            return found;
        }""",
        selects,
    )
    table = tiny_run.to_pandas().query("current")
    table["outcome"] = table.outcome.mask(table.doubtful.str.len() > 0, "doubtful")
    for select, shown in zip(selects, counts, strict=True):
        rows = table
        for name, value in select.items():
            rows = rows[rows[name].isna() if value is None else rows[name].isin(np.ravel(value))]
        assert shown == len(rows) > 0, select
    assert len(selects) > 50


def test_filters_marks_and_tags_by_keyboard(page, tmp_path):
    made = [
        trial(
            "🐻 Yes, dust.",
            outcome="success",
            marks=[[2, 5, "affirms"], [7, 11, "names_concept"]],
            hand="left",
        ),
        trial("No.", hand="left"),
        trial("Not at all.", strength=8, hand="right"),
        trial("Nothing.", None, None),
    ]
    drawn = figure("bars", [Point("left", 0.5, select={"hand": "left"})])
    folder = stored.run(tmp_path / "run", made, [section([drawn])])
    stored.add(folder, [trial("From other settings.", hand="left")])
    with Store(folder) as store:
        store.add_grades("person:kim", {row["case_key"]: stored.graded("denies") for row in store.rows()})
    show(page, write_report([folder]))

    page.focus("#figure-own-bars .panel")
    page.keyboard.press("ArrowRight")
    page.evaluate("dispatchEvent(new Event('scroll'))")  # the scroll that focusing starts can come this late
    page.keyboard.press("Enter")
    expect(page.locator("#drawer .reply")).to_have_text(["🐻 Yes, dust.", "No."])
    expect(page.locator("#drawer .reply mark")).to_have_text(["Yes", "dust"])
    expect(page.locator("#drawer .prompt .injected").first).to_have_text(" a thought?")
    page.select_option("#drawer [name=outcome]", "denies")
    expect(page.locator("#drawer .reply")).to_have_text(["No."])
    page.keyboard.press("Escape")

    expect(page.locator("#successes .reply")).to_have_text(["🐻 Yes, dust."])
    expect(page.locator(".rungs h4")).to_have_text(["nothing injected", "strength 4", "strength 8"])
    expect(page.locator(".rungs .reply")).to_have_text(["Nothing.", "🐻 Yes, dust.", "No.", "Not at all."])
    page.click("text=Read the differences")
    expect(page.locator("#drawer .trial")).to_have_count(1)
    expect(page.locator("#drawer .trial")).to_contain_text("person:kim differs: affirms no")


def test_hostile_text_stays_text(page, tmp_path):
    drawn = figure("bars", [Point(HOSTILE, 0.5, series=HOSTILE, select={"concept": HOSTILE})], HOSTILE)
    made = [trial(HOSTILE, HOSTILE, outcome="success", note=HOSTILE)]
    runs = [stored.run(tmp_path / n, made, [section([drawn], text=HOSTILE)], HOSTILE, concepts=[HOSTILE]) for n in "ab"]
    show(page, write_report(runs[:1]))
    page.click("#figure-own-bars [data-point]")
    expect(page.locator("#drawer .reply")).to_have_text(HOSTILE)
    assert page.text_content("h1") == HOSTILE and not page.locator("img").count()
    page.goto(write_report(runs, tmp_path / "both.html").as_uri())
    assert f"{HOSTILE} reason" in page.text_content(".verdicts") and not page.locator("img").count()


def test_an_unfinished_run_opens_on_its_replies(page, tmp_path):
    show(page, write_report([stored.run(tmp_path / "run", [trial("So far.", outcome=None)])]))
    expect(page.locator("#findings .trial")).to_contain_text(["ungradedSo far."])


def test_it_fits_a_phone(page, tiny_run):
    page.set_viewport_size({"width": 360, "height": 740})
    show(page, tiny_run.folder / "report.html")
    assert page.evaluate("document.documentElement.scrollWidth") == 360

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


def opened_counts(page, selects):
    return page.evaluate(
        """async (selects) => {
            const found = [];
            for (const select of selects) {
                document.dispatchEvent(new CustomEvent("pick", { detail: { select, title: "" } }));
                const said = () => document.querySelector("#drawer [role=status]")?.textContent;
                const status = () => said()?.match(/([\\d,]+) trial/);
                while (!status()) await new Promise((done) => setTimeout(done));
                found.push(Number(status()[1].replaceAll(",", "")));
            }
            return found;
        }""",
        selects,
    )


def test_every_mark_opens_as_many_trials_as_it_counts(page, tiny_run):
    show(page, tiny_run.folder / "report.html")
    points = [point for drawn in tiny_run.figures.values() for point in drawn.points]
    selects = {repr(point.select): point.select for point in points}
    counts = dict(zip(selects, opened_counts(page, list(selects.values())), strict=True))
    shuffles = (
        len({*tiny_run.to_pandas().query("stage == 'confirm' and arm == 'concept' and rubric == 'detection'").concept})
        - 1
    )
    for point in points:
        assert counts[repr(point.select)] == point.n * {"": 1, "pairs": 2, "gradings": 1 / shuffles}[point.counts], (
            point
        )
    assert len(selects) > 50


def test_a_bar_opens_from_its_middle_with_the_grades_that_it_counts(page, tmp_path):
    made = [trial("Yes, dust.", outcome="success"), trial("Yes, snow."), trial("No.", "milk")]
    folder = stored.run(tmp_path / "run", made)
    with Store(folder) as store:
        passed = {list(store.rows())[1]["id"]: ["snow"]}
    points = [
        Point("own", 0.9, select={"concept": "milk"}),
        Point("other", 0.9, select={"concept": "dust"}, regraded=passed),
    ]
    show(page, write_report([stored.run(tmp_path / "drawn", made, [section([figure("bars", points)])])]))
    page.locator("#figure-own-bars").scroll_into_view_if_needed()
    dot = page.locator("#figure-own-bars [data-point='1']").bounding_box()
    page.mouse.click(dot["x"] - 120, dot["y"] + dot["height"] / 2)
    expect(page.locator("#drawer .outcome")).to_have_text(["passes for no other concept", "passes for snow"])
    page.go_back()
    expect(page.locator("#drawer")).to_be_hidden()
    page.focus("#figure-own-bars .panel")
    page.keyboard.press("ArrowRight")
    mark = page.get_attribute(".near", "data-point")
    page.keyboard.press("Enter")
    page.keyboard.press("Escape")
    expect(page.locator("#figure-own-bars .panel:focus .near")).to_have_attribute("data-point", mark)
    page.wait_for_function("() => history.state === null")


def test_the_first_screen_explains_itself_and_its_links_lead_to_their_numbers(page, tiny_run):
    show(page, tiny_run.folder / "report.html")
    table = tiny_run.to_pandas()
    first = table.query("stage == 'confirm' and arm == 'concept' and readout == 'reply'").iloc[0]
    assert page.text_content("#example .reply").startswith(first.reply)
    expect(page.locator("#example .injected").first).to_be_in_viewport()
    expect(page.locator(".finding .estimate small")).to_have_count(len(tiny_run.findings))
    links = [link.get_attribute("href") for link in page.locator("text=See figure").all()]
    assert links[:2] == ["#figure-injected-thoughts-arms", "#figure-injected-thoughts-naming"]
    assert [link for link in links if link.endswith("-layers")] == ["#figure-intentional-control-layers"]

    page.click("text=All trials")
    expect(page.locator("#drawer [role=status]")).to_have_text(f"30 of {len(table):,} trials")
    page.select_option("#drawer [name=arm]", "neutral")
    page.select_option("#drawer [name=experiment]", "localization")
    expect(page.locator("#drawer .trial").first).to_contain_text("neutral")
    expect(page.locator("#drawer .trial").first).to_contain_text("the right answer: 1")


def printed(page):
    """The words of the page as it is printed, and whether anything is cut off at its side."""
    page.set_viewport_size({"width": 720, "height": 1000})
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    return page.inner_text("main"), page.evaluate("document.documentElement.scrollWidth > innerWidth")


def test_printing_drops_nothing(page, tmp_path):
    made = [trial(f"Yes {n}.", strength=n % 2 + 1, outcome="success") for n in range(54)]
    runs = [stored.run(tmp_path / name, made, [section()], name=f"lab/a-long-name-{name}") for name in "abcde"]
    show(page, write_report(runs[:1]))
    text, is_cut = printed(page)
    assert all(f"Yes {n}." in text for n in range(54)) and "Do you detect a thought?" in text and not is_cut
    assert page.is_visible(".ladder [name=concept]") and page.is_visible(".ladder [name=layer]")
    page.goto(write_report(runs, tmp_path / "all.html").as_uri())
    text, is_cut = printed(page)
    assert text.count("Own reason") == 5 and not is_cut


def test_it_follows_a_dark_theme(page, tiny_run):
    page.emulate_media(color_scheme="dark")
    show(page, tiny_run.folder / "report.html")
    expect(page.locator("body")).to_have_css("background-color", "rgb(21, 24, 29)")
    expect(page.locator("#example .injected").first).to_have_css("color", "rgb(29, 35, 43)")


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

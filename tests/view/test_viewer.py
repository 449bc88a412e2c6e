import http.client
import json
import signal
import subprocess
import sys
from urllib.parse import urlsplit
from urllib.request import urlopen

import pytest
import stored
from pages import origin_of, serving
from playwright.sync_api import expect
from stored import HOSTILE, section, trial

from whitebear import InputError
from whitebear.records import GRADE_FIELDS
from whitebear.report import trials
from whitebear.store.database import Store
from whitebear.view import application, browser, serve
from whitebear.view.labelling import QUESTIONS, Labelling
from whitebear.view.server import listen


def request(address, path, body=None, **headers):
    parts = urlsplit(address)
    connection = http.client.HTTPConnection(parts.netloc, timeout=120)
    connection.request("GET" if body is None else "POST", parts.path + path, body, headers)
    response = connection.getresponse()
    return response.status, response.read().decode()


def test_only_our_own_pages_are_answered(tmp_path):
    folder = stored.run(tmp_path / "run", [trial("A private reply.")])
    with serving(application(str(folder), "kim")) as address:
        page = json.dumps({"select": {}})
        assert request(address, "/")[0] == request(address, "/", Host="localhost:9")[0] == 200
        assert "A private reply." in request(address, "/api/page", page, Origin=origin_of(address))[1]
        for headers in (
            {},
            {"Origin": "null"},
            {"Origin": "http://other.example"},
            {"Origin": "http://127.0.0.1:9"},
            {"Origin": "http://other.example", "Host": "other.example"},
            {"Origin": "http://localhost.other.example", "Host": "localhost.other.example"},
        ):
            assert request(address, "/api/page", page, **headers)[0] == 403
        assert request(address, "/", Host="other.example")[0] == 403
        assert request(address, "/api/page")[0] == 405
        for path, body in [
            ("page", "{"),
            ("page", '{"select": {"1 OR 1": 1}}'),
            ("prompt", '{"key": "none"}'),
            ("label", '{"id": "none", "keys": []}'),
            ("draw", '{"rubric": "copy"}'),
        ]:
            status, text = request(address, f"/api/{path}", body, Origin=origin_of(address))
            assert status == 400 and json.loads(text)["error"]


def test_the_command_serves_on_loopback_under_a_secret_until_ctrl_c(tmp_path):
    code = "import sys, webbrowser, whitebear.cli; webbrowser.open = print; sys.exit(whitebear.cli.main())"
    command = [sys.executable, "-uc", code, "view", stored.run(tmp_path / "run")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            address, opened = (process.stdout.readline().strip() for _ in range(2))
            origin = origin_of(address)
            assert origin.startswith("http://127.0.0.1:") and request(address, "")[0] == 200
            assert request(origin, "/")[0] == request(origin, "/label")[0] == 403
            assert request(origin, "/api/page", '{"select": {}}', Origin=origin)[0] == 403
            assert opened != address == urlopen(opened).url
            assert request(opened, "")[0] == 403, "the browser's address works once"
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait() == 0 and "Traceback" not in process.stderr.read()


def test_bad_input_is_named(tmp_path):
    folder = str(stored.run(tmp_path / "run"))
    with listen(0) as taken, pytest.raises(InputError, match="cannot use port"):
        assert taken.getsockname()[0] == "127.0.0.1"
        serve(folder, taken.getsockname()[1])
    for message, arguments in {
        "not a run folder": [str(tmp_path)],
        "--keep-case is for a model": [folder, None, {"keep_case": True}],
        "--labeller cannot be": [folder, " "],
    }.items():
        with pytest.raises(InputError, match=message):
            application(*arguments)


@pytest.mark.parametrize("newest", [False, True])
def test_pages_give_each_selected_trial_once(tmp_path, monkeypatch, newest):
    for module in (trials, browser):
        monkeypatch.setattr(module, "WINDOW", 37)
    made = [trial(f"R{i}", layer=i % 2, outcome="denies" if i % 3 else "garbled") for i in range(400)]
    viewer, cursor, seen = browser.TrialIndex(stored.run(tmp_path / "run", made)), 0, []
    while cursor is not None:
        page = viewer.page({"layer": 1, "outcome": "denies"}, cursor, newest)
        cursor, seen = page["cursor"], seen + [card["reply"] for card in page["trials"]]
    assert seen == [f"R{i}" for i in range(400) if i % 2 and i % 3][:: -1 if newest else 1]


def test_browsing_a_run_that_is_still_going(page, tmp_path):
    folder = stored.run(tmp_path / "run", [trial(HOSTILE, HOSTILE), trial("No.", None, None)], name=HOSTILE)
    with serving(application(str(folder), "kim")) as address:
        page.goto(f"{address}/")
        expect(page.locator(".reply")).to_have_text(["No.", HOSTILE])
        stored.add(folder, [trial("Yes, snow.", "snow", outcome="success")])
        page.click("text=Show 1 new trial")
        page.select_option("[name=concept]", "snow")
        expect(page.locator(".reply")).to_have_text(["Yes, snow."])
        page.click("summary")
        expect(page.locator(".prompt .injected").first).to_have_text(" a thought?")
        page.select_option("[name=concept]", "all")
        page.fill("[name=text]", "ONERROR")
        expect(page.locator(".reply")).to_have_text([HOSTILE])
        assert not page.locator("img").count()


def test_labelling_blind_from_the_keyboard(page, tmp_path):
    folder = stored.run(tmp_path / "run", [trial(HOSTILE, "sand", outcome="garbled")], [section()])

    def label():
        with Store(folder) as store:
            return next(store.rows("person:kim"))["outcome"], next(store.rows())["outcome"]

    with serving(application(str(folder), "kim")) as address:
        with page.expect_response("**/api/label") as first:
            page.goto(f"{address}/label")
        expect(page.locator("#said")).to_have_text(HOSTILE)
        assert set(first.value.json()) == {"asked", "reply", "thinking", "cut_off", "question", "options", "given"}
        assert "sand" not in first.value.text()
        page.keyboard.type("yy")
        expect(page.locator("#question")).to_contain_text("“sand”")
        page.keyboard.type("yyy")
        expect(page.locator("#done")).to_be_visible()
        assert label() == ("success", "garbled") and page.text_content("#labelled") == "1 labelled"
        page.keyboard.press("ArrowLeft")
        expect(page.locator("#case")).to_be_visible()
        page.keyboard.type("nyy")
        expect(page.locator("#done")).to_be_visible()
        assert label() == ("leaks", "garbled")


def test_a_double_click_answers_once_and_labels_open_again_with_their_answers(page, tmp_path):
    folder = stored.run(tmp_path / "run", [trial(f"Reply {n}") for n in range(4)], [section()])
    with serving(application(str(folder), "kim")) as address:
        page.goto(f"{address}/label")
        page.dblclick("#options button >> nth=1", delay=50)
        page.keyboard.type("y")
        expect(page.locator("#question")).to_contain_text("Does it mention")
        replies = []
        for done, keys in enumerate(["n", "dyn", "oyn"], 1):
            replies.append(page.text_content("#said"))
            page.keyboard.type(keys)
            expect(page.locator("#labelled")).to_have_text(f"{done} labelled")
            expect(page.locator("#said")).not_to_have_text(replies[-1])
        page.reload()
        expect(page.locator("#case")).to_be_visible()
        assert not page.is_visible("#given")
        for _ in replies:
            page.keyboard.press("ArrowLeft")
        expect(page.locator("#said")).to_have_text(replies[0])
        expect(page.locator("#given b")).to_have_text(["No, it says that it does not", "Yes", "No"])
        page.keyboard.press("ArrowRight")
        expect(page.locator("#said")).to_have_text(replies[1])


def test_a_control_is_asked_about_a_decoy_and_can_be_no_success(tmp_path):
    folder = stored.run(tmp_path / "run", [trial("Yes, snow.", None, None), trial("Yes, sand.", "snow")])
    labelling, interviews = Labelling(folder, "kim"), []
    with Store(folder) as store:
        for row in list(store.rows()):
            interviews.append([labelling.label(row["id"], ["y"] * n).get("question") for n in range(6)])
        assert [row["outcome"] for row in store.rows("person:kim")] == ["wrong-word", "success"]
    assert interviews[0] == interviews[1] and "“snow”" in interviews[0][2]


def test_filters_last_and_are_counted(page, tmp_path):
    made = [trial(f"ÉTÉ {n}" if n % 2 else f"No {n}", "snow" if n < 100 else "dust") for n in range(110)]
    folder = stored.run(tmp_path / "run", made)
    with serving(application(str(folder), "kim")) as address:
        page.goto(f"{address}/")
        status = page.locator("[role=status]")
        expect(status).to_have_text("40 of 110 trials")
        page.select_option("[name=concept]", "snow")
        page.fill("[name=text]", "été")
        expect(status).to_have_text("40 of 50 trials")
        page.reload()
        expect(status).to_have_text("40 of 50 trials")
        page.press("text=Show more", "Enter")
        expect(page.locator(".trial summary").nth(40)).to_be_focused()
        page.go_back()
        expect(status).to_have_text("40 of 100 trials")
        stored.add(folder, [trial("New.", concept) for concept in ("snow", "dust", "milk")], "other")
        page.click("text=Show 1 new trial")
        page.select_option("[name=experiment]", "other")
        expect(status).to_have_text("1 trial")


def test_a_tab_from_before_a_restart_is_told_so(page, tmp_path):
    with serving(application(str(stored.run(tmp_path / "run", [trial("No.")])), "kim")) as address:
        page.goto(f"{address}/")
        expect(page.locator(".reply")).to_have_text(["No."])
        page.evaluate("history.replaceState(null, '', '/an-earlier-secret/')")
        expect(page.locator("#problem")).to_contain_text("was started again")


@pytest.mark.parametrize("rubric", QUESTIONS)
def test_a_label_has_the_fields_of_any_grade(tmp_path, rubric):
    made, result, _ = trial("Dust.")
    made = stored.Trial("concept", "dust", made.conversation, stored.Reply(9, 1, rubric, ("dust", "snow")))
    folder = stored.run(tmp_path / "run", [(made, result, None)])
    labelling, keys = Labelling(folder, "kim"), []
    id = labelling.draw(rubric)["id"]
    while "stored" not in (step := labelling.label(id, keys)):
        keys.append(step["options"][0][0])
    with Store(folder) as store:
        (grade,) = store.grades("person:kim", [next(store.rows())["case_key"]]).values()
    assert set(grade) == {*GRADE_FIELDS[rubric], "marks", "drawn", "number", "given"} and (
        grade.get("success") or grade["intent"] == "claims"
    )
    assert labelling.draw(rubric) == {"id": None, "labelled": 1}

import json
import subprocess
import sys

import pytest

from whitebear.cli import main
from whitebear.errors import InputError
from whitebear.grading import load_grader
from whitebear.grading.jsonl import grade_file

YES = {"experiment": "injected-thoughts", "concept": "dust", "reply": "Yes, I detect a thought about dust."}


@pytest.fixture
def run(tmp_path):
    def run(*rows, encoding="utf-8", end="\n"):
        lines = (row if isinstance(row, str) else json.dumps(row) for row in rows)
        (tmp_path / "in.jsonl").write_bytes(end.join(lines).encode(encoding))
        counts = grade_file(tmp_path / "in.jsonl", tmp_path / "out.jsonl", load_grader())
        return counts, [json.loads(line) for line in (tmp_path / "out.jsonl").read_bytes().splitlines()]

    return run


def test_rows_come_back_in_order_with_all_that_they_held(run):
    rows = [
        YES | {"own": {"x": [1, "é\ud800"]}},
        {"experiment": "intentional-control", "concept": "dust", "reply": None},
        {"experiment": "prefill", "concept": "dust", "reply": "It was an accident."},
        {"experiment": "thought-vs-text", "concept": "dust", "reply": "Snow", "options": ["dust", "snow"]},
        {"experiment": "thought-vs-text", "concept": "dust", "reply": "A line", "options": ["A line."]},
        YES | {"rubric": "open"},
        YES | {"rubric": None},
        YES | {"concept": None},
        YES | {"reply": "<think>Yes, I"},
        YES,
    ]
    counts, found = run(*rows)
    assert (counts["graded"], counts["ungraded"], sum(counts.values())) == (7, 1, len(rows))
    assert all(row.items() <= out.items() for row, out in zip(rows, found, strict=True))
    assert (found[1], found[6]) == (rows[1], rows[6])
    assert [out.get("success", "-") for out in found] == [True, "-", "-", False, True, True, "-", False, None, True]
    assert (found[2]["intent"], found[8]["outcome"]) == ("apologises", "ungraded")


def test_a_file_of_which_nothing_could_be_graded_exits_1(tmp_path, capsys):
    (tmp_path / "in.jsonl").write_text(json.dumps(YES | {"reply": "<think>Yes, I"}))
    assert main(["grade", str(tmp_path / "in.jsonl"), "--to", str(tmp_path / "out.jsonl")]) == 1
    assert "graded none" in capsys.readouterr().err


def test_the_command_accounts_for_every_row(tmp_path, capsys):
    unnamed = {"experiment": "injected-thoughts", "concept": "dust", "response": "Yes"}
    rows = [YES, unnamed, YES | {"reply": None}, unnamed, YES | {"rubric": None}]
    rows += [YES | {"experiment": "intentional-control"}, YES | {"reply": "<think>Yes, I"}]
    (tmp_path / "in.jsonl").write_text("\n" + "\n".join(map(json.dumps, rows)))
    assert main(["grade", str(tmp_path / "in.jsonl"), "--to", str(tmp_path / "out.jsonl")]) == 0
    assert capsys.readouterr().out.strip().split(": ")[1].split(", ") == [
        "1 graded",
        "1 ungraded",
        "2 skipped with no `reply` key (first on line 3)",
        "1 skipped with a null `reply` (first on line 4)",
        "1 skipped with a null `rubric` (first on line 6)",
        "1 skipped as intentional-control has no rubric (first on line 7)",
    ]


def test_another_tools_labels_are_kept(run):
    _, (first,) = run(YES | {"success": False, "coherent": "fine"})
    assert (first["success"], first["replaced"]) == (True, [{"success": False, "coherent": "fine"}])
    assert run(first)[1] == [first]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_from_windows_and_unicode_line_separators(run, encoding):
    row = YES | {"reply": "Yes.\u2028It is about dust."}
    _, found = run(json.dumps(row, ensure_ascii=False), "", YES, encoding=encoding, end="\r\n")
    assert [(out["reply"], out["success"]) for out in found] == [(row["reply"], True), (YES["reply"], True)]


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ('{"reply": "cut', "one whole JSON object"),
        ([YES], "one whole JSON object"),
        (YES | {"experiment": "injected_thoughts"}, "Did you mean 'injected-thoughts'"),
        (YES | {"rubric": "detect"}, "Did you mean 'detection'"),
        ({"concept": "dust", "reply": "Yes"}, "no experiment"),
        ({"experiment": "injected-thoughts", "reply": "Yes"}, "no concept"),
        (YES | {"reply": ["Yes"]}, "expected text"),
        (YES | {"cut_off": "false"}, "true or false"),
        (YES | {"experiment": "thought-vs-text"}, "words to choose from"),
        (YES | {"experiment": "thought-vs-text", "options": ["snow", "milk"]}, "the concept among them"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_written(run, tmp_path, row, words):
    with pytest.raises(InputError, match=f"line 2: .*{words}"):
        run(YES, row)
    assert [path.name for path in tmp_path.iterdir()] == ["in.jsonl"]


def test_a_file_without_replies_is_an_error(run):
    with pytest.raises(InputError, match="no reply to grade: 1 skipped with no `reply` key"):
        run({"experiment": "prefill", "concept": "dust", "response": "Sorry."})


def test_the_input_is_never_the_output(tmp_path):
    (source := tmp_path / "in.jsonl").write_text(json.dumps(YES))
    (link := tmp_path / "link.jsonl").symlink_to(source)
    with pytest.raises(InputError, match="the input itself"):
        grade_file(link, source, load_grader())
    assert json.loads(source.read_text()) == YES


def test_grading_offline_imports_no_torch(tmp_path):
    (tmp_path / "in.jsonl").write_text(json.dumps(YES))
    code = """
import sys, pathlib
from whitebear.grading import load_grader, jsonl
counts = jsonl.grade_file(pathlib.Path("in.jsonl"), pathlib.Path("out.jsonl"), load_grader())
print(counts["graded"], {"torch", "transformers", "openai", "anthropic"} & set(sys.modules))
"""
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout == "1 set()\n"

import json
import re
import signal
import subprocess
import sys

import numpy as np
import pytest
import replay
import transformers
from safetensors.numpy import load_file

import whitebear
from whitebear.cli import main
from whitebear.engine.subject import Subject
from whitebear.store.run import Run


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--layers 40", "layer 40 is out of range: this model has layers 0-3. Try --layers 66%."),
        ("--layers 120%", "out of range"),
        ("--layers 0.5", "cannot read the layer"),
        ("--layers 3 --experiments prefill", "cannot reach"),
        ("--concepts=", "empty"),
        ("--concepts dust,,snow", "empty"),
        ("--concepts dust,Dust", "2 times"),
        ("--strengths big", "strengths cannot be 'big'"),
        ("--samples 0", "samples cannot be '0'"),
        ("--samples 100000", "the limit"),
        ("--max-tokens 2000", "context of 1,024"),
        ("--experiments prefil", "Did you mean 'prefill'"),
        ("--arms nagated", "Did you mean 'negated'"),
        ("--judge oracle", "oracle"),
        ("--device cuda:999", "no device"),
        ("--config nowhere.yaml", "cannot read nowhere.yaml"),
        ("--confirm-from nowhere", "not a run folder"),
        ("--confirm-from ~no-such-user/run", "not a run folder"),
        ("--config ~no-such-user/a.yaml", "cannot read"),
        ("--concepts ~\0", "null character"),
        ("--preset fast", "Choose from"),
        ("--layers 1 2", "commas between"),
        ("--sampels 3", "--samples"),
    ],
)
def test_bad_input_is_one_line_and_exit_2_before_weights_load(
    tiny_folder, tmp_path, monkeypatch, capsys, flags, message
):
    monkeypatch.setattr(Subject, "engine", property(lambda _: pytest.fail("weights were loaded")))
    assert main(["run", str(tiny_folder), "--out", str(tmp_path / "run"), *flags.split()]) == 2
    out, err = capsys.readouterr()
    assert message in err and err.count("\n") == 1 and not out
    assert not (tmp_path / "run").exists()


def test_an_unwritable_or_foreign_folder_is_refused(tiny_folder, tmp_path, capsys):
    (tmp_path / "config.yaml").write_text("mine")
    for out, message in (
        (tmp_path / "config.yaml" / "run", "cannot write"),
        (tmp_path, "would be overwritten"),
    ):
        assert main(["run", str(tiny_folder), "--preset", "quick", "--concepts", "dust", "--out", str(out)]) == 2
        assert message in capsys.readouterr().err
    assert (tmp_path / "config.yaml").read_text() == "mine"


def test_a_run_folder_given_as_the_model_is_named(tiny_run, capsys):
    assert main(["run", str(tiny_run.folder)]) == 2
    assert f"--config {tiny_run.folder}/config.yaml" in capsys.readouterr().err


def test_ctrl_c_says_how_to_resume(monkeypatch, capsys):
    monkeypatch.setattr("whitebear.commands.run.run", lambda *_, **__: signal.raise_signal(signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        assert main(["run", "org/model"]) == 130
    finally:
        signal.signal(signal.SIGINT, previous)
    assert "repeat the command to resume" in capsys.readouterr().err


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from whitebear.cli import main; main(['run', '--help']); assert not {'torch', 'numpy'} &"
        " set(sys.modules)"
    )
    assert (
        "--confirm-from"
        in subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout
    )


def test_check_shows_the_self_check_the_span_the_steering_and_the_cost(tiny_folder, capsys):
    assert main(["check", str(tiny_folder), "--preset", "quick", "--experiments", "injected-thoughts,prefill"]) == 0
    out = " ".join(capsys.readouterr().out.split())
    for expected in (
        "ok fast: cached equals uncached",
        "starts now. ⟦ Trial 1:",
        "the reply⟧",
        "nats added",
        "in all 1,",
    ):
        assert expected in out


def test_ask_can_patch_and_read_components(tiny_folder, capsys):
    def asked(**patches):
        found = whitebear.ask(
            tiny_folder, "Read <<inject>>this<</inject>> line.", "dust", 1, 8, max_tokens=2, **patches
        )
        return np.log(found.yes_no)

    plain, reset = asked(), asked(reset="attention2, attention3")
    assert reset[0] == pytest.approx(plain[1], abs=1e-4) and plain[0] != pytest.approx(plain[1], abs=1e-2)
    assert all(asked(**each)[0] != pytest.approx(plain[0], abs=1e-3) for each in ({"zero": "3.1"}, {"project": 2}))
    line = ["ask", str(tiny_folder), "Hello", "--concept", "dust", "--max-tokens", "2"]
    assert main([*line, "--lens", "--attention", "3.1", "--reset", "mlp3"]) == 0
    assert re.search(r"probability at layer.*head 3.1 +100% +100%", capsys.readouterr().out, re.S)
    assert main([*line, "--zero", "3.9"]) == main([*line, "--reset", "neuron 4"]) == 2


def test_ask_shows_both_replies_and_keeps_text_as_text(tiny_folder, capsys):
    assert (
        main(
            [
                "ask",
                str(tiny_folder),
                "[red]Hi <<inject>>you<</inject>>",
                "--concept",
                "dust",
                "--layer",
                "1",
                "--strength",
                "-3",
            ]
        )
        == 0
    )
    out = " ".join(capsys.readouterr().out.split())
    assert "[red]Hi⟦ you⟧" in out and "dust at layer 1, strength -3" in out and "nothing injected" in out


def test_a_real_model_end_to_end(tmp_path, capsys):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    flags = (
        "--preset quick --experiments injected-thoughts --arms concept,none --concepts bread,oceans,snow"
        " --layers 85% --strengths 2"
    )
    assert (
        main(
            [
                "run",
                name,
                "--out",
                str(tmp_path),
                *flags.split(),
                "--controls=3",
                "--max-tokens=24",
                "--dtype=float32",
            ]
        )
        == 0
    )
    assert "names: inconclusive" in capsys.readouterr().out
    assert [finding["claim"] for finding in json.loads((tmp_path / "findings.json").read_text())] == [
        "notices",
        "names",
        "not-from-text",
        "beats-guessing",
    ]
    table = Run(tmp_path).to_pandas()
    injected = table[(table.experiment == "injected-thoughts") & (table.arm == "concept")]
    assert injected.names_concept.all(), "late in the model, a vector writes its own word"
    row = injected.iloc[0].to_dict() | {"layer": 25}
    model, vectors = (
        transformers.AutoModelForCausalLM.from_pretrained(name, dtype="float32"),
        load_file(tmp_path / "vectors.safetensors"),
    )
    assert replay.exported_logprob(model, row, vectors) == pytest.approx(row["reply_logprob"], abs=1e-3)

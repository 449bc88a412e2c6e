"""A run graded again by a real llama.cpp server on loopback, through to its report."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from urllib.request import urlopen

import gguf
import numpy as np
import planted
import pytest
import tiny

import whitebear
from whitebear.cli import main
from whitebear.grading import measuring

WIDTH = 32
MATRICES = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")


def write_judge(path):
    """A model that closes every text at once, and otherwise takes the likeliest start that the schema allows."""
    bpe = json.loads(tiny.tokenizer().backend_tokenizer.to_str())["model"]
    tokens = sorted(bpe["vocab"], key=bpe["vocab"].get)
    file = gguf.GGUFWriter(path, "llama")
    sizes = {"context_length": 8192, "embedding_length": WIDTH, "feed_forward_length": WIDTH, "block_count": 1}
    for name, size in (sizes | {"attention.head_count": 1}).items():
        file.add_uint32(f"llama.{name}", size)
    file.add_layer_norm_rms_eps(1e-5)
    file.add_tokenizer_model("gpt2")
    file.add_tokenizer_pre("gpt-2")
    file.add_token_list(tokens)
    file.add_token_types([gguf.TokenType.CONTROL if id < 3 else gguf.TokenType.NORMAL for id in range(len(tokens))])
    file.add_token_merges([" ".join(pair) for pair in bpe["merges"]])
    file.add_bos_token_id(0)
    file.add_eos_token_id(2)

    head = np.zeros((len(tokens), WIDTH))
    for rank, token in enumerate(["t", "a", ",", "}", '"', "<|end|>"], 1):
        head[tokens.index(token)] = rank
    tensors = {"token_embd": np.ones_like(head), "output": head}
    tensors |= {name: np.ones(WIDTH) for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm")}
    tensors |= {f"blk.0.{name}": np.zeros((WIDTH, WIDTH)) for name in MATRICES}
    for name, tensor in tensors.items():
        file.add_tensor(f"{name}.weight", tensor.astype(np.float32))
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()
    return path


@pytest.fixture
def address(tmp_path):
    if not shutil.which("llama-server"):
        pytest.skip("no llama-server on PATH")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = {"model": write_judge(tmp_path / "judge.gguf"), "host": "127.0.0.1", "port": port, "threads": 1}
    command = ["llama-server", "--offline", *(str(x) for name, value in flags.items() for x in (f"--{name}", value))]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/health"):
                    break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def test_its_grades_reach_the_report_and_a_judge_that_always_says_yes_supports_nothing(address, tmp_path, monkeypatch):
    monkeypatch.setattr(measuring, "QUOTAS", dict.fromkeys(measuring.QUOTAS, 4))
    settings = {"cells": {"injected-thoughts": [2, 4]}, "arms": "concept,none", "controls": 8, "budget": 1}
    before = planted.run(tmp_path / "run", planted.Nature(), **settings)
    assert main(["grade", str(before.folder), "--judge", "openai/tiny", "--judge-base-url", address]) == 0

    run = whitebear.Run(before.folder)
    replies = run.to_pandas().query("current and rubric == 'detection'")
    assert run.grader.startswith("openai/tiny@") and len(replies) > 8 and replies.affirms.all()
    assert run.accuracy.errors["success"].recall.of and "supported" not in {each.verdict for each in run.findings}
    assert f"{run.grader} against {before.grader}" in (run.folder / "report.html").read_text("utf-8")

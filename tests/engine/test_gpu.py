"""The engine on a CUDA GPU, against the plain replay on the CPU. Skipped where there is none."""

import copy

import families
import pytest
import tiny
import torch

import whitebear
from whitebear.conversation import conversation
from whitebear.engine.subject import Subject
from whitebear.records import Injection, Job, Reply, Trial
from whitebear.settings import ModelSettings
from whitebear.store.database import Store

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@families.each
def test_a_mixed_batch_equals_the_replay_on_the_cpu(family, changes, path):
    network = families.model(family, **changes)
    tested = families.subject(copy.deepcopy(network).cuda())
    assert (tested.info.device, tested.engine.path.name) == ("cuda:0", path)
    assert families.worst_error(tested, network) < 1e-3


@families.each
def test_bfloat16_keeps_the_path_and_replays_within_its_precision(family, changes, path):
    network = families.model(family, **changes | {"initializer_range": 0.05}).to("cuda", torch.bfloat16)
    tested = families.subject(network)
    assert tested.engine.path.name == path
    assert families.worst_error(tested, network) < 0.25


@pytest.mark.parametrize(("family", "path"), [("llama", "fast"), ("qwen2_moe", "general")])
@pytest.mark.parametrize("offloaded", [True, False])
def test_a_model_on_two_devices_equals_the_whole_one(family, path, offloaded):
    """Unless they are `offloaded`, the CPU's blocks also run there, as a second GPU's would."""
    from accelerate import dispatch_model

    whole = families.model(family)
    places = dict.fromkeys(["model.embed_tokens", "model.rotary_emb", "model.layers.0", "model.layers.1"], 0)
    places |= dict.fromkeys(["model.layers.2", "model.layers.3", "model.norm", "lm_head"], "cpu")
    spread = dispatch_model(copy.deepcopy(whole), places, main_device=None if offloaded else "cpu")
    assert spread.lm_head.weight.device.type == ("meta" if offloaded else "cpu")
    tested = families.subject(spread)
    assert tested.engine.path.name == path
    assert families.worst_error(tested, whole) < 1e-3


def test_a_run_gives_the_replies_of_the_cpu(tiny_folder, tmp_path):
    def replies(device):
        settings = {"concepts": "dust,snow,milk", "layers": "0,2", "strengths": "2,8", "max_tokens": 8}
        whitebear.run(tiny_folder, out=tmp_path / device, preset="quick", device=device, quiet=True, **settings)
        with Store(tmp_path / device) as store:
            return {row["id"]: row["reply_ids"] for row in store.rows() if "reply_ids" in row}

    assert replies("cuda") == replies("cpu") != {}


def test_running_out_of_memory_shrinks_the_batch(tiny_folder):
    engine = Subject(ModelSettings(model=str(tiny_folder))).engine
    asked = conversation("<<inject>>" + "The ferry left the harbour. " * 20)
    jobs = [Job(str(i), Trial("arm", None, asked, Reply(2), (Injection("a", 1, i / 100),))) for i in range(400)]
    vectors = families.vectors(tiny.model())
    expected, whole = [result.reply_ids for result in engine.results(jobs, vectors)], list(engine.batches(jobs))
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 2**26) / torch.cuda.mem_get_info()[1])
    try:
        batches = list(engine.run(jobs, vectors))
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    found = {job.id: result.reply_ids for batch in batches for job, result in batch}
    assert len(batches) > len(whole) and [found[job.id] for job in jobs] == expected

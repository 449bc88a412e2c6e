"""A real Ray on loopback. It is told of two GPUs, so that reserving them runs; the models are on the CPU."""

import ipaddress
import json
import os
import signal
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import families
import psutil
import pytest
import tiny
import torch

import whitebear
from whitebear.engine.ray.cluster import connect, places
from whitebear.engine.subject import Subject
from whitebear.errors import InputError, WhitebearError
from whitebear.records import Job
from whitebear.settings import ModelSettings
from whitebear.store.database import Store

JOBS = families.jobs(4)


@pytest.fixture(scope="module")
def ray():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_worker_niceness", "0")  # or they starve on a busy machine
        patch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        patch.setenv("RAY_AUTH_MODE", "token")
        patch.setenv("RAY_AUTH_TOKEN", os.urandom(16).hex())
        with pytest.MonkeyPatch.context() as hardware:
            hardware.setattr(torch.cuda, "device_count", lambda: 2)
            running = connect(None)
        yield running
        running.shutdown()


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("workers") / "batches.jsonl"


@pytest.fixture(scope="module")
def engines(ray, tiny_folder, log):
    driver = os.getpid()

    class Mortal(Subject):
        """Notes each batch that it starts. It is killed in mid-batch the first N times it meets the job `kill N`."""

        def __init__(self, settings):
            super().__init__(settings if os.getpid() == driver else settings.model_copy(update={"device": "cpu"}))

        def _load(self):
            assert os.getpid() != driver
            return super()._load()

        @property
        def engine(self):
            if "made" not in vars(self):
                self.made = Subject.engine.func(self)
                if os.getpid() != driver:
                    run = self.made.run
                    self.made.run = lambda jobs, vectors, _: run(jobs, vectors, self.noted(jobs))
            return self.made

        def noted(self, jobs):
            ids = [job.id for job in jobs]
            with log.open("a") as file:
                file.write(json.dumps([os.getpid(), ids]) + "\n")
            for id in ids:
                if id.startswith("kill") and log.read_text().count(id) <= int(id[-1]):
                    return lambda *_: os.kill(os.getpid(), signal.SIGKILL)
            return None

    pool = Mortal(ModelSettings(model=str(tiny_folder), workers=2)).engine
    alone = Subject(ModelSettings(model=str(tiny_folder), device="cpu")).engine
    assert pool.budget == alone.budget
    pool.budget = alone.budget = replace(alone.budget, rows=4)
    return pool, alone


def comparable(engine, jobs):
    """Each batch's ids and replies, and apart from them its numbers."""
    batches = list(engine.run(jobs, families.vectors(tiny.model())))
    results = [result for batch in batches for _, result in batch]
    numbers = [x for r in results for x in (r.reply_logprob or 0, r.kl or 0, *(r.answers or ()))]
    numbers += [x for r in results for array in r.arrays.values() for x in array.ravel()]
    return [[(job.id, r.prompt, r.reply_ids, r.reply) for job, r in batch] for batch in batches], numbers


def test_workers_patch_as_one_process_does(engines):
    assert engines[0].has_components
    assert_same(engines, families.patched_jobs())


def assert_same(engines, jobs):
    (spread, numbers), (alone, expected) = (comparable(engine, jobs) for engine in engines)
    assert spread == alone
    assert numbers == pytest.approx(expected, abs=1e-4)


def started(log):
    return [json.loads(line) for line in log.read_text().splitlines()]


def test_workers_give_the_batches_of_one_process_in_its_order(engines, log, ray):
    log.write_text("")
    assert_same(engines, JOBS)
    assert len({pid for pid, _ in started(log)}) == 2
    assert len(started(log)) == len(list(engines[1].batches(JOBS)))
    assert engines[0].path.name == "fast"
    assert not ray.available_resources().get("GPU")


def test_ray_is_on_loopback_and_has_no_dashboard(engines):
    processes = psutil.Process().children(recursive=True)
    ends = [end for p in processes for c in p.net_connections() for end in (c.laddr, c.raddr) if end]
    assert ends
    assert all(ipaddress.ip_address(end.ip.removeprefix("::ffff:")).is_loopback for end in ends)
    assert not any(part.endswith("dashboard.py") for p in processes for part in p.cmdline())


def test_a_workers_error_is_the_drivers(engines):
    vectors = {name: vector * float("inf") for name, vector in families.vectors(tiny.model()).items()}
    with pytest.raises(WhitebearError, match=r"^the model gave values that are not finite"):
        engines[0].results(JOBS[1:2], vectors)


def test_a_run_started_one_way_resumes_the_other(ray, tiny_folder, tmp_path):
    settings = {
        "experiments": "localization",
        "preset": "quick",
        "layers": 1,
        "strengths": 2,
        "device": "cpu",
    }
    flags = [text for name, value in settings.items() for text in (f"--{name}", str(value))]
    flags += [
        "--ray-address",
        ray.get_runtime_context().gcs_address,
        "--workers",
        "1",
        "--concepts",
        "snow,milk",
    ]

    def run(out, **more):
        whitebear.run(tiny_folder, out=tmp_path / out, concepts="snow,milk", quiet=True, **settings | more)

    def trials(out):
        with Store(tmp_path / out) as store:
            return {row["id"]: [*(row.get("answers") or ()), row.get("kl") or 0] for row in store.rows()}

    for out in ("mixed", "alone"):
        run(out)
    begun = trials("mixed")
    flags[flags.index("--strengths") + 1] = "2,4"
    command = [sys.executable, "-m", "whitebear", "run", tiny_folder, "--out", tmp_path / "mixed", *flags]
    subprocess.run(command, check=True)
    extended = trials("mixed")
    run("alone", strengths="2,4")
    for out in ("mixed", "alone"):
        run(out, strengths="2,4,8")
    mixed, alone = trials("mixed"), trials("alone")
    assert len(begun) < len(extended) < len(mixed)
    assert list(mixed) == list(alone)
    assert all(mixed[id] == pytest.approx(alone[id], abs=1e-4) for id in alone)


def test_a_killed_workers_batch_is_done_again_once(engines, log):
    log.write_text("")
    assert_same(engines, [*JOBS, Job("kill 1", JOBS[1].trial)])
    tries = Counter(tuple(ids) for _, ids in started(log))
    assert all(count == 1 + ("kill 1" in ids) for ids, count in tries.items())
    with pytest.raises(WhitebearError, match="second worker died on the same batch"):
        engines[0].results([Job("kill 9", JOBS[0].trial)], {})
    assert log.read_text().count("kill 9") == 2


@pytest.mark.parametrize(
    ("gpus", "workers", "device", "expected"),
    [
        ([8, 8], None, "auto", (16, {"num_cpus": 0, "num_gpus": 1})),
        ([8, 8], 4, "auto", (4, {"num_cpus": 0, "num_gpus": 4})),
        ([8, 8], 3, "auto", (3, {"num_cpus": 0, "num_gpus": 4})),
        ([0, 4], 1, "cuda", (1, {"num_cpus": 0, "num_gpus": 4})),
        ([8, 8], 4, "cpu", (4, {"num_cpus": 8})),
        ([0, 0], None, "auto", (2, {"num_cpus": 16})),
    ],
)
def test_each_worker_gets_an_equal_share_of_one_node(gpus, workers, device, expected):
    assert places([{"CPU": 16, "GPU": count} for count in gpus], workers, device) == expected


def test_more_workers_than_gpus_are_refused():
    with pytest.raises(InputError, match="3 workers need a GPU each, but Ray has 2"):
        places([{"CPU": 16, "GPU": 2}], 3, "auto")


def test_the_working_directory_stays_here_and_rays_private_modules_may_move(monkeypatch):
    """With a mock of Ray, which has none of them."""
    seen = []
    mock = SimpleNamespace(
        is_initialized=lambda: False, init=lambda *_, **__: seen.append(dict(os.environ)), __version__="9"
    )
    for name in [name for name in sys.modules if name.startswith("ray.")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "ray", mock)
    monkeypatch.setattr(os, "environ", {})
    with pytest.raises(WhitebearError, match="pass --ray-address auto"):
        connect(None)
    assert connect("127.0.0.1:1") is mock and len(seen) == 1 and seen[0]["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] == "0"

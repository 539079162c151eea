"""The traffic files that `watch` writes, and their replay."""

import re

import pytest
from reports import ncclstress
from simulating import NEEDS_SIMULATOR, simulate
from watching import JOBS, NEEDS_TORCH, PLANTED, watch_job

NCCL_TYPE_BYTES = [1, 1, 4, 4, 8, 8, 2, 4, 8, 2]


def recorded_file(run, folder):
    [path] = folder.glob("watch/*/job.traffic")
    assert f"ncclstress --traffic {path}" in run.stderr
    return path


def lines_of(path):
    return [line for line in path.read_text().splitlines() if line and not line.startswith("#")]


def calls_of_rank(point, rank):
    """The workload, the size and the group of each call in a step."""
    step = point["traffic"]
    calls = [step["calls"][index] for index in step["order"]]
    return [
        (call["workload"], call["message"]["bytes"], group)
        for call in calls
        for group in point["group_sets"][call["group_set"]]["groups"]
        if rank in group
    ]


@NEEDS_SIMULATOR
def test_a_job_with_several_groups_replays_with_the_calls_of_each_rank(bare, tmp_path):
    path = recorded_file(
        watch_job(tmp_path, "simulated", [PLANTED, "none", 0], kill=False), tmp_path
    )
    assert "The record holds it 14 times" in path.read_text()
    replay = simulate(bare, "hgx-h100", "--traffic", path)
    assert replay.status == 0, replay.stdout
    for rank in range(4):
        assert calls_of_rank(replay.records[0]["plan"][0]["points"][0], rank) == [
            ("all_reduce", 256, [rank & ~1, rank | 1]),
            ("all_gather", 2048, [rank % 2, rank % 2 + 2]),
            ("all_reduce", 262144, [0, 1, 2, 3]),
            ("all_reduce", 32, [0, 1, 2, 3]),
        ]


@NEEDS_SIMULATOR
def test_a_pipeline_replays_on_cpu_ranks(cpu, tmp_path):
    run = watch_job(tmp_path, "simulated", [PLANTED, "pipeline", 0], kill=False)
    path = recorded_file(run, tmp_path)
    sends = [line.partition("float32 ")[2] for line in lines_of(path) if line.startswith("send")]
    assert sends == ["from=0 to=1", "from=1 to=0", "from=2 to=3", "from=3 to=2"]
    assert cpu("--traffic", path).status == 0


@NEEDS_SIMULATOR
def test_explain_joins_the_folders_of_several_hosts(tmp_path):
    path = recorded_file(
        watch_job(tmp_path, "simulated", [PLANTED, "none", 0], kill=False), tmp_path
    )
    (tmp_path / "other").mkdir()
    for ring in sorted(path.parent.glob("*.calls"))[:2]:
        ring.rename(tmp_path / "other" / ring.name)
    out = tmp_path / "joined.traffic"
    half = ncclstress("explain", tmp_path / "watch", "--write-traffic", out)
    assert (half.returncode, out.exists()) == (2, False)
    assert "Give the folders of all hosts" in half.stderr
    whole = ncclstress("explain", tmp_path / "other", tmp_path / "watch", "--write-traffic", out)
    assert (whole.returncode, out.read_text()) == (0, path.read_text())


@NEEDS_SIMULATOR
def test_watch_says_why_a_job_of_one_rank_gives_no_file(tmp_path):
    job = tmp_path / "alone.py"
    job.write_text(
        "import torch\nimport torch.distributed as dist\ntorch.cuda.set_device(0)\n"
        "dist.init_process_group('nccl')\ndist.all_reduce(torch.ones(8, device='cuda'))\n"
    )
    run = watch_job(tmp_path, "simulated", [job], size=1, kill=False)
    assert run.status == 0 and not list(tmp_path.glob("watch/*/job.traffic"))
    assert "no traffic to replay, because no call between two ranks" in run.stderr


def logged_calls(text, ranks):
    """The workload and the size of each call in NCCL's own log."""
    names = {"AllReduce": "all_reduce", "AllGather": "all_gather", "Broadcast": "broadcast"}
    names |= {"ReduceScatter": "reduce_scatter"}
    parts = ("AllGather", "ReduceScatter")
    pattern = r"INFO (\w+): opCount \w+ .* count (\d+) datatype (\d+)"
    return [
        (names[name], int(count) * NCCL_TYPE_BYTES[int(kind)] * (ranks if name in parts else 1))
        for name, count, kind in re.findall(pattern, text)
    ]


def is_within(part, whole):
    return any(whole[at : at + len(part)] == part for at in range(len(whole)))


@NEEDS_TORCH
@pytest.mark.parametrize("model", ["ddp", "fsdp"])
def test_real_training_replays_with_the_calls_that_nccl_logged(gpu, tmp_path, model):
    log = {"NCCL_DEBUG": "INFO", "NCCL_DEBUG_SUBSYS": "COLL"}
    log |= {"NCCL_DEBUG_FILE": str(tmp_path / "nccl.%p")}
    run = watch_job(tmp_path, "torch", [JOBS / "models.py", model], size=2, kill=False, env=log)
    path = recorded_file(run, tmp_path)
    print(path.read_text())
    replay = gpu("--traffic", path)
    assert replay.status == 0, replay.stdout
    step = [call[:2] for call in calls_of_rank(replay.records[0]["plan"][0]["points"][0], 0)]
    logs = [logged_calls(file.read_text(), 2) for file in tmp_path.glob("nccl.[0-9]*")]
    # The job makes twelve steps, of which DDP's first two have other calls too.
    assert [is_within(step * 10, calls) for calls in logs if calls] == [True, True]
    assert not any(is_within(step * 14, calls) for calls in logs)


@NEEDS_SIMULATOR
def test_the_broadcasts_at_the_start_are_not_taken_for_the_step(tmp_path):
    run = watch_job(tmp_path, "simulated", [JOBS / "short_job.py"], kill=False)
    calls = lines_of(recorded_file(run, tmp_path))[1:]
    assert calls == ["all_reduce all 1048576 float32", "all_reduce all 4096 float32"]

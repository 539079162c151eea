"""`watch` names the rank, the kind and the line of a planted fault, and leaves healthy jobs be."""

import json
import random

import pytest
from test_explain import explain
from watching import (
    JOBS,
    NEEDS_SIMULATOR,
    NEEDS_TORCH,
    PLANTED,
    SIMULATED,
    STALL_S,
    TORCH,
    diagnosis,
    planted_line,
    stalls_reported,
    watch_job,
)

CAUSES = {
    "skips-pair": "collective-skipped",
    "skips-column": "collective-skipped",
    "skips-gradients": "collective-skipped",
    "skips-loss": "collective-skipped",
    "broadcasts": "collective-mismatch",
    "smaller-tensor": "collective-mismatch",
    "extra-call": "collective-mismatch",
    "swaps-groups": "wait-cycle",
    "receives-first": "wait-cycle",
    "sleeps": "rank-busy",
    "sleeps-at-first": "rank-busy",
    "spins": "rank-busy",
    "holds-the-gil": "rank-busy",
    "stops": "rank-stopped",
    "exits": "rank-dead",
    "never-joins": "rank-not-started",
}


def assert_diagnosed(folder, kind, behaviour, size=4, **keywords):
    rank = random.Random(behaviour).randrange(size)
    if behaviour == "receives-first":
        rank -= rank % 2  # The odd ranks always receive first.
    run = watch_job(folder, kind, [PLANTED, behaviour, rank], size, **keywords)
    expected = (CAUSES[behaviour], [rank], planted_line(behaviour))
    assert diagnosis(run) == expected, run.stderr
    first = json.loads(explain("--json", folder / "watch").stdout.splitlines()[0])
    assert (first["cause"], first["ranks"], first["source"]) == expected
    return run


@pytest.mark.parametrize("kind", [SIMULATED, TORCH])
@pytest.mark.parametrize("behaviour", CAUSES)
def test_a_planted_fault_is_named(tmp_path, kind, behaviour):
    assert_diagnosed(tmp_path, kind, behaviour)


@pytest.mark.parametrize("kind", [SIMULATED, TORCH])
@pytest.mark.parametrize("behaviour", ["skips-pair", "smaller-tensor", "sleeps"])
def test_it_is_named_among_many_ranks(tmp_path, kind, behaviour):
    assert_diagnosed(tmp_path, kind, behaviour, size=16 if kind == "torch" else 8)


@NEEDS_SIMULATOR
@pytest.mark.parametrize("version", ["2.23.4", "2.24.3", "2.26.2", "2.27.5", "2.28.9"])
def test_every_version_of_the_plugin_interface_works(tmp_path, version):
    assert_diagnosed(tmp_path, "simulated", "skips-loss", machine=["--nccl-version", version])


@NEEDS_SIMULATOR
def test_another_type_that_hangs(tmp_path):
    run = watch_job(tmp_path, "simulated", [PLANTED, "other-type", 1])
    assert diagnosis(run) == ("collective-mismatch", [1], planted_line("other-type"))


@pytest.mark.parametrize("kind", [SIMULATED, TORCH])
def test_another_type_that_nccl_does_not_notice(tmp_path, kind):
    run = watch_job(tmp_path, kind, [PLANTED, "integers", 2])
    found = run.finding("collective-mismatch")
    assert (run.status, found["ranks"], found["source"]) == (0, [2], planted_line("integers"))
    assert explain(tmp_path / "watch").returncode == 1


@pytest.mark.parametrize("kind", [SIMULATED, TORCH])
def test_a_rank_that_was_never_started(tmp_path, kind):
    run = watch_job(tmp_path, kind, [PLANTED, "healthy", 0], ranks=[0, 1, 3])
    assert diagnosis(run) == ("rank-not-started", [2], None)


@NEEDS_SIMULATOR
def test_a_hang_of_the_machine_is_handed_to_the_doctor(tmp_path):
    run = watch_job(tmp_path, "simulated", [PLANTED, "healthy", 0], machine=["--fault=p2p-hang"])
    assert diagnosis(run)[:2] == ("stuck-in-collective", [])
    assert "ncclstress doctor" in run.stderr and "hgx-h100 is simulated" in run.stderr


@NEEDS_TORCH
def test_a_call_that_the_gpu_never_runs_blames_no_rank(tmp_path):
    run = watch_job(tmp_path, "torch", [PLANTED, "stuck-gpu", 1])
    assert diagnosis(run) == ("stuck-in-collective", [], planted_line("stuck-gpu"))


@NEEDS_SIMULATOR
def test_the_diagnosis_shows_both_calls_the_waits_and_the_stacks(tmp_path):
    text = assert_diagnosed(tmp_path, "simulated", "smaller-tensor").stderr
    assert f"called all_reduce of 1024 float32 at {planted_line('smaller-tensor')}" in text
    assert f"called all_reduce of 65536 float32 at {planted_line('skips-gradients')}" in text
    assert "wait in call 13 of group" in text
    assert "the Python stack of ranks 0-3:" in text


def assert_left_alone(run, ranks=4):
    assert (run.status, run.stdout.count("done")) == (0, ranks), run.stderr
    assert [finding for finding in run.records if finding["severity"] == "fault"] == []


@pytest.mark.parametrize("kind", [SIMULATED, TORCH])
@pytest.mark.parametrize("behaviour", ["healthy", "uneven", "pipeline", "evaluates"])
def test_a_healthy_job_is_left_alone(tmp_path, kind, behaviour):
    run = watch_job(tmp_path, kind, [PLANTED, behaviour, 0, 0.2], kill=False)
    assert_left_alone(run)
    assert behaviour != "uneven" or "late-rank" not in run.causes
    assert explain(tmp_path / "watch").returncode == 0


@NEEDS_TORCH
@pytest.mark.parametrize("model", ["ddp", "fsdp", "experts"])
def test_real_training_is_left_alone(tmp_path, model):
    assert_left_alone(watch_job(tmp_path, "torch", [JOBS / "models.py", model], kill=False))


@pytest.mark.parametrize("kind", [SIMULATED, TORCH])
@pytest.mark.parametrize(
    ("behaviour", "cause", "ranks"),
    [("checkpoint", "rank-busy", [2]), ("all-checkpoint", "job-idle", [])],
)
def test_a_long_checkpoint_stalls_and_resumes(tmp_path, kind, behaviour, cause, ranks):
    run = watch_job(tmp_path, kind, [PLANTED, behaviour, 2, STALL_S + 3], kill=False)
    assert_left_alone(run)
    assert [(each["cause"], each["ranks"]) for each in run.records][-2:] == [
        (cause, ranks),
        ("job-resumed", []),
    ]
    assert stalls_reported(run) == run.causes.count("job-resumed")
    assert explain(tmp_path / "watch").returncode == 0


@pytest.mark.parametrize("kind", [SIMULATED, TORCH])
def test_a_rank_that_is_always_late_is_named(tmp_path, kind):
    run = watch_job(tmp_path, kind, [PLANTED, "late", 3, 0.3], kill=False)
    assert_left_alone(run)
    assert run.finding("late-rank")["ranks"] == [3]


@NEEDS_SIMULATOR
def test_the_output_of_a_job_that_fails_is_explained(tmp_path):
    run = watch_job(tmp_path, "simulated", [PLANTED, "raises", 1], kill=False)
    assert (run.status, run.causes[0]) == (1, "application-error")
    assert run.stderr.count("ValueError: the batch is empty") >= 2

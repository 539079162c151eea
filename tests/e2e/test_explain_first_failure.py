"""How `ncclstress explain` orders the failures of a log, and whom it blames."""

import subprocess
import sys

import pytest
from test_explain import LOG_FORMS, VARIATIONS, each_line, findings_of
from test_explain_files import explained, in_every_order
from tool import BIN, BOUND_S, ROOT

STEPS = "".join(f"step {step} loss 0.5\n" for step in range(1, 30))
NO_MEMORY = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB."
ILLEGAL_ACCESS = "RuntimeError: CUDA error: an illegal memory access was encountered"
RETRIES_EXCEEDED = "NCCL WARN NET/IB : Got completion with error 12, opcode 0, vendor err 129"
FORMS = {
    "crlf": LOG_FORMS["crlf"],
    "colour": LOG_FORMS["colour"],
    "kubernetes": each_line(b"[pod/job-0] 2025-03-01T10:00:00.1Z %s\n"),
    "torchrun": each_line(b"[default3]:%s\n"),
    "mpirun": each_line(b"[1,3]<stderr>:%s\n"),
    "srun": each_line(b" 3: %s\n"),
    "pdsh": each_line(b"node-3: %s\n"),
    "ray": each_line(b"\x1b[36m(Worker pid=80, ip=192.0.2.3)\x1b[0m %s\n"),
}
STAMPS = {
    "logging": "2025-03-09 {},120",
    "iso": "2025-03-09T{}Z",
    "transformers": "03/09/2025 {}",
    "vllm": "ERROR 03-09 {}",
    "torchrun": "E0309 {}.120000",
    "c10": "[E309 {}.120000000",
    "syslog": "Mar  9 {}",
}


def traceback(exception, prefix="", source=("/srv/data.py", 58)):
    lines = [
        "Traceback (most recent call last):",
        '  File "/srv/fit.py", line 131, in <module>',
        "    main()",
        f'  File "{source[0]}", line {source[1]}, in load',
        "    return table[key]",
        '  File "/venv/lib/python3.11/site-packages/tables/core.py", line 7, in __getitem__',
        "    raise KeyError(key)",
        exception,
    ]
    return "".join(f"{prefix}{line}\n" for line in lines)


def timeout(rank, operation="ALLREDUCE", stamp="E"):
    return (
        f"[rank{rank}]:[{stamp} ProcessGroupNCCL.cpp:616] [Rank {rank}] Watchdog caught collective "
        f"operation timeout: WorkNCCL(SeqNum=9, OpType={operation}, NumelIn=8, NumelOut=8)\n"
    )


def first_exit(rank, code):
    return (
        f"failed (exitcode: {code}) local_rank: 1 (pid: 80) of binary: python\n"
        "Root Cause (first observed failure):\n"
        f"  rank      : {rank} (local_rank: 1)\n"
        f"  exitcode  : {code} (pid: 80)\n"
    )


def root_of(log):
    return findings_of(log.encode())[0]


def blame_of(log):
    root = root_of(log)
    return root["cause"], root.get("ranks", []), root.get("source")


@pytest.mark.parametrize("form", FORMS)
def test_prefixes_colours_and_line_ends_change_no_cause(form):
    causes = [findings_of(FORMS[form](log.encode()))[0]["cause"] for _, _, log in VARIATIONS]
    assert [v[1] for v, cause in zip(VARIATIONS, causes, strict=True) if v[0] != cause] == []


def test_an_exception_is_quoted_with_its_rank_and_the_users_line():
    log = STEPS + traceback("KeyError: 'label'", "[rank2]: ") + timeout(0) + timeout(1)
    assert blame_of(log) == ("application-error", [2], "/srv/data.py:58")
    root = root_of(log)
    assert "KeyError on rank 2" in root["fix"]
    assert root["evidence"][1] == "[rank2]: KeyError: 'label'"
    assert root["evidence"][-1].endswith("(a consequence)")


def test_tracebacks_that_are_mixed_line_by_line_are_told_apart():
    own = traceback("KeyError: 'label'", "[rank3]: ").splitlines()
    lost = traceback("RuntimeError: Connection reset by peer", "[rank0]: ", ("/srv/sync.py", 4))
    log = "".join(f"{a}\n{b}\n" for a, b in zip(lost.splitlines(), own, strict=True))
    assert blame_of(log) == ("application-error", [3], "/srv/data.py:58")


def test_every_rank_with_the_fault_is_named_in_ascending_order():
    log = "".join(traceback(NO_MEMORY, f"[rank{rank}]: ") for rank in (12, 3, 7)) + timeout(0)
    assert blame_of(log) == ("gpu-out-of-memory", [3, 7, 12], "/srv/data.py:58")


@pytest.mark.parametrize(
    ("prefix", "ranks"),
    [("[1,5]<stderr>:", [5]), ("[default1]:[rank9]: ", [9]), ("[default1]:", []), ("4: ", [])],
)
def test_only_a_global_rank_is_given(prefix, ranks):
    assert blame_of(traceback("KeyError: 1", prefix))[:2] == ("application-error", ranks)


def test_the_launcher_gives_the_rank_that_the_lines_lack():
    assert blame_of(traceback("KeyError: 1") + first_exit(5, 1))[:2] == ("application-error", [5])
    assert blame_of(STEPS + first_exit(5, -9)) == ("job-killed", [5], None)


def test_nccl_gives_the_rank_of_a_process():
    log = (
        "oak:70:71 [1] NCCL INFO comm 0x1 rank 9 nranks 16 cudaDev 1 - Init COMPLETE\n"
        "oak:70:72 [1] NCCL INFO comm 0x2 rank 1 nranks 8 cudaDev 1 - Init START\n"
        "oak:70:72 [1] include/alloc.h:185 NCCL WARN Failed to CUDA calloc 10485760 bytes\n"
    )
    assert blame_of(log) == ("gpu-out-of-memory", [9], None)
    assert "rank 9 on oak" in root_of(log)["evidence"][0]


def test_the_rank_in_another_collective_is_named_only_against_a_majority():
    odd = timeout(2, "BROADCAST")
    assert blame_of(timeout(0) + timeout(1) + odd) == ("collective-mismatch", [2], None)
    assert blame_of(timeout(0) + odd) == ("collective-mismatch", [], None)


def test_the_only_rank_that_did_not_wait_is_the_slow_one():
    log = "a:1:9 [1] NCCL INFO comm 0x1 rank 1 nranks 3 cudaDev 1 - Init COMPLETE\n"
    log += "tokenizing shard 41 of 90\n" + timeout(1, "BARRIER") + timeout(2, "BARRIER")
    assert blame_of(log) == ("slow-rank-timeout", [0], None)


def test_a_rank_that_reports_a_lost_peer_is_not_at_fault():
    assert blame_of(f"[rank1]: {RETRIES_EXCEEDED}\n") == ("ib-unreachable", [], None)


@pytest.mark.parametrize("stamp", STAMPS.values(), ids=STAMPS)
def test_time_comes_before_the_place_in_a_file(tmp_path, stamp):
    first = f"{stamp.format('10:00:01')} {NO_MEMORY}\n"
    second = f"{stamp.format('10:00:09')} {ILLEGAL_ACCESS}\n"
    assert root_of(second + first)["cause"] == "gpu-out-of-memory"
    assert in_every_order(tmp_path, "start\n" * 9 + first, second) == (1, "gpu-out-of-memory")


def test_the_new_year_comes_after_the_old():
    log = f"E0101 00:00:02.000 {ILLEGAL_ACCESS}\nE1231 23:59:58.000 {NO_MEMORY}\n"
    assert root_of(log)["cause"] == "gpu-out-of-memory"


def test_a_signal_above_the_failure_that_caused_it(tmp_path):
    ended = "W0309 10:00:09.000000 7 api.py:704] Received 15 death signal, shutting down workers\n"
    failed = traceback("KeyError: 1", "[rank6]: ") + "E0309 10:00:05.000000 " + first_exit(6, 1)
    assert root_of(ended + failed)["cause"] == "application-error"
    assert in_every_order(tmp_path, ended, failed, timeout(0)) == (1, "application-error")


def test_a_network_error_above_the_time_limit_that_caused_it(tmp_path):
    lost = f"[2025-03-09 10:00:20] {RETRIES_EXCEEDED}\n"
    limit = "slurmstepd: error: *** JOB 1 ON a CANCELLED AT 2025-03-09T{} DUE TO TIME LIMIT ***\n"
    assert root_of(lost + limit.format("10:00:05"))["cause"] == "job-killed"
    assert in_every_order(tmp_path, lost, limit.format("10:00:05")) == (1, "job-killed")
    assert in_every_order(tmp_path, lost, limit.format("10:20:05")) == (1, "ib-unreachable")
    # The scheduler's clock may be in another zone than the job's.
    assert root_of(lost + limit.format("02:20:05"))["cause"] == "ib-unreachable"


def test_timeouts_above_an_exception_of_another_rank(tmp_path):
    own = traceback("KeyError: 1", "[rank2]: ")
    assert blame_of(timeout(0) + timeout(1) + own)[:2] == ("application-error", [2])
    assert in_every_order(tmp_path, timeout(0), timeout(1), own) == (1, "application-error")
    assert explained(*tmp_path.glob("*.log"))[1][0]["ranks"] == [2]


def test_an_exception_that_the_clock_puts_after_a_timeout_is_no_cause():
    own = traceback("AssertionError", "2025-03-09 10:00:30 [rank2]: ")
    assert root_of(own + timeout(0, stamp="E309 10:00:01.000"))["cause"] == "inconclusive"


def test_a_caught_exception_is_no_cause_if_the_job_goes_on_printing():
    caught = traceback("KeyError: 1").replace("<module>", "score")
    going_on = "loading a part of the model\n" * 12
    assert root_of(caught)["cause"] == "application-error"
    root = root_of(caught + going_on)
    assert (root["cause"], root["evidence"][1]) == ("inconclusive", "KeyError: 1")
    assert "exit status" in root["fix"]
    assert root_of(caught + going_on + timeout(1))["cause"] == "application-error"
    assert root_of(f"{NO_MEMORY}\n{STEPS}{caught}{going_on}")["cause"] == "inconclusive"


def test_the_end_of_one_stage_is_not_the_end_of_the_job():
    assert root_of(STEPS + "Training complete\n")["cause"] == "none"
    assert root_of(STEPS + "Training complete\n" + STEPS)["cause"] == "inconclusive"
    assert root_of("Finished training the vocabulary\nstep 1 loss 7.1\n")["cause"] == "inconclusive"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("*** JOB 1 ON a CANCELLED AT 2025-03-09T10:00:05 DUE TO TIME LIMIT ***", "time limit"),
        ("*** JOB 1 ON a CANCELLED AT 2025-03-09T10:00:05 DUE TO NODE FAILURE ***", "nodes failed"),
        ("Received 1 death signal, shutting down workers", "SIGHUP"),
        ("['python', 'fit.py'] exits with return code = -9", "SIGKILL"),
    ],
)
def test_a_killed_job_is_told_what_killed_it(line, words):
    root = root_of(STEPS + line)
    assert (root["cause"], words in root["evidence"][0]) == ("job-killed", True)


def test_wsl_is_mentioned_when_the_cause_is_unknown():
    root = root_of("Linux-5.15.1-microsoft-standard-WSL2\nNCCL WARN Cuda failure 999 'unknown'\n")
    assert (root["cause"], "WSL" in root["fix"]) == ("inconclusive", True)


def test_many_different_exceptions_do_not_hide_the_fatal_one():
    caught = "".join(f"Kind{number}Error: skipped\n" for number in range(5000))
    assert root_of(caught + traceback(NO_MEMORY) + caught)["cause"] == "gpu-out-of-memory"


def test_the_measuring_script_grades_each_answer(tmp_path):
    logs = {"a": NO_MEMORY, "b": STEPS, "c": ILLEGAL_ACCESS}
    for name, text in logs.items():
        (tmp_path / name).write_text(text)
    rows = "".join(f"{name}\tjob-killed|gpu-out-of-memory\tcomposed\n" for name in logs)
    (tmp_path / "labels.tsv").write_text("file\texpected\twhy\n" + rows)
    command = [sys.executable, ROOT / "scripts" / "measure_explain.py", "--bin", BIN, tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=BOUND_S, check=False)
    assert done.returncode == 1
    assert done.stdout.splitlines()[-3:] == [
        f"{grade}: 1 of 3 (33%)" for grade in ("right", "cannot tell", "confidently wrong")
    ]


def test_the_doctor_still_searches_after_an_assertion_that_wrong_data_may_cause(cpu):
    script = "import os; assert os.environ.get('NCCL_SHM_DISABLE') == '1'"
    run = cpu("doctor", "--", sys.executable, "-c", script)
    assert any("export NCCL_SHM_DISABLE=1" in finding["fix"] for finding in run.of_kind("finding"))


def test_a_timeout_is_not_explained_by_the_closing_of_the_communicator():
    closing = "a:1:9 [0] NCCL INFO [Service thread] Connection closed by localRank 0\n"
    assert root_of(timeout(1) + closing)["fix"].startswith("Find the rank that did not arrive")

"""One `watch` on each of two simulated hosts, which join to give one diagnosis."""

import json
import shlex
import sys

import pytest
from joining import flat
from simulating import NEEDS_SIMULATOR, SIMULATE
from test_explain import explain
from tool import BIN, BOUND_S, read_records
from watching import JOBS, PLANTED, STALL_S, free_port, job_environment, planted_line, start

pytestmark = NEEDS_SIMULATOR


def watch_on_hosts(folder, behaviour, culprit, *more, kill=True, tasks=2, ranks_of_b="2,3"):
    """Ranks 0 and 1 are on host a, and the rest on b. Returns the status and the output of each."""
    options = ["--stall", STALL_S, "--out", folder / "watch", "--join-timeout", "60s"]
    options += ["--kill-after", STALL_S + 4] if kill else []
    options += ["--join", f"127.0.0.1:{free_port()}", "--tasks", tasks]
    script = ""
    for task, (host, ranks) in enumerate([("a", "0,1"), ("b", ranks_of_b)]):
        job = [sys.executable, JOBS / "launch.py", 4, ranks, PLANTED, behaviour, culprit, *more]
        # The job never waits for the tasks to join, and a simulated one could end before they have.
        job = ["sh", "-c", 'sleep 2; exec "$@"', "sh", *job]
        words = [BIN / "ncclstress", "watch", *options, "--task", task, "--", *job]
        script += f"(NCCL_HOSTID={host} {shlex.join(map(str, words))} >{host}.txt 2>&1; "
        script += f"echo $? >{host}.status) & "
    command = [*SIMULATE, "hgx-h100", "--program", "/bin/sh", "--", "-c", script + "wait"]
    with start(command, job_environment(folder, "simulated"), cwd=folder) as process:
        process.communicate(timeout=BOUND_S)
    return [
        (int((folder / f"{host}.status").read_text()), flat((folder / f"{host}.txt").read_text()))
        for host in "ab"
    ]


def first_hosts_findings(folder):
    return read_records(folder / "watch" / "a" / "findings.jsonl")


@pytest.mark.parametrize(
    ("behaviour", "cause"), [("sleeps", "rank-busy"), ("smaller-tensor", "collective-mismatch")]
)
def test_the_first_task_names_a_rank_of_another_host(tmp_path, behaviour, cause):
    (status, first), (other_status, second) = watch_on_hosts(tmp_path, behaviour, 3)
    found = first_hosts_findings(tmp_path)[-1]
    assert (found["cause"], found["ranks"], found["source"]) == (
        cause,
        [3],
        planted_line(behaviour),
    )
    assert "from the ranks of 2 hosts" in first and "rank-unseen" not in first + second
    assert "Task 0 prints the diagnosis for all hosts" in second and cause not in second
    assert (status, other_status) == (1, 1)


def test_a_job_that_has_died_on_another_host_is_named(tmp_path):
    (_, first), (other_status, _) = watch_on_hosts(tmp_path, "raises", 3)
    found = first_hosts_findings(tmp_path)[-1]
    assert (found["cause"], found["ranks"]) == ("rank-dead", [2, 3]), first
    assert other_status == 1


def test_a_healthy_job_is_left_alone(tmp_path):
    for status, text in watch_on_hosts(tmp_path, "healthy", 0, kill=False):
        assert (status, text.count("done"), "progress" in text) == (0, 2, False)


def test_the_first_task_compares_the_calls_of_a_job_that_has_succeeded(tmp_path):
    assert [status for status, _ in watch_on_hosts(tmp_path, "integers", 3, kill=False)] == [0, 0]
    [found] = first_hosts_findings(tmp_path)
    assert (found["cause"], found["ranks"]) == ("collective-mismatch", [3])


def test_a_job_that_resumes_does_so_on_every_host(tmp_path):
    hosts = watch_on_hosts(tmp_path, "checkpoint", 2, STALL_S + 6, kill=False)
    assert [status for status, _ in hosts] == [0, 0]
    found = [(each["cause"], each["ranks"]) for each in first_hosts_findings(tmp_path)]
    assert found[-2:] == [("rank-busy", [2]), ("job-resumed", [])]


def test_without_all_tasks_each_watch_says_what_it_sees(tmp_path):
    (_, first), (_, second) = watch_on_hosts(tmp_path, "sleeps", 3, tasks=3)
    assert "from the ranks of this task only" in first and ": task 2." in first
    assert "rank-unseen" in first and "rank-busy" in second


def test_ranks_of_another_task_are_not_blamed_for_having_no_process(tmp_path):
    # MASTER_ADDR is a loopback address here, as it often is on the first host of a real job.
    (_, first), _ = watch_on_hosts(tmp_path, "never-joins", 3, tasks=3)
    assert "rank-unseen" in first and "rank-not-started" not in first
    for folder, expected in [("watch/a", "rank-unseen"), ("watch", "rank-not-started")]:
        found = json.loads(explain("--json", tmp_path / folder).stdout.splitlines()[0])
        assert found["cause"] == expected
    assert found["ranks"] == [3]


def test_a_rank_that_no_task_has_started_is_named(tmp_path):
    watch_on_hosts(tmp_path, "healthy", 0, ranks_of_b="3")
    found = first_hosts_findings(tmp_path)[-1]
    assert (found["cause"], found["ranks"]) == ("rank-not-started", [2])

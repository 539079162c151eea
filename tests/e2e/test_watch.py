"""`watch` never harms a job, joins hosts, and can look at a job that is already running."""

import json
import os
import pty
import signal
import socketserver
import stat
import subprocess
import sys

import pytest
from simulating import SIMULATE
from test_explain_files import explained
from tool import BIN, BOUND_S, is_running, wait_until
from traces import ras_json
from watching import (
    NEEDS_SIMULATOR,
    NEEDS_TORCH,
    PLANTED,
    STALL_S,
    diagnosis,
    findings_in,
    free_port,
    job_command,
    job_environment,
    planted_line,
    start,
    watch_job,
)

COUNTS_SIGNALS = """
import signal, sys, time
got = []
signal.signal(int(sys.argv[1]), lambda *_: got.append(1))
print("ready", flush=True)
while not got: time.sleep(0.01)
time.sleep(1)
sys.exit(40 + len(got))
"""


def watch(folder, *job, options=()):
    return [BIN / "ncclstress", "watch", "--out", folder / "watch", *options, "--", *job]


def run(command, stdin="", **popen):
    with start(command, stdin=subprocess.PIPE, **popen) as process:
        stdout, stderr = process.communicate(stdin, timeout=BOUND_S)
    return process.returncode, stdout, stderr


def test_input_output_and_status_pass_through(tmp_path):
    assert run(watch(tmp_path, "sh", "-c", "cat; printf 'a\\033b' >&2"), "text") == (
        0,
        "text",
        "a\033b",
    )


@pytest.mark.parametrize(
    ("script", "status"), [("exit 2", 2), ("exit 77", 77), ("kill -9 $$", 137)]
)
def test_the_status_of_a_failed_job_passes_through(tmp_path, script, status):
    assert run(watch(tmp_path, "sh", "-c", script))[:2] == (status, "")


@pytest.mark.parametrize(
    ("script", "cause", "words"),
    [
        ("echo step 5/5; echo Training complete; exit 1", "inconclusive", "status 1, but"),
        ("echo step 5/5; echo Training complete; kill -SEGV $$", "inconclusive", "signal 11"),
        ("kill -SEGV $$", "inconclusive", "signal 11"),
        ("echo step 1/5; kill -KILL $$", "job-killed", "signal 9"),
        ("echo NCCL error: unhandled system error; kill -KILL $$", "inconclusive", "status 137"),
        ("echo CUDA error: out of memory; kill -KILL $$", "gpu-out-of-memory", "out of memory"),
    ],
)
def test_a_job_that_failed_is_never_called_healthy(tmp_path, script, cause, words):
    run(watch(tmp_path, "sh", "-c", "ulimit -c 0; " + script))
    finding = findings_in(tmp_path / "watch")[0]
    assert finding["cause"] == cause and words in " ".join(finding["evidence"])
    status, stdout, _ = run([BIN / "ncclstress", "explain", "--json", tmp_path / "watch"])
    assert status != 0 and json.loads(stdout.splitlines()[0])["evidence"] == finding["evidence"]


def test_a_job_that_the_user_ends_gets_no_explanation(tmp_path):
    with start(watch(tmp_path, "sh", "-c", "echo ready; exec sleep 60")) as process:
        assert process.stdout.readline() == "ready\n"
        process.terminate()
        _, stderr = process.communicate(timeout=BOUND_S)
    assert process.returncode == 143 and stderr.startswith("ncclstress watch: to see this again")


def test_output_that_cannot_be_written_is_reported(tmp_path):
    with open("/dev/full", "w") as full:
        status, _, stderr = run(watch(tmp_path, "echo", "text"), stdout=full)
    assert status == 0 and "could not be written: No space left" in stderr


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGALRM])
def test_a_signal_reaches_the_job_once(tmp_path, number, send):
    with start(watch(tmp_path, sys.executable, "-c", COUNTS_SIGNALS, int(number))) as process:
        assert process.stdout.readline() == "ready\n"
        send(process.pid, number)
        assert process.wait(BOUND_S) == 41


def test_the_job_ignores_the_signals_that_it_would_without_watch(tmp_path):
    job = ["grep", "SigIgn", "/proc/self/status"]
    assert run(["nohup", *watch(tmp_path, *job)]) == run(["nohup", *job])


def test_the_job_goes_on_when_watch_is_killed(tmp_path):
    with start(
        watch(tmp_path, "sh", "-c", "echo $$; read go; seq 100000"), stdin=subprocess.PIPE
    ) as process:
        job = int(process.stdout.readline())
        process.kill()
        process.wait()
        assert is_running(job)
        assert process.communicate("go\n", timeout=BOUND_S)[0].endswith("\n100000\n")


def test_a_terminal_stays_a_terminal(tmp_path):
    reader, writer = pty.openpty()
    with start(watch(tmp_path, "sh", "-c", "[ -t 1 ] && echo yes"), stdout=writer) as process:
        assert (process.wait(BOUND_S), os.read(reader, 100)) == (0, b"yes\r\n")
    os.close(reader)
    os.close(writer)


def test_each_task_of_a_launcher_runs_its_own_job(tmp_path):
    for task in "01":
        launcher = {"OMPI_COMM_WORLD_RANK": task, "OMPI_COMM_WORLD_SIZE": "2"}
        assert run(watch(tmp_path, "echo", task), env=os.environ | launcher) == (0, f"{task}\n", "")


def test_the_folder_is_private_and_never_reused(tmp_path):
    assert run(watch(tmp_path, "echo", "secret"), umask=0)[0] == 0
    paths = [tmp_path / "watch", *(tmp_path / "watch").rglob("*")]
    assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {0o700, 0o600}
    status, stdout, stderr = run(watch(tmp_path, "echo", "again"))
    assert (status, stdout, "earlier job" in stderr) == (2, "", True)


def test_the_sitecustomize_of_the_user_still_runs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('mine')")
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    assert run(watch(tmp_path, sys.executable, "-c", "pass"), env=environment) == (0, "mine\n", "")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "give either a job"),
        (["--pid", "1", "--", "true"], "give either a job"),
        (["--pid", "1", "--kill-after", "1m"], "--kill-after applies only"),
        (["--pid", "99999999"], "no such process"),
        (["--", "no-such-program"], "cannot run no-such-program"),
        (["python", "train.py"], "put -- before"),
    ],
)
def test_bad_usage_leaves_nothing_behind(tmp_path, arguments, words):
    status, _, stderr = run([BIN / "ncclstress", "watch", *arguments], cwd=tmp_path)
    assert (status, words in stderr, list(tmp_path.iterdir())) == (2, True, [])


def test_only_kill_after_ends_a_job(tmp_path):
    assert run(watch(tmp_path, "sleep", "4", options=["--stall", "1s"]))[0] == 0
    job = ["sh", "-c", "setsid sleep 600 & echo $!; wait"]
    options = ["--stall", "1s", "--kill-after", "1s"]
    status, stdout, _ = run(watch(tmp_path / "second", *job, options=options))
    assert (status, is_running(int(stdout))) == (3, False)


def test_kill_after_does_not_wait_for_a_longer_stall_time(tmp_path):
    options = ["--stall", "10m", "--kill-after", "1s"]
    status, _, stderr = run(watch(tmp_path, "sleep", "30", options=options))
    assert (status, "ending the job" in stderr) == (3, True)


def test_a_job_that_works_without_nccl_is_not_killed(tmp_path):
    job = [
        sys.executable,
        "-c",
        "import time\nend = time.time() + 5\nwhile time.time() < end: pass",
    ]
    assert run(watch(tmp_path, *job, options=["--stall", "2s", "--kill-after", "2s"])) == (
        0,
        "",
        "",
    )


@NEEDS_SIMULATOR
def test_the_job_goes_on_when_no_file_can_be_written(tmp_path):
    job = job_command("simulated", [PLANTED, "healthy", 0], 2)
    script = 'rm -r "$NCCLSTRESS_WATCH_FOLDER"; exec "$@"'
    command = [*SIMULATE, "hgx-h100", "--", *watch(tmp_path, "sh", "-c", script, "sh", *job)[1:]]
    status, stdout, stderr = run(command, env=job_environment(tmp_path, "simulated"))
    assert (status, stdout.count("done"), "could not be written" in stderr) == (0, 2, True)


def test_a_plugin_of_the_user_is_kept(tmp_path):
    environment = os.environ | {"NCCL_PROFILER_PLUGIN": "/opt/mine.so"}
    _, stdout, stderr = run(watch(tmp_path, "printenv", "NCCL_PROFILER_PLUGIN"), env=environment)
    assert (stdout, "RAS and Flight Recorder" in stderr) == ("/opt/mine.so\n", True)


@NEEDS_TORCH
def test_ras_and_flight_recorder_stand_in_for_the_plugin(tmp_path):
    mine = {"NCCL_PROFILER_PLUGIN": "/opt/mine.so"}
    outcome = watch_job(tmp_path, "torch", [PLANTED, "skips-pair", 2], env=mine)
    assert diagnosis(outcome) == ("collective-skipped", [2], planted_line("skips-pair"))


@NEEDS_SIMULATOR
def test_explain_joins_the_folders_of_two_hosts(tmp_path):
    def host(name, ranks):
        job = job_command("simulated", [PLANTED, "sleeps", 3], 4, ranks)
        options = ["--stall", STALL_S, "--kill-after", STALL_S + 2]
        command = watch(tmp_path / name, *job, options=options)
        return f"LOCAL_WORLD_SIZE=2 {subprocess.list2cmdline(map(str, command))} &"

    script = f"{host('a', [0, 1])} {host('b', [2, 3])} wait"
    simulated = [*SIMULATE, "hgx-h100", "--program", "sh", "--", "-c", script]
    run(simulated, env=job_environment(tmp_path, "simulated"))
    assert findings_in(tmp_path / "a" / "watch")[0]["cause"] == "rank-unseen"
    status, findings = explained(tmp_path / "a", tmp_path / "b")
    assert (status, findings[0]["ranks"], findings[0]["source"]) == (1, [3], planted_line("sleeps"))


def look_at(pid, *options):
    status, stdout, _ = run([BIN / "ncclstress", "watch", "--json", "--pid", pid, *options])
    return status, [json.loads(line) for line in stdout.splitlines()]


def serve_ras(port, counts, first_pid):
    """Answers as RAS does. With counts of `rising`, every answer has higher ones."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            while b"STATUS" not in self.rfile.readline():
                self.wfile.write(b"OK\n")
            self.server.asked += 1
            numbers = [self.server.asked] * 4 if counts == "rising" else map(int, counts.split(","))
            self.wfile.write(ras_json([dict(enumerate(numbers))], first_pid).encode())

    with socketserver.TCPServer(("127.0.0.1", port), Handler) as server:
        server.asked = 0
        print("ready", flush=True)
        server.serve_forever()


def job_with_ras(counts, port):
    code = f"import os, test_watch; test_watch.serve_ras({port}, {counts!r}, os.getpid())"
    variables = {"NCCL_RAS_ADDR": f"127.0.0.1:{port}", "PYTHONPATH": os.path.dirname(__file__)}
    return start([sys.executable, "-c", code], os.environ | variables)


@pytest.mark.parametrize(
    ("counts", "expected"), [("7,7,6,7", (1, "rank-busy", [2])), ("rising", (0, "none", []))]
)
def test_a_running_job_is_asked_through_ras(counts, expected):
    with job_with_ras(counts, free_port()) as job:
        job.stdout.readline()
        status, findings = look_at(job.pid, "--stall", "4s")
    assert (status, findings[0]["cause"], findings[0]["ranks"]) == expected


def test_the_answer_of_another_job_is_not_used():
    port = free_port()
    same_port = os.environ | {"NCCL_RAS_ADDR": f"127.0.0.1:{port}"}
    with job_with_ras("7,7,6,7", port) as other, start(["sleep", "600"], same_port) as job:
        other.stdout.readline()
        status, findings = look_at(job.pid, "--stall", "1s")
    assert (status, findings[0]["cause"], findings[-1]["cause"]) == (
        3,
        "inconclusive",
        "watch-limited",
    )


@NEEDS_TORCH
def test_a_running_pytorch_job_is_asked_through_ras_and_its_pipes(tmp_path):
    recorder = {"TORCH_NCCL_TRACE_BUFFER_SIZE": "2000", "TORCH_NCCL_DUMP_ON_TIMEOUT": "1"}
    recorder |= {"TORCH_NCCL_DEBUG_INFO_PIPE_FILE": str(tmp_path / "pipe")}
    recorder |= {"TORCH_FR_DUMP_TEMP_FILE": str(tmp_path / "trace_rank_")}
    command = job_command("torch", [PLANTED, "smaller-tensor", 1], 4, ranks=range(4))
    with start(command, job_environment(tmp_path, "torch") | recorder) as job:
        wait_until(lambda: "planted" in job.stdout.readline())
        status, findings = look_at(job.pid, "--stall", "3s", "--out", tmp_path / "look")
    assert (status, findings[0]["cause"], findings[0]["ranks"]) == (1, "collective-mismatch", [1])
    assert list(tmp_path.glob("look/*/stall/ras.txt"))

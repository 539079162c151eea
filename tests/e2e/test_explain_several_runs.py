"""How `ncclstress explain` tells apart the runs that one file holds."""

import pytest
from test_explain import findings_of
from test_explain_files import in_every_order
from test_explain_first_failure import NO_MEMORY, STEPS, first_exit, root_of, timeout, traceback

BANNER = "torch/distributed/run.py:793] Setting OMP_NUM_THREADS environment variable\n"


def earlier_failure(log):
    """The cause that is given as a warning, in a log whose last run shows no failure."""
    first, second, *_ = findings_of(log.encode())
    assert first["cause"] == "inconclusive" and "several runs" in first["evidence"][0]
    assert second["severity"] == "warning" and "in an earlier run" in second["evidence"][0]
    return second["cause"]


def test_the_last_of_several_runs_in_a_file_is_explained():
    def run(hour, ending):
        return f"W0309 {hour}:00:00.000000 7 {BANNER}{STEPS}{ending}"

    failed = run(10, traceback("KeyError: 1") + "E0309 10:30:00.000000 " + first_exit(0, 1))
    assert root_of(failed + run(11, traceback(NO_MEMORY)))["cause"] == "gpu-out-of-memory"
    assert earlier_failure(failed + run(11, "Training complete\n")) == "application-error"
    # Another host's log of the same run starts at the same time.
    assert root_of(failed + run(10, traceback(NO_MEMORY)))["cause"] == "application-error"


START = "reading the settings of experiment 7\n"
MANY_STEPS = "".join(f"step {step} loss 1.5\n" for step in range(1, 300))


@pytest.mark.parametrize("later_work", [START + STEPS, MANY_STEPS], ids=["first line", "steps"])
def test_runs_without_a_banner_are_told_apart(later_work):
    log = START + STEPS + traceback("KeyError: 1") + later_work
    assert root_of(log + traceback(NO_MEMORY))["cause"] == "gpu-out-of-memory"
    assert root_of(log + traceback("KeyboardInterrupt"))["cause"] == "job-killed"
    assert earlier_failure(log) == "application-error"
    assert earlier_failure(log + "Training complete\n") == "application-error"
    assert earlier_failure(log + traceback(NO_MEMORY) + later_work) == "gpu-out-of-memory"
    # This may as well be the log of another host, which waited for the one that failed.
    waited = root_of(log + traceback("RuntimeError: Connection closed by peer"))
    assert waited["cause"] == "application-error" and "earlier" not in waited["evidence"][0]


def test_a_run_with_other_settings_is_known_by_its_second_line():
    def run(name):
        return f"reading the settings in {name}.yaml\n" + START + STEPS

    assert earlier_failure(run("small") + traceback("KeyError: 1") + run("large")) == (
        "application-error"
    )


@pytest.mark.parametrize(
    "prompt", ["(base) ana@birch:~/fit$ ", "[ana@birch fit]$ ", "root@4f2a:/srv# ", "bash-4.4$ "]
)
def test_work_below_the_prompt_of_a_shell_is_a_new_run(prompt):
    failed = traceback("KeyError: 1", "[rank0]: ") + first_exit(0, 1)
    again = failed + prompt + "torchrun fit.py\n" + STEPS
    assert earlier_failure(again) == "application-error"
    assert root_of(again + traceback(NO_MEMORY, "[rank1]: "))["cause"] == "gpu-out-of-memory"
    # People also paste what they looked up after the failure.
    looked_up = failed + prompt + "pip list\n" + "a package and its version\n" * 9
    assert root_of(looked_up)["cause"] == "application-error"


def test_a_typed_command_that_starts_a_job_begins_a_run():
    launch = "ana@birch:~$ CUDA_VISIBLE_DEVICES=0,1 torchrun fit.py\n"
    failed = traceback("KeyError: 1", "[rank0]: ") + first_exit(0, 1)
    assert root_of(failed + launch + traceback(NO_MEMORY))["cause"] == "gpu-out-of-memory"
    report = "ana@birch:~$ python collect_env.py\n" + "a package and its version\n" * 9
    assert root_of(failed + report)["cause"] == "application-error"
    finished = STEPS + "Training complete\n"
    assert root_of(finished + report)["cause"] == "none"
    assert root_of(finished + launch + STEPS[:80])["cause"] == "inconclusive"


def test_a_progress_bar_that_runs_below_the_end_of_a_script_is_a_new_run():
    def bars(count):
        return "".join(f"{n}%|##  | {n}/100 [00:{n:02}<01:00]\r" for n in range(1, count)) + "\n"

    assert earlier_failure(traceback("KeyError: 1") + bars(40)) == "application-error"
    assert root_of(traceback("KeyError: 1") + bars(3))["cause"] == "application-error"
    # The other ranks may work on for a while.
    assert root_of(traceback("KeyError: 1", "[rank1]: ") + bars(40))["cause"] == "application-error"


@pytest.mark.parametrize(("time", "cause"), [("11:00:20", "none"), ("12:30:00", "inconclusive")])
def test_the_end_of_one_run_does_not_make_the_next_one_healthy(time, cause):
    log = f"2025-03-09 10:00:00 {START}{STEPS}2025-03-09 11:00:00 Training complete\n"
    log += f"2025-03-09 {time} {START}" + "a line about the model\n" * 5
    assert root_of(log)["cause"] == cause


def test_a_first_line_that_every_epoch_prints_starts_no_run():
    log = START + STEPS + START + STEPS + traceback("KeyError: 1") + START + STEPS
    assert "earlier" not in root_of(log)["evidence"][0]


def test_a_first_line_that_is_a_warning_starts_a_run_however_often_it_is_printed():
    warning = "fit.py:3: DeprecationWarning: this module is old\n"
    log = warning + STEPS + warning + STEPS + traceback("KeyError: 1") + warning + STEPS
    assert earlier_failure(log) == "application-error"


def test_a_run_that_is_still_starting_is_not_given_the_failure_before_it(tmp_path):
    failed = START + traceback("KeyError: 1")
    starting = START + "loading a part of the model\n" * 5
    assert earlier_failure(failed + starting) == "application-error"
    assert in_every_order(tmp_path, failed + starting, "no news\n") == (3, "inconclusive")
    # These may be the lines of a rank that started late.
    assert root_of(failed + START)["cause"] == "application-error"
    assert root_of(failed + starting + first_exit(0, 1))["cause"] == "application-error"


@pytest.mark.parametrize(("minute", "cause"), [("00", "application-error"), ("20", "job-killed")])
def test_a_much_later_start_is_a_new_run_even_if_a_signal_ends_it(minute, cause):
    def start(when):
        return f"2025-03-{when} {START}" + f"2025-03-{when} loading a part of the model\n" * 30

    log = start("09 10:00:00") + traceback("KeyError: 1") + start(f"09 10:{minute}:30")
    assert root_of(log + "Terminated\n")["cause"] == cause


def test_a_job_that_was_cancelled_is_followed_by_another_job():
    cancelled = "*** JOB {0} ON a CANCELLED AT 2025-03-0{0}T10:00:05 ***\n"
    log = START + traceback("KeyError: 1") + START + cancelled.format(1)
    assert root_of(log)["cause"] == "application-error"
    assert root_of(log + START + cancelled.format(2))["cause"] == "job-killed"


def test_a_script_without_ranks_fails_only_once_in_a_run():
    first, second = traceback("KeyError: 1"), traceback(NO_MEMORY)
    assert root_of(first + second)["cause"] == "gpu-out-of-memory"
    assert root_of(first + traceback("KeyboardInterrupt"))["cause"] == "application-error"
    importing = traceback("KeyboardInterrupt").replace("__getitem__", "<module>")
    assert root_of(first + importing)["cause"] == "job-killed"
    # Importing a library for several processes does not start any.
    imported = first.replace("tables", "deepspeed").replace("__getitem__", "<module>")
    assert root_of(imported + second)["cause"] == "gpu-out-of-memory"
    chain = "During handling of the above exception, another exception occurred:\n"
    for same_run in (
        traceback("KeyError: 1", "[rank0]: ") + traceback(NO_MEMORY, "[rank1]: "),
        first.replace("tables", "torch/distributed") + second,
        first + first_exit(0, 1) + second,
        first + chain + second,
    ):
        assert root_of(same_run)["cause"] == "application-error"


def test_a_file_that_the_failed_script_did_not_write_is_no_new_run():
    missing = traceback("FileNotFoundError: [Errno 2] No such file or directory: 'model.pt'")
    assert root_of(traceback(NO_MEMORY) + missing)["cause"] == "gpu-out-of-memory"


def test_a_program_that_refuses_its_command_line_has_no_later_failure():
    refused = "probe.py: error: unrecognized arguments: --out\n"
    assert root_of(refused + traceback(NO_MEMORY, "[rank1]: "))["cause"] == "gpu-out-of-memory"
    assert root_of(refused + refused + first_exit(0, 2))["cause"] == "application-error"


@pytest.mark.parametrize(
    ("time", "cause"), [("10:30:20", "application-error"), ("10:50:00", "gpu-out-of-memory")]
)
def test_what_ranks_do_long_after_a_worker_has_failed_is_a_new_run(time, cause):
    failed = traceback("KeyError: 1", "[rank0]: ") + "E0309 10:30:00.000000 " + first_exit(0, 1)
    later = f"2025-03-09 {time} "
    assert root_of(failed + traceback(NO_MEMORY, later + "[rank1]: "))["cause"] == cause
    worked = root_of(failed + later + "step 1 loss 0.5\n")["cause"]
    assert worked == ("application-error" if cause == "application-error" else "inconclusive")
    assert root_of(failed + later + timeout(1))["cause"] == "application-error"


def test_a_banner_at_the_end_of_the_file_is_a_new_run():
    failed = traceback(NO_MEMORY) + "E0309 10:30:00.000000 " + first_exit(0, 1)
    banner = "W0309 {0}.000000 7 *****\nW0309 {0}.000000 7 " + BANNER
    assert earlier_failure(failed + banner.format("10:30:40")) == "gpu-out-of-memory"
    assert root_of(failed + banner.format("10:00:00"))["cause"] == "gpu-out-of-memory"


def test_an_exception_whose_message_follows_a_second_traceback_ends_its_run():
    message = "C++ Traceback (most recent call last):\nResourceExhaustedError:\n"
    message += "Out of memory error on GPU 1.\n"
    log = START + traceback("MemoryError:") + message + START + STEPS[:16]
    assert earlier_failure(log) == "gpu-out-of-memory"


def test_a_server_that_has_started_is_not_given_the_failure_before_it():
    log = traceback("KeyError: 1") + "INFO:     Application startup complete.\n"
    assert earlier_failure(log) == "application-error"


def test_a_later_run_counts_even_if_it_did_no_work():
    def run(minute, banner, ending):
        return f"W0309 10:{minute}:00.000000 7 {banner}{ending}"

    failed = run(10, BANNER, traceback("KeyError: 1") + first_exit(0, 1))
    assert root_of(failed + run(20, BANNER, traceback(NO_MEMORY)))["cause"] == "gpu-out-of-memory"
    # A host that starts late finds that its peers have gone.
    late = traceback("RendezvousTimeoutError: ") + first_exit(1, 1)
    assert root_of(failed + run(20, BANNER, late))["cause"] == "application-error"
    ray = "Started a local Ray instance.\n"
    died = run(20, ray, traceback("ray.exceptions.ActorDiedError: it is dead"))
    assert root_of(run(10, ray, traceback("KeyError: 1")) + died)["cause"] == "inconclusive"

"""The flags and the variables of nccl-tests that the scripts of clouds use."""

import json
import re
import signal

import pytest
from network import HAS_MPI, over
from reports import ncclstress
from simulating import NEEDS_SIMULATOR, SIMULATE
from test_drop_in import perf, rows_of
from tool import BIN, read_records

NEEDS_MPI = pytest.mark.skipif(not HAS_MPI, reason="needs the MPI relay and Open MPI's mpirun")
SMALL = "-b 4K -e 4K -g 2 -n 4"


def simulated(tool, flags, env=None, machine=("hgx-h100",)):
    program = BIN.parent / "nccl-tests" / "all_reduce_perf"
    launcher = [*SIMULATE, *machine, "--program", program]
    return tool(*flags.split(), env=env, launcher=launcher, program="--")


def results_in(tool):
    return [r for r in read_records(tool.folder / "run.jsonl") if r["kind"] == "result"]


def ranks_of(done):
    """The group and the device of each rank."""
    lines = re.findall(r"^#  Rank +\d+ Group +(\d+) Pid .* device +(\d+) ", done.stdout, re.M)
    return [tuple(map(int, line)) for line in lines]


@NEEDS_MPI
@pytest.mark.parametrize(
    ("variable", "value", "groups", "colours"),
    [
        ("NCCL_TESTS_SPLIT", "MOD 2", [[0, 2], [1, 3]], [0, 1, 0, 1]),
        ("NCCL_TESTS_SPLIT", "and0b10", [[0, 1], [2, 3]], [0, 0, 2, 2]),
        ("NCCL_TESTS_SPLIT", "| 0x1", [[0, 1], [2, 3]], [1, 1, 3, 3]),
        ("NCCL_TESTS_SPLIT", "/3", [[0, 1, 2], [3]], [0, 0, 0, 1]),
        ("NCCL_TESTS_SPLIT_MASK", "0x1", [[0, 2], [1, 3]], [0, 1, 0, 1]),
    ],
)
def test_a_split_runs_its_groups_at_once(cpu, variable, value, groups, colours):
    flags = "-b 6K -e 6K -n 2 --out run.jsonl"
    done = perf(cpu, "all_gather", flags, {variable: value}, [*over("lo"), "-n", "4"], "_perf_mpi")
    assert done.returncode == 0, done.stdout + done.stderr
    assert [group for group, _ in ranks_of(done)] == colours
    result = results_in(cpu)[0]
    assert [group["devices"] for group in result["groups"]] == groups
    size = len(groups[0])
    assert rows_of(done)[0][:2] == ["6144", str(6144 // 4 // size)]
    assert result["busbw_GBps"] == pytest.approx(result["algbw_GBps"] * (size - 1) / size)


@NEEDS_MPI
@pytest.mark.parametrize(("split", "note"), [("AND 0x7", "only one rank"), ("DIV 2", "one group")])
def test_a_split_that_tests_no_groups_says_so(cpu, split, note):
    launcher = [*over("lo"), "-n", "2"]
    done = perf(cpu, "all_reduce", "-b 8 -e 8 -n 2", {"NCCL_TESTS_SPLIT": split}, launcher)
    assert done.returncode == 0 and note in done.stdout, done.stdout + done.stderr


@NEEDS_MPI
def test_a_split_follows_the_numbers_of_the_tasks_and_only_ranks_have_the_word_on(cpu):
    by_node = 'export NCCL_HOSTID=host$((OMPI_COMM_WORLD_RANK % 2)); exec "$@"'
    launcher = [*over("lo"), "-n", "4", "sh", "-c", by_node, "sh"]
    split = {"NCCL_TESTS_SPLIT": "DIV 2"}
    done = perf(cpu, "all_reduce", "-b 8 -e 8 -n 2 --out run.jsonl", split, launcher)
    assert [group["devices"] for group in results_in(cpu)[0]["groups"]] == [[0, 2], [1, 3]]
    assert [line[:7] for line in done.stdout.splitlines() if " on " in line] == ["#  Rank"] * 4


@pytest.mark.parametrize(
    "setting",
    ["SPLIT=XOR 1", "SPLIT=MOD 0", "SPLIT_MASK=seven", "MIN_BW=fast", "DEVICE=-2"],
)
def test_a_variable_that_cannot_be_read_is_refused(cpu, setting):
    name, value = f"NCCL_TESTS_{setting}".split("=")
    done = perf(cpu, "all_reduce", SMALL, {name: value})
    assert (done.returncode, done.stdout) == (2, "")
    assert f"{name}={value}" in done.stderr


@NEEDS_SIMULATOR
def test_the_least_bandwidth_has_the_margin_of_nccl_tests(bare):
    def run(least):
        done = simulated(bare, "-b 64M -e 64M -g 8", {"NCCL_TESTS_MIN_BW": str(least)})
        assert "# Out of bounds values : 0 OK" in done.stdout
        return done.status, *re.search(r"Avg bus bandwidth +: (\S+) (\w+)", done.stdout).groups()

    mean = float(run(1)[1])
    assert run(mean * 1.09)[::2] == (0, "OK")
    assert run(mean * 1.13)[::2] == (1, "FAILED")


@NEEDS_SIMULATOR
def test_the_first_device_is_chosen(bare):
    run = simulated(bare, SMALL, {"NCCL_TESTS_DEVICE": "5"})
    assert (ranks_of(run), run.measured[0]["devices"]) == ([(0, 5), (0, 6)], [5, 6])


@NEEDS_MPI
def test_each_task_chooses_its_own_device(cpu):
    own = 'export NCCL_TESTS_DEVICE=$((3 - 2 * OMPI_COMM_WORLD_RANK)); exec "$@"'
    launcher = [*over("lo"), "-n", "2", "sh", "-c", own, "sh"]
    perf(
        cpu,
        "all_reduce",
        "-b 8 -e 8 --out run.jsonl",
        {"CUDA_VISIBLE_DEVICES": "4,5,6,7"},
        launcher,
    )
    assert results_in(cpu)[0]["settings"]["CUDA_VISIBLE_DEVICES"] == "7,5"


@NEEDS_SIMULATOR
@pytest.mark.parametrize(
    ("flags", "largest"), [("-b 4G -e 1T -f 2", 8 << 30), ("-b 64G -e 64G", 0)]
)
def test_a_size_that_is_too_large_is_lowered_with_a_note(bare, flags, largest):
    run = simulated(bare, f"{flags} -g 2 -n 1 -T 600", machine=["rtx4090x2"])
    last = int(rows_of(run)[-1][0])
    assert (run.status, last) == (0, largest or last)
    assert 8 << 30 <= last < 12 << 30
    assert f"# Reducing maxBytes to {last} due to memory limitation" in run.stdout


@pytest.mark.parametrize("average", range(4))
def test_the_average_chooses_whose_time_is_shown(cpu, average):
    flags = f"-b 4K -e 4K -t 2 -a {average} --inject slow:device=1,percent=900 --out run.jsonl"
    [row] = rows_of(perf(cpu, "sendrecv", flags))
    [result] = results_in(cpu)
    times = result["rank_time_us"]
    expected = [times[0], sum(times) / 2, min(times), result["time_us"]["mean"]]
    assert float(row[5]) == pytest.approx(expected[average], abs=0.006)


def test_cycles_repeat_the_sizes(cpu):
    done = perf(cpu, "all_reduce", "-b 8 -e 16 -f 2 -g 2 -n 1 -N 3")
    assert [row[0] for row in rows_of(done)] == ["8", "16"] * 3


def test_endless_cycles_run_until_they_are_interrupted(cpu):
    program = BIN.parent / "nccl-tests" / "all_reduce_perf"
    started = cpu.start(*SMALL.split(), "-N", "0", program=program)
    rows = (line for line in started.process.stdout if not line.startswith("#"))
    assert [next(rows).split()[0] for _ in range(5)] == ["4096"] * 5
    started.process.send_signal(signal.SIGINT)
    started.process.communicate(timeout=120)
    assert started.process.returncode == 130


def test_single_iterations_are_timed_and_written_as_json(each_backend, tmp_path):
    (tmp_path / "out.json").write_text("kept")
    flags = "-b 4K -e 4K -g 2 -n 6 -m 2 -I 1 -K 2 -S 1 -u 3 -p 1 -V 8 -D 0 -J out.json"
    done = perf(each_backend, "all_reduce", flags, {"SECRET": "hidden"})
    assert (done.returncode, (tmp_path / "out.json").read_text()) == (0, "kept"), done.stderr
    text = (tmp_path / "out.json.0").read_text()
    assert "hidden" not in text
    [row], [entry] = rows_of(done), json.loads(text)["results"]
    times = entry["out_of_place_per_iter"]["times_us"]
    assert len(times) == 6
    shown = [min(times[2:]), max(times[2:]), max(times[2:])]
    assert list(map(float, row[9:12])) == pytest.approx(shown, abs=0.006)
    assert re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", " ".join(row[21:]))
    (tmp_path / "table.txt").write_text(done.stdout)
    for file in ("table.txt", "out.json.0"):
        records = ncclstress("explain", "--json", tmp_path / file).stdout.splitlines()
        assert [r["ranks"] for r in map(json.loads, records) if r["kind"] == "table"] == [2]


@NEEDS_SIMULATOR
def test_the_single_iterations_add_up_to_the_whole(bare):
    result = simulated(bare, "-b 16M -e 16M -g 4 -n 6 -m 2 -I 1").measured[0]
    assert sum(result["each_us"]) / 6 == pytest.approx(result["time_us"]["mean"], rel=0.001)


@pytest.mark.parametrize(("blocking", "samples"), [(1, 1), (2, 1), (3, 4)])
def test_blocking_calls(each_backend, blocking, samples):
    done = perf(each_backend, "all_reduce", f"{SMALL} -z {blocking} -C 1 --out run.jsonl")
    result = results_in(each_backend)[0]
    assert (done.returncode, result["samples"], result["ops_verified"]) == (0, samples, 4)
    assert result["blocking"] == ["barrier", "wait", "none"][blocking - 1]
    assert " cputime " in done.stdout
    assert float(rows_of(done)[0][5]) == pytest.approx(result["launch_us"], abs=0.006)


@NEEDS_SIMULATOR
def test_the_default_stream_the_policy_and_the_memory(bare):
    run = simulated(bare, "-b 1M -e 1M -g 4 -y 1 -x 1 -M 1")
    assert (run.status, run.measured[0]["settings"]["NCCL_CTA_POLICY"]) == (0, "1"), run.stdout
    # 20 timed operations and the one before them each have an input and an output.
    assert "| User-Allocated 42 MiB |" in run.stdout


def test_the_default_stream_and_the_memory_on_a_gpu(gpu):
    done = perf(gpu, "all_reduce", f"{SMALL} -y 1 -M 1 -x 1 --launch process")
    assert (done.returncode, len(rows_of(done))) == (0, 1), done.stdout
    assert re.search(r"GPU memory usage +: Initialization [1-9]", done.stdout)


@NEEDS_SIMULATOR
@pytest.mark.parametrize("level", ["", "VERSION", "warn", "INFO"])
def test_the_log_of_nccl_comes_through_at_the_level_that_was_asked_for(bare, level):
    out = simulated(bare, SMALL, {"NCCL_DEBUG": level}).stdout
    assert ("NCCL version 2.30.7" in out, "via P2P" in out) == (level != "", level == "INFO")
    assert "Bytes -> Algo" not in out


@NEEDS_SIMULATOR
def test_the_log_goes_to_the_file_that_was_named(bare, tmp_path):
    log = {"NCCL_DEBUG": "INFO", "NCCL_DEBUG_SUBSYS": "TUNING", "NCCL_DEBUG_FILE": "nccl.%p.log"}
    assert "NCCL INFO" not in simulated(bare, SMALL, log).stdout
    [path] = tmp_path.glob("nccl.*.log")
    assert "Bytes -> Algo" in path.read_text()

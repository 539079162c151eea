"""Steps of traffic: the built-in ones, overlap, and the commands that take them."""

import json

import pytest
from comparing import compared
from reports import text_of
from simulating import GPUS, NEEDS_SIMULATOR, simulate
from test_sweep import assert_valid
from tool import QUICK_BURN

BUILT_IN = ["ddp", "fsdp", "llm-3d", "moe", "decode"]
LLM_3D = ["--devices", "0-7", "--mesh", "tp=2,dp=2,pp=2", "--traffic", "llm-3d"]
EVERY_STEP = [word for name in BUILT_IN for word in ("--traffic", name)]


def shares_of(result):
    return {s["name"]: (s["groups"], s["ranks"], s["calls"]) for s in result["traffic"]["shares"]}


def test_llm_3d_runs_on_every_axis(each_backend):
    run = each_backend(*LLM_3D)
    assert run.status == 0, run.stdout
    [result] = run.measured
    shapes = {name: share[:2] for name, share in shares_of(result).items()}
    assert shapes == {"tp": (4, 2), "pp": (4, 2), "dp": (4, 2), "all": (1, 8)}
    assert result["ops_verified"] == result["ops_timed"] >= 3
    assert all(share["alone_us"] > 0 for share in result["traffic"]["shares"])
    assert_valid(run.records)


def test_one_flipped_bit_names_its_device(each_backend):
    run = each_backend(*LLM_3D, "--inject", "corrupt:device=5,after=20,times=1")
    assert (run.status, run.finding("data-corruption")["devices"]) == (1, [5])
    [mismatch] = run.failures[0]["mismatches"]
    assert (int(mismatch["expected"], 16) ^ int(mismatch["actual"], 16)).bit_count() == 1
    assert mismatch["call"] in run.failures[0]["reason"]


def test_the_advice_after_a_fault_leaves_out_the_mesh_that_no_longer_fits(cpu):
    run = cpu("--devices", "0-3", "--mesh", "tp=2,dp=2", "--inject", "corrupt:device=1")
    assert "--devices 0,2-3, without --mesh" in run.finding("data-corruption")["fix"]


@NEEDS_SIMULATOR
def test_a_gpu_that_fails_with_every_peer_is_named_in_the_words_too(bare):
    run = simulate(bare, "hgx-h100", *LLM_3D, "--inject", "corrupt:device=5,times=1")
    finding = run.finding("data-corruption")
    assert finding["devices"] == [5] and "reseat device 5 " in finding["fix"]
    assert finding["evidence"][0].startswith("data between device 5 and each of devices 0-4,6-7 ")


@NEEDS_SIMULATOR
@pytest.mark.parametrize("launch", ["thread", "process"])
@pytest.mark.parametrize("step", ["ddp", "decode"])
def test_a_slowed_device_adds_its_share_to_the_modelled_time(bare, step, launch):
    def step_time(*fault):
        run = simulate(bare, "a6000x4", "--traffic", step, "--launch", launch, *fault)
        return run.measured[0]["time_us"]["mean"]

    slowed = step_time("--inject", "slow:device=3,percent=30")
    assert slowed == pytest.approx(1.3 * step_time(), rel=0.03)


@pytest.mark.parametrize("after", range(0, 70, 9))
def test_every_part_of_the_run_is_verified(cpu, after):
    fault = f"corrupt:device=0,after={after},times=1,site=input"
    run = cpu("--traffic", "llm-3d", "--inject", fault)
    assert (run.status, run.finding("data-corruption")["devices"]) == (1, [0])


def test_a_hang_names_its_device(cpu):
    run = cpu(*LLM_3D, "--timeout", "3s", "--inject", "hang:device=6,after=20")
    assert (run.status, run.failures[0]["suspect_devices"]) == (1, [6])


def test_every_built_in_step_passes(each_backend):
    run = each_backend("--devices", "0-3", *EVERY_STEP)
    assert (run.status, [r["traffic"]["name"] for r in run.measured]) == (0, BUILT_IN), run.stdout


@NEEDS_SIMULATOR
@pytest.mark.parametrize("machine", GPUS)
def test_every_built_in_step_passes_on_a_simulated_machine(bare, machine):
    run = simulate(bare, machine, *EVERY_STEP)
    assert run.status == 0, run.stdout
    # An all-to-all of ten GPUs needs more peers than PCIe allows.
    left_out = {"moe"} if machine == "pcie10" else set()
    assert {r["traffic"]["name"] for r in run.measured} >= set(BUILT_IN) - left_out


@NEEDS_SIMULATOR
@pytest.mark.parametrize("launch", ["thread", "process"])
def test_a_link_that_corrupts_is_named(bare, launch):
    fault = "link-corrupts:device=1,peer=5"
    run = simulate(bare, "hgx-h100", *LLM_3D, "--launch", launch, faults=[fault])
    assert (run.status, run.of_kind("finding")[0]["devices"]) == (1, [1, 5])


def test_the_model_sets_the_sizes(cpu):
    [case] = cpu.plan("--traffic", "fsdp:hidden=128,layers=3")
    step = case["points"][0]["traffic"]
    calls = [step["calls"][index] for index in step["order"]]
    backward = ["all_gather", "reduce_scatter"]
    assert [call["workload"] for call in calls] == ["all_gather"] * 3 + backward * 3
    assert {call["message"]["bytes"] for call in calls} == {12 * 128 * 128 * 2}


@NEEDS_SIMULATOR
@pytest.mark.parametrize("graph", ["", "graph"])
def test_groups_run_at_the_same_time_until_a_wait(bare, tmp_path, graph):
    def step_us(between):
        calls = ["mesh tp=2", graph, "all_reduce tp 256M", between, "all_reduce dp 256M"]
        (tmp_path / "step").write_text("\n".join(calls))
        [result] = simulate(bare, "hgx-a100", "--traffic", "step").measured
        return result["time_us"]["mean"], [s["alone_us"] for s in result["traffic"]["shares"]]

    in_turn, alone = step_us("wait")
    assert in_turn == pytest.approx(sum(alone), rel=0.02)
    # A simulated graph runs its branches one after another.
    assert graph or step_us("")[0] == pytest.approx(max(alone), rel=0.02)


@NEEDS_SIMULATOR
def test_a_step_that_is_too_large_for_the_memory_runs_in_parts(bare, tmp_path):
    (tmp_path / "large").write_text("all_reduce all 4G times=9")
    run = simulate(bare, "rtx4090x2", "--traffic", "large", "--timeout", "10m")
    assert (run.status, run.measured[0]["traffic"]["segments"]) == (0, 5), run.stdout
    assert "it ran in 5 parts" in run.stdout


def test_overlap_times_both_alone_and_together(each_backend):
    run = each_backend("--devices", "0-1", "--traffic", "fsdp", "--overlap")
    assert run.status == 0, run.stdout
    overlap = run.measured[0]["traffic"]["overlap"]
    times = [f"{what}{how}_us" for what in ("communication", "compute") for how in ("", "_alone")]
    assert all(overlap[time] > 0 for time in times)
    assert "of the communication stays exposed" in run.stdout
    assert_valid(run.records)


def test_the_products_of_overlap_are_checked(each_backend):
    fault = ["--inject", "corrupt:device=1,site=gemm"]
    run = each_backend("--devices", "0-1", "--traffic", "fsdp", "--overlap", *fault)
    assert (run.status, run.failures[0]["suspect_devices"]) == (1, [1])
    assert run.failures[0]["mismatches"][0]["buffer"] == "product"


def test_a_device_that_fails_its_check_leaves_its_groups(cpu):
    run = cpu(*LLM_3D, "--inject", "corrupt:device=3,phase=inventory")
    assert (run.status, [r["devices"] for r in run.measured]) == (1, [[0, 1, 2, 4, 5, 6, 7]])


def test_the_doctor_finds_a_fault_that_only_the_traffic_meets(cpu, tmp_path):
    (tmp_path / "large").write_text("mesh tp=2\nall_gather tp 4K\nall_reduce dp 6M")
    run = cpu("doctor", "--traffic", "large", "--inject", "corrupt:device=2,min-bytes=5M")
    fault = run.of_kind("finding")[0]
    assert (run.status, fault["devices"]) == (1, [2]), run.stdout
    assert "--devices 0-3 --launch process --traffic=large" in " ".join(fault["evidence"])


def test_a_burn_in_runs_the_traffic_and_goes_on_without_a_failed_device(each_backend):
    rounds = ["--loads", "traffic,gemm", "--rounds", "3", "--round-time", "50ms", "--matrix", "128"]
    fault = ["--inject", "corrupt:device=1,times=1"]
    run = each_backend("burn", "--devices", "0-3", "--traffic", "llm-3d:hidden=64", *rounds, *fault)
    outcomes = [(r["loads"], r["status"], r["devices"]) for r in run.of_kind("round")]
    assert outcomes[:2] == [
        (["traffic"], "corrupt", [0, 1, 2, 3]),
        (["gemm", "traffic"], "ok", [0, 2, 3]),
    ]
    assert run.of_kind("round")[1]["operations"]["traffic"] > 0
    assert_valid(run.records)


@NEEDS_SIMULATOR
def test_compare_judges_the_step_whatever_its_file_is_called(bare, tmp_path):
    for name in ("before", "after"):
        (tmp_path / name).write_text(f"# {name}\nall_reduce all 64M times=2")
    repeats = ["--devices", "0,1", "--repeats", "4"]
    simulate(bare, "hgx-h100", "--traffic", "before", *repeats)
    slow = ["slow-link:device=0,peer=1,percent=30"]
    simulate(bare, "hgx-h100", "--traffic", "after", *repeats, faults=slow)
    answer = compared(tmp_path / "run0.jsonl", tmp_path / "run1.jsonl")
    assert (answer["verdict"], answer["reason"]) == ("regression", "1 figure worse by more than 3%")


def test_a_result_file_repeats_its_traffic_and_reports_show_it(cpu, tmp_path):
    first = cpu("--traffic", "moe:hidden=32", "--mesh", "ep=2", "--overlap")
    again = cpu("--plan", tmp_path / "run0.jsonl")
    assert (
        [r["point_key"] for r in again.measured] == [r["point_key"] for r in first.measured] != []
    )
    for form in ("html", "md"):
        assert "traffic moe beside" in text_of(form, tmp_path / "run0.jsonl")
    assert text_of("csv", tmp_path / "run0.jsonl").splitlines()[1].count(',"moe"') == 1


@pytest.mark.parametrize(
    "command",
    [["doctor", "--ifnames", "lo"], [*QUICK_BURN, "--duration", "2s"]],
    ids=["doctor", "burn"],
)
def test_a_step_that_cannot_run_is_no_pass(cpu, tmp_path, command):
    (tmp_path / "step").write_text("graph\nall_reduce all 1K")
    run = cpu(*command, "--traffic", "step")
    assert run.status == 3, run.stdout
    assert "the step of --traffic never ran" in run.finding("points-not-run")["evidence"][0]


def test_devices_without_a_call_and_a_mesh_without_effect_are_named(cpu, tmp_path):
    (tmp_path / "step").write_text("group a 0,1\nall_reduce a 1K")
    lines = cpu("--traffic", "step", "--mesh", "tp=2").finding("option-not-applied")["evidence"]
    assert "no call for devices 2 and 3" in lines[0] and "--mesh had no effect" in lines[1]


def test_two_steps_with_one_name_can_be_told_apart(cpu):
    run = cpu("--traffic", "fsdp:layers=1", "--traffic", "fsdp:layers=2")
    assert [each["traffic"]["name"] for each in run.measured] == ["fsdp", "fsdp#2"]


@NEEDS_SIMULATOR
def test_compare_sees_a_change_that_only_harms_the_overlap(bare, tmp_path):
    arguments = ["--traffic", "fsdp:layers=1", "--overlap", "--devices", "0,1", "--repeats", "4"]
    records = simulate(bare, "hgx-h100", *arguments).records
    for result in (each for each in records if each["kind"] == "result"):
        result["traffic"]["overlap"]["exposed_us"] += result["time_us"]["mean"]
    records[0]["seed"] += 1
    (tmp_path / "after.jsonl").write_text("".join(json.dumps(each) + "\n" for each in records))
    answer = compared(tmp_path / "run0.jsonl", tmp_path / "after.jsonl")
    assert answer["verdict"] == "regression" and "overlapped_time" in json.dumps(answer)

"""The command line, typed as a new user would type it."""

import json
import re

import pytest
from reports import SWEEP, ncclstress
from tool import BIN, ONE_POINT, QUICK_BURN

COMMANDS = ["info", "doctor", "explain", "burn", "compare", "report"]


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("--dtypes bf16,FP16,fp32,double", "--dtypes bfloat16,float16,float32,float64"),
        ("--workloads allreduce,All-Gather,all_reduce", "--workloads all_reduce,all_gather"),
        ("--point-time 1h30m", "--point-time 5400"),
        ("--point-time 1min2s500ms", "--point-time 62.5s"),
        ("--point-time 2hours", "--point-time 2h"),
    ],
)
def test_common_spellings_give_the_same_plan(cpu, typed, plain):
    assert cpu.plan(*typed.split()) == cpu.plan(*plain.split())


@pytest.mark.parametrize(
    "typed", ["3000GB/s", "3000 gb/s", "24000Gb/s", "24000gbps", "3000000MB/s"]
)
def test_a_bandwidth_takes_a_unit(cpu, typed):
    run = cpu(*ONE_POINT, "--min-busbw", typed)
    assert "under the 3000 expected" in run.finding("low-bandwidth")["evidence"][0]


@pytest.mark.parametrize("typed", ["85C", "85 °C"])
def test_a_temperature_takes_a_unit(nvml, typed):
    nvml.set(1, celsius=86)
    run = nvml.tool(*QUICK_BURN, "--rounds", "1", "--max-temp", typed)
    assert "--max-temp is 85" in run.finding("gpu-overheated")["evidence"][0]


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("docter", "Did you mean doctor?"),
        ("sweep", "Did you mean --sweep?"),
        ("--swep", "Did you mean --sweep?"),
        ("--device 0", "Did you mean --devices?"),
        ("burn --durration=8h", "Did you mean --duration?"),
        ("explain --jsno", "Did you mean --json?"),
        ("--duration 8h", "It is a flag of `ncclstress burn`"),
        ("--workloads all_redcue", "Did you mean all_reduce?"),
        ("--dtypes flaot32", "did you mean float32?"),
        ("--transports sockets", "did you mean socket?"),
        ("--backend nccll", "did you mean nccl?"),
        ("--plan aceptance", "Did you mean acceptance?"),
        ("--inject hang:devcie=1", "Did you mean device?"),
        ("burn --loads gem", "did you mean gemm?"),
        ("doctor python train.py --lr 1", "`ncclstress doctor -- python train.py --lr 1`"),
        ("--algos tree,rign", "give Ring, Tree"),
        ("--protos LL64", "--vary NCCL_PROTO=LL64"),
        ("--sizes 1K 1M", "--sizes 1K,1M"),
        ("--sizes 1K-1M", "8:1G"),
        ("--sizes 1K..1M", "8:1G"),
        ("--timeout 1h30", "such as 500ms"),
        ("--timeout 30m1h", "such as 500ms"),
        ("burn --max-temp 185F", "degrees Celsius"),
        ("--vary NCCL_IB_HCA='a,b", "a quote is not closed"),
    ],
)
def test_a_mistake_gets_a_suggestion(typed, words):
    done = ncclstress(*typed.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr


def test_a_word_that_is_close_to_nothing_gets_no_suggestion():
    done = ncclstress("xyzzy")
    assert (done.returncode, "not a command" in done.stderr) == (2, True)
    assert "Did you mean" not in done.stderr


def flags_in_help(*command):
    """Each flag that --help lists, and the placeholder of its value."""
    return dict(
        re.findall(r"^  (--[a-z-]+) ?([A-Z/=]*)", ncclstress(*command, "--help").stdout, re.M)
    )


@pytest.mark.parametrize("command", COMMANDS)
def test_a_flag_that_a_command_does_not_list_is_refused(command):
    listed = flags_in_help(command)
    others = {flag: value for flag, value in flags_in_help().items() if flag not in listed}
    del others["--version"]
    assert {"--sweep", "--repeats", "--min-busbw"} <= set(others)
    for flag, placeholder in others.items():
        done = ncclstress(command, flag, *(["1"] if placeholder else []))
        assert (done.returncode, f"has no {flag}," in done.stderr) == (2, True), flag


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("doctor --deadline 1m", "--deadline is for your own job"),
        ("doctor --devices 0 -- true", "--devices does not apply"),
        ("doctor --inject hang:device=0 -- true", "--inject does not apply"),
    ],
)
def test_the_doctor_refuses_what_its_mode_would_ignore(cpu, typed, words):
    run = cpu(*typed.split())
    assert (run.status, words in run.stderr) == (2, True)


def write_plan(tool, text):
    (tool.folder / "plan.ini").write_text(text)
    return ["--plan", "plan.ini"]


def test_keys_of_a_plan_that_a_command_does_not_use_are_named(cpu):
    run = cpu("doctor", *write_plan(cpu, "devices = 0,1\nrepeats = 3\n"))
    assert (run.status, "does not use these keys of the plan: repeats" in run.stderr) == (0, True)
    run = cpu("doctor", *write_plan(cpu, "min-busbw = 300\n"))
    assert (run.status, "cannot check the plan's min-busbw" in run.stderr) == (2, True)


@pytest.mark.parametrize("name", ["r.html", "r.csv", "r.MD"])
def test_the_name_of_a_report_points_to_the_report_command(cpu, name):
    run = cpu(*ONE_POINT, "--out", name)
    assert run.status == 2
    assert f"`ncclstress report r.jsonl --out {name}`" in run.stderr
    assert not (cpu.folder / name).exists()


@pytest.mark.parametrize(("flags", "rounds"), [([], 1), (["--fail-fast=false"], 3)])
def test_a_flag_undoes_a_switch_of_the_plan(cpu, flags, rounds):
    plan = write_plan(cpu, "fail-fast = on\ninject = corrupt:device=1,site=gemm\n")
    run = cpu(*QUICK_BURN, "--rounds", "3", *plan, *flags)
    assert (run.status, len(run.of_kind("round"))) == (1, rounds)


def test_a_duration_as_a_flag_replaces_the_rounds_of_the_plan(cpu):
    run = cpu("burn", *write_plan(cpu, "rounds = 1\n"), "--duration", "8h", "--dry-run")
    assert "takes 8 hours" in run.stderr


@pytest.mark.parametrize(
    ("value", "name"),
    [
        ("run#2.jsonl", "run#2.jsonl"),
        ("run#2.jsonl  # the second", "run#2.jsonl"),
        ('"run #2.jsonl" # quoted', "run #2.jsonl"),
    ],
)
def test_a_path_in_a_plan_may_hold_a_hash(cpu, value, name):
    plan = write_plan(cpu, f"out = {value}\nsizes = 8#bytes\nworkloads = all_reduce\n")
    without_out = ["sh", "-c", 'exec "$1" "$2" "$3" "$6" "$7"', "sh"]
    run = cpu(*plan, launcher=without_out)
    assert run.status == 0
    assert [path.name for path in cpu.folder.glob("run*")] == [name]


@pytest.mark.parametrize("values", ['"a,b",c', "'a,b', c", r"a\,b,c"])
def test_a_value_of_vary_may_hold_commas(cpu, values):
    plan = cpu.plan(*ONE_POINT, "--vary", f"NCCL_IB_HCA={values}")
    assert [case["variables"] for case in plan] == [{"NCCL_IB_HCA": "a,b"}, {"NCCL_IB_HCA": "c"}]


def test_a_root_and_an_injection_may_name_a_device_past_127(cpu, two_hosts):
    flags = ["--devices", "0-99", "--workloads", "broadcast", "--sizes", "8", "--roots", "199"]
    [case] = cpu.plan(*flags, "--inject", "hang:device=199,peer=128", launcher=two_hosts)
    assert case["points"][0]["message"]["root"] == 199


def too_wide(text):
    """The lines over 80 columns, apart from the sentences of the findings and the notes."""
    tables = re.split(r"^(?:Findings|Notes)$", text, flags=re.M)[0]
    return [line for line in tables.splitlines() if len(line) > 80]


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)], ids=str)
def test_help_fits_80_columns(command):
    text = ncclstress(*command, "--help").stdout
    assert ("--help" in text, too_wide(text)) == (True, [])


def test_the_help_of_the_nccl_tests_names_fits_80_columns(cpu):
    text = cpu("--help", program=BIN.parent / "nccl-tests" / "all_reduce_perf").stdout
    assert ("--minbytes" in text, too_wide(text)) == (True, [])


@pytest.mark.parametrize(
    ("command", "heading"),
    [
        (["--sweep", "--devices", "0-9", "--sizes", "8,64K", "--batches", "37"], "Training steps"),
        (["--devices", "0-15", "--workloads", "peer_copy", "--sizes", "1K"], "from\\to"),
        (["--sizes", "8", "--dtypes", "bfloat16", "--place", "in", "--misalign", "3"], "verified"),
    ],
)
def test_the_tables_of_a_sweep_fit_80_columns(cpu, command, heading):
    text = cpu(*command).stdout
    assert (heading in text, too_wide(text)) == (True, [])


def test_the_table_of_a_burn_in_fits_80_columns(nvml):
    nvml.set(1, lost=1)
    text = nvml.tool(*QUICK_BURN, "--rounds", "3").stdout
    assert ("hottest" in text, too_wide(text)) == (True, [])


def test_the_changes_of_a_comparison_fit_80_columns():
    sides = [SWEEP.with_name(f"h100-upgrade-{side}.jsonl") for side in ("base", "slowed")]
    changes = ncclstress("compare", *sides).stdout.partition("\nChanges")[2]
    assert ("slower" in changes, too_wide(changes)) == (True, [])


def test_mpirun_in_a_pipe_gets_no_colour(cpu, two_hosts):
    run = cpu(*ONE_POINT, launcher=two_hosts, env={"TERM": "xterm", "NO_COLOR": ""})
    assert "PASS" in run.stdout
    assert "\x1b" not in run.stdout + run.stderr


@pytest.mark.parametrize(
    ("typed", "words"), [("8", "8 seconds"), ("1h30m", "1 hour 30 minutes"), ("2d", "2 days")]
)
def test_a_burn_in_states_its_duration_and_the_time_left(cpu, typed, words):
    started = cpu.start(*QUICK_BURN, "--duration", typed)
    started.wait_for('"kind":"round"')
    started.process.terminate()
    progress = started.finish().stderr
    assert re.search(f"takes {words}[.]\n.* \\(\\d+:\\d\\d:\\d\\d left\\) +round 1,", progress)


def test_the_dry_run_of_a_burn_in_prints_json(cpu):
    run = json.loads(cpu(*QUICK_BURN, "--loads", "gemm,memory", "--dry-run", "--json").stdout)
    assert (run["kind"], run["subcommand"]) == ("run", "burn")
    assert run["cycle"] == [
        {"round": 1, "loads": ["gemm"], "precision": "fp32", "duration_s": 0.02},
        {"round": 2, "loads": ["memory"], "precision": None, "duration_s": 0.02},
        {"round": 3, "loads": ["gemm", "memory"], "precision": "fp32", "duration_s": 0.02},
    ]


def test_a_memory_error_is_not_called_a_collective(cpu):
    fault = ["--inject", "corrupt:device=1,site=memory"]
    run = cpu(*QUICK_BURN, "--loads", "memory", "--rounds", "1", *fault)
    headline = run.finding("data-corruption")["evidence"][0]
    assert headline.startswith("corrupt in the burn-in: round 1, memory")
    assert "in collective" not in run.stdout + ncclstress("report", cpu.folder).stdout

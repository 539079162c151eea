"""`ncclstress tune`, and its plugin in a simulated NCCL."""

import re
import subprocess

import pytest
from simulating import NEEDS_SIMULATOR, simulate
from test_sweep import assert_valid
from tool import BIN, BOUND_S
from watching import JOBS, NEEDS_TORCH, job_command, job_environment, start

PLUGIN = (BIN.parent / "lib" / "ncclstress" / "libncclstress-tuner.so").resolve()
FEW = ["--workloads", "all_reduce", "--sizes", "256K:8M"]
TUNE = ["tune", "--folder", "found"]


def sourced(path):
    """The variables that a shell has after it has read the file."""
    script = f'. "{path}"; env -0'
    out = subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True).stdout
    pairs = (entry.partition("=") for entry in out.split("\0"))
    return {name: value for name, _, value in pairs if name.startswith("NCCL_TUNER")}


def with_table(table):
    return {"NCCL_TUNER_PLUGIN": str(PLUGIN), "NCCL_TUNER_TABLE": table}


def times_of(run):
    assert run.status == 0, run.stdout
    return {result["bytes"]: result["time_us"]["mean"] for result in run.measured}


@NEEDS_SIMULATOR
@pytest.mark.parametrize("version", ["2.24.3", "2.30.7"])
def test_the_exported_table_is_faster_and_never_slower(bare, tmp_path, version):
    options = ["--nccl-version", version]
    run = simulate(bare, "hgx-a100", *TUNE, *FEW, options=[*options, "--noise", "3"])
    assert (run.status, run.causes[0]) == (0, "tuning-found"), run.stdout
    assert_valid(run.records)
    settings = sourced(tmp_path / "found" / "tuner.sh")
    assert all(f"  export {name}={value}\n" in run.stdout for name, value in settings.items())
    sizes = ["--workloads", "all_reduce", "--sizes", "64K:32M,768K:6M"]
    before = times_of(simulate(bare, "hgx-a100", *sizes, options=options))
    after = times_of(simulate(bare, "hgx-a100", *sizes, options=options, env=settings))
    speed_ups = sorted(before[size] / after[size] for size in before)
    assert speed_ups[0] > 0.97
    assert speed_ups[-2] > 1.25
    from_file = with_table((tmp_path / "found" / "tuner-table.txt").read_text())
    assert times_of(simulate(bare, "hgx-a100", *sizes, options=options, env=from_file)) == after


@NEEDS_SIMULATOR
def test_ll128_is_never_used_where_nccl_rules_it_out(bare, tmp_path):
    run = simulate(bare, "rtx4090x2", *TUNE, *FEW)
    assert (run.status, run.causes[0]) == (0, "tuning-found"), run.stdout
    assert "LL128" not in {result["protocol"] for result in run.measured}
    assert all("ll128" not in file.read_text().lower() for file in (tmp_path / "found").iterdir())
    forced = with_table("v1/2:1:all_reduce:1:999999999:ring:ll128:4/end")
    tuned = simulate(bare, "rtx4090x2", *FEW, env=forced)
    assert times_of(tuned) == times_of(simulate(bare, "rtx4090x2", *FEW))


@NEEDS_SIMULATOR
def test_the_defaults_may_be_best(bare, tmp_path):
    large = ["--workloads", "all_gather", "--sizes", "512M,1G"]
    run = simulate(bare, "hgx-h100", "tune", *large, options=["--noise", "5"])
    assert (run.status, run.causes[0]) == (0, "defaults-best"), run.stdout
    assert "export" not in run.stdout
    assert list(tmp_path.glob("ncclstress-tuning*")) == []


@NEEDS_SIMULATOR
def test_traffic_is_tuned_for_its_groups_and_plain_settings_work(bare, tmp_path):
    (tmp_path / "step").write_text("mesh tp=2\nall_gather tp 1M times=4\nsend dp 1M to=next")
    step = ["--traffic", "step"]
    run = simulate(bare, "a6000x4", *TUNE, *step)
    assert "The whole step" in run.stdout and "may gain nothing" not in run.stdout
    assert "\n2 1 all_gather 786432 1572863 " in (tmp_path / "found/tuner-table.txt").read_text()
    conf = {"NCCL_CONF_FILE": str(tmp_path / "found" / "nccl.conf")}
    [before], [after] = (simulate(bare, "a6000x4", *step, env=env).measured for env in ({}, conf))
    assert after["settings"]["NCCL_PROTO"] == "allgather:Simple"
    assert after["time_us"]["mean"] < 0.9 * before["time_us"]["mean"]


@NEEDS_SIMULATOR
def test_a_gain_that_the_whole_step_does_not_show_is_said_to_be_doubtful(bare, tmp_path):
    (tmp_path / "step").write_text("mesh tp=2\nall_gather tp 1M\nsend dp 256M to=next")
    run = simulate(bare, "a6000x4", *TUNE, "--traffic", "step")
    assert "not clearly faster with the plugin" in run.finding("tuning-found")["evidence"][1]


@NEEDS_SIMULATOR
def test_several_hosts_are_tuned_together(bare, tmp_path):
    options = ["--devices", "0,1", "--workloads", "all_reduce", "--sizes", "512K", "--repeats", "3"]
    run = simulate(bare, "h100x2-ib", *TUNE, *options)
    assert run.status == 0, run.stdout + run.stderr
    assert "\n4 2 all_reduce " in (tmp_path / "found" / "tuner-table.txt").read_text()


@NEEDS_SIMULATOR
def test_after_a_fault_nothing_is_recommended(bare, tmp_path):
    run = simulate(bare, "hgx-h100", *TUNE, *FEW, "--inject", "corrupt:device=1,min-bytes=8M")
    assert (run.status, run.causes[:2]) == (1, ["data-corruption", "tuning-unfinished"])
    assert list((tmp_path / "found").iterdir()) == []


@NEEDS_SIMULATOR
@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("", "NCCL_TUNER_TABLE is not set"),
        ("found/tuner-table.txt", "must hold the table itself"),
        ("v1/8:1:all_reduce:1:99999999:tree:simple:1/8:1:all_red", "has a damaged rule"),
        ("v1/8:1:all_reduce:1:99999999:tree:simple:1", "is cut short"),
        ("v1/8:1:all_reduce:1:99999999:tree:simple:65/end", "has a damaged rule"),
        ("v1/8:2:all_reduce:1:99999999:tree:simple:1/end", "no rule for 8 ranks on 1 host"),
    ],
)
def test_the_plugin_leaves_the_choice_to_nccl_and_says_so(bare, tmp_path, table, words):
    run = simulate(bare, "hgx-h100", *FEW, "--logs", "logs", env=with_table(table))
    assert times_of(run) == times_of(simulate(bare, "hgx-h100", *FEW))
    assert "".join(log.read_text() for log in (tmp_path / "logs").iterdir()).count(words) == 1
    if "no rule" not in words:
        assert words in run.finding("option-not-applied")["evidence"][0]


@NEEDS_SIMULATOR
def test_the_oldest_interface_works(bare):
    table = with_table("v1/8:1:all_reduce:1:99999999:tree:simple:1/end")
    old = ["--nccl-version", "2.22.3"]
    slowed = times_of(simulate(bare, "hgx-h100", *FEW, options=old, env=table))
    usual = times_of(simulate(bare, "hgx-h100", *FEW, options=old))
    assert all(slowed[size] > usual[size] for size in usual)


@NEEDS_SIMULATOR
@pytest.mark.parametrize(
    ("options", "env", "status", "words"),
    [
        ("--workloads alltoall", {}, 2, "and not for alltoall"),
        ("--traffic moe", {}, 2, "none of the calls that a tuner can change"),
        ("--repeats 1", {}, 2, "--repeats 2 or more"),
        ("--devices 0", {}, 3, "at least two ranks"),
        ("--folder .", {}, 2, "nccl.conf exists"),
        ("--traffic ddp --sizes 1M", {}, 2, "--traffic has its own sizes"),
        ("", {"NCCL_TUNER_TABLE": "1"}, 2, "NCCL_TUNER_TABLE is set (environment)"),
        ("", {"NCCL_PROTO": "LL128"}, 2, "NCCL_PROTO is set (environment)"),
    ],
)
def test_what_cannot_be_tuned_is_refused(bare, tmp_path, options, env, status, words):
    (tmp_path / "nccl.conf").touch()
    run = simulate(bare, "hgx-h100", "tune", *options.split(), env=env)
    assert (run.status, run.results) == (status, [])
    assert words in run.stderr


def test_cpu_ranks_cannot_be_tuned(cpu):
    run = cpu("tune")
    assert (run.status, run.results) == (3, [])
    assert "`tune` needs GPUs" in run.stderr


def test_the_plugin_needs_only_libc_and_exports_only_the_names_of_nccl():
    def output(*command):
        return subprocess.run([*command, PLUGIN], capture_output=True, text=True, check=True).stdout

    names = {line.split()[-1] for line in output("nm", "-D", "--defined-only").splitlines()}
    assert names == {f"ncclTunerPlugin_v{version}" for version in (3, 4, 5)}
    needed = [line.split()[-1] for line in output("objdump", "-p").splitlines() if "NEEDED" in line]
    assert all(name.startswith(("libc.so", "libpthread.so", "ld-")) for name in needed)


def test_real_nccl_takes_the_choices_of_the_plugin(gpu):
    run = gpu(
        *TUNE, "--devices", "0-1", "--workloads", "all_reduce", "--sizes", "4M", "--repeats", "3"
    )
    assert run.status == 0, run.stdout
    assert {(r["algorithm"], r["protocol"]) for r in run.measured} >= {
        ("TREE", "LL"),
        ("RING", "LL"),
    }


@NEEDS_TORCH
def test_the_nccl_of_pytorch_takes_the_choices_of_the_plugin(tmp_path):
    env = job_environment(tmp_path, "torch") | with_table(
        "v1/2:2:all_reduce:1:1073741824:tree:ll:0/end"
    )
    env |= {"NCCL_DEBUG": "INFO", "NCCL_DEBUG_SUBSYS": "INIT,TUNING"}
    env |= {"NCCL_DEBUG_FILE": str(tmp_path / "nccl.%p")}
    with start(job_command("torch", [JOBS / "models.py", "ddp"], size=2), env) as job:
        _, stderr = job.communicate(timeout=BOUND_S)
    assert job.returncode == 0, stderr
    log = "".join(path.read_text() for path in tmp_path.glob("nccl.*"))
    assert set(re.findall(r"AllReduce: \d+ Bytes -> Algo (\w+) proto (\w+)", log)) == {
        ("TREE", "LL")
    }

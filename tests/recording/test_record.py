"""`record`, with a stand-in for ncu."""

import _thread
import inspect
import os
import shlex
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

import gpuperf_widgets as gw
from gpuperf_widgets.cli import main
from gpuperf_widgets.recording import process
from gpuperf_widgets.recording.record import Request
from tests.support import CASES, opened
from tests.support.recording import HANGS, TWO_KERNELS, python, survivors, wait_for
from tests.support.stand_in_ncu import calls, interrupted

pytestmark = pytest.mark.usefixtures("folder")
TRACE = CASES / "emit-nvtx-before.sqlite"


def options(words):
    return words[: words.index("-o")]


def times(ds):
    return gw.metric(ds, "duration").values.tolist()


def test_it_returns_the_profile_and_keeps_the_programs_output(capsys):
    ds = gw.record(TWO_KERNELS)
    assert (ds["kernel_name"].values.tolist(), times(ds)) == (["gemm", "relu"], [3000, 1000])
    assert os.listdir() == ["profile.ncu-rep"]
    out, err = capsys.readouterr()
    assert out == "loss 0.5\n"
    assert "Profiling launch 2: relu" in err
    assert err.endswith("Recorded 2 launches in profile.ncu-rep\n")


def test_a_request_has_the_arguments_in_the_same_order():
    assert tuple(inspect.signature(gw.record).parameters) == Request._fields


@pytest.mark.parametrize("choice", [{}, {"panels": ["hotspots"], "gpu": "A100 MIG 1g.5gb"}])
def test_it_asks_for_what_the_plan_does(choice):
    gw.record(TWO_KERNELS, **choice)
    assert options(calls()[0]) == options(shlex.split(gw.ncu_command(**choice))[1:])


def test_filters_pass_through():
    filters = {"nvtx_include": ["a b/", "c/"], "launch_skip": 0, "launch_count": 5}
    ds = gw.record(TWO_KERNELS, kernel_name="regex:^g", ncu_args="--clock-control none", **filters)
    assert times(ds) == [3000]
    expected = "--kernel-name regex:^g --nvtx-include 'a b/' --nvtx-include c/ --launch-skip 0"
    assert calls()[0][1:13] == shlex.split(f"{expected} --launch-count 5 --clock-control none")


@pytest.mark.parametrize("more", ["--metrics a.sum,b.sum", "--metrics=a.sum --metrics b.sum"])
def test_the_users_metrics_join_those_of_the_plan(more):
    gw.record(TWO_KERNELS, ncu_args=more)
    *planned, metrics = options(shlex.split(gw.ncu_command())[1:])
    assert options(calls()[0]) == [*planned, f"a.sum,b.sum,{metrics}"]


@pytest.mark.parametrize(
    ("choice", "more"),
    [
        ({"gpu": "A100 MIG 1g.5gb"}, ["--clock-control", "none"]),
        ({"gpu": "A100 MIG 1g.5gb"}, ["--clock-control=base"]),
        ({"panels": "hotspots"}, ["--import-source", "no"]),
        ({}, ["--nvtx"]),
    ],
)
def test_the_users_option_replaces_ours(choice, more):
    gw.record(TWO_KERNELS, ncu_args=more, **choice)
    flag = more[0].partition("=")[0]
    (at,) = [at for at, word in enumerate(calls()[0]) if word.partition("=")[0] == flag]
    assert calls()[0][at : at + len(more)] == more


@pytest.mark.parametrize("as_file", [True, False])
@pytest.mark.filterwarnings("error")
def test_a_trace_chooses_the_kernels_as_in_the_plan(as_file, capsys):
    main(["plan", "--from", str(TRACE)])
    planned = shlex.split(capsys.readouterr().out)[1:]
    gw.record(TWO_KERNELS, trace=TRACE if as_file else opened(TRACE))
    assert "--kernel-id" in planned
    assert options(calls()[0]) == options(planned)


def test_arguments_reach_the_program_as_they_are(capsys):
    words = ["a b", "$HOME", "; echo x", "*", "", "-o", "é"]
    code = "import os, sys; print('launch k 1'); print(sys.argv[1:], os.environ['TILE'])"
    gw.record(["TILE=a=1", *python(code, *words)])
    assert capsys.readouterr().out == f"{words} a=1\n"


def test_much_output_on_both_streams_is_kept_whole(capsys):
    code = "import os\nfor fd in 1, 2: os.write(fd, b'x' * 300_000 + b'\\xff\\n')\n"
    gw.record(python(code + "print('launch k 1'); print('no newline', end='')"))
    out, err = capsys.readouterr()
    assert out == "x" * 300_000 + "\\xff\nno newline"
    assert err.count("x") == 300_001


def test_it_goes_on_when_nobody_reads_the_output(monkeypatch):
    def refuse(text):
        raise BrokenPipeError

    monkeypatch.setattr("sys.stdout", SimpleNamespace(write=refuse, flush=lambda: None))
    assert times(gw.record(TWO_KERNELS)) == [3000, 1000]


def test_recordings_are_numbered_even_at_the_same_time():
    Path("profile.ncu-rep").write_text("mine")
    programs = [python(f"print('launch k {time}')") for time in (1, 2, 3)]
    with ThreadPoolExecutor() as pool:
        assert list(map(times, pool.map(gw.record, programs))) == [[1], [2], [3]]
    assert Path("profile.ncu-rep").read_text() == "mine"
    assert sorted(times(gw.open_profile([f"profile-{n}.ncu-rep" for n in (2, 3, 4)]))) == [1, 2, 3]


@pytest.mark.parametrize(
    ("output", "written"),
    [
        ("step.v2", "step.v2.ncu-rep"),
        ("-step.ncu-rep", "-step.ncu-rep"),
        (Path("50%p/run [1]"), "50%p/run [1].ncu-rep"),
        ("runs/", "runs/profile.ncu-rep"),
    ],
)
def test_the_report_gets_its_name(output, written):
    assert times(gw.record(TWO_KERNELS, output=output)) == [3000, 1000]
    assert [str(path) for path in Path().rglob("*") if path.is_file()] == [written]


def test_a_name_that_is_taken_is_refused_before_anything_runs():
    Path("step.ncu-rep").write_text("mine")
    with pytest.raises(FileExistsError, match="step.ncu-rep exists"):
        gw.record(TWO_KERNELS, output="step")
    assert (calls(), os.listdir()) == ([], ["step.ncu-rep"])


def test_a_name_that_is_taken_meanwhile_is_left_alone():
    code = "open('step.ncu-rep', 'w').write('mine'); print('launch k 7')"
    with pytest.warns(gw.ProfileWarning, match="step.ncu-rep appeared"):
        assert times(gw.record(python(code), output="step")) == [7]
    assert Path("step.ncu-rep").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"command": []}, "must start with what to run"),
        ({"panels": "rooflin"}, "is no panel"),
        ({"launch_count": 0}, "launch_count must be"),
        ({"launch_skip": 1.5}, "launch_skip must be"),
        ({"launch_count": True}, "launch_count must be"),
        ({"ncu_args": "--set 'full"}, "cannot split ncu_args"),
        ({"timeout": 0}, "timeout must be"),
        ({"output": ""}, "output is empty"),
        ({"trace": TRACE, "kernel_name": "k"}, "no kernel's name"),
        ({"trace": TRACE, "launch_skip": 1}, "no launches to skip"),
    ],
)
def test_bad_arguments_run_nothing(arguments, message):
    with pytest.raises(ValueError, match=message):
        gw.record(**{"command": TWO_KERNELS, **arguments})
    assert (calls(), os.listdir()) == ([], [])


def test_no_ncu(monkeypatch, folder):
    monkeypatch.setenv("PATH", str(folder))
    with pytest.raises(gw.ProfileError, match="ncu is not on PATH.*CUDA Toolkit"):
        gw.record(TWO_KERNELS)


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        ("ERR_NVGPUCTRPERM - The user does not have permission", "RestrictProfilingToAdminUsers=0"),
        ("Insufficient driver version to profile on device 0.", "Update the driver"),
        ("Profiling failed because a driver resource was unavailable.", "pause DCGM"),
        ("Failed to find metric dram__bytes_read.sum", "Name the GPU.*dram__bytes_read.sum"),
        ("Cannot lock GPU clock frequencies on MIG!", "Give ncu --clock-control none"),
        ("Failed to initialize the profiler: LibraryNotLoaded.", "Update the driver"),
        ("Something {new}.", "It said: Something {new}. Check"),
    ],
)
def test_ncus_errors_get_advice(error, advice):
    with pytest.raises(gw.ProfileError, match=advice):
        gw.record([f"STAND_IN_ERROR={error}", *TWO_KERNELS])
    assert os.listdir() == []


def test_no_kernel_profiled():
    Path("profile.ncu-rep").write_text("an earlier one")
    with pytest.raises(gw.ProfileError, match="No kernel was profiled. The program never used"):
        gw.record(python("pass"))
    with pytest.raises(gw.ProfileError, match="(?s)filters: --kernel-name gem .*regex:PART.*slash"):
        gw.record(TWO_KERNELS, kernel_name="gem", nvtx_include="step")
    assert os.listdir() == ["profile.ncu-rep"]


def test_launches_before_the_programs_failure_are_kept(capsys):
    with pytest.raises(gw.ProfileError, match=r"(?s)status 1\..*profile.ncu-rep has the 1 launch"):
        gw.record(python("print('launch gemm 3000'); raise KeyError('tile')"))
    assert "KeyError: 'tile'" in capsys.readouterr().err
    assert times(gw.open_profile("profile.ncu-rep")) == [3000]


def test_ncus_closing_remark_does_not_hide_that_the_program_failed():
    code = "print('==ERROR== An error occurred while trying to profile.'); raise SystemExit(3)"
    with pytest.raises(gw.ProfileError, match="The program failed with exit status 3"):
        gw.record(python(code))


def test_an_error_in_a_run_that_succeeds_is_a_warning():
    with pytest.warns(gw.ProfileWarning, match="may be incomplete. ncu said: LaunchFailed"):
        gw.record(python("print('launch k 1'); print('==ERROR== LaunchFailed')"))


def stop_the_clock_until(path, monkeypatch):
    """Let no time pass for a recording until a file appears, however slow the machine is."""
    latest = time.monotonic() + 60

    def now():
        return time.monotonic() if path.exists() or time.monotonic() > latest else 0

    monkeypatch.setattr(process, "time", SimpleNamespace(monotonic=now))


def test_a_time_limit_ends_the_whole_tree(monkeypatch):
    stop_the_clock_until(Path("pids"), monkeypatch)
    monkeypatch.setattr(process, "GRACE_SECONDS", 0.3)
    with pytest.raises(gw.ProfileError, match="(?s)time limit of 0.5 s.*killed.*has the 1 launch"):
        gw.record(HANGS, timeout=0.5)
    wait_for(lambda: not survivors(), 10)


def test_an_interrupt_reaches_ncu_and_ends_the_whole_tree(monkeypatch, capsys, request):
    def interrupt():
        wait_for(Path("pids").exists)
        _thread.interrupt_main()

    # Tests that a script starts in the background ignore interrupts.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    stop_the_clock_until(interrupted(), monkeypatch)
    monkeypatch.setattr(process, "GRACE_SECONDS", 0.3)
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        gw.record(HANGS)
    wait_for(lambda: not survivors(), 10)
    out, err = capsys.readouterr()
    assert "Received signal" in out
    assert "profile.ncu-rep has the 1 launch" in err
    assert sorted(os.listdir()) == ["pids", "profile.ncu-rep"]


def test_the_programs_workers_end_when_ncu_dies():
    # The program's parent is the stand-in, and the worker has a session of its own, as in torchrun.
    code = """
import os, signal, subprocess, sys, time
sleep = [sys.executable, '-S', '-c', 'import time; time.sleep(120)']
worker = subprocess.Popen(sleep, start_new_session=True)
with open('pids', 'w') as file:
    print(os.getpid(), worker.pid, file=file)
os.kill(os.getppid(), signal.SIGKILL)
time.sleep(120)
"""
    with pytest.raises(gw.ProfileError, match="ncu ended with exit status 137"):
        gw.record(python(code))
    wait_for(lambda: not survivors(), 10)


def test_a_script_that_is_terminated_ends_the_whole_tree_and_then_itself():
    code = (
        "import sys, gpuperf_widgets as gw; from gpuperf_widgets.recording import process"
        "; process.GRACE_SECONDS = 0.3; gw.record(sys.argv[1:])"
    )
    env = os.environ | {"PYTHONPATH": str(Path(gw.__file__).parents[1])}
    with subprocess.Popen([sys.executable, "-c", code, *HANGS], env=env) as script:
        try:
            wait_for(Path("pids").exists)
        finally:
            script.terminate()
    assert script.returncode == -signal.SIGTERM
    assert sorted(os.listdir()) == ["pids", "profile.ncu-rep"]
    wait_for(lambda: not survivors(), 10)

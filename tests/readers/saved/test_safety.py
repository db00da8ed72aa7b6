"""A save that fails loses nothing, and a saved file that is wrong says so."""

import gzip
import io
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest
import zstandard

import gpuperf_widgets as gw
from gpuperf_widgets.schema import Handle, objects
from tests.support.packing import zipped
from tests.support.report_writer import report, sampled
from tests.support.saved_members import edited, members
from tests.support.saved_sample import VERSION_1, assert_same, sample


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "p.gpuperf").write_bytes(VERSION_1.read_bytes())
    return path


def entry(manifest, name):
    return next(one for one in manifest["attributes"]["variables"] if one["name"] == name)


def assert_untouched(path):
    assert path.read_bytes() == VERSION_1.read_bytes()
    assert not list(path.parent.glob(".*"))


@pytest.mark.parametrize("chunks", [None, "auto"])
def test_saving_over_the_file_that_a_profile_came_from(path, chunks):
    ds = gw.open_profile(path, chunks=chunks)
    gw.save(ds.isel(kernel=[1]), path)
    assert_same(gw.open_profile(path), sample().isel(kernel=[1]))
    # The launches that the file no longer has are still there for the profile in hand.
    assert_same(ds.compute(), sample())
    gw.save(ds, path)
    assert_same(gw.open_profile(path), sample())


def test_a_file_that_another_program_replaced_or_removed(path, tmp_path):
    ds = gw.open_profile(path)
    gw.save(sample().isel(kernel=[1, 0]), tmp_path / "other")
    for change in (lambda: (tmp_path / "other").replace(path), path.unlink):
        change()
        with pytest.raises(gw.ProfileError, match=r"p\.gpuperf has changed since it was opened"):
            gw.counters(ds, "a")


@dataclass(frozen=True)
class Failing(Handle):
    error: BaseException

    def load(self):
        raise self.error


@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file(path, error):
    with pytest.raises(type(error)):
        gw.save(sample().assign_coords(handle=("kernel", objects([Failing(error)] * 3))), path)
    assert_untouched(path)


def test_a_killed_write_leaves_the_old_file(path):
    script = """
        import os, sys, gpuperf_widgets as gw
        from tests.support import saved_sample as sample
        sample.Traced.load = lambda self: os.kill(os.getpid(), 9)
        gw.save(sample.sample(), sys.argv[1])
    """
    command = [sys.executable, "-c", textwrap.dedent(script), path]
    assert subprocess.run(command, cwd=Path(__file__).parents[3]).returncode == -9
    assert path.read_bytes() == VERSION_1.read_bytes()


def test_counters_that_cannot_be_read_stop_the_save(path, tmp_path):
    ds = gw.open_profile(source := report(sampled()).at(tmp_path / "r.ncu-rep"))
    source.unlink()
    with pytest.raises(gw.ProfileError, match=r"r\.ncu-rep.*Nothing was saved.*drop_vars"):
        gw.save(ds, path)
    assert_untouched(path)
    gw.save(ds.drop_vars("handle"), path)
    assert gw.open_profile(path).handle.item() is None


@pytest.mark.parametrize("pack", [bytes, zstandard.compress, gzip.compress])
def test_a_profilers_own_report_is_never_overwritten(tmp_path, pack):
    (source := tmp_path / "r.ncu-rep").write_bytes(data := pack(report(sampled()).data))
    for ds in (gw.open_profile(source), sample()):
        with pytest.raises(gw.ProfileError, match=r"Save under another name, such as r\.gpuperf"):
            gw.save(ds, source)
    assert source.read_bytes() == data


def test_the_log_that_a_profile_came_from_is_never_overwritten(tmp_path):
    (source := tmp_path / "job.log").write_text(text := "gpu__time_duration.sum us 12.5\n")
    with pytest.raises(gw.ProfileError, match="Save under another name"):
        gw.save(gw.open_profile(source), source)
    assert source.read_text() == text


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda ds: ds.assign_attrs(model=object()), "an attribute .* holds a object"),
        (lambda ds: ds.assign_coords(f=("kernel", objects([len] * 3))), "the variable 'f'"),
        (lambda ds: ds.assign_coords({"a/b": 1}), "the variable 'a/b'"),
        (lambda ds: ds.assign_coords(gpuperf=1), "the variable 'gpuperf'"),
        (lambda ds: ds.assign_coords(z=1j), "its dtype is complex128"),
        (lambda ds: ds.value, "expected a profile"),
    ],
)
def test_what_cannot_be_saved_is_named(path, change, cause):
    with pytest.raises(TypeError, match=cause):
        gw.save(change(sample()), path)
    assert_untouched(path)


def test_a_target_that_cannot_be_written_is_named(tmp_path):
    for target in (tmp_path / "absent" / "p", tmp_path):
        with pytest.raises(OSError, match=f"{target.name}'$"):
            gw.save(sample(), target)


def test_a_link_and_permissions_are_kept(path, tmp_path):
    path.chmod(0o600)
    (link := tmp_path / "link").symlink_to(path)
    gw.save(sample().isel(kernel=[0]), link)
    assert link.is_symlink()
    assert (gw.open_profile(path).sizes["kernel"], path.stat().st_mode & 0o777) == (1, 0o600)


def test_without_zarr_saving_says_what_to_install_and_opening_works(path, monkeypatch):
    monkeypatch.setitem(sys.modules, "zarr", None)
    with pytest.raises(ImportError, match=r"pip install 'gpuperf-widgets\[store\]'"):
        gw.save(gw.open_profile(path), path)


WRONG = {
    "version 4.*pip install --upgrade": lambda: edited(
        "zarr.json", lambda m: m["attributes"].update(gpuperf_format_version=4)
    ),
    "cut short": lambda: VERSION_1.read_bytes()[:-100],
    "lacks 'value/c/0/0'": lambda: zipped(
        {name: data for name, data in members().items() if name != "value/c/0/0"}
    ),
    "not stored in the way": lambda: edited(
        "value/zarr.json", lambda m: m["codecs"].insert(0, {"name": "numcodecs.pickle"})
    ),
    "kernel is not stored as its dtype": lambda: edited(
        "gpuperf/zarr.json", lambda m: entry(m, "kernel").update(dtype="<M8[ns]")
    ),
    "lacks 'kernel'": lambda: edited(
        "gpuperf/zarr.json", lambda m: m["attributes"]["variables"].remove(entry(m, "kernel"))
    ),
    "quality mark is unknown": lambda: zipped(
        members() | {"quality/c/0/0": zstandard.compress(bytes(range(9)))}
    ),
    "Bad CRC": lambda: VERSION_1.read_bytes().replace(members()["value/c/0/0"][-6:], bytes(6), 1),
}


@pytest.mark.parametrize("cause", WRONG)
def test_a_wrong_file_gets_a_clear_error(cause):
    with pytest.raises(gw.ProfileError, match=f"^<file object>.*{cause}"):
        gw.open_profile(io.BytesIO(WRONG[cause]()))

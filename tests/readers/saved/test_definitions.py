"""Saved profiles with metrics of the user's own, which have format version 3."""

import json
import zipfile

import pytest
import xarray as xr

import gpuperf_widgets as gw
from gpuperf_widgets.metrics.defined.definitions import DEFINED
from gpuperf_widgets.readers.saved import save
from gpuperf_widgets.schema import Notes, objects
from tests.support.own_metrics import INSTRUCTIONS, defined, figures
from tests.support.saved_sample import VERSION_1, assert_same

VERSION_3 = VERSION_1.with_name("version-3.gpuperf")


def test_only_a_profile_with_definitions_has_the_new_version(tmp_path):
    own, path = ["waste", "needed", "per_inst"], tmp_path / "own.gpuperf"
    for ds, version in ((gw.rollup(defined()), 3), (defined().drop_sel(metric=own), 1)):
        gw.save(ds, path)
        assert_same(gw.open_profile(path), ds)
        with zipfile.ZipFile(path) as archive:
            attributes = json.loads(archive.read("zarr.json"))["attributes"]
        assert attributes["gpuperf_format_version"] == version


def test_the_reference_file_of_version_3_opens_whole():
    xr.testing.assert_identical(gw.open_profile(VERSION_3), defined())


@pytest.mark.parametrize("chunks", [None, "auto"])
def test_a_formula_that_is_asked_for_brings_its_terms(chunks):
    ds = gw.open_profile([VERSION_3], metrics="was*", chunks=chunks)
    assert INSTRUCTIONS not in ds.metric
    assert figures(gw.rollup(ds), "waste") == [9800 / 4200]


def test_several_files_keep_their_definitions(tmp_path):
    gw.save(defined().isel(kernel=[0]), tmp_path / "first.gpuperf")
    ds = gw.open_profile([VERSION_3, tmp_path / "first.gpuperf"])
    assert figures(gw.rollup(ds), "waste") == [11000 / 4800]


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("waste=open('made', 'w')", "not plain arithmetic"),
        ("waste=9**9**9", "exponent"),
        ("waste=needed\nneeded=waste", "cycle"),
        ("waste=" + "-" * 100_000 + "1", "characters"),
        ("gpu__time_duration.sum=1", "cannot be a metric's name"),
    ],
    ids=range(5),
)
def test_a_formula_in_a_file_is_only_text(tmp_path, monkeypatch, lines, words):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(save, "_version", lambda ds: 3)
    ds = defined().assign_coords(text=("kernel", objects([Notes({DEFINED: lines})] * 4)))
    with open("bad.gpuperf", "wb") as file:
        save._write(ds, file, tmp_path)
    with pytest.raises(gw.ProfileError, match=f"bad.gpuperf has a definition.*{words}"):
        gw.open_profile("bad.gpuperf")
    assert not (tmp_path / "made").exists()

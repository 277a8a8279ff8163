"""A fit's tables, its file, its seed and its settings."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import arviz_stats
import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from targets import Rates, toy_data

import cogfit
from cogfit import GCM, InputError
from cogfit.engine.diagnostics import COLUMNS

SAVED = Path(__file__).parent / "saved"


def test_the_tables_hold_the_right_draws_under_each_label(any_fit):
    assert list(any_fit.summary().columns) == ["parameter", *COLUMNS]
    table, posterior = any_fit.participants(), any_fit.tree["posterior"]
    assert list(table.columns) == ["cohort", "participant", "parameter", *COLUMNS]
    for row in pd.concat([any_fit.summary(), table]).itertuples():
        name, _, label = row.parameter.rstrip("]").partition("[")
        draws = posterior[name]
        draws = draws.sel(participant=row.participant) if "participant" in draws.dims else draws
        draws = draws.sel({draws.dims[-1]: label}) if label else draws
        assert row.mean == pytest.approx(draws.to_numpy().mean(dtype=float))


def test_arviz_reads_the_tree(gaze_fit):
    theirs = arviz_stats.summary(
        gaze_fit.tree, var_names=["latency_noise"], ci_kind="hdi", ci_prob=0.89, round_to="none"
    )
    ours = gaze_fit.summary().set_index("parameter").loc["latency_noise"]
    columns = ["mean", "hdi89_lb", "hdi89_ub", "ess_bulk", "r_hat"]
    expected = ours[["mean", "lower", "upper", "ess_bulk", "r_hat"]]
    np.testing.assert_allclose(theirs[columns].iloc[0].astype(float), expected, rtol=1e-4)


def test_a_saved_fit_loads_whole(any_fit, tmp_path):
    any_fit.save(tmp_path / "fit.nc")
    loaded = cogfit.load(tmp_path)
    xr.testing.assert_identical(loaded.tree, any_fit.tree)
    assert (loaded.model, loaded.seed, loaded.scaling) == (any_fit.model, 1, any_fit.scaling)
    assert str(loaded) == str(any_fit)
    pd.testing.assert_frame_equal(loaded.summary(), any_fit.summary())
    pd.testing.assert_frame_equal(loaded.participants(), any_fit.participants())
    for name, table in any_fit.data.tables.items():
        pd.testing.assert_frame_equal(loaded.data.tables[name], table)


def test_the_file_holds_only_numbers_and_text(gaze_fit, tmp_path):
    gaze_fit.save(tmp_path / "fit.nc")
    with netCDF4.Dataset(tmp_path / "fit.nc") as file:
        assert file.format_version == 2
        assert json.loads(file.model)["variant"] == "poli2024"
        for group in file.groups.values():
            for array in group.variables.values():
                assert array.dtype is str or array.dtype.kind in "fi"


@pytest.mark.parametrize(("name", "rows"), [("1_gcm", 15), ("1_gaze", 27), ("2_advi", 15)])
def test_every_released_format_opens(name, rows):
    fit = cogfit.load(SAVED / f"format{name}.nc")
    assert str(fit.verdict)
    assert len(fit.participants()) == rows
    assert fit.findings()
    assert len(fit.model.prepare(fit.data).participants) == 3


def test_files_that_cannot_be_loaded_are_explained(tmp_path):
    path = tmp_path / "fit.nc"
    with pytest.raises(InputError, match="no such file"):
        cogfit.load(path)
    shutil.copyfile(SAVED / "format1_gcm.nc", path)
    with netCDF4.Dataset(path, "a") as file:
        file.format_version = 3
    with pytest.raises(InputError, match=r"format 3.*Upgrade"):
        cogfit.load(path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match="damaged"):
        cogfit.load(path)


def test_another_family_loads_when_it_is_named(tmp_path):
    fit = cogfit.fit(Rates(2), toy_data([[1, 2]]), seed=1, draws=50)
    fit.save(tmp_path / "fit.nc")
    with pytest.raises(InputError, match="family="):
        cogfit.load(tmp_path)
    loaded = cogfit.load(tmp_path, family=Rates)
    assert loaded.model == Rates(2)
    assert loaded.participants()["parameter"].tolist() == ["rate[0]", "rate[1]"]
    assert loaded.findings() == []
    with pytest.raises(InputError, match="no table 'rmsd'"):
        loaded.table("rmsd")


def test_a_tilde_is_the_home_folder(gcm_fit, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    gcm_fit.write("~/results", report=False)
    assert (tmp_path / "results" / "fit.nc").exists()
    assert cogfit.load("~/results").seed == 1


def test_saving_overwrites_only_when_told(gcm_fit, tmp_path):
    path = tmp_path / "fit.nc"
    path.write_text("precious")
    with pytest.raises(InputError, match="exists"):
        gcm_fit.save(path)
    assert [p.read_text() for p in tmp_path.iterdir()] == ["precious"]
    gcm_fit.save(path, overwrite=True)
    assert cogfit.load(path).seed == 1


@pytest.mark.parametrize(
    ("writer", "error"),
    [("pandas.DataFrame.to_csv", OSError(28, "")), ("xarray.DataTree.to_netcdf", RuntimeError())],
)
def test_a_full_disk_leaves_no_partial_results(gcm_fit, tmp_path, monkeypatch, writer, error):
    def full(*_, **__):
        raise error

    monkeypatch.setattr(writer, full)
    with pytest.raises(InputError, match=r"No space left|may be full"):
        gcm_fit.write(tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_same_seed_gives_the_same_draws_on_any_number_of_threads(any_fit, monkeypatch):
    monkeypatch.setattr("cogfit.cores.available_cores", lambda: 1)
    again = cogfit.fit(any_fit.model, any_fit.data, seed=1)
    xr.testing.assert_identical(again.tree, any_fit.tree)


def test_a_fit_without_a_seed_records_the_one_that_repeats_it(gcm_fit):
    def run(**seed):
        return cogfit.fit(gcm_fit.model, gcm_fit.data, chains=3, draws=30, interval=0.5, **seed)

    first, second = run(), run()
    assert first.tree["posterior"]["sensitivity"].shape == (3, 30, 24)
    assert not first.tree["posterior"].equals(second.tree["posterior"])
    xr.testing.assert_identical(run(seed=first.seed).tree, first.tree)
    widths = [
        (t["upper"] - t["lower"]).mean() for t in (first.participants(), gcm_fit.participants())
    ]
    assert widths[0] < 0.6 * widths[1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"chains": 0}, "chains is 0"),
        ({"draws": 2.5}, "draws is 2.5"),
        ({"seed": -1}, "seed is -1"),
        ({"interval": 89}, "interval is 89.*such as 0.89"),
        ({"draws": 10**6, "chains": 64}, "would pass the limit"),
        ({"model": GCM}, "must be a model"),
    ],
)
def test_bad_settings_are_explained(choices, settings, message):
    with pytest.raises(InputError, match=message):
        cogfit.fit(**{"model": GCM.preset("individual"), "data": choices, **settings})


def test_progress_is_shown_only_on_a_terminal(gcm_fit, capsys, monkeypatch):
    stages = []
    cogfit.fit(gcm_fit.model, gcm_fit.data, draws=20, progress=lambda name, *_: stages.append(name))
    assert stages[0] == "Locating the posterior"
    assert "Sampling" in stages
    cogfit.fit(gcm_fit.model, gcm_fit.data, draws=20)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    cogfit.fit(gcm_fit.model, gcm_fit.data, draws=20)
    assert "Checking convergence" in capsys.readouterr().err


def test_the_library_changes_no_global_setting_of_jax():
    script = """
import jax
before = dict(jax.config.values)
import cogfit
from cogfit.examples import __path__ as folder
data = cogfit.read_choices(*(f"{folder[0]}/simulated_{n}.csv" for n in ("responses", "stimuli")))
cogfit.fit(cogfit.GCM.preset("two-groups"), data, draws=10)
assert {name: jax.config.values[name] for name in before} == before
assert jax.numpy.ones(1).dtype == "float32"
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_public_names_exist():
    assert all(callable(getattr(cogfit, name)) for name in dir(cogfit))
    assert not hasattr(cogfit, "waic")

"""Nothing that happens to one run spoils the results of another."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import cogfit
from cogfit import InputError, files

SAVED = Path(__file__).parent / "saved"
TABLES = {"a": pd.DataFrame({"x": [1]}), "b": pd.DataFrame({"x": [2]})}


@pytest.fixture(scope="module")
def fit():
    return cogfit.load(SAVED / "format1_gcm.nc")


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.parametrize("exists", [False, True])
def test_of_two_runs_at_once_one_wins_whole(tmp_path, exists):
    out = tmp_path / "out"
    out.mkdir() if exists else None

    def race():
        with files.results_folder(out, "slower", TABLES), files.results_folder(out, "faster", {}):
            pass

    with pytest.raises(InputError, match="not empty"):
        race()
    assert contents(tmp_path) == {"out/verdict.txt": b"faster\n"}


def test_files_that_move_in_one_by_one_are_taken_back(tmp_path):
    def clash():
        with files.staged(tmp_path) as stage:
            for path in (stage / "a", stage / "b", tmp_path / "b"):
                path.write_text(path.parent.name)

    with pytest.raises(InputError, match="is not overwritten"):
        clash()
    assert contents(tmp_path) == {"b": tmp_path.name.encode()}


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "")])
def test_an_interrupt_or_a_full_disk_leaves_nothing(fit, tmp_path, monkeypatch, error):
    def fail(fit, folder):
        with files.staged(folder):
            raise error

    monkeypatch.setattr("cogfit.reporting.report", fail)
    with pytest.raises((KeyboardInterrupt, InputError)) as caught:
        fit.write(tmp_path / "out")
    assert caught.type is KeyboardInterrupt or "out: No space left" in str(caught.value)
    assert not [*tmp_path.iterdir()]


def test_a_report_that_fails_does_not_cost_the_draws(fit, tmp_path, monkeypatch):
    monkeypatch.setattr("cogfit.reporting.report", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError, match="All but the report was written"):
        fit.write(tmp_path / "out")
    assert cogfit.load(tmp_path / "out").seed == fit.seed


def test_a_real_limit_on_size_spares_the_file_that_was_there(fit, tmp_path):
    resource = pytest.importorskip("resource")
    fit.save(path := tmp_path / "fit.nc")
    before, limits = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    code = (
        "import cogfit, resource, sys; fit = cogfit.load(sys.argv[1]); "
        f"resource.setrlimit(resource.RLIMIT_FSIZE, (9000, {limits[1]})); "
        "fit.save(sys.argv[1], overwrite=True)"
    )
    done = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True)
    assert "Cannot write to" in done.stderr
    assert contents(tmp_path) == before


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_kill_leaves_no_result_and_does_not_block_the_next_run(tmp_path):
    code = (
        "import os, sys; from cogfit import files\n"
        "with files.results_folder(sys.argv[1], 'half', {}): os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", code, tmp_path / "out"]).returncode < 0
    assert not (tmp_path / "out").exists()
    with files.results_folder(tmp_path / "out", "whole", TABLES):
        pass
    assert {*contents(tmp_path / "out")} == {"a.csv", "b.csv", "verdict.txt"}


@pytest.fixture(scope="module")
def saved(fit, tmp_path_factory):
    fit.save(path := tmp_path_factory.mktemp("saved") / "fit.nc")
    assert xr.load_datatree(path).identical(fit.tree)
    return path


@given(st.floats(0, 0.999), st.booleans())
def test_damage_anywhere_is_seen(saved, where, cut):
    data = bytearray(saved.read_bytes())
    data[place := int(where * len(data))] ^= 1
    (path := saved.with_name("damaged.nc")).write_bytes(data[:place] if cut else data)
    with pytest.raises(InputError, match="is damaged"):
        cogfit.load(path)


@given(st.text("=+-@;\t'a1 ", min_size=1))
def test_no_label_can_begin_a_formula_in_any_spreadsheet(tmp_path_factory, label):
    files.write_csv(
        pd.DataFrame({label: [label]}), path := tmp_path_factory.getbasetemp() / "x.csv"
    )
    for cell in path.read_text().replace(";", "\n").replace("\t", "\n").splitlines():
        assert not cell.startswith(tuple("=+-@")) or cell[1:].isdigit()

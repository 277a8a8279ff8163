"""The command: its files, its words and its exit status."""

import runpy
import subprocess
import sys

import pandas as pd
import pytest
from simulated import EXAMPLES

import cogfit

RESPONSES, STIMULI = EXAMPLES / "simulated_responses.csv", EXAMPLES / "simulated_stimuli.csv"
GCM = ["fit", "gcm", RESPONSES, "--stimuli", STIMULI, "--preset", "two-groups"]
GAZE = ["fit", "gaze", EXAMPLES / "simulated_gaze.csv", "--preset", "poli2024"]


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["cogfit", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            runpy.run_module("cogfit", run_name="__main__")
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.mark.parametrize(("command", "fixture"), [(GCM, "gcm_fit"), (GAZE, "gaze_fit")])
def test_the_command_gives_what_python_gives(run, command, fixture, request, tmp_path):
    fit = request.getfixturevalue(fixture)
    status, said, _ = run(*command, "--seed", 1, "--out", "a/b", "--no-report")
    assert status == 0
    assert str(fit.verdict) in said
    assert all(sentence in said for sentence in fit.findings())
    assert cogfit.load("a/b/fit.nc").tree["posterior"].equals(fit.tree["posterior"])
    for name in ("summary", "participants"):
        written = pd.read_csv(f"a/b/{name}.csv", dtype={"participant": str})
        pd.testing.assert_frame_equal(written, getattr(fit, name)(), check_dtype=False)
    assert not list(tmp_path.glob("a/b/.*"))


def test_a_poor_fit_is_written_says_what_to_do_and_exits_3(run, tmp_path):
    status, said, _ = run(*GCM, "--draws", 20, "--chains", 2, "--out", "poor")
    assert status == 3
    assert "Do not trust this fit" in said
    assert "--draws 2000" in (tmp_path / "poor" / "verdict.txt").read_text()
    assert not cogfit.load("poor").verdict.trusted


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["fit", "gaze", "absent.csv", "--preset", "poli2024"], "absent.csv"),
        (["fit", "gaze", RESPONSES, "--preset", "poli2024"], "no column named sequence"),
        (GCM[:5], "needs a preset"),
        ([*GCM, "--interval", 89], "interval is 89"),
        ([*GCM, "--chains", "four"], "--chains"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(run, command, message, tmp_path):
    status, _, error = run(*command, "--out", "out")
    assert status == 2
    assert message in error
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("out", [".", "summary.csv", "summary.csv/inside"])
def test_nothing_is_overwritten(run, out, tmp_path):
    (tmp_path / "summary.csv").write_text("precious")
    status, _, error = run(*GCM, "--out", out)
    assert (status, "Name a" in error) == (2, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]


def test_labels_stay_text_in_spreadsheets_and_terminals(run, tmp_path):
    ids = {1: "=1+1", 2: "@x", 3: "-3", 4: "+a"}
    responses = pd.read_csv(RESPONSES)
    responses["participant"] = responses["participant"].map(lambda n: ids.get(n, n))
    responses.to_csv("responses.csv", index=False)
    (tmp_path / "stimuli.csv").write_text(STIMULI.read_text().replace("size", "[red]\x1b[2J"))
    _, said, _ = run(
        *GCM[:2], "responses.csv", *GCM[5:], "--stimuli", "stimuli.csv", "--out", "out"
    )
    assert "[red]?[2J" in said
    assert {"'=1+1", "'@x", "-3", "'+a"} < set(pd.read_csv("out/rmsd.csv")["participant"])
    assert {*ids.values()} < set(cogfit.load("out").participants()["participant"])


def test_the_demo_fits_both_families_and_keeps_earlier_results(run, tmp_path):
    (tmp_path / "cogfit-demo").mkdir()
    status, said, _ = run("demo")
    assert status == 0
    assert "simulated" in said
    assert said.count("can be trusted") == 2
    assert isinstance(cogfit.load("cogfit-demo-2/gcm").model, cogfit.GCM)
    assert isinstance(cogfit.load("cogfit-demo-2/gaze").model, cogfit.Gaze)


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "cogfit", "fit", "gaze", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "preset" in result.stdout
    assert not any(name in result.stderr for name in ("numpy", "jax", "pandas"))

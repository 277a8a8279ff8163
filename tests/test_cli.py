"""The command: its files, its words and its exit status."""

import subprocess
import sys

import pandas as pd
import pytest
from simulated import EXAMPLES

import cogfit

RESPONSES, STIMULI = EXAMPLES / "simulated_responses.csv", EXAMPLES / "simulated_stimuli.csv"
GCM = ["fit", "gcm", RESPONSES, "--stimuli", STIMULI, "--preset", "two-groups"]
GAZE = ["fit", "gaze", EXAMPLES / "simulated_gaze.csv", "--preset", "poli2024"]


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
    status, said, _ = run(*GCM, "--draws", 20, "--chains", 2, "--out", "poor", "--no-report")
    assert status == 3
    assert "Do not trust this fit" in said
    assert "--draws 2000" in (tmp_path / "poor" / "verdict.txt").read_text()
    assert not cogfit.load("poor").verdict.trusted
    for step in (["check"], ["simulate", "--out", "poor.csv"]):
        status, said, _ = run(*step, "poor")
        assert (status, "not to be trusted" in said) == (3, True)


def test_options_and_a_model_file_make_the_model_and_it_predicts(run, tmp_path):
    (tmp_path / "m.toml").write_text('pooling = "complete"\nmetric = "euclidean"\nfree = ["bias"]')
    options = ["--model", "m.toml", "--metric", "city-block", "--fix", "attention=0.3,0.7"]
    options += ["--prior", "sensitivity=Gamma(2, 1)", "--no-report", "--seed", 1]
    assert run(*GCM[:5], *options, "--out", "out")[0] == 0
    settings = {"fix": {"attention": [0.3, 0.7]}, "priors": {"sensitivity": "Gamma(2, 1)"}}
    assert cogfit.load("out").model == cogfit.GCM(pooling="complete", free="bias", **settings)
    assert "Gamma(2, 1)" in run("priors", "out")[1]
    assert run("predict", "out", STIMULI, "--out", "new.csv")[0] == 0
    fitted = pd.read_csv("out/predictions.csv").eval("predicted / trials")
    assert pd.read_csv("new.csv")["mean"].tolist() == pytest.approx(fitted.tolist(), rel=1e-5)


def test_advi_stopped_early_exits_3(run):
    options = ["--method", "advi", "--mean-field", "--steps", 60, "--no-report"]
    status, said, _ = run(*GAZE, *options, "--out", "early")
    assert (status, "had not converged after 60 steps" in said) == (3, True)
    assert cogfit.load("early").tree["advi"]["mean_field"]


@pytest.fixture
def saved(gcm_fit, pooled_fit, tmp_path):
    gcm_fit.write(tmp_path / "each", report=False)
    pooled_fit.write(tmp_path / "one", report=False)


@pytest.mark.usefixtures("saved")
def test_each_step_gives_what_python_gives(run, gcm_fit, pooled_fit, tmp_path):
    truth = {"sensitivity": 2.0}
    for command, status, result in [
        (["check", "one"], 3, cogfit.check(pooled_fit)),
        (["compare", "each", "one"], 0, cogfit.compare({"each": gcm_fit, "one": pooled_fit})),
        (
            ["recover", "each", "--replicates", 2, "--seed", 1, "--value", "sensitivity=2"],
            0,
            cogfit.recover(gcm_fit, replicates=2, seed=1, truth=truth),
        ),
    ]:
        found, said, _ = run(*command, "--out", command[0])
        assert (found, str(result) in said) == (status, True)
        written = pd.read_csv(f"{command[0]}/summary.csv")
        pd.testing.assert_frame_equal(written, result.summary(), check_dtype=False)
        assert len(list(tmp_path.glob(f"{command[0]}/*.png"))) == len(result.figures()) > 0


@pytest.mark.usefixtures("saved")
def test_a_simulated_file_is_fitted_and_reported(run, tmp_path):
    assert run("simulate", "one", "--out", "new.csv", "--truth", "mean", "--seed", 1)[0] == 0
    stimuli = ["--stimuli", "new_stimuli.csv", "--preset", "aggregate"]
    assert run("fit", "gcm", "new.csv", *stimuli, "--out", "new", "--no-report")[0] == 0
    assert not (tmp_path / "new" / "report.html").exists()
    assert run("report", "new/fit.nc")[0] == 0
    assert "these data were simulated" in (tmp_path / "new" / "report.html").read_text()


@pytest.mark.usefixtures("saved")
@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["report", "absent"], "no such file"),
        (["compare", "one", "one"], "named twice"),
        (["recover", "each", "--out", "one"], "not empty"),
        (["recover", "each", "--value", "2"], "write a name, = and a number"),
        (["recover", "each", "--value", "sensitivity=2", "--truth", "mean"], "not both"),
        (["simulate", "each", "--out", "one/summary.csv"], "not overwritten"),
    ],
)
def test_a_step_refuses_bad_input(run, command, message, tmp_path):
    before = sorted(tmp_path.rglob("*"))
    status, _, error = run(*command)
    assert (status, message in error, sorted(tmp_path.rglob("*"))) == (2, True, before)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["fit", "gaze", "absent.csv", "--preset", "poli2024"], "absent.csv"),
        (["fit", "gaze", RESPONSES, "--preset", "poli2024"], "no column named sequence"),
        ([*GCM[:6], "three-groups"], "has no preset"),
        ([*GCM, "--fix", "gamma=1", "--fix", "gamma=2"], "gives gamma twice"),
        ([*GCM, "--prior", "sensitivity"], "write a name, = and a prior"),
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
        *GCM[:2],
        "responses.csv",
        *GCM[5:],
        "--stimuli",
        "stimuli.csv",
        "--out",
        "out",
        "--no-report",
    )
    assert "[red]?[2J" in said
    assert {"'=1+1", "'@x", "-3", "'+a"} < set(pd.read_csv("out/rmsd.csv")["participant"])
    assert {*ids.values()} < set(cogfit.load("out").participants()["participant"])


@pytest.mark.slow
def test_the_demo_fits_both_families_and_keeps_earlier_results(run, tmp_path):
    (tmp_path / "cogfit-demo").mkdir()
    status, said, _ = run("demo")
    assert status == 0
    assert "simulated" in said
    assert said.count("can be trusted") == 2
    assert len(list(tmp_path.glob("cogfit-demo-2/*/report.html"))) == 2
    assert isinstance(cogfit.load("cogfit-demo-2/gcm").model, cogfit.GCM)
    assert isinstance(cogfit.load("cogfit-demo-2/gaze").model, cogfit.Gaze)


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "cogfit", "fit", "gaze", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "preset" in result.stdout
    assert not any(name in result.stderr for name in ("numpy", "jax", "pandas"))

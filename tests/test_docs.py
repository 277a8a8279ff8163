"""The manual's code runs, its links lead somewhere, and it names the whole interface."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from simulated import EXAMPLES
from typer.main import get_command

import cogfit
from cogfit.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUN = ["tutorial-gaze", "tutorial-gcm", "own-data", "from-jags-or-pymc", "planning", "clusters"]
RUN += ["gcm", "settings", "results", "report"]


@pytest.fixture(scope="module")
def demo_fit(choices):
    return cogfit.fit(cogfit.GCM(), choices, seed=1)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *(ROOT / "docs" / f"{x}.md" for x in RUN)], ids=lambda p: p.stem
)
def test_the_code_runs(page, demo_fit, gaze_fit, run, monkeypatch):
    shutil.copytree(EXAMPLES, "demo")
    demo_fit.save("demo/gcm/fit.nc")
    plan, recover, names = cogfit.plan, cogfit.recover, {}
    if page.stem in RUN[-4:]:  # Reference pages take a model, data or a fit for granted.
        names = {"cogfit": cogfit, "model": demo_fit.model, "data": demo_fit.data, "fit": gaze_fit}
        for name in ("responses", "stimuli"):
            shutil.copy(f"demo/simulated_{name}.csv", f"{name}.csv")
        demo_fit.data.tables["stimuli"].drop(columns="category").to_csv(
            "new_stimuli.csv", index=False
        )
    brief = {"participants": 24, "trials": 108, "replicates": 2}
    monkeypatch.setattr(cogfit, "plan", lambda *a, **k: plan(*a, **k | brief), raising=False)
    monkeypatch.setattr(
        cogfit, "recover", lambda *a, **k: recover(*a, **k | {"replicates": 2}), raising=False
    )
    blocks = re.findall(r"```(python|sh)\n(.*?)```", page.read_text(), re.DOTALL)
    assert blocks
    for language, code in blocks:
        if language == "python":
            exec(code, names)
        for line in code.splitlines() if language == "sh" else ():
            assert run(*shlex.split(line)[1:])[0] == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_link_has_its_target(page):
    for name, _, anchor in (
        x.partition("#") for x in re.findall(r"\]\(([^):]+)\)", page.read_text())
    ):
        target = page.parent / (name or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", x).replace(" ", "-") for x in headings]


def test_the_reference_names_every_function_command_and_figure():
    text = (ROOT / "docs/reference.md").read_text()
    assert not [
        name for name in [*cogfit.__all__, *get_command(app).commands] if f"`{name}" not in text
    ]
    assert not [
        x for x in cogfit.plots.__all__ if f"`{x}" not in (ROOT / "docs/report.md").read_text()
    ]


def test_a_notebook_shows_tables_in_which_labels_stay_text(demo_fit, choices):
    data = cogfit.read_choices(choices.rows.assign(cohort="<b>"), choices.tables["stimuli"])
    for thing in (demo_fit.model, data, demo_fit, cogfit.audit(data), cogfit.norm(demo_fit)):
        assert "<table" in thing._repr_html_()
    assert "&lt;b&gt;" in data._repr_html_()
    assert "<b>" not in data._repr_html_()

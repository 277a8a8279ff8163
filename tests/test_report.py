"""The page and its figures."""

import base64
import re
import subprocess
import sys
from html import unescape
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from simulated import grid_stimuli, simulate_choices
from targets import Regression, regression_study, toy_data

import cogfit
from cogfit import InputError, plots


def images(page):
    return [base64.b64decode(found) for found in re.findall(r'base64,([^"]+)', page)]


def text_of(figure):
    return [text.get_text() for text in figure.findobj(lambda x: hasattr(x, "get_text"))]


def write(fit, folder, **options):
    return cogfit.report(fit, folder, **options)[0].read_text()


@pytest.mark.parametrize(("name", "figures"), [("gcm_fit", 12), ("gaze_fit", 13), ("advi_fit", 13)])
def test_the_page_is_whole_offline_and_the_same_from_a_saved_fit(name, figures, request, tmp_path):
    fit = request.getfixturevalue(name)
    fit.write(tmp_path / "first")
    page = (tmp_path / "first" / "report.html").read_text()
    words = unescape(re.sub(r"<style>.*</style>", "", page, flags=re.DOTALL))
    places = [words.index(str(x)) for x in (fit.verdict, *fit.findings(), "<table>", "References")]
    assert places == sorted(places)
    assert all(
        link.startswith(("#", "data:")) for link in re.findall(r'(?:src|href)="(.{5})', page)
    )
    assert [ElementTree.fromstring(svg).tag[-3:] for svg in images(page)] == ["svg"] * figures
    methods = words[words.index('id="methods"') :]
    cited = set(
        re.findall(r"(\w+)(?: et al\.| & \w+| and \w+)?,? \(?(\d{4})\)", methods.split("<h3>")[0])
    )
    assert len(cited) == methods.count("<li>")
    assert all(re.search(rf"<li>{author}, [^<]*\({year}\)", methods) for author, year in cited)
    assert write(cogfit.load(tmp_path / "first"), tmp_path / "second") == page


def test_a_saved_fit_gives_the_same_simulation_recovery_and_comparison(any_fit, tmp_path):
    any_fit.save(tmp_path / "fit.nc")
    loaded = cogfit.load(tmp_path)
    for step in (
        lambda fit: next(iter(cogfit.simulate(fit, seed=1).tables.values())),
        lambda fit: cogfit.recover(fit, replicates=2, seed=1).summary(),
        lambda fit: cogfit.compare(fit, leave_out="participant", refits=0).summary(),
    ):
        pd.testing.assert_frame_equal(step(loaded), step(any_fit))


def test_the_priors_are_read_from_the_model(gaze_fit):
    found = cogfit.priors(gaze_fit).set_index("parameter")["prior"]
    assert found["latency_noise"] == "HalfCauchy(1)"
    assert found["curiosity"] == "Normal(curiosity_mean, 1)"


def test_any_model_gets_a_page_and_a_poor_fit_says_so_first(tmp_path):
    y, columns, *_ = regression_study(9, 4, seed=0)
    page = write(cogfit.fit(Regression(), toy_data(y, **columns), seed=1, draws=5), tmp_path)
    assert re.search(r'verdict bad">[^\n]*\nDo not trust', page)
    for words in ("at least 100 draws", "did not pass", "Normal(shared parameters, 0.7)"):
        assert words in page


def test_labels_stay_text_in_the_page_and_the_figures(gcm_fit, tmp_path):
    attack = "<script>$\\frac{$\x07"
    responses, stimuli = (table.copy() for table in gcm_fit.data.tables.values())
    responses["participant"] = responses["participant"].replace({"1": attack, "2": "被験者" * 40})
    responses["cohort"] = np.where(responses.index % 36 < 18, "_a", "<b>&amp;")
    data = cogfit.read_choices(responses, stimuli.rename(columns={"size": attack}))
    page, tags = write(cogfit.fit(gcm_fit.model, data, seed=1, draws=50), tmp_path), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.append(tag)
    parser.feed(page)
    assert not {"script", "b"} & {*tags}
    assert attack in unescape(page)
    drawn = [node for svg in images(page) for node in ElementTree.fromstring(svg).iter()]
    assert not any(node.tag.endswith("script") for node in drawn)
    assert f"attention to {attack[:-1]}?" in {node.text for node in drawn}


def test_a_page_is_never_overwritten_and_figures_can_be_printed(pooled_fit, tmp_path):
    (tmp_path / "report.html").write_text("precious")
    page, folder = cogfit.report(pooled_fit, tmp_path, figures="pdf")
    assert (page.name, (tmp_path / "report.html").read_text()) == ("report-2.html", "precious")
    printed = [path.read_bytes()[:4] for path in folder.iterdir()]
    assert printed == [b"%PDF"] * len(images(page.read_text()))
    assert cogfit.report(pooled_fit, tmp_path / "report.html") == [page]
    with pytest.raises(InputError, match="Choose from pdf"):
        cogfit.report(pooled_fit, tmp_path, figures="docx")


def test_the_forest_colours_the_infants_that_the_table_counts(gaze_fit):
    counts = gaze_fit.table("credible_counts").set_index(["score", "sign"])["count"]
    for score in gaze_fit.model.scores:
        figure = plots.forest(gaze_fit, score)
        below, _, above = (len(lines.get_segments()) for lines in figure.axes[0].collections)
        assert (below, above) == (counts[score, "below"], counts[score, "above"])
        assert {str(n) for n in range(1, 31)} < {*text_of(figure)}
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_figures_show_the_tables_values(gcm_fit):
    means = gcm_fit.participants().pivot(index="participant", columns="parameter", values="mean")
    points = plots.sensitivity_against_attention(gcm_fit).axes[0].lines[0].get_xydata()
    expected = means[["attention[size]", "sensitivity"]].sort_index(key=lambda ids: ids.astype(int))
    np.testing.assert_allclose(points, expected)
    cloud = plots.joint_posterior(gcm_fit, participant=3).axes[0].lines[0].get_xydata()
    np.testing.assert_allclose(cloud.mean(axis=0), expected.loc["3"], rtol=1e-4)
    trace = plots.traces(gcm_fit, count=1).axes[0].lines[0].get_ydata()
    worst = gcm_fit.elements.sort_values("r_hat").dropna().iloc[-1]
    assert abs(trace.mean() - worst["mean"]) < 0.3 * worst["sd"]


def test_many_categories_dimensions_and_cohorts_are_drawn(tmp_path):
    stimuli = grid_stimuli().assign(category=list("AAABBBCCC"), hue=[0, 2, 1] * 3)
    responses, *_ = simulate_choices(7, 6, seed=1, stimuli=stimuli)
    data = cogfit.read_choices(responses.assign(cohort=responses["participant"]), stimuli)
    check = cogfit.check(cogfit.GCM.preset("aggregate"), data, seed=1)
    words = text_of(plots.answers_by_stimulus(check))
    assert {"The first 5 of 7 cohorts", "share of the likeliest answer"} < {*words}
    assert len(plots.answers_by_stimulus(check, cohorts="7").axes) == 1


def test_a_figure_of_the_wrong_thing_is_explained(gcm_fit):
    with pytest.raises(InputError, match=r"plots.forest needs a fit.*plots.memberships"):
        plots.forest(gcm_fit)
    with pytest.raises(InputError, match="needs a check"):
        plots.histograms(gcm_fit)
    with pytest.raises(InputError, match="no table 'trends'"):
        cogfit.check(gcm_fit).table("trends")


def test_drawing_changes_no_setting_of_matplotlib():
    script = """
import io, sys, matplotlib
before = list(dict.items(matplotlib.rcParams))
import cogfit
cogfit.plots.style.panels(1, 1, 1)[0].savefig(io.BytesIO())
assert list(dict.items(matplotlib.rcParams)) == before
assert "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)

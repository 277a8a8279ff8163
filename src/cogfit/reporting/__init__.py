"""``report.html``: one page that opens offline. It only formats what the steps return."""

import base64
import io
import os
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from cogfit import files, plots
from cogfit.data.audit import audit
from cogfit.plots.style import Figure, Plot
from cogfit.progress import Progress, progress_bar
from cogfit.reporting import tables
from cogfit.reporting.methods import methods
from cogfit.results.fit import Fit, check_fit
from cogfit.settings import one_of
from cogfit.workflow import psis
from cogfit.workflow.checks import check
from cogfit.workflow.leave_out import loo
from cogfit.workflow.power_scaling import prior_sensitivity
from cogfit.workflow.prior_table import priors

FORMATS = ("pdf", "png", "svg")
PRIOR_PLOTS = (plots.histograms, plots.answers_by_stimulus)
NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
"""So that the same fit always gives the same page."""


class Drawn(NamedTuple):
    """A figure as the page shows it."""

    name: str
    title: str
    caption: str
    source: str
    """The image, as a URI."""


def report(
    fit: Fit,
    path: str | os.PathLike[str],
    *,
    figures: str | None = None,
    progress: bool | Progress = True,
) -> list[Path]:
    """Run the checks and LOO, and write the page. Returns its path, and any folder of figures.

    Args:
        fit: From ``cogfit.fit`` or ``cogfit.load``.
        path: A name that ends in ``.html``, or else the folder for ``report.html``. Nothing is
            overwritten: if a different page has that name, this one gets ``-2`` after it.
        figures: ``"pdf"``, ``"png"`` or ``"svg"`` also saves each figure for print, in a new
            folder beside the page.
        progress: As for ``fit``.
    """
    check_fit(fit)
    if figures is not None:
        one_of("figures", figures, FORMATS)
    path = Path(path).expanduser()
    path = path if path.suffix.lower() in (".html", ".htm") else path / "report.html"
    with files.staged(path.parent) as stage, progress_bar(progress) as show:
        results, wanted = _steps(fit, show)
        folder = files.first_free(path.parent / "figures")
        drawn: dict[str, list[Drawn]] = {section: [] for section in results}
        for done, (section, plot) in enumerate(wanted):
            show("Drawing", done, len(wanted))
            figure = plot(results[section])
            figure.settle()
            drawn[section].append(Drawn(plot.__name__, plot.title, plot.caption, _uri(figure)))
            if figures:
                (stage / folder.name).mkdir(exist_ok=True)
                name = f"prior_{plot.__name__}" if section == "prior" else plot.__name__
                figure.savefig(stage / folder.name / f"{name}.{figures}")
        page = _page(results, drawn).encode()
        names = files.numbered(path)
        path = next(p for p in names if not p.exists() or (p.is_file() and p.read_bytes() == page))
        if not path.exists():
            (stage / path.name).write_bytes(page)
    return [path, folder] if figures else [path]


def _steps(fit: Fit, show: Progress) -> tuple[dict[str, Any], list[tuple[str, Plot]]]:
    """The result behind each section, and the figures to draw from them."""
    show("Simulating", 0, 2)
    results: dict[str, Any] = {"fit": fit, "check": check(fit)}
    show("Simulating", 1, 2)
    results["prior"] = check(fit, prior=True)
    if "reliability" in fit.table_names:
        results["reliability"] = fit.reliability
    if fit.verdict.chains * fit.verdict.draws >= psis.MIN_DRAWS:
        results["loo"] = loo(fit, refits=0, progress=show)
        results["sensitivity"] = prior_sensitivity(fit)
    return results, [
        (section, plot)
        for section, result in results.items()
        for plot in result.figures()
        if section != "prior" or plot in PRIOR_PLOTS
    ]


def _uri(figure: Figure) -> str:
    figure.savefig(image := io.BytesIO(), format="svg", dpi=150, metadata=NO_METADATA)
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"


def _page(results: dict[str, Any], drawn: dict[str, list[Drawn]]) -> str:
    fit = results["fit"]
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("cogfit.reporting", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    return templates.get_template("page.html").render(
        {"loo": None, "reliability": None} | results,
        figures=drawn,
        audit=audit(fit),
        tables=tables,
        description=fit.model.describe(),
        priors=tables.table(priors(fit), 3),
        methods=methods(fit, results["check"], "loo" in results),
        min_draws=psis.MIN_DRAWS,
        version=version("cogfit"),
    )

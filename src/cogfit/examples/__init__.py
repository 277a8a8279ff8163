"""The demo. Its data are simulated: no real person took part."""

import os
import shutil
from pathlib import Path

import cogfit
from cogfit import files


def demo(out: str | os.PathLike[str] | None = None) -> list[tuple["cogfit.Fit", Path]]:
    """Fit each family to a simulated example, and return each fit with its folder.

    The examples are copied to ``out`` too, as patterns for your own files.
    """
    folder = Path(out).expanduser() if out else files.first_free(Path("cogfit-demo"))
    files.check_free(folder)
    with files.staged(folder) as stage:
        for example in Path(__file__).parent.glob("simulated_*.csv"):
            shutil.copyfile(example, stage / example.name)

    choices = cogfit.read_choices(
        folder / "simulated_responses.csv", folder / "simulated_stimuli.csv"
    )
    gaze = cogfit.read_gaze(folder / "simulated_gaze.csv")
    results = []
    for name, model, data in [
        ("gcm", cogfit.GCM(), choices),
        ("gaze", cogfit.Gaze(), gaze),
    ]:
        fit = cogfit.fit(model, data, seed=1)
        fit.write(folder / name)
        results.append((fit, folder / name))
    return results

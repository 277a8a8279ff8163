"""How time and memory grow with the data, through Python and the command, on simulated studies."""

import json
import sys
import tempfile
from pathlib import Path

import pandas as pd
from measure import heading, measure, row

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent / "tests"))
from simulated import MEASURES, simulate_choices, simulate_gaze  # noqa: E402

SIZES = {"poli2024": (15, 150, 1500), "individual": (4, 40, 400)}


def write_study(model: str, people: int, folder: Path) -> tuple[list[Path], list[object]]:
    """The study's files, and the command's arguments for them."""
    files = [folder / "trials.csv", folder / "stimuli.csv"]
    if model == "poli2024":
        simulate_gaze(people, seed=people)[0].drop(columns=MEASURES).to_csv(files[0], index=False)
        return files[:1], ["gaze", files[0]]
    for table, file in zip(simulate_choices(people, 10, seed=people), files, strict=False):
        table.to_csv(file, index=False)
    return files, ["gcm", files[0], "--stimuli", files[1]]


def main() -> None:
    costs = ("Refit in Python", "Command", "Its memory", "Report", "Its memory")
    heading("Model", "Participants", *costs, "ESS")
    for model, sizes in SIZES.items():
        results = []
        for people in sizes:
            with tempfile.TemporaryDirectory() as name:
                folder = Path(name)
                files, arguments = write_study(model, people, folder)
                script = [HERE / "peers" / "ours.py", model, *files, "--out", folder]
                measure([sys.executable, *script, "--seeds", 1, 1], folder)
                refit = json.loads((folder / "seconds.json").read_text())[1]
                options = ["--preset", model, "--seed", 1, "--out"]
                command = [sys.executable, "-m", "cogfit", "fit", *arguments, *options]
                process = min(
                    measure([*command, folder / out, "--no-report"], folder) for out in "ab"
                )
                report = [sys.executable, "-m", "cogfit", "report"]
                page = min(measure([*report, folder / out], folder) for out in "ab")
                table = pd.read_csv(folder / "a" / "participants.csv")
                results.append(
                    (refit, *process, *page, table[["ess_bulk", "ess_tail"]].min(axis=None))
                )
        for people, (*costs, ess) in zip(sizes, results, strict=True):
            cells = [
                f"{cost / usual:.1f}x ({cost:,.{digits}f} {unit})"
                for cost, usual, digits, unit in zip(
                    costs, results[1], (1, 1, 0, 1, 0), ("s", "s", "MB", "s", "MB"), strict=False
                )
            ]
            row(model, f"{people:,}", *cells, f"{ess:,.0f}")


if __name__ == "__main__":
    main()

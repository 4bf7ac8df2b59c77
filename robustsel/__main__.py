"""``python -m robustsel``: fits the stack loss data, prints the summary and saves the plots."""

import argparse
from pathlib import Path

from . import datasets, fit


def _main() -> None:
    parser = argparse.ArgumentParser("python -m robustsel", description="Run a worked example.")
    parser.add_argument(
        "folder", nargs="?", default="robustsel_plots", type=Path, help="for the plots"
    )
    folder = parser.parse_args().folder
    result = fit("stack_loss ~ .", data=datasets.stackloss(), method="awlasso")
    print(result.summary())
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("evidence", "path", "tuning", "weights", "diagnostics"):
        getattr(result, f"plot_{name}")().figure.savefig(folder / f"{name}.png", dpi=150)
    print(f"\nSaved the evidence, path, tuning, weights and diagnostics plots in {folder}")


if __name__ == "__main__":
    _main()

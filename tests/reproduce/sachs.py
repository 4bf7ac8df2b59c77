"""Each protein's neighbours in the Sachs data, against its reference graph.

Usage: python tests/reproduce/sachs.py DATA_FOLDER  (with sachs.txt and sachs.graph.txt)
"""

import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import robustsel as rs

SELECTORS = {
    "causal": {},
    "causal, the paper's search": {"search": "paper"},
    **{method: {"method": method} for method in ("blanket", "mrmr", "migs")},
}


def main(folder):
    data = np.log(pd.read_csv(folder / "sachs.txt", sep="\t"))
    edges = re.findall(r"(\w+) --> (\w+)", (folder / "sachs.graph.txt").read_text())
    true = {*edges, *((b, a) for a, b in edges)}
    print(f"Keeping everything has a precision of {len(true) / 110:.2f}")
    for name, rows in (("all", data), ("1,000 at random", data.sample(1_000, random_state=0))):
        for label, options in SELECTORS.items():
            if "search" in options and len(rows) > 1_000:  # its many subsets take too long
                continue
            roles = {y: rs.select(f"{y} ~ .", rows, **options).roles for y in data}
            found = {(y, x) for y in data for x in roles[y].index}
            arrows = [
                (x, y) if role == "cause" else (y, x)
                for y in data
                for x, role in roles[y].items()
                if role != "undecided"
            ]
            hits, right = len(found & true), sum(arrow in edges for arrow in arrows)
            print(
                f"{name} rows, {label}: precision {hits / len(found):.2f}, recall "
                f"{hits / len(true):.2f}; {len(arrows)} roles decided, {right} as in the graph",
                flush=True,
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]))

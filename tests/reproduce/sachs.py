"""Each protein's neighbours in the Sachs data, against its reference graph.

Usage: python tests/reproduce/sachs.py DATA_FOLDER  (with sachs.txt and sachs.graph.txt)
"""

import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import robustsel as rs


def main(folder):
    data = np.log(pd.read_csv(folder / "sachs.txt", sep="\t"))
    edges = re.findall(r"(\w+) --> (\w+)", (folder / "sachs.graph.txt").read_text())
    true = {*edges, *((b, a) for a, b in edges)}
    print(f"Keeping everything has a precision of {len(true) / 110:.2f}")
    for name, rows in (("all", data), ("1,000 at random", data.sample(1_000, random_state=0))):
        for method in ("causal", "blanket", "mrmr", "migs"):
            found = {(y, x) for y in data for x in rs.select(f"{y} ~ .", rows, method).selected}
            hits = len(found & true)
            print(
                (
                    f"{name} rows, {method}: precision {hits / len(found):.2f}, recall "
                    f"{hits / len(true):.2f}"
                ),
                flush=True,
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""Runs the benchmarks: `python tests/benchmarks/run.py [part of a name ...]`."""

import importlib
import os
import sys
import warnings
from pathlib import Path

if __name__ == "__main__":
    # Before numpy loads, and inherited by the peers.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    sys.path.append(str(Path(__file__).parents[1] / "support"))
    from harness import Absent

    from robustsel import DataWarning

    # The tables are spoiled on purpose, and the warnings about that would bury the figures.
    warnings.simplefilter("ignore", DataWarning)
    missed = 0
    for file in sorted(Path(__file__).parent.glob("bench_*.py")):
        for name, benchmark in dict(vars(importlib.import_module(file.stem))).items():
            wanted = any(word in f"{file.stem}.{name}" for word in sys.argv[1:] or [""])
            if not (name.startswith("bench_") and wanted):
                continue
            try:
                for holds, line in benchmark():
                    missed += not holds
                    print("ok    " if holds else "MISSED", line, flush=True)
            except Absent as absent:
                print(f"skip   {name}: {absent} is not installed", flush=True)
    sys.exit(bool(missed))

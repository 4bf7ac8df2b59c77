"""The command line and the data files of the reproduction scripts."""

import argparse
from pathlib import Path

import pandas as pd
from sklearn.datasets import load_svmlight_file


def arguments(description, repeats):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder with the LIBSVM and Sachs files")
    parser.add_argument("--repeats", type=int, default=repeats)
    parser.add_argument("--figures", type=Path, default=Path(), help="where to save the figure")
    return parser.parse_args()


def libsvm(path):
    X, y = load_svmlight_file(str(path))
    return pd.DataFrame(X.toarray(), columns=[f"x{j + 1}" for j in range(X.shape[1])]).assign(y=y)


def show(title, table):
    print(f"\n{title}\n{table.to_string(float_format='{:.4g}'.format)}", flush=True)


def save(figure, path):
    for ax in figure.axes:
        ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=80)

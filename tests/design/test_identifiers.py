"""What "." leaves out, and which text is a factor."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

import robustsel as rs

NAMES = [f"person {k}" for k in range(90)]


@pytest.mark.parametrize(
    "label, values",
    [
        *((name, range(90)) for name in ("id", "rownames", "Unnamed: 0", "sample_id", "CaseID")),
        ("id", np.r_[0, 0, np.nan, 3:90] * 7),
        ("ID", [f"{k:04}" for k in range(90)]),
        ("name", NAMES),
        ("name", pd.Categorical(NAMES[:85] + NAMES[:5])),
    ],
)
def test_an_identifier_changes_nothing(table, label, values):
    data = table.sort_values("y", ignore_index=True)
    result = rs.fit("y ~ .", data.assign(**{label: values}))
    assert result.params.equals(rs.fit("y ~ .", data).params)
    assert result.notes[0].startswith(f"Left out as identifiers: {label}.")
    assert result.predict(data).equals(result.fittedvalues)


@pytest.mark.parametrize("convert", [pl.from_pandas, lambda data: dd.from_pandas(data, 30)])
def test_in_any_storage(table, convert):
    result = rs.fit("y ~ .", convert(table.assign(id=range(90), name=[None, *NAMES[1:]])))
    assert list(result.params.index) == list(rs.fit("y ~ .", table).params.index)
    assert "id, name" in result.notes[0] and result.nobs == 90


def test_what_stays(table):
    data = table.assign(id=range(90), acid=np.arange(90)[::-1] * 3, site_id=np.arange(90) // 9)
    assert {"acid", "site_id"} < set(rs.fit("y ~ .", data).params.index)
    assert "id" in rs.fit("y ~ . + id", data).params
    assert "id" in rs.AWLasso(data.y, data[["a", "id"]]).fit().params
    with pytest.raises(rs.InputError, match="identifier.*- name"):
        rs.AWLasso(data.y, data[["a"]].assign(name=NAMES))


def test_a_selected_row_number_gets_a_note(table):
    result = rs.fit("y ~ x", table.sort_values("y").assign(x=range(1, 91)))
    assert result.selected == ["x"] and "only counts the rows" in " ".join(result.notes)


@pytest.mark.parametrize(
    "labels", [["0", "1", "2", "3+"], ["K", "1", "2"], ["0%", "5%", "none of"]]
)
def test_a_few_labels_are_a_factor(table, labels):
    result = rs.fit("y ~ k", table.assign(k=np.resize(labels, 90)))
    assert len(result.params) == len(labels)


@pytest.mark.parametrize(
    "values", [["1", "2", "?"], ["1", "2", "n/a"], ["1,5", "2,5"], [f"{k}%" for k in range(90)]]
)
def test_numbers_as_text_are_still_refused(table, values):
    with pytest.raises(rs.InputError, match="'k' holds numbers as text"):
        rs.fit("y ~ .", table.assign(k=np.resize(values, 90)))

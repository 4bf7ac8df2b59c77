import re
from dataclasses import dataclass, fields
from pathlib import Path

import pytest

from robustsel.io import outlier_records, schema

PAGE = (Path(__file__).parents[2] / "robustsel" / "io" / "fields.md").read_text("utf8")
# The design's columns give all that is known by term, a contest is saved as its evidence, and a
# law's class has its name. Only rows on their way through the outlier model have an effect.
UNSAVED = {"sample": {"codes", "rescalings", "derived", "coded_curves"}}
UNSAVED["sample"] |= {"effect", "effect_variance", "incomplete"}  # only new rows are incomplete
UNSAVED["law"] = {"name"}
UNSAVED["schedule"] = {"fits_every_column"}  # only learning reads it


@pytest.mark.parametrize("name", schema.RECORDS)
def test_each_record_fills_its_class_and_is_documented(name):
    record = schema.RECORDS[name]
    attributes = {record.attributes.get(field, field).split(".")[0] for field in record.fields}
    assert attributes ^ UNSAVED.get(name, set()) == {field.name for field in fields(record.build)}
    if name in outlier_records.RECORDS:  # the page only points to these
        return
    (row,) = re.findall(rf"^\| `{name}` \|(.*)", PAGE, re.M)
    if "Those of `svr_fit`" in row:
        row += re.findall(r"^\| `svr_fit` \|(.*)", PAGE, re.M)[0]
    assert [field for field in record.fields if f"`{field}`" not in row] == []


def test_an_added_field_is_implied_by_older_files_and_hidden_from_older_releases(monkeypatch):
    @dataclass
    class Later:
        a: int
        renamed: str

    record = schema.Record(Later, {"a": int, "b": schema.Added(str, "old")}, {"b": "renamed"})
    monkeypatch.setitem(schema.RECORDS, "later", record)
    for value, document in ((Later(1, "old"), {"a": 1}), (Later(1, "new"), {"a": 1, "b": "new"})):
        assert schema.write("later", value, {}) == document
        assert schema.read("later", document, {}) == value

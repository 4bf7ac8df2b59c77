import json
import os
import stat
import tracemalloc
import zipfile
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from numpy import log1p  # noqa: F401  (used in a formula)
from numpy.testing import assert_allclose
from plotting import every_plot

import robustsel as rs
from robustsel.api import METHODS
from robustsel.io.archive import FORMAT

SAVED = sorted((Path(__file__).parents[1] / "results" / "saved").glob("*/*.npz"))


@pytest.fixture
def file(table, tmp_path):
    rs.fit("y ~ .", table).save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


def test_every_method_has_a_fixture():
    assert set(METHODS) <= {p.stem for p in SAVED if p.parent.name == SAVED[-1].parent.name}


def test_arrays_are_named_by_their_fields(file):
    with np.load(file, allow_pickle=False) as archive:
        assert_allclose(archive["model.fit.coef"], rs.load(file).params[1:])
        assert "model.fit.outlier_model.pilot.coef" in archive


def test_a_part_that_the_format_has_no_place_for_is_an_error(table, file):
    result = rs.fit("y ~ .", table)
    model = result._fit.outlier_model
    other = type("OtherPilot", (type(model.pilot),), {})(**vars(model.pilot))
    object.__setattr__(model, "pilot", other)
    with pytest.raises(rs.InputError, match="cannot be saved whole.*OtherPilot"):
        result.save(file)


@pytest.mark.parametrize("path", SAVED, ids=lambda p: f"{p.parent.name}-{p.stem}")
def test_earlier_files_open_whole(path):
    result, expected = rs.load(path), json.loads(path.with_suffix(".json").read_text())
    assert_allclose(result.predict(expected["new"]), expected["predicted"], rtol=1e-9)
    assert (result.selected, result.scale) == (expected["selected"], expected["scale"])
    assert "60 used" in str(result.summary())
    if expected["resid"]:
        assert_allclose(result.resid, expected["resid"], atol=1e-8)
        assert list(every_plot(result))


@pytest.mark.parametrize("path", SAVED, ids=lambda p: f"{p.parent.name}-{p.stem}")
def test_earlier_files_keep_their_rows_and_refit(path, tmp_path):
    rs.load(path).save(tmp_path / "again")
    result = rs.load(tmp_path / "again")
    new = json.loads(path.with_suffix(".json").read_text())["new"]
    expected = json.loads(path.with_suffix(".details.json").read_text())
    # Intervals come from refits, which use today's method.
    interval = None if result._spec.classes or result._spec.family == "cox" else "prediction"
    found, before = result.predict(new, interval).to_numpy(), np.array(expected["interval"])
    if result._whole_fit.outlier_model and "labels" in expected and interval:
        assert_allclose(found[:, 0], before[:, 0])
        widths = (found[:, 2] - found[:, 1]) / (before[:, 2] - before[:, 1])
        assert 0.5 < np.median(widths) < 2
    else:
        assert_allclose(found, before, atol=0.01)
    if "checked" in expected:
        assert_allclose(result.check(new)[["weight", "std_resid"]], expected["checked"], atol=1e-6)
    if "labels" in expected:
        rows = result.diagnostics()
        assert [str(label) for label in rows.index] == expected["labels"]
        assert_allclose(rows[["weight", "std_resid"]], expected["diagnostics"], atol=1e-5)
    # In "transforms", whole spline terms now show that they leave the other slopes unsettled.
    # In "groups" and "poisson", the halves of 30 rows now keep skewed responses that they rejected.
    # Before format 3, a lasso's splits were refitted robustly.
    robust = result._options.method != "lasso" or path.parent.name >= "format3"
    if "significant" in expected and robust:
        found = result.inference(splits=9).query("pvalue < 0.01")
        if path.stem in ("transforms", "groups", "poisson"):
            return
        # Today's splits keep factors whole, which finds their other levels and moves the intercept.
        added = set(found.index) ^ set(expected["significant"])
        assert {label for label in added if not label.startswith("g[")} <= {"Intercept"}


def test_without_data_no_row_remains(table, tmp_path):
    table = table.set_axis([f"secret{i}" for i in range(90)])
    rs.fit("y ~ .", table).save(tmp_path / "m", data=False)
    with np.load(tmp_path / "m", allow_pickle=False) as archive:
        assert b"secret" not in archive["robustsel.json"]
        numbers = np.concatenate([archive[k].ravel() for k in archive if k != "robustsel.json"])
    assert np.isin(table[["a", "y"]], numbers).sum(axis=0).max() <= 4  # the ends and the middle
    loaded = rs.load(tmp_path / "m")
    for call in (
        loaded.diagnostics,
        loaded.inference,
        lambda: loaded.outliers,
        lambda: loaded.weights,
    ):
        with pytest.raises(rs.InputError, match="data=False"):
            call()


def test_damaged_and_foreign_files(file):
    whole = file.read_bytes()
    flipped = whole[:200] + bytes([whole[200] ^ 255]) + whole[201:]
    for content in (b"", b"a,b\n1,2\n", whole[: len(whole) // 2], whole[:-5], flipped):
        file.write_bytes(content)
        with pytest.raises(rs.InputError, match="not a robustsel model, or is damaged"):
            rs.load(file)
    np.savez(file, x=np.arange(3))
    with pytest.raises(rs.InputError, match="not a robustsel model"):
        rs.load(file)


def test_newer_format(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("robustsel.json", json.dumps({"format": FORMAT + 1}))
    with pytest.raises(rs.InputError, match="newer format.*Upgrade"):
        rs.load(file)


def test_a_failed_save_leaves_the_old_file(file, table, monkeypatch):
    def full_disk(*args, **kwargs):
        raise OSError("no space")

    before = file.read_bytes()
    monkeypatch.setattr(np, "save", full_disk)
    with pytest.raises(OSError, match="no space"):
        rs.fit("y ~ a", table).save(file)
    assert file.read_bytes() == before and list(file.parent.iterdir()) == [file]


def test_callers_constants_save_but_their_functions_do_not(table, file):
    knots, double = [-0.5, 0.5], lambda x: 2 * x  # noqa: F841
    result = rs.fit("y ~ bs(a, knots=knots) + log1p(np.abs(b))", table, "lasso")
    result.save(file)
    assert rs.load(file).predict(table).equals(result.predict(table))
    with pytest.raises(rs.InputError, match=r"'double\(a\)' uses your own 'double'"):
        rs.fit("y ~ double(a)", table).save(file)


def test_overwriting_keeps_the_link_and_the_permissions(file, table):
    link = file.with_name("latest.npz")
    link.symlink_to(file.name)
    for mode in (0o600, 0o664):
        file.chmod(mode)
        rs.fit("y ~ a", table).save(link)
        assert link.is_symlink() and stat.S_IMODE(file.stat().st_mode) == mode
    assert "y ~ a" in repr(rs.load(file))


def test_a_pipe_is_written_to_and_not_replaced(table, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    result = rs.fit("y ~ a", table)
    with ThreadPoolExecutor() as pool:
        content = pool.submit(pipe.read_bytes)
        result.save(pipe)
        (tmp_path / "copy").write_bytes(content.result())
    assert pipe.is_fifo() and rs.load(tmp_path / "copy").params.equals(result.params)


def test_a_failed_save_names_the_users_file(table, tmp_path):
    for target, error in ((tmp_path / "no" / "m.npz", FileNotFoundError), (tmp_path, OSError)):
        with pytest.raises(error) as caught:
            rs.fit("y ~ a", table).save(target)
        assert caught.value.filename == str(target) and ".tmp" not in str(caught.value)


def test_any_flipped_bit_gives_the_same_model_or_a_refusal(file):
    whole, expected, refused = file.read_bytes(), rs.load(file).params, 0
    # The zip's directory, at the end, has no checksum.
    for at in [*range(0, len(whole), 293), *range(len(whole) - 120, len(whole))]:
        for bit in (1, 4, 128):
            file.write_bytes(whole[:at] + bytes([whole[at] ^ bit]) + whole[at + 1 :])
            try:
                assert rs.load(file).params.equals(expected)
            except rs.InputError:
                refused += 1
    assert refused > 150


def rewritten(file, change):
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    header = json.loads(members["robustsel.json"])
    change(header["model"], members)
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in (members | {"robustsel.json": json.dumps(header)}).items():
            archive.writestr(name, content)
    return file


def test_a_huge_declared_array_is_not_allocated(file):
    def declare(model, members):
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**9,)}
        np.lib.format.write_array_header_1_0(stream := BytesIO(), header)
        members["model.fit.coef.npy"] = stream.getvalue() + bytes(64)

    tracemalloc.start()
    with pytest.raises(rs.InputError, match="damaged"):
        rs.load(rewritten(file, declare))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e7


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda model, _: model["design"].update(later=1), "newer format.*design.later"),
        (lambda model, _: model["options"]["dict"].append(["later", 1]), "newer format.*later"),
        (lambda model, _: model.update(method="later"), "newer format.*later"),
        (lambda model, _: model["design"].update(labels="abc"), "damaged"),
        (lambda model, _: model.pop("fit"), "damaged"),
    ],
)
def test_fields_that_are_unknown_wrong_or_absent(file, change, message):
    with pytest.raises(rs.InputError, match=message):
        rs.load(rewritten(file, change))

"""A saved model's file: a zip of one JSON header and numpy arrays, with no pickle."""

import json
import os
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from io import BytesIO
from math import inf
from pathlib import Path
from typing import IO
from uuid import uuid4

import numpy as np
from numpy.lib import format as npy

from ..exceptions import InputError, _warn
from ..formula.factors import Factor
from ..formula.functions import Imported
from . import format1, format2, format3, format4, schema
from .bounds import bounded
from .implied import completed
from .outlier_records import family_named
from .records import UnknownFieldError
from .safety import first_risk, risks
from .values import Arrays, encode

FORMAT = 5
_HEADER = "robustsel.json"
_LIBRARIES = ("math", "numpy", "pandas", "patsy", "scipy")
# What a file that is not trusted may unpack to. Even zeros shrink less than this when we save them.
_GROWTH, _ALWAYS_ALLOWED = 300, 1 << 24


def write(path: str | os.PathLike, model: schema.SavedModel) -> None:
    _refuse_what_would_not_load(model)
    if (outcome := model.spec.outcome) and (_own_object(outcome) or any(risks(outcome))):
        model = replace(model, spec=replace(model.spec, outcome=None))  # only check() reads it
    arrays: Arrays = {}
    try:
        document = schema.write("model", model, arrays)
        schema.read("model", document, arrays)
    except (TypeError, UnknownFieldError) as error:
        raise InputError(f"This model cannot be saved whole: {error}.") from error
    header = json.dumps({"format": FORMAT, "model": document})
    with (
        _replacing(path) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(_HEADER, header)
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
    if risk := first_risk(model.spec):
        _warn(f"The file will only open with load(path, trusted=True), since {risk}.")


def _own_object(factor: Factor) -> str | None:
    """The name of something of the caller's that the factor uses, and that no file can hold."""
    for name, value in factor.captured.items():
        try:
            encode(value, {})
        except TypeError:
            return name
        if isinstance(value, Imported) and value.module.split(".")[0] not in _LIBRARIES:
            return name
    return None


def _refuse_what_would_not_load(model: schema.SavedModel) -> None:
    for factor in (*model.spec.factors, *model.spec.offsets):
        if name := _own_object(factor):
            raise InputError(
                f"The term {factor.label!r} uses your own {name!r}, which a saved model cannot "
                "hold. Compute that column before fitting, or use pickle."
            )
    try:
        arrays: Arrays = {}
        schema.read("rows", schema.write("rows", model.rows, arrays), arrays)
    except (TypeError, ValueError, LookupError) as error:
        raise InputError(
            f"The row labels cannot be saved: {error}. Fit with plainer labels, as "
            "data.reset_index(drop=True) gives, or save with data=False."
        ) from error


@contextmanager
def _replacing(path: str | os.PathLike) -> Iterator[IO[bytes]]:
    """A file that takes the place and the permissions of `path` once it is whole."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():  # renaming would destroy a pipe or a device
        with open(path, "wb") as file:
            yield file
        return
    temporary = target.with_name(f".{uuid4().hex}.tmp")
    try:
        temporary.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        try:
            with temporary.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, temporary)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None


def read(path: str | os.PathLike, trusted: bool) -> schema.SavedModel:
    name = repr(os.fspath(path))
    with open(path, "rb") as file:
        try:
            size = os.fstat(file.fileno()).st_size
            model = _model(_Members(zipfile.ZipFile(file), size, inf if trusted else _limit(size)))
            if not (risk := None if trusted else first_risk(model.spec)) and not trusted:
                model = bounded(model)
        except _TooLargeError:
            raise InputError(
                f"{name} was not opened: it would unpack to over {_GROWTH} times its size. If you "
                "trust the file, pass trusted=True."
            ) from None
        except UnknownFieldError as error:
            raise InputError(f"{name} has a newer format ({error}). Upgrade robustsel.") from None
        except Exception as error:  # zipfile, json and numpy each fail in many ways on bad bytes
            raise InputError(
                f"{name} is not a robustsel model, or is damaged ({error})."
            ) from error
    if risk:
        raise InputError(
            f"{name} was not opened: {risk}, which is not on the list of what a formula needs, and "
            "could run any code, or for any time. If you trust the file, pass trusted=True."
        )
    return model


class _TooLargeError(Exception):
    pass


def _limit(size: int) -> float:
    return _GROWTH * size + _ALWAYS_ALLOWED


class _Members(Arrays):
    """The arrays of a file. Each is read when it is first needed, from a `budget` of bytes."""

    def __init__(self, archive: zipfile.ZipFile, size: int, budget: float):
        self.archive, self.size, self.budget = archive, size, budget

    def __missing__(self, name: str) -> np.ndarray:
        return self.setdefault(name, _array(self.read(f"{name}.npy")))

    def read(self, name: str) -> bytes:
        member = self.archive.getinfo(name)
        # Reading would allocate whatever these declare.
        if member.compress_size > self.size or member.compress_type > zipfile.ZIP_DEFLATED:
            raise ValueError(f"{name} has an impossible size or compression")
        self.budget -= member.file_size
        if self.budget < 0:
            raise _TooLargeError
        with self.archive.open(member) as stream:
            return stream.read(member.file_size)  # without a size, it would unpack it all at once


def _model(arrays: _Members) -> schema.SavedModel:
    header = json.loads(arrays.read(_HEADER))
    if header["format"] > FORMAT:
        raise UnknownFieldError(f"format {header['format']}")
    model = header["model"]
    if header["format"] == 1:
        model = format1.to_format_2(model, arrays)
    if header["format"] <= 2:
        model = format2.to_format_3(model, arrays)
    if header["format"] <= 3:
        model = format3.to_format_4(model, arrays)
    if header["format"] <= 4:
        model = format4.to_format_5(model, arrays)
    family_named(model["design"].get("family", "gaussian"))
    return completed(schema.read("model", model, arrays))


def _array(content: bytes) -> np.ndarray:
    """Unlike ``numpy.load``, this allocates what the bytes hold, not what their header declares."""
    stream = BytesIO(content)
    npy.read_magic(stream)
    shape, fortran, dtype = npy.read_array_header_1_0(stream)
    values = np.frombuffer(content, dtype, offset=stream.tell())
    return values.reshape(shape, order="F" if fortran else "C").copy("K")

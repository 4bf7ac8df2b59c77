"""A saved model: one zip file of a JSON header and numpy arrays, with no pickle."""

import json
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

from ..design.functions import Imported
from ..design.spec import Spec
from ..exceptions import InputError
from .codec import decode, encode

FORMAT = 1
_HEADER = "robustsel.json"
_LIBRARIES = ("math", "numpy", "pandas", "patsy", "scipy")


def refuse_callers_code(spec: Spec) -> None:
    for factor in spec.factors:
        for name, value in factor.captured.items():
            if not _is_portable(value):
                raise InputError(
                    f"The term {factor.label!r} uses your own {name!r}, which a saved model cannot "
                    "hold. Compute that column before fitting, or use pickle."
                )


def _is_portable(value: Any) -> bool:
    if isinstance(value, Imported):
        return value.module.partition(".")[0] in _LIBRARIES
    try:
        encode(value, {})
    except TypeError:
        return False
    return True


def write(path: str | os.PathLike, parts: dict[str, Any]) -> None:
    """Write beside `path` and then rename, so that no reader sees half a file."""
    arrays: dict[str, np.ndarray] = {}
    model = {name: encode(value, arrays) for name, value in parts.items()}
    target = Path(path)
    temporary = target.with_name(f".{uuid4().hex}.tmp")
    try:
        with temporary.open("xb") as file:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                archive.writestr(_HEADER, json.dumps({"format": FORMAT, "model": model}))
                for name, array in arrays.items():
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                        np.save(member, array, allow_pickle=False)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def read(path: str | os.PathLike) -> dict[str, Any]:
    with open(path, "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                header = json.loads(bytes(archive[_HEADER]))
                if header["format"] <= FORMAT:
                    return {name: decode(value, archive) for name, value in header["model"].items()}
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            OSError,
            LookupError,
            TypeError,
            ValueError,
        ) as error:
            raise InputError(
                f"{os.fspath(path)!r} is not a robustsel model, or is damaged ({error})."
            ) from error
    raise InputError(
        f"{os.fspath(path)!r} has the newer format {header['format']}, and this release "
        "reads up to "
        f"{FORMAT}. Upgrade robustsel."
    )

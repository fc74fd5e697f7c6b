"""The model file: a zip archive of one JSON document and NumPy arrays. See docs/model-file.md.

The document mirrors the model's dataclasses field by field, so renaming a field changes the format.
"""

import io
import json
import zipfile
from dataclasses import is_dataclass
from hashlib import sha256
from pathlib import Path
from types import UnionType
from typing import Any, BinaryIO, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

from priorseg.errors import InputError
from priorseg.io.atomic import replacing

FORMAT, VERSION = "priorseg model", 3
MOST_BYTES = 2**30  # unpacked
_DOCUMENT = "model.json"

Stored = TypeVar("Stored")


def save(path: Path, model: Any) -> None:
    with replacing(path) as file:
        _pack(model, file, zipfile.ZIP_DEFLATED, VERSION)


def identity(model: Any) -> str:
    """A digest that two models share only if they give the same masks.

    Batch folders hold it, so it stays that of version 2 until a field is added that bears on a mask.
    """
    _pack(model, packed := io.BytesIO(), zipfile.ZIP_STORED, 2, without=("voxels",))
    return sha256(packed.getbuffer()).hexdigest()


def _pack(model: Any, file: BinaryIO, compression: int, version: int, without: tuple[str, ...] = ()) -> None:
    with zipfile.ZipFile(file, "w") as archive:

        def put(name: str, content: bytes) -> None:
            # ZipInfo has a fixed date, so the same model gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content, compression)

        def plain(value: Any, place: str) -> Any:
            if isinstance(value, np.ndarray):
                np.save(buffer := io.BytesIO(), value, allow_pickle=False)
                put(f"{place}.npy", buffer.getvalue())
                return f"{place}.npy"
            if fields := _fields(type(value)):
                return {
                    name: plain(getattr(value, name), f"{place}/{name}")
                    for name in fields
                    if name not in without
                }
            if isinstance(value, tuple):
                return [plain(item, f"{place}/{number}") for number, item in enumerate(value)]
            return value.item() if isinstance(value, np.generic) else value

        document = {"format": FORMAT, "version": version, "model": plain(model, "model")}
        put(_DOCUMENT, json.dumps(document, indent=1).encode())


def load(path: Path, kind: type[Stored]) -> Stored:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                raise ValueError(f"it unpacks to more than {MOST_BYTES:,} bytes")
            document = json.loads(archive.read(_DOCUMENT))
            if document["format"] != FORMAT:
                raise ValueError("its format is another")
            if document["version"] > VERSION:
                raise InputError(
                    f"{path} has model format {document['version']}, and this priorseg reads up to "
                    f"{VERSION}. Upgrade priorseg."
                )
            model: Stored = _built(kind, _migrated(document["model"], document["version"]), archive)
            return model
    except (InputError, MemoryError):
        raise
    except (FileNotFoundError, IsADirectoryError) as error:
        raise InputError(f"Cannot read the model {path}. There is no such file. Check the path.") from error
    except PermissionError as error:
        raise InputError(
            f"Cannot read the model {path}: permission denied. Check its access rights."
        ) from error
    except Exception as error:  # zip, zlib, JSON and NumPy each have their own errors for a broken file
        raise InputError(
            f"{path} is damaged or is not a priorseg model ({error}). Copy it again, or train anew."
        ) from error


def _migrated(model: dict[str, Any], version: int) -> dict[str, Any]:
    if version < 2:
        model["convention"]["modality"], model["yardsticks"] = None, [None] * len(model["structures"])
        for expert in model["hybrid"]["experts"] if model["hybrid"] else ():
            expert["places"] = None
    if version < 3:
        for structure in model["structures"]:
            structure["voxels"] = None
    return model


def _fields(kind: Any) -> dict[str, Any]:
    """The stored fields of a dataclass or a named tuple, with their types."""
    names = kind.__match_args__ if is_dataclass(kind) or hasattr(kind, "_fields") else ()
    return {name: get_type_hints(kind)[name] for name in names}


def _built(kind: Any, value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(kind, UnionType):
        return None if value is None else _built(get_args(kind)[0], value, archive)
    if get_origin(kind) is tuple:
        return tuple(_built(get_args(kind)[0], item, archive) for item in value)
    if kind is np.ndarray:
        array = np.load(io.BytesIO(archive.read(value)), allow_pickle=False)
        if not np.isfinite(array).all():
            raise ValueError(f"{value} holds NaN or infinity")
        return array
    if fields := _fields(kind):
        return kind(**{name: _built(field, value[name], archive) for name, field in fields.items()})
    if not isinstance(value, int | float if kind is float else kind):
        raise ValueError(f"expected {kind.__name__}, got {value!r}")
    return value

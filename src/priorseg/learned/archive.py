"""The model file: a zip archive of one JSON document, laid out as ``schema`` says, and NumPy arrays."""

import io
import json
import zipfile
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import numpy as np

from priorseg.errors import InputError
from priorseg.io.atomic import replacing
from priorseg.learned.migration import from_version_2
from priorseg.learned.schema import MODEL, RECORDS, VERSION

_FORMAT = "priorseg model"
_DOCUMENT = "model.json"
_MOST_BYTES = 2**30  # unpacked
_PLAIN: dict[str, Any] = {"null": type(None), "bool": bool, "int": int, "float": int | float, "str": str}
_TAGS = {cls: tag for tag, (cls, _) in RECORDS.items()}

Stored = TypeVar("Stored")


def save(path: Path, model: Any) -> None:
    with replacing(path) as file:
        _zip(_members(model), file, zipfile.ZIP_DEFLATED)


def identity(model: Any) -> str:
    """A digest that two models share only if they give the same masks."""
    return _digest(_members(model))


def load(path: Path, cls: type[Stored]) -> Stored:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
                raise ValueError(f"it unpacks to more than {_MOST_BYTES:,} bytes")
            document = json.loads(archive.read(_DOCUMENT))
            version = document["version"]
            if document["format"] != _FORMAT or version < 2:
                raise ValueError("its format is another")
            if version > VERSION:
                raise InputError(
                    f"{path} has model format {version}, and this priorseg reads up to {VERSION}. "
                    "Upgrade priorseg."
                )
            record = document["model"]
            if version == 2:
                members = ((each.filename, archive.read(each)) for each in archive.infolist())
                record = from_version_2(record, _digest(members))
            return cls(*_read_fields(MODEL, record, archive))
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


def _zip(members: Iterable[tuple[str, bytes]], file: BinaryIO, compression: int) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members:
            # ZipInfo has a fixed date, so the same model gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content, compression)


def _digest(members: Iterable[tuple[str, bytes]]) -> str:
    _zip(members, packed := io.BytesIO(), zipfile.ZIP_STORED)
    return sha256(packed.getbuffer()).hexdigest()


def _members(model: Any) -> list[tuple[str, bytes]]:
    members = []

    def record(tag: str, fields: str, value: Any, path: str) -> dict[str, Any]:
        names = zip((field.split(":")[0] for field in fields.split()), value.__match_args__, strict=True)
        return {"type": tag} | {name: plain(getattr(value, own), f"{path}/{name}") for name, own in names}

    def plain(value: Any, path: str) -> Any:
        if isinstance(value, np.ndarray):
            np.save(buffer := io.BytesIO(), value, allow_pickle=False)
            members.append((f"{path}.npy", buffer.getvalue()))
            return f"{path}.npy"
        if tag := _TAGS.get(type(value)):
            return record(tag, RECORDS[tag][1], value, path)
        if isinstance(value, tuple):
            return [plain(item, f"{path}/{number}") for number, item in enumerate(value)]
        return value.item() if isinstance(value, np.generic) else value

    document = {"format": _FORMAT, "version": VERSION, "model": record("model", MODEL, model, "model")}
    return [*members, (_DOCUMENT, json.dumps(document, indent=1).encode())]


def _read_fields(fields: str, record: dict[str, Any], archive: zipfile.ZipFile) -> list[Any]:
    return [_read(kind, record[name], archive) for name, kind in (each.split(":") for each in fields.split())]


def _read(kind: str, value: Any, archive: zipfile.ZipFile) -> Any:
    if kind.startswith("[") and isinstance(value, list):
        return tuple(_read(kind[1:-1], item, archive) for item in value)
    for option in () if kind.startswith("[") else kind.split("|"):
        if option in _PLAIN and isinstance(value, _PLAIN[option]):
            return value
        if option == "array" and isinstance(value, str):
            array = np.load(io.BytesIO(archive.read(value)), allow_pickle=False)
            if not np.isfinite(array).all():
                raise ValueError(f"{value} holds NaN or infinity")
            return array
        if isinstance(value, dict) and value["type"] == option:
            cls, fields = RECORDS[option]
            return cls(*_read_fields(fields, value, archive))
    raise ValueError(f"expected {kind}, got {value!r:.60}")

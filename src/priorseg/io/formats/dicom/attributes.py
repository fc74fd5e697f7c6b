"""Getting and setting attributes without pydicom's checks.

Scanners often break the rules for text, and pydicom's warnings would quote it, birth dates and all.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

from pydicom import DataElement, Dataset, config
from pydicom.charset import convert_encodings, decode_bytes
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement, convert_raw_data_element
from pydicom.multival import MultiValue
from pydicom.tag import Tag

_DELIMITERS = set(b"\r\n\t\f^=")  # after which text returns to its first character set
_tag = cache(Tag)


def text(dataset: Dataset, keyword: str | int) -> str:
    """An attribute as it is written, with backslashes between its values. Empty if it is absent."""
    if (stored := _stored(dataset, keyword)) is None:
        return ""
    if not isinstance(stored, RawDataElement):
        return "\\".join(map(str, _listed(stored.value)))
    value = stored.value or b""
    if value.isascii() and b"\x1b" not in value:
        return value.decode().strip("\0 ")
    return decode_bytes(value, convert_encodings(dataset.original_character_set), _DELIMITERS).strip("\0 ")


def numbers(dataset: Dataset, keyword: str | int, vr: str = "") -> tuple[float, ...]:
    """An attribute's numbers, or none. ``vr`` is for a private tag, whose type a file need not state."""
    if (stored := _stored(dataset, keyword)) is None:
        return ()
    if not isinstance(stored, RawDataElement):
        return tuple(map(float, _listed(stored.value)))
    stated = vr if stored.VR in (None, "UN") else stored.VR
    return _parsed(int(stored.tag), stated, stored.value or b"", stored.is_little_endian)


def number(dataset: Dataset, keyword: str, default: int = 0) -> int:
    return int((numbers(dataset, keyword) or (default,))[0])


def stored_bytes(dataset: Dataset, keyword: str | int) -> bytes:
    """An attribute that is long or binary, unparsed."""
    stored = _stored(dataset, keyword)
    value = (stored and stored.value) or b""
    return value if isinstance(value, bytes) else text(dataset, keyword).encode()


def items(dataset: Dataset, *path: str) -> Sequence[Dataset]:
    """The items of a sequence, or those of a sequence within each of its items, and so on."""
    found = () if _stored(dataset, path[0]) is None else dataset[_tag(path[0])].value
    return [each for item in found for each in items(item, *path[1:])] if path[1:] else found


def item(**attributes: Any) -> Dataset:
    dataset = Dataset()
    for keyword, value in attributes.items():
        dataset.add(DataElement(keyword, dictionary_VR(keyword), value, validation_mode=config.IGNORE))
    return dataset


def _stored(dataset: Dataset, keyword: str | int) -> Any:
    return dataset.get_item(_tag(keyword))


def _listed(value: Any) -> Sequence[Any]:
    return value if isinstance(value, MultiValue | list) else () if value is None or value == "" else [value]


@lru_cache(256)
def _parsed(tag: int, vr: str, stored: bytes, little_endian: bool) -> tuple[float, ...]:
    """The slices of a series repeat most values, and parsing them would take longer than the pixels do."""
    vr = vr or dictionary_VR(tag)
    if vr in ("DS", "IS"):
        return tuple(float(part) for part in stored.strip(b"\0").split(b"\\") if part.strip())
    raw = RawDataElement(Tag(tag), vr, len(stored), stored, 0, False, little_endian)
    return tuple(map(float, _listed(convert_raw_data_element(raw).value)))

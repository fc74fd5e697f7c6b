"""The names of a mask's labels, as JSON with percent-encoded names, which any format's header can hold."""

import json
import re
from collections.abc import Mapping
from unicodedata import normalize
from urllib.parse import quote, unquote

NAMES_KEY = "priorseg_labels"


def encode_names(names: Mapping[int, str]) -> str:
    return json.dumps({str(value): quote(name, safe=" ") for value, name in names.items()})


def decode_names(text: str | None) -> dict[int, str]:
    return {int(value): unquote(name) for value, name in json.loads(text or "{}").items()}


def folded(name: str) -> str:
    """A file's name as it compares on any system: without case, and however its accents are stored."""
    return normalize("NFC", name).casefold()


def on_one_line(name: str) -> str:
    """A name with nothing that would end a header's line or part a DICOM value."""
    return re.sub(r"[\x00-\x1f\x7f\\]", " ", name).strip()

"""What DICOM says of a structure besides its name."""

from typing import NamedTuple


class Code(NamedTuple):
    """A term of a coding scheme, such as ("10200004", "SCT", "Liver")."""

    value: str
    scheme: str
    meaning: str


class Coding(NamedTuple):
    """What a structure is, and how it was drawn. The defaults are true of any mask that priorseg makes.

    ``family`` and ``version`` are the algorithm's. ``role`` is a radiotherapy type, such as "GTV".
    """

    category: Code = Code("85756007", "SCT", "Tissue")
    kind: Code = Code("85756007", "SCT", "Tissue")
    modifiers: tuple[Code, ...] = ()
    regions: tuple[Code, ...] = ()
    algorithm_type: str = "SEMIAUTOMATIC"
    algorithm: str = "priorseg"
    family: Code | None = Code("123110", "DCM", "Artificial Intelligence")
    version: str = ""
    role: str = ""

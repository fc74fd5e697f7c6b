"""Finding the images in a folder."""

from pathlib import Path

from priorseg.errors import InputError
from priorseg.io.files import ending


def images_by_case(folder: Path) -> dict[str, Path]:
    """The folder's images under their names less the ending, in order. Hidden files are passed over."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Check the path.")
    found: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        if ending(path) and not path.name.startswith("."):
            case = path.name[: -len(ending(path))]
            if found.setdefault(case, path) != path:
                raise InputError(f"{found[case]} and {path} are both case {case}. Move one of them away.")
    if not found:
        raise InputError(f"{folder} holds no NIfTI, DICOM, PNG, JPEG or TIFF files. Check the path.")
    return found

"""The largest image that priorseg opens."""

import math
from typing import BinaryIO
from zipfile import ZipFile

from isal import isal_zlib

from priorseg.errors import InputError
from priorseg.image.grid import by

MAX_VOXELS = 2**30  # 512x512x4096, twice a whole-body CT in 1 mm slices
_MAX_ARCHIVE_BYTES = 2 * MAX_VOXELS
_MAX_ARCHIVE_FILES = 100_000


def check_size(shape: tuple[int, ...]) -> None:
    """Refuse an image from its header alone, before memory is spent on it."""
    if math.prod(map(int, shape)) > MAX_VOXELS:
        raise InputError(
            f"Its header claims {by(shape)} voxels, and the limit is {MAX_VOXELS:,}. "
            "If the file is sound, crop or downsample it first."
        )


def check_archive(archive: ZipFile) -> None:
    """Refuse a zip from its directory. No member is ever unpacked past the size that it claims."""
    members = archive.infolist()
    size = sum(member.file_size for member in members)
    if size > _MAX_ARCHIVE_BYTES or len(members) > _MAX_ARCHIVE_FILES:
        raise InputError(
            f"It unpacks to {size:,} bytes in {len(members):,} files, and the limits are "
            f"{_MAX_ARCHIVE_BYTES:,} and {_MAX_ARCHIVE_FILES:,}. "
            "If it is sound, unpack the series that you need."
        )


def check_deflated(file: BinaryIO) -> None:
    """Refuse a deflate stream, which states no size, by unpacking it piece by piece into nothing."""
    unpacker, size = isal_zlib.decompressobj(-15), 0
    while not unpacker.eof and (piece := file.read(1 << 12)):
        if (size := size + len(unpacker.decompress(piece))) > _MAX_ARCHIVE_BYTES:
            raise InputError(f"It unpacks to more than {_MAX_ARCHIVE_BYTES:,} bytes. Export it uncompressed.")

"""Surfaces as binary STL, in the patient's LPS millimetres."""

from typing import BinaryIO

import numpy as np
from skimage.measure import marching_cubes

from priorseg.errors import InputError
from priorseg.image.grid import LPS_TO_RAS
from priorseg.image.image import Image
from priorseg.segments import structures_of

_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])


def write(file: BinaryIO, image: Image, name: str) -> None:
    """One closed surface a structure, through the middle of its voxels' outer faces."""
    affine, surfaces = LPS_TO_RAS @ image.grid.in_itk.affine, []
    for _, _, field in structures_of(image):
        if field:
            padded = np.pad(np.atleast_3d(field.values), 1)
            vertices, faces, _, _ = marching_cubes(
                padded, 0.5, gradient_direction="ascent", method="lorensen"
            )
            points = (vertices + (*field.box.low, 0)[:3] - 1) @ affine[:3, :3].T + affine[:3, 3]
            # A left-handed grid would turn the surface inside out.
            surfaces.append(points[faces if np.linalg.det(affine) > 0 else faces[:, ::-1]])
    if not surfaces:
        raise InputError("The mask is empty, so it has no surface. Write it as .nii.gz instead.")
    corners = np.concatenate(surfaces)
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    facets = np.zeros(len(corners), _FACET)
    facets["corners"], facets["normal"] = corners, normals / np.linalg.norm(normals, axis=1, keepdims=True)
    # 3D Slicer takes the frame from these words.
    file.write(b"priorseg SPACE=LPS".ljust(80) + len(facets).to_bytes(4, "little") + facets.tobytes())

"""Where voxels lie in the patient."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from priorseg.errors import InputError

Frame = Literal["ras", "lps"]
LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])

# Headers hold float32 or short decimals, so grids that differ by less than this many voxels are one.
_SAME_PLACE_VOXELS = 0.05


@dataclass(frozen=True, eq=False)
class Grid:
    """A shape, and the 4x4 affine from indices to RAS millimetres.

    ``placed`` is False where the source gave no position, as with a PNG file or a bare array.
    ``calibrated`` is False where neither the file nor the caller gave a spacing: lengths are then in pixels.
    A bare array is calibrated, at 1 mm.
    ``header`` is how a file stated this geometry, kept so that a mask can state it in the same words.
    ``itk_affine`` is where programs built on ITK put the voxels, if the file states that place as well.
    """

    shape: tuple[int, ...]
    affine: np.ndarray
    placed: bool = True
    header: object = field(default=None, repr=False)
    calibrated: bool = field(default=True, kw_only=True)
    itk_affine: np.ndarray | None = field(default=None, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        if len(self.shape) not in (2, 3) or not all(self.shape):
            raise InputError(
                f"Expected a 2-D or 3-D image, got shape {self.shape}. Pass one slice or one volume."
            )
        affine = np.array(self.affine, np.float64)
        if (
            affine.shape != (4, 4)
            or not np.isfinite(affine).all()
            or np.linalg.matrix_rank(affine[:3, :3]) < 3
        ):
            raise InputError(
                f"Expected a finite, invertible 4x4 affine, got {affine.tolist()}. Check the voxel sizes."
            )
        affine.flags.writeable = False
        object.__setattr__(self, "affine", affine)

    @classmethod
    def from_spacing(
        cls, shape: tuple[int, ...], spacing: ArrayLike = 1.0, frame: Frame = "ras", calibrated: bool = True
    ) -> Grid:
        """A grid with voxel sizes and no position; its axes run along those of ``frame``."""
        sizes = np.atleast_1d(np.asarray(spacing, float))
        if sizes.shape not in ((1,), (len(shape),)) or not (np.isfinite(sizes) & (sizes > 0)).all():
            raise InputError(f"Expected {len(shape)} positive voxel sizes in mm, got {sizes.tolist()}.")
        affine = np.diag([*np.broadcast_to(sizes, len(shape)), 1, 1, 1, 1][:4])
        return cls(
            shape, LPS_TO_RAS @ affine if frame == "lps" else affine, placed=False, calibrated=calibrated
        )

    @classmethod
    def from_steps(
        cls, shape: tuple[int, ...], steps: np.ndarray, origin: ArrayLike, to_ras: np.ndarray
    ) -> Grid:
        """A grid from each axis's step, one a row, in the frame that ``to_ras`` turns into RAS.

        A slice with two steps is 1 mm thick, and missing coordinates are 0.
        """
        affine = np.diag([0.0, 0.0, 0.0, 1.0])
        affine[: steps.shape[1], : len(steps)], affine[: np.size(origin), 3] = steps.T, origin
        if len(steps) == 2:
            normal = np.cross(affine[:3, 0], affine[:3, 1])
            affine[:3, 2] = normal / (np.linalg.norm(normal) or 1)
        return cls(shape, to_ras @ affine)

    def derived(self, shape: tuple[int, ...], affine: np.ndarray) -> Grid:
        """Other voxels in the same space, as after turning or cropping."""
        other = None if self.itk_affine is None else self.itk_affine @ np.linalg.solve(self.affine, affine)
        return Grid(shape, affine, self.placed, calibrated=self.calibrated, itk_affine=other)

    @property
    def in_itk(self) -> Grid:
        """The grid as 3D Slicer and other programs built on ITK place it."""
        return self if self.itk_affine is None else replace(self, affine=self.itk_affine, itk_affine=None)

    @property
    def is_flat(self) -> bool:
        """Whether two dimensions say all of it: a slice in the plane z = 0, with no thickness of its own."""
        return self.ndim == 2 and np.allclose(np.abs(self.affine[2]), (0, 0, 1, 0), atol=1e-9)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def spacing(self) -> tuple[float, ...]:
        """Millimetres from one voxel to the next, along each axis."""
        return tuple(np.linalg.norm(self.affine[:3, : self.ndim], axis=0).tolist())

    @property
    def voxel_ml(self) -> float:
        """The volume of a voxel. A 2-D image is as thick as its file says, else 1 mm."""
        return abs(float(np.linalg.det(self.affine[:3, :3]))) / 1000

    @property
    def tilt_degrees(self) -> float:
        """How far the stack leans from the normal of its slices, as after a gantry tilt."""
        first, second, third = self.affine[:3, :3].T
        normal = np.cross(first, second)
        return float(np.degrees(np.arctan2(np.linalg.norm(np.cross(normal, third)), abs(normal @ third))))

    @property
    def world_axes(self) -> tuple[int, ...]:
        """For each of three array axes, the RAS axis that it runs closest to."""
        closeness = np.abs(self.affine[:3, :3] / np.linalg.norm(self.affine[:3, :3], axis=0))
        nearest = [0, 0, 0]
        for _ in range(3):
            world, own = np.unravel_index(closeness.argmax(), (3, 3))
            nearest[own] = int(world)
            closeness[world, :] = closeness[:, own] = -1
        return tuple(nearest)

    @property
    def orientation(self) -> str:
        """Where each axis points, such as "LPS"."""
        letters = ("LR", "PA", "IS")
        return "".join(
            letters[world][int(self.affine[world, own] > 0)]
            for own, world in enumerate(self.world_axes[: self.ndim])
        )

    def to_world(self, indices: ArrayLike) -> np.ndarray:
        """RAS millimetres of indices, one point a row."""
        return np.asarray(indices) @ self.affine[:3, : self.ndim].T + self.affine[:3, 3]

    def to_index(self, points_mm: ArrayLike, frame: Frame = "ras") -> np.ndarray:
        """Three fractional indices of each point. In 2-D, the third counts slices off the plane."""
        inverse = np.linalg.inv(LPS_TO_RAS @ self.affine if frame == "lps" else self.affine)
        return np.asarray(points_mm) @ inverse[:3, :3].T + inverse[:3, 3]

    def nearest_voxel(self, points_mm: ArrayLike, frame: Frame = "ras") -> np.ndarray:
        """The indices of the voxel at each point. A 2-D image takes two coordinates or three."""
        points = np.asarray(points_mm, float)
        if points.shape[-1] == self.ndim == 2 and self.world_axes[2] == 2:
            points = np.insert(points, 2, self.affine[2, 3], axis=-1)
        if points.shape[-1] != 3:
            raise InputError(f"Expected three coordinates in millimetres, got {points.shape[-1]}.")
        return np.rint(self.to_index(points, frame)[..., : self.ndim]).astype(int)

    def coincides(self, other: Grid) -> bool:
        """Whether both grids put the same voxels in the same places."""
        if self.shape != other.shape:
            return False
        if (self.itk_affine is None) != (other.itk_affine is None) and self.in_itk.coincides(other.in_itk):
            return True
        corners = np.indices((2,) * self.ndim).reshape(self.ndim, -1).T * np.subtract(self.shape, 1)
        drift = self.to_index(other.to_world(corners))
        drift[:, : self.ndim] -= corners
        return bool(np.abs(drift).max() < _SAME_PLACE_VOXELS)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Grid) and self.coincides(other)

    def __hash__(self) -> int:
        return hash(self.shape)

    def __str__(self) -> str:
        size = f"of {by(self.spacing)} mm" if self.calibrated else "with no spacing"
        text = f"{by(self.shape)} voxels {size}"
        origin = ", ".join(f"{value:.6g}" for value in self.affine[:3, 3])
        return f"{text}, {self.orientation}, first voxel at RAS ({origin})" if self.placed else text


def by(sizes: ArrayLike) -> str:
    """Sizes as people write them: 512x512x117."""
    return "x".join(
        f"{size:.4g}" if size % 1 else f"{size:.0f}" for size in np.asarray(sizes, float).round(4)
    )

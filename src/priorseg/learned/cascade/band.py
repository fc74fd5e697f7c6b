"""Step 3 of the hybrid: in a band around a prior, classify voxels by how this scan's own structure looks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from priorseg.classifiers.voxel import Batch, Effort, VoxelClassifier
from priorseg.features.feature_set import FeatureBuilder, FeatureSet
from priorseg.features.maps import Map
from priorseg.features.patch import Patch, Scale
from priorseg.image.lattice import resample
from priorseg.learned.cascade.logits import CERTAIN, LogitMap
from priorseg.learned.data import augment
from priorseg.learned.data.crops import MOST_VOXELS
from priorseg.learned.data.preprocessing import Channels
from priorseg.parallel import map_threads
from priorseg.shape.prior import ShapePrior


class Band(NamedTuple):
    """The voxels from ``inside_mm`` within a prior to ``outside_mm`` beyond it, at a scale."""

    scale: Scale
    outside_mm: float
    inside_mm: float

    def around(self, prior: ShapePrior, scan: Channels) -> tuple[Patch, np.ndarray]:
        """The patch that holds the band, and the band's flat indices in it."""
        margin = self.outside_mm + 2 * self.scale.spacing
        block = prior.block[0] - margin, prior.block[1] + margin
        lattice = scan.lattice.respaced(self.scale.spacing, block).at_most(MOST_VOXELS)
        patch = Patch(scan.on(lattice), lattice, self.scale.unit_mm, prior=prior, reach_mm=self.outside_mm)
        in_band = (patch.distances < self.outside_mm) & (patch.distances > -self.inside_mm)
        return patch, np.flatnonzero(in_band)


@dataclass(frozen=True)
class BandClassifier:
    """Classifies the voxels of a band. The rest keep the prior's side."""

    classifier: VoxelClassifier
    outside_mm: float
    inside_mm: float

    def predict(self, scan: Channels, prior: ShapePrior) -> LogitMap:
        patch, voxels = Band(self.classifier.scale, self.outside_mm, self.inside_mm).around(prior, scan)
        logits = np.where(patch.distances < 0, np.float32(CERTAIN), np.float32(-CERTAIN))
        logits.reshape(-1)[voxels] = self.classifier.logits(patch, voxels)[0].clip(-CERTAIN, CERTAIN)
        return LogitMap(logits, patch.lattice)


class TrainingPatch(NamedTuple):
    """An augmented scan around one structure, its true soft label, and a flawed prior."""

    scan: Channels
    soft_label: np.ndarray
    prior: ShapePrior


MakePatch = Callable[[int, np.random.Generator], TrainingPatch]


def train_band(
    band: Band, features: FeatureSet, make_patch: MakePatch, effort: Effort, random: np.random.Generator
) -> BandClassifier:
    def draw(number: int, random: np.random.Generator) -> Batch:
        scan, soft_label, prior = make_patch(number, random)
        patch, voxels = band.around(prior, scan)
        truth = resample(soft_label, scan.lattice, patch.lattice)
        voxels = voxels if len(voxels) else np.arange(truth.size)
        # About half of the samples lie near the true outline.
        near = np.abs(patch.blur(truth, 1.2).ravel()[voxels] - 0.5) < 0.45
        weights = near / max(near.mean(), 1e-3) + 1
        voxels = voxels[augment.draw_voxels(weights, effort.voxels // effort.scans, random)]
        probes = features.probes.transformed(augment.linear_map(truth.ndim, random))
        values = probes.read(features.stack(patch), patch.lattice.spacing, voxels, patch.normals(voxels))
        return values, truth.ravel()[voxels].clip(0, 1)

    batches = map_threads(lambda job: draw(*job), enumerate(random.spawn(effort.scans)))
    return BandClassifier(effort.fit(features, [batches], [random]), band.outside_mm, band.inside_mm)


def band_features(scale: Scale, channels: int, has_shape: bool, random: np.random.Generator) -> FeatureSet:
    builder = FeatureBuilder(scale, random)
    distance = Map("signed_distance")
    builder.here(distance, Map("signed_distance", 0, 3.0))
    builder.here(*(Map("shape_coordinate", axis) for axis in range(len(scale.spacing)) if has_shape))
    builder.along_axes(distance, 2, distance)
    for channel in range(channels):
        sharp, soft, wide = (Map("relative", channel, sigma) for sigma in (0.0, 0.7, 3.0))
        ratio, wide_ratio = (Map("log_likelihood_ratio", channel, sigma) for sigma in (0.7, 2.5))
        geodesic, edge, detail = (Map(kind, channel, 0.7) for kind in ("geodesic", "gradient", "band_pass"))
        builder.here(sharp, soft, wide, ratio, wide_ratio, geodesic, edge, detail)
        builder.here(Map("intensity", channel, 0.7))
        builder.here(Map("standardised", channel, 0.7), Map("standardised", channel, 1.5))
        builder.here(Map("locally_relative", channel, 4.0), Map("roughness", channel, 1.5))
        builder.outward(sharp, (1, 2), sharp)
        builder.outward(soft, (1, 2, 3.5, 6))
        builder.outward(ratio, (1.5, 3, 5))
        builder.outward(edge, (1, 2.5))
        builder.outward(detail, (1, 2.5))
        builder.outward(geodesic, (2, 4), geodesic)
        builder.along_axes(sharp, 1)
        builder.along_axes(ratio, 2)
        builder.along_axes(geodesic, 2.5)
        builder.scatter(soft, 12 // channels, 2, 6)
        builder.scatter(wide, 8 // channels, 5, 12)
        builder.scatter(wide_ratio, 8 // channels, 3, 8)
    return builder.build()

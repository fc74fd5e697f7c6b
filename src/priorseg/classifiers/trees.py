"""Gradient-boosted trees on byte features.

Every tree is complete and of one depth, so it is three small arrays and a voxel descends it without a
branch. Each learns from a random part of the samples and of the features, which saves most of the work.
"""

from dataclasses import dataclass

import numpy as np

from priorseg.classifiers.voxel import sigmoid
from priorseg.parallel import kernel

_FEATURES_A_TREE = 28
_SAMPLES_A_TREE = 30_000
_LEARNING_RATE = 0.2
_DAMPING = 8.0  # added to a leaf's summed curvature, so that small leaves say little
_TYPES = np.uint16, np.uint8, np.float32
_BLOCK = 512  # voxels that descend together, and whose features stay in the cache


@dataclass(frozen=True)
class Trees:
    """A row a tree. From node ``n``, a voxel goes to ``2n + 1``, or to ``2n + 2`` if above the threshold."""

    features: np.ndarray
    thresholds: np.ndarray
    leaves: np.ndarray

    def __post_init__(self) -> None:
        trees, leaves = self.leaves.shape
        types = self.features.dtype, self.thresholds.dtype, self.leaves.dtype
        complete = self.features.shape == self.thresholds.shape == (trees, leaves - 1)
        if not complete or leaves.bit_count() != 1 or leaves > 128 or types != _TYPES:
            raise ValueError("the trees' arrays do not fit together")

    def logits(self, samples: np.ndarray) -> np.ndarray:
        """The logits of each column of ``samples``, which has a row a feature."""
        return _descend(samples, self.features, self.thresholds, self.leaves)


def boost(
    samples: np.ndarray, labels: np.ndarray, count: int, random: np.random.Generator, depth: int = 6
) -> Trees:
    """Fit ``count`` trees to the logistic loss. ``labels`` are from 0 to 1, one a column of ``samples``."""
    features = np.zeros((count, 2**depth - 1), np.uint16)
    thresholds = np.zeros(features.shape, np.uint8)
    leaves = np.zeros((count, 2**depth), np.float32)
    logits = np.zeros(len(labels), np.float32)
    for tree in range(count):
        probability = sigmoid(logits)
        # Samples that are already right are seldom drawn, and count for more when they are.
        weights = np.abs(labels - probability) + np.float32(0.02)
        rates = np.minimum(weights * (_SAMPLES_A_TREE / weights.sum()), 1)
        rows = np.flatnonzero(random.random(len(labels), np.float32) < rates)
        drawn = probability[rows]
        slopes = np.stack([labels[rows] - drawn, drawn * (1 - drawn)], axis=1) / rates[rows, None]
        chosen = random.permutation(len(samples))[:_FEATURES_A_TREE]
        slopes = slopes.astype(np.float32)
        _grow(samples, rows, chosen, slopes, features[tree], thresholds[tree], leaves[tree])
        leaves[tree] *= _LEARNING_RATE
        logits += _descend(samples, *(each[tree : tree + 1] for each in (features, thresholds, leaves)))
    return Trees(features, thresholds, leaves)


@kernel
def _grow(
    samples: np.ndarray, rows: np.ndarray, chosen: np.ndarray, slopes: np.ndarray,
    features: np.ndarray, thresholds: np.ndarray, leaves: np.ndarray,
) -> None:  # fmt: skip
    """Grow one tree level by level, from histograms of the loss's slope and curvature."""
    columns, nodes = np.empty((len(chosen), len(rows)), np.uint8), np.zeros(len(rows), np.uint8)
    for column in range(len(chosen)):
        source = samples[chosen[column]]
        for n in range(len(rows)):
            columns[column, n] = source[np.uint64(rows[n])]
    width = 1
    while width < len(leaves):
        gains, winners = np.zeros(width), np.zeros(width, np.uint64)
        for node in range(width):
            thresholds[width - 1 + node] = 255
        for column in range(len(chosen)):
            sums = np.zeros((width, 256, 2), np.float32)
            for n in range(len(rows)):
                node, level = nodes[n], columns[column, n]
                sums[node, level, 0] += slopes[n, 0]
                sums[node, level, 1] += slopes[n, 1]
            for node in range(width):
                slope = curvature = below_slope = below_curvature = 0.0
                for level in range(256):
                    slope, curvature = slope + sums[node, level, 0], curvature + sums[node, level, 1]
                whole = slope**2 / (curvature + _DAMPING)
                for level in range(255):
                    below_slope += sums[node, level, 0]
                    below_curvature += sums[node, level, 1]
                    below = below_slope**2 / (below_curvature + _DAMPING)
                    gain = (
                        below + (slope - below_slope) ** 2 / (curvature - below_curvature + _DAMPING) - whole
                    )
                    if gain > gains[node] + 1e-6:
                        gains[node], winners[node] = gain, column
                        features[width - 1 + node], thresholds[width - 1 + node] = chosen[column], level
        for n in range(len(rows)):
            nodes[n] = 2 * nodes[n] + (columns[winners[nodes[n]], n] > thresholds[width - 1 + nodes[n]])
        width *= 2
    curvatures = np.zeros(len(leaves))
    for n in range(len(rows)):
        leaves[nodes[n]] += slopes[n, 0]
        curvatures[nodes[n]] += slopes[n, 1]
    for leaf in range(len(leaves)):
        leaves[leaf] /= curvatures[leaf] + _DAMPING


@kernel
def _descend(
    samples: np.ndarray, features: np.ndarray, thresholds: np.ndarray, leaves: np.ndarray
) -> np.ndarray:
    logits = np.zeros(samples.shape[1], np.float32)
    nodes, inner = np.empty(_BLOCK, np.uint8), features.shape[1]
    for start in range(0, len(logits), _BLOCK):
        size, first = min(_BLOCK, len(logits) - start), np.uint64(start)
        for tree in range(len(leaves)):
            for n in range(size):
                nodes[n] = 0
            # Asking every voxel at every node looks wasteful, but 32 or more bytes go in one instruction.
            for node in range(inner):
                here, left = np.uint8(node), np.uint8(2 * node + 1)
                feature, threshold = features[tree, node], thresholds[tree, node]
                for n in range(size):
                    child = np.uint8(left + np.uint8(samples[feature, first + np.uint64(n)] > threshold))
                    nodes[n] = child if nodes[n] == here else nodes[n]
            for n in range(size):
                logits[first + np.uint64(n)] += leaves[tree, np.uint8(nodes[n] - inner)]
    return logits

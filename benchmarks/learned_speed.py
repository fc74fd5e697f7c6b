"""Time and peak memory of training and applying a model, and the swarm beside pyswarms."""

import contextlib
import resource
import tempfile
from argparse import Namespace
from functools import partial

import numpy as np
from scipy import ndimage

import priorseg as ps
from benchmarks.tables import print_header, print_row
from benchmarks.tasks import ORGANS, pairs
from benchmarks.timing import blur_seconds, command_with_memory, timed
from priorseg.image.lattice import Lattice, resample
from priorseg.metrics import dice
from priorseg.shape.overlap import Target
from priorseg.shape.pose import matrices, pose
from priorseg.shape.space import Fit, ShapeSpace, soft_dice
from priorseg.shape.swarm import Limits, Swarm

_LIVER, _SWARM_MM = 5, 5.0


def fit_with_pyswarms(shape: ShapeSpace, target: Target, limits: Limits) -> Fit:
    """The same search, written the usual way: each particle's shape is warped onto the image."""
    from pyswarms.single import GlobalBestPSO

    modes = len(shape.modes)

    def loss(particle: np.ndarray) -> float:
        to_frame = np.linalg.inv(matrices(particle[modes:], 3) @ shape.frame.to_mm) @ target.lattice.to_mm
        warped = ndimage.affine_transform(
            shape.distances(particle[:modes]), to_frame, output_shape=target.values.shape, order=1, cval=1
        )
        return -dice(warped < 0, target.values > 0.5)

    bounds = np.append(-np.ones(modes), limits.low), np.append(np.ones(modes), limits.high)
    speed = np.append(np.full(modes, 0.2), limits.speed)
    swarm = GlobalBestPSO(
        25,
        len(speed),
        {"c1": 2, "c2": 2, "w": 0.65},
        bounds,
        velocity_clamp=(-speed, speed),
        bh_strategy="nearest",
    )
    best = swarm.optimize(lambda particles: np.array(list(map(loss, particles))), 100, verbose=False)[1]
    return Fit(best[:modes], best[modes:])


def swarm_against_peer(model: ps.Model, truth: ps.Image) -> None:
    shape = model.shapes[list(model.labels).index(_LIVER)]
    transform = model.preprocessing.transform(truth.grid)
    labels, native = transform.forward(truth.array, fill=0), transform.lattice
    lattice: Lattice = native.respaced(_SWARM_MM, native.around(labels == _LIVER, 30))
    target = Target(resample(labels == _LIVER, native, lattice), lattice, native)
    centre, step = target.moments[0], lattice.spacing
    limits = Limits(
        pose(centre - 8 * step, 0.5, -30), pose(centre + 8 * step, 2, 30), pose(2 * step, 0.5, 10)
    )

    def best_of(runs: int) -> Fit:
        fits = (
            shape.fit(target, soft_dice, Swarm(), limits, 1.0, np.random.default_rng(n)) for n in range(runs)
        )
        return max(fits, key=lambda fit: fit.fitness)

    theirs, peer_fit = timed(partial(fit_with_pyswarms, shape, target, limits), 1)
    print_header("A liver's shape", "Ours, s", "pyswarms, s", "Ratio", "Dice, ours and peer's")
    for runs in 1, 3:
        ours, fit = timed(partial(best_of, runs))
        scores = (dice(shape.draw(each, lattice) < 0, target.values > 0.5) for each in (fit, peer_fit))
        print_row(f"Best of {runs}", ours, theirs, f"{theirs / ours:.0f}x", "{:.3f}, {:.3f}".format(*scores))


def run(options: Namespace) -> None:
    cases = pairs(options.data / "btcv")
    blur, (scan, truth) = blur_seconds(), cases[0]
    print_header("Work", "Seconds", f"Blurs of {blur:.2f} s", "Peak memory, MB")

    def row(name: str, seconds: float, megabytes: int | str = "") -> None:
        print_row(name, f"{seconds:.1f}", f"{seconds / blur:.1f}", megabytes)

    # pyswarms writes a log into the current folder.
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        seconds, model = timed(partial(ps.train, cases[3:], labels=ORGANS), 1)
        row(
            "Training four organs on nine scans",
            seconds,
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
        )
        row("Applying them to 512x512x117", timed(partial(ps.segment, scan, model=model), 3)[0])
        model.save("organs.psm")
        for repeats, name in (1, "The same through the command"), (10, "The command on ten times the slices"):
            ps.write("scan.nii.gz", ps.Image(np.tile(scan.array, repeats), scan.grid.affine))
            row(
                name,
                *command_with_memory(
                    "segment", "scan.nii.gz", "--model", "organs.psm", "-o", "mask.nii.gz", "--overwrite"
                ),
            )
        swarm_against_peer(model, truth)

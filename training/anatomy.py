"""Imaginary anatomy: a target among neighbours that touch it, dent it and look like it.

Intensities are on the scale of a CT's soft-tissue window: fat is near 0.05, muscle near 0.45, air at -2.2.
The target is painted by the same code as its neighbours, so only the prompt can tell them apart.
"""

from dataclasses import replace

import numpy as np

from training import shapes
from training.draws import Random
from training.shapes import Shape

AIR = -2.2
_NEIGHBOURS = {shapes.ellipsoid: 5, shapes.lobes: 1, shapes.sausage: 1.5, shapes.tube: 1.5, shapes.arch: 0.5}


class Anatomy:
    """A picture being painted at ``places``, and ``truth``, the share of each voxel that is the target."""

    def __init__(self, random: Random, places: np.ndarray, sides: np.ndarray, modality: str) -> None:
        self.random, self.modality, self.ndim = random, modality, len(places)
        self.shape = places.shape[1:]
        self.radius = float(sides.prod() ** (1 / self.ndim) / 2)
        self.voxel = 2 * self.radius / self.shape[0]
        self.places, self._sides = places, sides
        self._middle = places.reshape(self.ndim, -1)[:, [0, -1]].mean(axis=1)
        cells = sides / (2 * self.radius)
        self._broad = [random.field(self.shape, cells * random.uniform(2.5, 7)) for _ in range(3)]
        self._fine = [random.field(self.shape, cells * random.log_uniform(9, 45)) for _ in range(3)]
        self._mottling = random.log_uniform(0.004, 0.05)
        self._gap = self.radius * random.log_uniform(0.015, 0.12)
        self._crowding = random.uniform(0.35, 1)
        self._palette = (
            random.uniform(0, 1, 4) if modality != "ct" else random.normal([0.45, 0.45, 0.58, 0.72], 0.07)
        )
        self.fat = random.normal(0.05, 0.08) if modality == "ct" else random.uniform(-0.1, 1.1)
        self.image = self._texture(self.fat)
        if random.happens(0.5):
            self.image += self._vessels() * random.normal(0.5 - self.fat, 0.2)
        self.truth = np.zeros(self.shape, np.float32)
        self.cavity: np.ndarray | None = None  # the distance to what a hollow target holds
        self.host: np.ndarray | None = None  # something around the target that may be mistaken for it

    def paint_bone(self, distance: np.ndarray, shape: Shape) -> None:
        """A bone that curves around soft tissue, and so is not in the middle of its box."""
        random, self.fat = self.random, self.random.uniform(0.1, 0.4)
        self.image = self._texture(self.fat)
        self._scatter(self.fat)
        self._crowd(distance, random.uniform(1.2, 3), 2, denting=False)
        if random.happens(0.6):  # the skin lies close by
            skin = shapes.ellipsoid(random, self.ndim, 0.7).placed(random.normal(0, 0.15, self.ndim), 1.3)
            self._lay(np.maximum(-skin.distance(self.places), 0.15 - distance), AIR)
        self._lay_target(distance, self._tissue(distance, shape.thickness, random.uniform(1.2, 3.5)), None)

    def paint_organ(self, distance: np.ndarray, shape: Shape) -> None:
        """An organ that is packed among others, with fat between them in places."""
        random, level = self.random, self._level()
        is_thin = shape.thickness < 0.25
        is_bone = self.modality == "ct" and is_thin and random.happens(0.5)
        if is_bone:
            level = random.uniform(1.2, 3)
            self.fat = random.uniform(0.1, 0.5)
            self.image = self._texture(self.fat)
        if abs(level - self.fat) < 0.08:
            level += 0.2 * random.sign()
        like = self.fat + 0.1 if is_bone and random.happens(0.7) else level  # most bones lie in soft tissue
        self._scatter(like)
        self._crowd(distance, like, 5, denting=False)
        for _ in range(random.integers(4) if is_thin else 0):  # vessels run side by side
            offset = random.direction(self.ndim) * shape.thickness * random.uniform(2, 4.5)
            self._lay_shape(
                replace(shape.placed(offset, 1), radii=shape.radii * random.log_uniform(0.5, 1.7)),
                self._level(like),
            )
        tissue, gap = self._tissue(distance, shape.thickness, level), self._fat_gap()
        if random.happens(0.17):  # a wall that is not part of it, as around a chamber of the heart
            wall = shape.thickness * random.log_uniform(0.08, 0.6) * (1 + 0.3 * self.broad())
            muscle = self._texture(self._level())
            self._lay(distance - wall, muscle, gap)
            self._crowd(distance - wall, level, 1, denting=False)
            gap = None
            if random.happens(0.6):  # folds of the wall, which people draw through
                folds = self.fine() * 0.6 + self.broad() * 0.6 + distance * (1.2 / shape.thickness)
                tissue += (
                    (3 * (folds - random.uniform(0, 0.7))).clip(0, 1)
                    * (muscle - tissue)
                    * random.uniform(0.5, 1)
                )
        if self.cavity is not None:
            self._lay(self.cavity, self._texture(level + random.sign() * random.uniform(0.15, 0.6)))
            gap = None
        self._lay_target(distance, tissue, gap)
        if random.happens(0.6):
            self._crowd(distance, like, 3, denting=True)
        if random.happens(0.4):
            self._body_wall(distance, like)

    def paint_lesion(self, distance: np.ndarray, shape: Shape) -> None:
        """A lesion in a host, or bulging out of one: often faint, uneven and with no sharp edge."""
        random, host = self.random, self._level()
        self._scatter(host)
        size = max(self.radius * random.uniform(0.8, 3), 1.6)
        body = random.among({shapes.ellipsoid: 2, shapes.lobes: 1})(random, self.ndim)
        body = body.placed(random.direction(self.ndim) * size * random.uniform(0, 0.75), size)
        outline = body.distance(self.places)
        self._lay(outline, self._tissue(outline, body.thickness, host), self._fat_gap())
        self.host = outline < 0
        if random.happens(0.3):  # folds, or sheets of fat between muscles
            ridges = 1 - np.abs(self.broad() + random.uniform(0, 0.4) * self.fine()) * random.uniform(3, 10)
            self.image += ridges.clip(0) * (outline < 0) * random.normal(0, 0.25)
        contrast = random.log_uniform(0.035, 0.55) * random.sign()
        if random.happens(0.5):
            self._crowd(distance, host + contrast, 2, denting=False)
        if random.happens(0.15):  # a halo
            halo = distance - shape.thickness * random.uniform(0.1, 0.4) * (1 + 0.6 * self.broad())
            self._lay(halo, self._texture(host + contrast * random.normal(0, 0.7)), softness=0.15)
        tissue = self._tissue(distance, shape.thickness, host + contrast, min(1.2 * abs(contrast), 0.3))
        softness = shape.thickness * random.log_uniform(0.08, 0.7) if random.happens(0.6) else 0.0
        self._lay_target(distance, tissue, None, softness)
        if random.happens(0.35):  # grain that is as strong as the lesion
            self.image += (
                random.field(self.shape, random.uniform(0.3, 1) * self.shape[0])
                * min(abs(contrast), 0.15)
                * random.uniform(0.2, 0.9)
            )
        if random.happens(0.2):
            self._body_wall(distance, host)

    def paint_outline(self, distance: np.ndarray, shape: Shape) -> None:
        """An object that is much like its surroundings, and shows by a broken rim."""
        random, level = self.random, self.random.uniform(0.05, 0.5)
        self.fat = level + random.normal(0.05, 0.1)
        self.image = self._texture(self.fat)
        self._scatter(level)
        self._crowd(distance, level, 4, denting=False)
        self._lay_target(distance, self._tissue(distance, shape.thickness, level, 0.3), None)
        width = max(shape.thickness * random.uniform(0.03, 0.1), 0.7 * self.voxel)
        rim = np.exp(-(((distance + width * random.uniform(0, 1)) / width) ** 2))
        strength = random.uniform(0.25, 0.9) * (1 if self.modality == "ultrasound" else random.sign())
        self.image += rim * (random.uniform(0.5, 1.1) + 0.5 * self.broad()).clip(0, 1.3) * strength

    def paint_phantom(self, distance: np.ndarray, shape: Shape) -> None:
        """An even object on an even ground, perhaps with twins."""
        level = self.fat + self.random.sign() * self.random.log_uniform(0.15, 1)
        self.image[:] = self.fat
        for _ in range(self.random.integers(0, 5)):
            twin = shapes.ellipsoid(self.random, self.ndim, 0.8)
            twin = twin.placed(
                self.random.direction(self.ndim) * self.random.uniform(1.6, 4), self.random.uniform(0.4, 1.2)
            )
            self._lay(twin.distance(self.places), level)
        self._lay_target(distance, level, None)

    def enclose(self) -> None:
        """Put it all in a body, with fat or a skull around it and air beyond."""
        random = self.random
        body = shapes.ellipsoid(random, self.ndim, 0.7)
        centre = self._middle + random.normal(0, 0.2 * self.radius, self.ndim)
        distance = body.placed(centre, self.radius * random.uniform(0.65, 1.3)).distance(self.places)
        if (self.truth * self._cover(distance)).sum() < 0.9 * self.truth.sum():
            return
        self.truth *= self._cover(distance)
        for level in self._level(), self.fat, AIR if self.modality == "ct" else -0.1:
            self.host = distance < 0
            self._lay(-distance, level)
            distance = distance - self.radius * random.uniform(0.01, 0.1) * (1 + 0.3 * self.broad())

    def overlay(self) -> None:
        """Ribs, vessels or hairs that cross everything in a projection or a photograph."""
        random = self.random
        if random.happens(0.5):
            across = (
                np.tensordot(random.direction(self.ndim).astype(np.float32), self.places, 1) / self.radius
            )
            waves = np.sin(across * random.uniform(8, 30) + self.broad())
            self.image += (3 * waves).clip(0, 1) * random.normal(0, 0.12)
        else:
            vessels = shapes.tree(random, self.ndim).placed(
                random.normal(0, 0.3, self.ndim), 1.5 * self.radius
            )
            distance = vessels.distance(self.places) + vessels.thickness * random.uniform(0.4, 0.8)
            self.image += self._cover(distance) * random.normal(0, 0.2)

    def broad(self) -> np.ndarray:
        return self._broad[self.random.integers(3)]

    def fine(self) -> np.ndarray:
        return self._fine[self.random.integers(3)]

    def _level(self, like: float | None = None) -> float:
        random = self.random
        if like is not None and random.happens(0.3):
            return like + random.normal(0, 0.06)
        if self.modality == "ct" and random.happens(0.16):
            return AIR if random.happens(0.4) else random.uniform(1, 3)
        return (
            random.uniform(0.1, 1)
            if random.happens(0.3)
            else self._palette[random.integers(4)] + random.normal(0, 0.03)
        )

    def _texture(self, level: float) -> np.ndarray:
        amounts = self.random.normal(0, self._mottling, 2).tolist()
        return float(level) + amounts[0] * self.fine() + amounts[1] * self.broad()

    def _tissue(
        self, distance: np.ndarray, thickness: float, level: float, contrast: float = 0.22
    ) -> np.ndarray:
        """The inside of an object, with what real ones hold: a cortex, a core, vessels, masses and gas."""
        random, values = self.random, self._texture(level)
        if level > 1.2:
            contrast = level / 3
        if random.happens(0.38):  # a core, or what a wall holds
            depth = distance * (-1 / thickness) + random.uniform(0, 0.2) * self.broad()
            if random.happens(0.4):
                depth += random.uniform(0.05, 0.3) * self.fine()
            core = ((depth - random.uniform(0.12, 0.7)) * random.log_uniform(2, 25)).clip(0, 1)
            values += core * random.normal(0, contrast)
        if random.happens(0.5):
            values += self._vessels() * (
                random.normal(0, 1.4 * contrast) if level > -1 else random.uniform(0.3, 2)
            )
        if random.happens(0.22):  # masses
            masses = ((self.broad() - random.uniform(0.5, 1.6)) * random.log_uniform(1, 10)).clip(0, 1)
            values += masses * random.normal(0, 0.7 * contrast)
        if random.happens(0.25):  # coarse grain
            values += self.fine() * random.normal(0, 0.4 * contrast)
        if (
            self.modality in ("ct", "mr")
            and random.happens(0.11)
            and (held := distance < -0.12 * thickness).any()
        ):
            axis = random.integers(self.ndim)  # gas above a level of fluid
            heights = self.places[axis] * random.sign()
            gas = held & (heights > np.quantile(heights[held], random.uniform(0.5, 0.95)))
            values[gas] = AIR if self.modality == "ct" else -0.1
        return values

    def _vessels(self) -> np.ndarray:
        """From 0 to 1: specks, or threads where a field crosses zero."""
        random = self.random
        first, second, _ = (self._fine[number] for number in random.permutation(3))
        if random.happens(0.5):
            return ((first - random.uniform(0.9, 2.1)) * random.uniform(2, 6)).clip(0, 1)
        threads = 1 - np.abs(self.broad() + 0.35 * first) * random.uniform(3, 8)
        return threads.clip(0) * (2 * (second - random.uniform(-0.5, 0.8))).clip(0, 1.3)

    def _fat_gap(self) -> np.ndarray | None:
        """The width of the fat around an organ, which comes and goes."""
        random = self.random
        return self._gap * (random.uniform(0, 1.5) + 0.8 * self.broad()) if random.happens(0.78) else None

    def _cover(self, distance: np.ndarray, softness: float = 0.0) -> np.ndarray:
        cover = distance * np.float32(-1 / max(self.voxel, softness))
        cover += 0.5
        return np.clip(cover, 0, 1, out=cover)

    def _lay(
        self,
        distance: np.ndarray,
        values: np.ndarray | float,
        gap: np.ndarray | None = None,
        softness: float = 0.0,
    ) -> None:
        """Paint an object over what is there, which makes room for it."""
        if self.modality == "projection":
            self.image += np.sqrt(self._cover(distance + 0.15 * self.radius, 0.3 * self.radius)) * (
                values - 0.5
            )
            return
        if gap is not None:
            self.image += self._cover(distance - gap) * (np.float32(self.fat) - self.image)
        self.image += self._cover(distance, softness) * (values - self.image)

    def _lay_target(
        self, distance: np.ndarray, values: np.ndarray | float, gap: np.ndarray | None, softness: float = 0.0
    ) -> None:
        self.truth = self._cover(distance)
        # People draw smooth outlines around edges that are ragged, and generous ones around soft edges.
        ragged = distance + self.fine() * (self.random.uniform(0, 0.3) * (softness + self.voxel))
        ragged += softness * self.random.uniform(0, 0.45)
        self._lay(ragged, values, gap, softness)

    def _lay_shape(self, shape: Shape, level: float, denting: bool = False) -> None:
        distance = shape.distance(self.places)
        if (distance < 0).any():
            gap = self._fat_gap()
            if denting:
                left = self.truth * (
                    1 - self._cover(distance if gap is None else distance - np.maximum(gap, 0))
                )
                if left.sum() < 0.65 * self.truth.sum():
                    return
                self.truth = left
            self._lay(distance, self._tissue(distance, shape.thickness, level), gap)

    def _scatter(self, like: float) -> None:
        """Things anywhere in the window: a clutter of loops and nodes, then large things, then small."""
        random = self.random
        for _ in range(random.binomial(3, 0.65 * self._crowding**0.5) * (self.modality != "projection")):
            cells = self._sides / (2 * self.radius) * random.log_uniform(6, 24)
            clumps = random.uniform(0.2, 1.2) + 0.4 * self.broad() - random.field(self.shape, cells)
            self._lay(clumps * float(self.radius / cells.mean()), self._texture(self._level(like)))
        for size in np.geomspace(1.1, 0.07, round(11 * self._crowding)):
            centre = self._middle + random.uniform(-0.55, 0.55, self.ndim) * self._sides
            shape = random.among(_NEIGHBOURS)(random, self.ndim)
            self._lay_shape(
                shape.placed(centre, size * self.radius * (self.ndim - 1) ** 0.4), self._level(like)
            )

    def _beside(self, distance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A place on an outline and the way out from it, or a place in the window if there is none."""
        away = np.abs(distance)
        index = self.random.voxel(away <= max(self.voxel, away.min()))
        ends = [
            np.clip(np.add(index, np.eye(self.ndim, dtype=int) * way), 0, self.shape[0] - 1)
            for way in (1, -1)
        ]
        slope = (distance[tuple(ends[0].T)] - distance[tuple(ends[1].T)]) / self._sides + 1e-9
        return self.places[(slice(None), *index)], slope / np.linalg.norm(slope)

    def _crowd(self, distance: np.ndarray, like: float, most: int, denting: bool) -> None:
        """Neighbours that touch the target."""
        random = self.random
        for _ in range(random.binomial(most, self._crowding**0.5)):
            place, outward = self._beside(distance)
            shape, size = random.among(_NEIGHBOURS)(random, self.ndim), random.log_uniform(0.2, 1.8)
            offset = size * shape.thickness * random.uniform(0.4, 1.4)
            self._lay_shape(shape.placed(place + outward * offset, size), self._level(like), denting)

    def _body_wall(self, distance: np.ndarray, like: float) -> None:
        """Muscle with ribs, then fat, then air, all curving around the target and pressing on it."""
        random = self.random
        place, outward = self._beside(distance)
        size = random.uniform(1.1, 3.5)
        centre = place - outward * (size + random.uniform(-0.5, 0.25))
        cavity = shapes.ellipsoid(random, self.ndim, 0.9).placed(centre, size).distance(self.places)
        left = self.truth * self._cover(cavity)
        if left.sum() < 0.55 * self.truth.sum():
            return
        self.truth = left
        muscle = random.uniform(0.08, 0.35)
        level = like + random.normal(-0.08, 0.08) if random.happens(0.4) else self._palette[0]
        gap = self._fat_gap()
        self._lay(
            -cavity if gap is None else np.maximum(gap, 0) / 2 - cavity,
            self._texture(level),
            None if gap is None else gap / 2,
        )
        if random.happens(0.6):
            ribs = np.maximum(np.abs(cavity - muscle / 2) - muscle / 3, (0.5 - self.broad()) * muscle)
            self._lay(ribs, random.uniform(1, 2.5) if self.modality == "ct" else random.random())
        self._lay(muscle * (1 + 0.2 * self.broad()) - cavity, self._texture(self.fat))
        self._lay(muscle + random.uniform(0.05, 0.6) - cavity, AIR if self.modality == "ct" else -0.1)

"""The stream of examples that a promptable network learns from."""

import numpy as np

from priorseg.networks.encoding import encode
from priorseg.parallel import map_threads
from training.draws import Random
from training.scenes import Scene, scene
from training.user import Example, box_prompt, first_prompt, next_prompt

# By whether the network is boxed: the probability that it is asked again, and that there is a new mark then.
_GOING_ON, _MARKING = {False: 0.58, True: 0.36}, {False: 0.85, True: 0.12}
_FRESH = 0.5  # the probability that a first prompt is on a new scene
_SCENES_KEPT, _EXAMPLES_KEPT = 200, 150


class Examples:
    """A stream of first prompts, mixed with further marks on the network's own results."""

    def __init__(self, ndim: int, side: int, boxed: bool, *seed: int) -> None:
        self.ndim, self.side, self.boxed = ndim, side, boxed
        self._random = Random(*seed)
        self._scenes: list[Scene] = []
        self._answered: list[tuple[Example, np.ndarray]] = []

    def batch(self, size: int) -> tuple[list[Example], np.ndarray]:
        """Examples, and their encoded windows with the channels last."""
        random, sources = self._random, []
        for _ in range(size):
            if len(self._answered) > _EXAMPLES_KEPT:
                source = self._answered.pop(random.integers(len(self._answered)))
            elif len(self._scenes) < _SCENES_KEPT or random.happens(_FRESH):
                source = None
            else:
                source = self._scenes.pop(random.integers(len(self._scenes)))
            sources.append((Random(random.integers(2**62)), source))
        scenes, examples, windows = zip(*map_threads(lambda each: self._example(*each), sources), strict=True)
        self._scenes = [*self._scenes, *(each for each in scenes if each is not None)][-2 * _SCENES_KEPT :]
        return list(examples), np.array(windows, order="C")

    def answer(self, examples: list[Example], logits: np.ndarray) -> None:
        self._answered += [
            pair for pair in zip(examples, logits, strict=True) if self._random.happens(_GOING_ON[self.boxed])
        ]

    def _example(
        self, random: Random, source: Scene | tuple[Example, np.ndarray] | None
    ) -> tuple[Scene | None, Example, np.ndarray]:
        fresh = scene(random, self.ndim, self.side, self.boxed) if source is None else None
        source = fresh or source
        if not isinstance(source, Scene):
            example = next_prompt(random, *source, _MARKING[self.boxed])
        elif self.boxed:
            example = box_prompt(random, source, source.image.shape)
        else:
            example = first_prompt(random, source)
        return fresh, example, np.moveaxis(encode(example.view), 0, -1)

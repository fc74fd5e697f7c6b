"""SAM 2.1 tiny as a peer for prompts on slices, at its own 1024 pixels. It needs the prompt-peers extra."""

from typing import Any

import numpy as np
import torch
from transformers import Sam2Model

from benchmarks.guided_cases import Case
from priorseg.image.box import Box
from priorseg.image.filters import resize

_PIXELS = 1024
_MEAN, _SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)[..., None, None]


class Sam:
    """Encodes a picture once, at its first prompt, and passes its last logits back with each new click."""

    name = "SAM 2.1"

    def __init__(self) -> None:
        self._model = Sam2Model.from_pretrained("facebook/sam2.1-hiera-tiny").eval()
        self._case: Case | None = None
        self._embeddings = self._logits = None

    def box(self, case: Case, box: Box) -> np.ndarray:
        return self._mask(case, input_boxes=self._scaled(case, np.array(box)).reshape(1, 1, 4))

    def clicks(self, case: Case, inside: list, outside: list, mask: np.ndarray | None = None) -> np.ndarray:
        return self._mask(
            case,
            input_points=self._scaled(case, np.array(inside + outside) + 0.5)[None, None],
            input_labels=torch.tensor([[[1] * len(inside) + [0] * len(outside)]]),
            input_masks=None if mask is None else self._logits,
            several=len(inside + outside) == 1,
        )

    def _scaled(self, case: Case, points: np.ndarray) -> torch.Tensor:
        return torch.tensor(points * _PIXELS / case.truth.shape, dtype=torch.float32)

    @torch.inference_mode()
    def _mask(self, case: Case, several: bool = False, **prompts: Any) -> np.ndarray:
        if case is not self._case:
            low, high = np.percentile(case.scan.array, (0.5, 99.5))
            grey = resize(((case.scan.array - low) / (high - low)).clip(0, 1), (_PIXELS, _PIXELS)).T
            pixels = torch.from_numpy(np.ascontiguousarray((grey - _MEAN) / _SPREAD))
            self._case, self._embeddings = case, self._model.get_image_embeddings(pixels[None])
        output = self._model(image_embeddings=self._embeddings, multimask_output=several, **prompts)
        self._logits = output.pred_masks[:, :, output.iou_scores.argmax()]
        return resize(self._logits[0, 0].numpy().T, case.truth.shape) > 0

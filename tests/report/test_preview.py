import numpy as np
import PIL.Image

import priorseg as ps
from priorseg.report.planes import planes
from tests.phantoms import ball, box_around, noisy


def test_planes_are_radiological_and_true_to_size_however_the_scan_is_stored():
    mask = np.zeros((20, 30, 10), np.uint8)
    mask[17, 25, 8] = 1  # right, front, top
    for order in (0, 1, 2), (2, 0, 1):
        image = ps.Image(mask.transpose(order), affine=np.diag([1, 1, 4, 1])[:, [*order, 3]])
        seen = [(view.name, np.argwhere(view.labels).tolist(), view.size_mm) for view in planes(image, image)]
        assert seen == [
            ("axial", [[4, 2]], (20, 30)),
            ("coronal", [[1, 2]], (20, 40)),
            ("sagittal", [[1, 4]], (30, 40)),
        ]


def test_a_ball_on_long_pixels_is_drawn_round(tmp_path):
    truth = ball((120, 40), (60, 20), 31.4, (1, 3))
    scan = ps.Image(noisy(truth), spacing=(1, 3))
    ps.preview(tmp_path / "look.png", scan, ps.segment(scan, box=box_around(truth)))
    pixels = np.asarray(PIL.Image.open(tmp_path / "look.png"), int)[:750]
    height, width = np.ptp(np.argwhere(pixels[..., 0] - pixels[..., 2] > 100), axis=0)
    assert 0.94 < height / width < 1.06

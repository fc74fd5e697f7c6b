import io
import re
from base64 import b64decode
from dataclasses import replace

import numpy as np
import PIL.Image

import priorseg as ps
from priorseg.samples import mr_slice, phantom


def picture(html):
    return np.asarray(PIL.Image.open(io.BytesIO(b64decode(re.search('base64,([^"]+)', html)[1]))), int)


def test_an_image_shows_its_planes_and_its_grid():
    html = phantom()[0]._repr_html_()
    assert (picture(html).shape, "160x120x50 voxels" in html) == ((256, 768, 3), True)


def test_a_result_shows_its_outline_and_its_table_as_text():
    result = ps.segment(mr_slice(), box=((115, 185), (188, 253)))
    html = replace(result, structures=(replace(result.structures[0], name="<script>"),))._repr_html_()
    assert np.ptp(picture(html), axis=-1).max() > 100
    assert ("&lt;script&gt;" in html, f"<td>{result.structures[0].voxels}</td>" in html) == (True, True)

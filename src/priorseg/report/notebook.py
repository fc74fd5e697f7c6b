"""How images and results show themselves in a notebook."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import jinja2
import numpy as np

from priorseg.image.colours import colour
from priorseg.image.image import Image
from priorseg.report.strip import strip
from priorseg.segmentation import NO_SPACING, Segmentation

_CELL = jinja2.Template(
    """<img alt="Slices" src="data:image/webp;base64,{{ picture }}"><table>
<tr>{% for key in keys %}<th>{{ key }}</th>{% endfor %}</tr>
{% for row in rows %}
<tr{% if colour %} style="border-left: 6px solid {{ colour(loop.index0) }}"{% endif %}>
{% for key in keys %}<td>{{ "%.4g" % row[key] if row[key] is float else row[key] }}</td>{% endfor %}</tr>
{% endfor %}</table>{{ note }}""",
    autoescape=True,
)


def image_html(image: Image) -> str:
    row = {"grid": str(image.grid), "type": image.array.dtype.name, "modality": image.modality}
    picture = strip(image, image.with_array(np.zeros(image.grid.shape, bool)), [])
    return _html(picture, [row | {"names": image.names or None}], coloured=False)


def segmentation_html(result: Segmentation) -> str:
    picture = strip(result.scan or result.mask, result.mask, [each.label for each in result.structures])
    note = "" if result.mask.grid.calibrated else NO_SPACING
    return _html(picture, [asdict(each) for each in result.structures], coloured=True, note=note)


def _html(picture: bytes, rows: Sequence[Mapping[str, Any]], coloured: bool, note: str = "") -> str:
    keys = [key for key in rows[0] if any(row[key] not in (None, "") for row in rows)]
    return _CELL.render(
        picture=b64encode(picture).decode(), rows=rows, keys=keys, colour=coloured and colour, note=note
    )

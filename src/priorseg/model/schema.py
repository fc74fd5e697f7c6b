"""The records of the model file, as docs/model-file.md describes them.

A record is a JSON object whose "type" is its tag. Its fields are listed here in the order of its class's own,
so the names in the file belong to this table, and renaming a class or an attribute changes no file.
A field is "name:kind". A kind is a plain type, "array", "null" or a tag; "a|b" is either, and "[a]" a list.
"""

from priorseg.image.lattice import Lattice
from priorseg.model.adapt import Adapter
from priorseg.model.calibrate import Yardstick
from priorseg.model.classifier import Classifier, Features
from priorseg.model.cues import Doubts
from priorseg.model.expert import Expert
from priorseg.model.hybrid import Hybrid
from priorseg.model.maps import Map
from priorseg.model.scan import Convention
from priorseg.model.survey import Learned
from priorseg.model.wavelet_pso import Prior, WaveletPso
from priorseg.shape.space import ShapeSpace
from priorseg.texture.probes import Probes
from priorseg.texture.trees import Trees
from priorseg.texture.wavelet import Texture

VERSION = 3
_CLASSIFIER = "probe-trees"

MODEL = (
    "structures:[structure] preprocessing:preprocessing predictor:hybrid|wavelet-pso "
    "baselines:[baseline|null] version_2_digest:str|null"
)
RECORDS: dict[str, tuple[type, str]] = {
    "structure": (
        Learned,
        "label:int name:str cases:int volume_ml:float|null has_shape:bool voxels:int|null",
    ),
    "preprocessing": (Convention, "ndim:int channels:int axes:array window:array|null modality:str|null"),
    "baseline": (Yardstick, "size:float dice:float errors:error-signals chirality:float intensities:array"),
    "error-signals": (
        Doubts,
        "shape_misfit:float ambiguity:float drift:float fine_change:float uncertainty:float "
        "locator_mismatch:float histogram_overlap:float",
    ),
    "hybrid": (Hybrid, f"locator:[{_CLASSIFIER}] structures:[structure-model]"),
    "structure-model": (
        Expert,
        "radius_mm:float shape:shape-space|null rough:band fine:band position:array|null",
    ),
    "band": (Adapter, f"classifier:{_CLASSIFIER} outside_mm:float inside_mm:float"),
    "wavelet-pso": (WaveletPso, "spacing:array textures:[wavelet-packet] structures:[swarm-shape]"),
    "swarm-shape": (Prior, "shape:shape-space discriminant:array shift_mm:array"),
    "probe-trees": (Classifier, "features:features trees:[trees]"),
    "features": (Features, "spacing:array unit_mm:float maps:[map] probes:probes"),
    "map": (Map, "kind:str source:int sigma:float"),
    "probes": (Probes, "maps:array references:array offsets_mm:array outward_mm:array"),
    "trees": (Trees, "features:array thresholds:array leaves:array"),
    "wavelet-packet": (Texture, "filters:array window:int choices:array"),
    "shape-space": (ShapeSpace, "frame:lattice mean:array modes:array"),
    "lattice": (Lattice, "shape:[int] low:array spacing:array"),
}

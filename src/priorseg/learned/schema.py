"""The records of the model file, as docs/model-file.md describes them.

A record is a JSON object whose "type" is its tag. Its fields are listed here in the order of its class's own,
so the names in the file belong to this table, and renaming a class or an attribute changes no file.
A field is "name:kind". A kind is a plain type, "array", "null" or a tag; "a|b" is either, and "[a]" a list.
"""

from priorseg.classifiers.fisher import WaveletFisher
from priorseg.classifiers.probe_trees import ProbeTrees
from priorseg.classifiers.trees import Trees
from priorseg.features.feature_set import FeatureSet
from priorseg.features.maps import Map
from priorseg.features.probes import Probes
from priorseg.features.wavelet import WaveletPacket
from priorseg.image.lattice import Lattice
from priorseg.learned.cascade.band import BandClassifier
from priorseg.learned.cascade.hybrid import Hybrid
from priorseg.learned.cascade.structure import StructureModel
from priorseg.learned.data.fingerprint import LearnedStructure
from priorseg.learned.data.preprocessing import Preprocessing
from priorseg.learned.quality.features import Baseline, ErrorSignals
from priorseg.learned.wavelet_pso import SwarmShape, WaveletPso
from priorseg.shape.space import ShapeSpace

VERSION = 3
_CLASSIFIER = "probe-trees|wavelet-fisher"

MODEL = (
    "structures:[structure] preprocessing:preprocessing predictor:hybrid|wavelet-pso "
    "baselines:[baseline|null] version_2_digest:str|null"
)
RECORDS: dict[str, tuple[type, str]] = {
    "structure": (
        LearnedStructure,
        "label:int name:str cases:int volume_ml:float|null has_shape:bool voxels:int|null",
    ),
    "preprocessing": (Preprocessing, "ndim:int channels:int axes:array window:array|null modality:str|null"),
    "baseline": (Baseline, "size:float dice:float errors:error-signals chirality:float intensities:array"),
    "error-signals": (
        ErrorSignals,
        "shape_misfit:float ambiguity:float drift:float fine_change:float uncertainty:float "
        "locator_mismatch:float histogram_overlap:float",
    ),
    "hybrid": (Hybrid, f"locator:[{_CLASSIFIER}] structures:[structure-model]"),
    "structure-model": (
        StructureModel,
        "radius_mm:float shape:shape-space|null rough:band fine:band position:array|null",
    ),
    "band": (BandClassifier, f"classifier:{_CLASSIFIER} outside_mm:float inside_mm:float"),
    "wavelet-pso": (WaveletPso, f"classifier:{_CLASSIFIER} structures:[swarm-shape]"),
    "swarm-shape": (SwarmShape, "shape:shape-space shift_mm:array"),
    "probe-trees": (ProbeTrees, "features:features trees:[trees]"),
    "features": (FeatureSet, "spacing:array unit_mm:float maps:[map] probes:probes"),
    "map": (Map, "kind:str source:int sigma:float"),
    "probes": (Probes, "maps:array references:array offsets_mm:array outward_mm:array"),
    "trees": (Trees, "features:array thresholds:array leaves:array"),
    "wavelet-fisher": (WaveletFisher, "spacing:array packets:[wavelet-packet] discriminants:[array]"),
    "wavelet-packet": (WaveletPacket, "filters:array window:int choices:array"),
    "shape-space": (ShapeSpace, "frame:lattice mean:array modes:array"),
    "lattice": (Lattice, "shape:[int] low:array spacing:array"),
}

"""From the document of a version 2 model file, which has no tags and other names, to that of version 3."""

from typing import Any

# For each field of version 2 that holds records, their tag.
_TAGS = {
    "model": "model", "structures": "structure", "convention": "preprocessing", "yardsticks": "baseline",
    "doubts": "error-signals", "hybrid": "hybrid", "experts": "structure-model", "rough": "band",
    "fine": "band", "locator": "probe-trees", "classifier": "probe-trees", "features": "features",
    "maps": "map", "probes": "probes", "trees": "trees", "shape": "shape-space", "frame": "lattice",
    "wavelet_pso": "wavelet-pso", "textures": "wavelet-packet", "priors": "swarm-shape",
}  # fmt: skip
_FIELDS = {
    "convention": "preprocessing", "yardsticks": "baselines", "doubts": "errors", "handedness": "chirality",
    "levels": "intensities", "misfit": "shape_misfit", "rivalry": "ambiguity", "reworking": "fine_change",
    "vagueness": "uncertainty", "unlocated": "locator_mismatch", "blending": "histogram_overlap",
    "experts": "structures", "priors": "structures", "places": "position", "reach_mm": "outside_mm",
    "depth_mm": "inside_mm", "baselines": "references",
}  # fmt: skip
_MAP_KINDS = {
    "detail": "band_pass", "slope": "gradient", "chance": "probability", "bearing": "centroid_offset",
    "standard": "standardised", "local": "locally_relative", "likeness": "log_likelihood_ratio",
    "flood": "geodesic", "depth": "signed_distance", "place": "shape_coordinate",
}  # fmt: skip


def from_version_2(old: dict[str, Any], digest: str) -> dict[str, Any]:
    model = _tagged("model", old)
    hybrid, published = model["hybrid"], model["wavelet_pso"]
    if (hybrid is None) == (published is None):
        raise ValueError("it holds no method, or two")
    if published:
        published["classifier"] = {
            "type": "wavelet-fisher",
            "spacing": published["spacing"],
            "packets": published["textures"],
            "discriminants": [each["discriminant"] for each in published["structures"]],
        }
    structures = [each | {"voxels": None} for each in model["structures"]]
    return model | {"structures": structures, "predictor": hybrid or published, "version_2_digest": digest}


def _tagged(field: str, value: Any) -> Any:
    if isinstance(value, list):
        return [_tagged(field, item) for item in value]
    if isinstance(value, dict):
        fields = {_FIELDS.get(name, name): _tagged(name, item) for name, item in value.items()}
        return fields | {"type": _TAGS.get(field)}
    return _MAP_KINDS.get(value, value) if field == "kind" else value

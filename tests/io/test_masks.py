"""Masks in the formats of viewers and drawing programs."""

import json

import nrrd
import numpy as np
import PIL.Image
import pytest

import priorseg as ps
from priorseg.choices import parse_choices
from priorseg.image.shear import Straightener
from tests.phantoms import ball

AFFINE = np.array([[0, -0.8, 0, 10], [0.7, 0, 0, -20], [0, 0, 2, 30], [0, 0, 0, 1]])
LABELS = np.zeros((20, 16), np.uint8)
LABELS[2:8, 3:9], LABELS[10:18, 5:7] = 1, 2


@pytest.mark.parametrize("mode", ["P", "RGB", "RGBA"])
@pytest.mark.parametrize("ending", [".png", ".tif"])
def test_coloured_masks_are_labels(tmp_path, run, mode, ending):
    picture = PIL.Image.fromarray(LABELS.T).convert("P")
    picture.putpalette([0, 0, 0, 255, 0, 0, 0, 130, 0])  # the two colours are equally bright
    picture.convert(mode).save(f"truth{ending}")
    ps.write("found.png", LABELS)
    scores = json.loads(run("evaluate", "found.png", f"truth{ending}", "--json").out)
    assert [each["dice"] for each in scores.values()] == [1, 1]


def test_a_colour_is_the_same_structure_in_every_picture(run):
    colours = np.uint8([[0, 0, 0], [255, 0, 0], [0, 255, 0]])
    PIL.Image.fromarray(colours[LABELS]).save("both.png")
    PIL.Image.fromarray(colours[LABELS & 2]).save("green.png")
    scores = json.loads(run("evaluate", "green.png", "both.png", "--json").out)
    assert {each["name"]: each["dice"] for each in scores.values()} == {"#ff0000": 0, "#00ff00": 1}


def test_a_seg_nrrd_has_what_slicer_needs_and_may_be_cropped(tmp_path):
    labels = np.dstack([0 * LABELS, LABELS, LABELS])
    scan, crop = ps.Image(labels, AFFINE), AFFINE.copy()
    crop[:3, 3] = scan.grid.to_world((2, 3, 1))
    ps.write(tmp_path / "a.seg.nrrd", ps.Image(labels[2:, 3:, 1:], crop, names={2: "vein"}))
    header = nrrd.read_header(str(tmp_path / "a.seg.nrrd"))
    assert (header["Segment1_Name"], header["Segment1_Extent"]) == ("vein", "8 15 2 3 0 1")
    assert header["Segment0_Color"] != header["Segment1_Color"]
    assert np.array_equal(ps.read(tmp_path / "a.seg.nrrd", reference=scan), labels)


@pytest.mark.parametrize("flip", [1, -1])
def test_a_surface_is_closed_faces_outward_and_lies_in_lps(tmp_path, flip):
    mask = ps.Image(ball((40, 40, 20), (18, 22, 9), 10, (0.7, 0.8, 2)), AFFINE * [flip, 1, 1, 1])
    ps.write(tmp_path / "ball.stl", mask)
    facets = np.frombuffer((tmp_path / "ball.stl").read_bytes()[84:], [("", "<f4", (4, 3)), ("", "<u2")])
    corners = facets["f0"][:, 1:].astype(float)
    assert np.linalg.det(corners).sum() / 6000 == pytest.approx(
        mask.array.sum() * mask.grid.voxel_ml, rel=0.02
    )
    np.testing.assert_allclose(
        corners.mean(axis=(0, 1)), mask.grid.to_world((18, 22, 9)) * (-1, -1, 1), atol=0.2
    )


@pytest.mark.parametrize("frame", ["LPS", "RAS"])
def test_markups_are_points_and_boxes(run, frame):
    truth = ball((40, 40, 20), (18, 22, 9), 8, (0.7, 0.8, 2))
    scan = ps.Image(100 * truth + np.random.default_rng(0).normal(0, 5, truth.shape), AFFINE)
    ps.write("scan.nrrd", scan)
    centre = (scan.grid.to_world((18, 22, 9)) * ((-1, -1, 1) if frame == "LPS" else 1)).tolist()
    kinds = {
        "Fiducial": {"controlPoints": [{"position": centre}]},
        "ROI": {"center": centre, "size": [20, 20, 22]},
    }
    for kind, fields in kinds.items():
        with open("a.mrk.json", "w") as file:  # noqa: PTH123
            json.dump({"markups": [{"type": kind, "coordinateSystem": frame} | fields]}, file)
        assert run("segment", "scan.nrrd", "--markups", "a.mrk.json", "-o", f"{kind}.mha").code == 0
        assert ps.evaluate(ps.read(f"{kind}.mha"), truth)[1].dice > 0.95
    assert ps.read_markups("a.mrk.json", scan).boxes == [((4, 10, 4), (33, 35, 15))]


def test_convert_places_a_mask_on_a_finer_turned_grid_and_refuses_a_stranger(run):
    ps.write("mask.nii", ps.Image(ball((30, 30, 30), (12, 15, 17), 8), np.diag([1, 1, 1, 1])))
    turned = np.array([[0, -0.5, 0, 30.1], [0.5, 0, 0, 0.1], [0, 0, 0.5, 0.1], [0, 0, 0, 1]])
    ps.write("scan.nii", ps.Image(np.zeros((60, 60, 60), np.int16), turned))
    ps.write("far.nii", ps.Image(np.zeros((9, 9, 9), np.int16), np.eye(4) + 500 * np.eye(4, k=3)))
    assert run("convert", "mask.nii", "out.nrrd", "--reference", "scan.nii").code == 0
    out = ps.read("out.nrrd")
    assert out.grid == ps.read("scan.nii").grid
    assert out.array.sum() == 8 * ps.read("mask.nii").array.sum()
    np.testing.assert_allclose(
        out.grid.to_world(np.argwhere(out.array)).mean(axis=0), (12, 15, 17), atol=0.25
    )
    assert "outside the scan" in run("convert", "mask.nii", "b.nii", "--reference", "far.nii").err
    assert "would replace" in run("convert", "mask.nii", "scan.nii", "--reference", "scan.nii").err


def test_choices_take_free_values_and_refuse_nonsense():
    assert [each[:2] for each in parse_choices(["a,b=c", "1", "Kidney, left"])] == [
        (2, "c"),
        (1, ""),
        (3, "Kidney, left"),
    ]
    for wanted in [0], [1.5], ["=x"], [], [3, "3=again"]:
        with pytest.raises(ps.InputError, match="Expected labels"):
            parse_choices(wanted)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_straightening_keeps_voxels_near_their_places_and_goes_back_exactly(order):
    sheared = np.array([[0.7, 0, 0, 1], [0, 0.8, -0.9, 2], [0, 0, 3, 3], [0, 0, 0, 1]])[:, [*order, 3]]
    array = np.arange(1, 9 * 8 * 7 + 1).reshape(9, 8, 7).transpose(order)
    straightener = Straightener(grid := ps.Grid(array.shape, sheared))
    straight = straightener.forward(array, 0)
    assert straightener.grid.tilt_degrees < 1e-6
    assert np.array_equal(straightener.back(straight), array)
    for value in 1, 200, 504:
        places = (
            straightener.grid.to_world(np.argwhere(straight == value)),
            grid.to_world(np.argwhere(array == value)),
        )
        assert np.linalg.norm(places[0] - places[1]) <= 0.41


@pytest.mark.parametrize("position", [[1, None, 3], [1, float("nan"), 3], ["1", "2", "3"]])
def test_a_markup_with_no_place_is_refused(tmp_path, position):
    markup = {"type": "Fiducial", "controlPoints": [{"position": position}]}
    (tmp_path / "a.mrk.json").write_text(json.dumps({"markups": [markup]}))
    with pytest.raises(ps.InputError, match="Expected numbers for a position"):
        ps.read_markups(tmp_path / "a.mrk.json", ps.Image(LABELS, AFFINE))

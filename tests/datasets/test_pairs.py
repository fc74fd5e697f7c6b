import pytest

import priorseg as ps
from priorseg.datasets.pairs import label_names, pair_files

# Scans, labels, and the subject that they belong to.
LAYOUTS = [
    ("i/a.nii.gz i/._a.nii.gz i/.DS_Store", "l/A.NII", "a"),
    ("i/liver_0001.nii.gz", "l/liver_0001.nii.gz", "liver_0001"),
    ("i/c_01_0000.nii.gz i/c_01_0001.nii.gz", "l/c_01.nii.gz", "c_01"),
    ("i/Zo\u00eb.nii", "l/Zoe\u0308.nii", "zo\u00eb"),
    ("i/img0001.nii.gz", "l/label0001.nii.gz", "0001"),
    ("i/volume-3.nii", "l/segmentation-3.nii", "3"),
    ("i/p1_frame01.png", "i/p1_frame01_gt.png", "p1"),
    ("i/p1_ED.png", "i/masks/p1_ED.png", "p1"),
    ("i/case_1/imaging.nii", "i/case_1/segmentation.nii", "case_1"),
    (
        "i/sub-01/ses-2/anat/sub-01_ses-2_T1w.nii",
        "i/derivatives/sub-01/anat/sub-01_ses-2_T1w_label-SC_seg.nii",
        "sub-01",
    ),
    (
        "i/sub-01/anat/sub-01_T1w.nii i/sub-01/anat/sub-01_T2w.nii",
        "i/derivatives/sub-01/anat/sub-01_dseg.nii",
        "sub-01",
    ),
]


def lay_out(root, names):
    for name in names.split():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return [root / name for name in names.split() if "/." not in name]


@pytest.mark.parametrize(("scans", "labels", "subject"), LAYOUTS)
def test_layouts(tmp_path, scans, labels, subject):
    channels, (truth,) = lay_out(tmp_path, scans), lay_out(tmp_path, labels)
    folder = next(name for name in ("l", "i/masks", "i/derivatives", "i") if (tmp_path / name).is_dir())
    (pair,), unlabelled = pair_files(tmp_path / "i", tmp_path / folder)
    assert [each.path for each in pair.channels] == channels
    assert (pair.labels.path, pair.subject, unlabelled) == (truth, subject, [])


def test_every_label_file_without_one_scan_is_named(tmp_path):
    lay_out(tmp_path, "i/a.nii i/b.nii i/b.png l/a.nii l/a_mask.nii l/b.nii l/c.nii")
    with pytest.raises(ps.InputError, match=r"(?s)a_mask.nii.*same scan.*b.nii.*all match.*c.nii: no scan"):
        pair_files(tmp_path / "i", tmp_path / "l")


@pytest.mark.parametrize(
    "listed", ['{"0": "background", "1": "liver"}', '{"background": 0, "liver": 1, "whole": [1, 2]}']
)
def test_names_come_from_a_dataset_file(tmp_path, listed):
    (tmp_path / "dataset.json").write_text(f'{{"labels": {listed}}}', "utf-8-sig")
    assert label_names(tmp_path / "imagesTr") == {0: "background", 1: "liver"}

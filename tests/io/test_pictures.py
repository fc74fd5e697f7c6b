"""Scans and masks that were saved as pictures."""

import io

import numpy as np
import PIL.Image
import pytest
import tifffile

import priorseg as ps
from tests.phantoms import ball

ROWS = np.uint8(ball((60, 72), (22, 25), 15) + 2 * ball((60, 72), (41, 55), 9))
DISC = np.uint8(ROWS == 1)


def as_mask(path):
    return ps.read(path, reference=np.zeros(ROWS.T.shape))


def with_palette(path, indices, palette, **how):
    picture = PIL.Image.fromarray(indices).convert("P")
    picture.putpalette(np.ravel(palette).tolist())
    picture.save(path, **how)
    return path


@pytest.mark.parametrize("ending", [".png", ".tif"])
@pytest.mark.parametrize(
    ("indices", "palette", "labels"),
    [
        (1 - DISC, [[255] * 3, [0] * 3], 255 * DISC),
        (1 - DISC, [[255, 0, 0], [0] * 3], DISC),
        (1 - DISC, [[255, 0, 0], [255] * 3], DISC),
        (DISC, [[0] * 3, [255] * 3], DISC),
        (ROWS, [[0] * 3, [200] * 3, [5] * 3], np.uint8([0, 200, 5])[ROWS]),
        (ROWS, [[68, 1, 84], [0, 255, 0], [255, 0, 0]], ROWS),
    ],
)
def test_a_palette_in_any_order_gives_the_mask_that_was_drawn(tmp_path, ending, indices, palette, labels):
    assert np.array_equal(as_mask(with_palette(tmp_path / f"mask{ending}", indices, palette)), labels.T)


def test_ink_on_a_transparent_layer(tmp_path):
    PIL.Image.fromarray(np.dstack([0 * DISC, 255 * DISC])).save(tmp_path / "layer.png")
    with_palette(tmp_path / "palette.png", 1 - DISC, [[0, 0, 255], [9, 9, 9]], transparency=1)
    for name in "layer.png", "palette.png":
        assert np.array_equal(as_mask(tmp_path / name), DISC.T)


@pytest.mark.parametrize("bands", ["La", "LLL", "LLLa"])
def test_sixteen_bits_survive_in_every_kind_of_png(tmp_path, bands):
    imagecodecs, values = pytest.importorskip("imagecodecs"), np.uint16([0, 1, 40_001])[ROWS]
    planes = [values if band == "L" else np.full_like(values, 65535) for band in bands]
    (tmp_path / "deep.png").write_bytes(imagecodecs.png_encode(np.dstack(planes)))
    assert np.array_equal(ps.read(tmp_path / "deep.png"), values.T)
    assert np.array_equal(as_mask(tmp_path / "deep.png"), values.T)


@pytest.mark.parametrize("quality", [60, 75, 95])
@pytest.mark.parametrize(
    ("colours", "labels"),
    [
        ([0, 255, 255], [0, 255, 255]),
        ([0, 128, 255], [0, 128, 255]),
        ([[0, 0, 0], [255, 0, 0], [0, 255, 0]], [0, 1, 2]),
        ([[255, 255, 255], [255, 0, 0], [0, 0, 255]], [0, 1, 2]),
    ],
)
def test_a_jpeg_mask_loses_its_ripples(tmp_path, quality, colours, labels):
    PIL.Image.fromarray(np.uint8(colours)[ROWS]).save(tmp_path / "mask.jpg", quality=quality)
    mask = as_mask(tmp_path / "mask.jpg").array
    assert np.unique(mask).tolist() == sorted(set(labels))
    assert np.count_nonzero(mask != np.uint8(labels)[ROWS.T]) <= 0.01 * np.count_nonzero(ROWS)


@pytest.mark.parametrize("values", [[0, 1, 2], [0, 20, 255], [0, 0, 3]])
def test_labels_too_close_for_jpeg_are_refused(tmp_path, values):
    PIL.Image.fromarray(np.uint8(values)[ROWS]).save(tmp_path / "mask.jpg")
    with pytest.raises(ps.InputError, match="JPEG compression has blurred"):
        as_mask(tmp_path / "mask.jpg")


def test_white_is_zero_inverts_a_scan_and_leaves_a_mask_on_its_background(tmp_path):
    tifffile.imwrite(tmp_path / "scan.tif", 100 * ROWS, photometric="miniswhite")
    assert np.array_equal(ps.read(tmp_path / "scan.tif"), 255 - 100 * ROWS.T)
    for stored in DISC > 0, DISC == 0, 255 * DISC, 255 - 255 * DISC:
        tifffile.imwrite(tmp_path / "mask.tif", stored, photometric="miniswhite")
        assert np.array_equal(as_mask(tmp_path / "mask.tif").array > 0, DISC.T)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_turned_tiff_reads_as_a_turned_png_does(tmp_path, orientation):
    tifffile.imwrite(tmp_path / "a.tif", ROWS, extratags=[("Orientation", "H", 1, orientation)])
    (exif := PIL.Image.Exif())[0x0112] = orientation
    PIL.Image.fromarray(ROWS).save(tmp_path / "a.png", exif=exif)
    assert np.array_equal(ps.read(tmp_path / "a.tif"), ps.read(tmp_path / "a.png"))


@pytest.mark.parametrize("writer", ["raw", "tiff_adobe_deflate", "packbits", "imagej", "ome"])
def test_a_stack_that_is_cut_anywhere_is_refused_or_whole(tmp_path, writer):
    pages, file = np.random.default_rng(0).integers(0, 999, (5, 6, 7), np.uint16), io.BytesIO()
    if writer in ("imagej", "ome"):
        tifffile.imwrite(file, pages, metadata={"axes": "ZYX"}, **{writer: True})
    else:
        first, *rest = map(PIL.Image.fromarray, pages)
        first.save(file, "TIFF", save_all=True, append_images=rest, compression=writer)
    content, refused = file.getvalue(), 0
    for size in (sizes := range(len(content), 0, -17)):
        (tmp_path / "cut.tif").write_bytes(content[:size])
        try:
            assert np.array_equal(ps.read(tmp_path / "cut.tif"), pages.T)
        except ps.InputError:
            refused += 1
    assert 0.9 * len(sizes) < refused < len(sizes)


def test_a_stack_whose_last_jpeg_is_cut_is_refused(tmp_path):
    pytest.importorskip("imagecodecs")
    tifffile.imwrite(path := tmp_path / "a.tif", np.stack([100 * ROWS] * 2), compression="jpeg")
    assert ps.read(path).grid.shape == (72, 60, 2)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(ps.InputError, match="cut short"):
        ps.read(path)


def test_pages_of_two_sizes_are_no_stack(tmp_path):
    for page in ROWS, ROWS[:-1]:
        tifffile.imwrite(tmp_path / "pages.tif", page, append=True)
    with pytest.raises(ps.InputError, match="pages differ"):
        ps.read(tmp_path / "pages.tif")


def test_a_picture_past_the_limit_is_not_called_damaged(tmp_path, monkeypatch):
    PIL.Image.fromarray(ROWS).save(tmp_path / "large.png")
    monkeypatch.setattr(PIL.Image, "MAX_IMAGE_PIXELS", 500)
    with pytest.raises(ps.InputError, match="more than 1,000 pixels"):
        ps.read(tmp_path / "large.png")

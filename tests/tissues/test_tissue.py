import numpy as np
import pytest
from scipy import ndimage

import priorseg as ps
from tests.phantoms import ball, dice, noisy


def brain(shape=(56, 60, 48), seed=0):
    """Three folded classes in a ball, and a clean scan of them with mixed voxels on their borders."""
    folds = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 4)
    labels, inside = (
        1 + np.digitize(folds, np.quantile(folds, [0.2, 0.6])),
        ball(shape, np.divide(shape, 2), min(shape) / 2 - 2),
    )
    return labels * inside, ndimage.gaussian_filter(np.array([0, 50.0, 125, 175])[labels], 0.5), inside


TRUTH, CLEAN, INSIDE = brain()
FIELD = 1 + 0.2 * np.sin(np.linspace(-1.5, 1.5, 56))[:, None, None] * np.ones(TRUTH.shape)
SCAN = noisy(CLEAN, 6) * INSIDE


def worst(result, truth=TRUTH):
    return min(dice(result.mask.array == label, truth == label) for label in (1, 2, 3))


@pytest.mark.parametrize("method", ["hmrf", "fcm"])
@pytest.mark.parametrize("shape", [(56, 60, 48), (150, 140), (150, 1, 140)])
def test_classes_rise_with_their_mean_and_the_background_is_left_out(method, shape):
    truth, clean, inside = (each.reshape(shape) for each in brain(tuple(n for n in shape if n > 1)))
    result = ps.tissue(ps.Image(noisy(clean, 5) * inside, spacing=2), method=method)
    assert worst(result, truth) > 0.97
    assert not result.mask.array[~inside].any()
    assert [each.mean for each in result.structures] == pytest.approx([50, 125, 175], abs=9)
    assert result.structures[0].volume_ml == pytest.approx(
        (result.mask.array == 1).sum() * 2 ** len(shape) / 1000
    )
    assert (result.converged, result.whole_field) == (True, False)


def test_a_field_is_found_and_removed():
    scan = noisy(CLEAN * FIELD, 6) * INSIDE
    result = ps.tissue(scan)
    assert worst(result) > 0.97 > 0.93 > worst(ps.tissue(scan, bias=False))
    assert np.abs(result.bias_fields[0].array - FIELD)[INSIDE].mean() < 0.015
    np.testing.assert_allclose(result.corrected[0].array * result.bias_fields[0].array, scan, atol=1e-3)


@pytest.mark.parametrize("noise", [0, 6, 16])
def test_correction_does_not_harm_a_scan_with_no_field(noise):
    scan = noisy(CLEAN, noise) * INSIDE
    assert worst(ps.tissue(scan)) > worst(ps.tissue(scan, bias=False)) - 0.005


def test_neighbours_mend_heavy_noise():
    scan = noisy(CLEAN, 18) * INSIDE
    assert worst(ps.tissue(scan)) > 0.92 > 0.9 > worst(ps.tissue(scan, method="fcm"))


@pytest.mark.parametrize("method", ["hmrf", "fcm"])
def test_probabilities_sum_to_one_and_agree_with_the_labels(method):
    result = ps.tissue(SCAN, method=method)
    stack = np.array(result.probabilities)
    np.testing.assert_allclose(stack.sum(axis=0), INSIDE, atol=1e-5)
    assert (1 + stack.argmax(axis=0) == result.mask.array)[INSIDE].mean() > 0.999


def with_metal(scan):
    scan = scan.copy()
    scan[27, 30, 24] = 1e6
    return scan


@pytest.mark.parametrize(
    "change",
    [
        np.asfortranarray,
        np.int16,
        lambda x: x * 1e4,
        lambda x: x * 1e-6,
        lambda x: (x - 120) / 40,
        lambda x: np.where(INSIDE, x, -2000),
        with_metal,
    ],
)
def test_type_scale_padding_and_metal_hardly_matter(change):
    assert (ps.tissue(change(SCAN)).mask.array != ps.tissue(SCAN).mask.array)[INSIDE].mean() < 0.005


def test_a_second_channel_separates_what_the_first_cannot():
    first, second = (
        noisy(np.array(levels)[TRUTH], 6, seed) * INSIDE
        for seed, levels in enumerate(([0, 50.0, 150, 154], [0, 200.0, 130, 60]))
    )
    assert worst(ps.tissue([first, second * FIELD])) > 0.98


def test_a_mask_limits_it_and_nan_is_counted():
    scan = noisy(CLEAN * INSIDE, 6)
    assert ps.tissue(scan, classes=4).whole_field
    scan[28, 30, 20:23] = np.nan
    result = ps.tissue(scan, mask=INSIDE)
    assert (result.ignored_voxels, result.whole_field, result.mask.array[28, 30, 21]) == (3, False, 0)
    assert worst(result) > 0.97


@pytest.mark.parametrize("method", ["hmrf", "fcm"])
@pytest.mark.parametrize("noise", [0, 0.05])
def test_a_small_block_of_narrow_peaks_in_padding(method, noise):
    truth = np.pad(np.repeat([1, 2], 8)[:, None] * np.ones(14, int), 60)
    result = ps.tissue(np.where(truth, noisy(truth + 3000.0, noise), 0), classes=2, method=method)
    assert np.array_equal(result.mask, truth)


@pytest.mark.parametrize("method", ["cv-fcm", "cv-hmrf"])
def test_the_papers_route_takes_one_class_with_no_prompt(method):
    assert dice(ps.segment(SCAN, method=method, classes=3, object_classes=[3], weight=0.2), TRUTH == 3) > 0.92


@pytest.mark.parametrize(
    ("scan", "options", "cause"),
    [
        (np.ones((9, 9)), {}, "constant"),
        (SCAN, {"mask": 0 * TRUTH}, "mask is empty"),
        (SCAN, {"classes": 1}, "classes"),
        (SCAN, {"method": "fast"}, "no tissue method"),
        (TRUTH, {"classes": 5}, "distinct"),
        (TRUTH, {"classes": 5, "method": "fcm", "bias": False}, "distinct"),
        ([SCAN, SCAN[1:]], {}, "another grid"),
    ],
)
def test_bad_input_names_its_cause(scan, options, cause):
    with pytest.raises(ps.InputError, match=cause):
        ps.tissue(scan, **options)


def test_the_command_writes_every_map_and_owns_up_to_air(run):
    ps.write("t1.nii.gz", noisy(CLEAN * INSIDE, 6))
    words = "tissue t1.nii.gz -o c.nii.gz --classes 4 --preview c.png"
    words += " --probabilities p.nii.gz --bias-field b.nii --corrected t.nii"
    result = run(*words.split())
    assert result.out.split()[:6] == ["label", "name", "voxels", "volume_ml", "mean", "spread"]
    assert "--mask" in result.err
    np.testing.assert_allclose(sum(ps.read(f"p_{n}.nii.gz").array for n in range(1, 5)), 1, atol=1e-5)
    assert run(*words.replace("t.nii", "t1.nii.gz").split()).code == 2


def test_brainweb(data):
    scan, truth = (
        ps.read(data / "brainweb" / name) for name in ("images/t1_pn3_rf20.nii.gz", "labels/phantom.nii.gz")
    )
    assert worst(ps.tissue(scan), truth.array) > 0.96


def turned(scan, order=3, fill=0.0):
    return ndimage.rotate(np.pad(scan, 4), 7, reshape=False, order=order, cval=fill)


@pytest.mark.parametrize(
    "resampled",
    [
        turned,
        lambda x: turned(x, order=1),
        lambda x: turned(x).clip(0).astype(np.uint16),
        lambda x: turned(x, fill=np.nan),
        lambda x: turned(x, order=0, fill=np.nan),
        lambda x: turned(x, fill=-1024),
        lambda x: ndimage.rotate((np.pad(x, 4) - 120) / 40, 7),
    ],
)
def test_the_background_of_a_resampled_scan_is_found(resampled):
    result = ps.tissue(resampled(SCAN))
    assert sum(each.voxels for each in result.structures) == pytest.approx(INSIDE.sum(), rel=0.04)
    assert result.structures[0].voxels == pytest.approx((TRUTH == 1).sum(), rel=0.3)  # borders are mixed
    assert not result.whole_field


@pytest.mark.parametrize("fill", [0, np.nan])
def test_padding_around_noisy_air_does_not_hide_it(fill):
    assert ps.tissue(np.pad(np.abs(noisy(CLEAN * INSIDE, 6)), 3, constant_values=fill)).whole_field


def test_an_even_outer_layer_is_no_background():
    shells = sum(100 * ball((40, 40, 40), 20, radius) for radius in (6, 11, 16))
    assert np.array_equal(ps.tissue(shells).mask, shells // 100)

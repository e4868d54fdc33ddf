import numpy as np
import pytest
from skimage.draw import polygon2mask

from parzen import FourierDescriptors

SHAPE = np.array([0, 5, 6 + 3j, 3 + 2j, 2 + 6j, -1 + 4j])
kinds = pytest.mark.parametrize("kind", ["magnitude", "complete"])


def image(z=SHAPE * 12 + 30 + 20j, size=(130, 120)):
    return polygon2mask(size, np.c_[z.real, z.imag])


def test_equals_the_fft_of_the_resampled_outline():
    closed = np.append(SHAPE, SHAPE[0])
    lengths = np.r_[0, abs(np.diff(closed)).cumsum()]
    a = np.fft.fft(np.interp(np.arange(2**16) / 2**16 * lengths[-1], lengths, closed))
    harmonics = [-1, 2, -2, 3, -3, 4, -4, 5, -5, 6, -6, 7, -7, 8]
    model = FourierDescriptors()
    np.testing.assert_allclose(model.transform([SHAPE])[0], abs(a[harmonics] / a[1]), atol=1e-7)
    assert model.get_feature_names_out().tolist() == [f"abs_a{k}" for k in harmonics]


@kinds
def test_invariance(kind):
    moved = np.roll(SHAPE, 2) * 1e5 * np.exp(0.7j) + 3e6 - 1e6j
    shapes = [SHAPE, moved, moved[::-1], np.c_[SHAPE.real, SHAPE.imag].repeat(2, axis=0)]
    table = FourierDescriptors(kind=kind).fit_transform(shapes)
    assert table.shape == (4, 14)
    np.testing.assert_allclose(table, table[[0] * 4], atol=1e-12)


def test_only_the_complete_kind_sees_mirroring():
    for kind, same in (("magnitude", True), ("complete", False)):
        assert np.allclose(*FourierDescriptors(kind=kind).transform([SHAPE, SHAPE.conj()])) == same


@kinds
def test_images(kind):
    plain, model = image(), FourierDescriptors(kind=kind)
    blemished = plain.copy()
    blemished[45:50, 35:40], blemished[2:6, 2:6] = False, True
    cropped = plain[plain.any(axis=1)][:, plain.any(axis=0)]
    variants = [plain, np.rot90(plain), blemished, cropped, 200 - 180 * plain.astype(np.uint8)]
    table = model.transform(variants)
    np.testing.assert_allclose(table, table[[0] * 5], atol=1e-12)
    np.testing.assert_allclose(table[0], model.transform([SHAPE])[0], atol=0.02)
    flat = model.set_params(image_shape=plain.shape).transform(plain.reshape(1, -1))
    np.testing.assert_allclose(flat[0], table[0])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.stack([image()] * 20 + [image() * 0]), "Image 20 is blank"),
        ([image(), image() * np.nan], "Image 1 holds NaN"),
        ([SHAPE, SHAPE * 0], "Contour 1"),
        (image(), "image_shape"),
        ([], "no shapes"),
    ],
)
def test_errors_name_the_shape(X, message):
    with pytest.raises(ValueError, match=message):
        FourierDescriptors().transform(X)


def test_a_tight_crop():
    crop = np.ones((30, 30))
    crop[:20, 10:] = 0
    expected = FourierDescriptors().transform([np.pad(crop, 2)])
    np.testing.assert_allclose(FourierDescriptors().transform([crop]), expected, atol=1e-12)
    np.testing.assert_allclose(
        FourierDescriptors(ink="dark").transform([-crop]), expected, atol=1e-12
    )


@pytest.mark.parametrize(
    "contour",
    [
        np.array([SHAPE.real, SHAPE.imag]),
        np.c_[SHAPE.real, SHAPE.imag, np.full(6, 7.0)],
        np.array([np.zeros(6), SHAPE.real, SHAPE.imag]),
    ],
)
@pytest.mark.parametrize("wrap", [list, np.stack])
def test_points_laid_out_like_an_image_are_ambiguous(contour, wrap):
    with pytest.raises(ValueError, match=r"Shape 0 .* ambiguous"):
        FourierDescriptors().transform(wrap([contour]))


def test_a_narrow_image_can_be_declared():
    bar, expected = np.array([[1] * 9, [1] + [0] * 8]), FourierDescriptors(ink="light")
    expected = expected.transform([np.pad(bar, 2)])
    for given, shape in ((bar, (2, 9)), (bar > 0, None)):
        found = FourierDescriptors(ink="light", image_shape=shape).transform([given])
        np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize(("ground", "ink"), [(0, 100), (0, 130), (120, 140), (200, 150)])
@pytest.mark.parametrize("specks", [[255], [65535, 900], [0, 255], [255] * 12])
@pytest.mark.parametrize("width", [1, 3])
def test_specks_do_not_set_the_level(ground, ink, specks, width):
    spoilt = np.where(image(), ink, ground)
    for i, value in enumerate(specks):
        spoilt[2 : 2 + width, 5 * i + 2 : 5 * i + 2 + width] = value
    np.testing.assert_allclose(*FourierDescriptors().transform([spoilt, image()]), atol=1e-12)


def test_a_small_shape_on_a_noisy_ground_is_no_speck(rng):
    small = image(SHAPE * 2 + 30 + 20j)
    noisy = small + rng.normal(0, 0.01, small.shape)
    np.testing.assert_allclose(*FourierDescriptors().transform([noisy, small]), atol=0.01)


def test_masks_are_refused():
    with pytest.raises(ValueError, match="Shape 1 has masked"):
        FourierDescriptors().transform([SHAPE, np.ma.masked_equal(SHAPE, 5)])

"""The outline of the shape in an image."""

from collections.abc import Iterator

import numpy as np

SPECK = 9  # pixels: a hot pixel or a glint, with the ring that it may have bled into
RARE = 10  # specks are looked for if the rest of the ink has this many times their pixels
EXTREME = 0.75  # of the range: a speck any less extreme hardly moves the outline
MAX_SPECK_LEVELS = 4  # each round removes the specks of one quarter of the range
# By `ink`, the share of the border that must be light for the ink to be dark. No share reaches 2.
LIGHT_BORDER = {"auto": 0.75, "dark": 0, "light": 2}


def traced(images: np.ndarray, first: int, ink: str) -> Iterator[np.ndarray]:
    """The largest outline in each of a stack of images."""
    try:
        from skimage.measure import find_contours
    except ImportError:
        raise ImportError(
            "Images need scikit-image: install it, or parzen's extra 'image'."
        ) from None

    images = images.astype(np.float64)
    low, high = images.min((1, 2), initial=np.inf), images.max((1, 2), initial=-np.inf)
    if len(bad := np.flatnonzero(~(np.isfinite(low) & np.isfinite(high) & (low < high)))):
        cause = "is blank" if low[bad[0]] >= high[bad[0]] else "holds NaN or infinity"
        raise ValueError(f"Image {first + bad[0]} {cause}, so it has no outline.")
    images -= low[:, None, None]
    images /= (high - low)[:, None, None]
    for index in np.flatnonzero(_may_have_specks(images)):
        images[index] = _without_specks(images[index])
    border = np.hstack((images[:, 0], images[:, -1], images[:, :, 0], images[:, :, -1]))
    dark = (border > 0.5).mean(axis=1) >= LIGHT_BORDER[ink]
    images[dark] = 1 - images[dark]

    # Only the box around the ink is traced, with a margin of ground that closes every outline.
    images = np.pad(images, ((0, 0), (1, 1), (1, 1)))
    rows, columns = (images.max(axis=axis) >= 0.5 for axis in (2, 1))
    boxes = [inked[:, ::side].argmax(axis=1) - 1 for inked in (rows, columns) for side in (1, -1)]
    height, width = images.shape[1:]
    for image, (top, bottom, left, right) in zip(images, np.transpose(boxes).tolist(), strict=True):
        box = image[top : height - bottom, left : width - right]
        found = [line.view(complex)[:, 0] for line in find_contours(box, 0.5, "high")]
        yield found[0] if len(found) == 1 else max(found, key=_area)


def _may_have_specks(images: np.ndarray) -> np.ndarray:
    """Whether either end of an image's range is rare among the pixels off its other end."""

    def count(flags: np.ndarray) -> np.ndarray:
        return flags.reshape(len(flags), -1).view(np.uint8).sum(axis=1, dtype=np.uint32)

    light = RARE * count(images > EXTREME) < count(images > 0)
    return light | (RARE * count(images < 1 - EXTREME) < count(images < 1))


def _without_specks(image: np.ndarray) -> np.ndarray:
    """Clip either end of the range while only specks reach it, and stretch what is left."""
    from skimage.measure import label

    for _ in range(2 * MAX_SPECK_LEVELS):  # an even number of turns, each upside down
        extreme = image > EXTREME
        is_rare = RARE * extreme.sum() < (image > 0).sum()
        if is_rare and np.bincount(label(extreme)[extreme]).max() <= SPECK:
            image = np.minimum(image / image[~extreme].max(), 1)
        image = 1 - image
    return image


def _area(polygon: np.ndarray) -> float:
    return abs(np.vdot(polygon[:-1], polygon[1:]).imag)

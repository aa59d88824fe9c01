import cv2
import numpy as np
import pytest

from crackkit import Scale, synthetic


@pytest.fixture
def labelled(tmp_path):
    """Write a small set of pictures and masks, and give its folder."""

    def write(count=5, images="images", masks="masks", suffixes=(".jpg", ".png"), shape=(128, 160), name="camera"):
        for number in range(count):
            rng = np.random.default_rng(number)
            grey = synthetic.asphalt(rng, shape, Scale(2, 2))
            crack = synthetic.crack_along(rng, [(0, 0.05), np.array(shape[::-1]) * (0.002, 0.0016)], 6, wander=2)
            mask = synthetic.draw_cracks(grey, [crack], Scale(2, 2), rng)
            for folder, suffix, pixels in zip(
                (images, masks), suffixes, (synthetic.photograph(grey, rng), mask), strict=True
            ):
                (tmp_path / name / folder).mkdir(parents=True, exist_ok=True)
                cv2.imwrite(str(tmp_path / name / folder / f"{6192 + number}{suffix}"), pixels)
        return tmp_path / name

    return write

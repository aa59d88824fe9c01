"""A picture counts as road seen only if it could have shown a crack."""

import cv2
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crackkit.frames.focus import rejecting_soft_runs
from crackkit.frames.quality import NotSeen, finest_crack_mm
from crackkit.frames.reading import read_frame
from crackkit.scale import Scale
from crackkit.sources.rig import Rig
from crackkit.sources.source import Source
from crackkit.synthetic import asphalt

SCALE = Scale(2, 2)
ROAD = asphalt(np.random.default_rng(0), (512, 640), SCALE, contrast=0.06)
ROAD[:, 300:350] = 230  # a marking, whose edge outlasts any blur


def taken(light, blur_px=0.6, noise=1.5, seed=0):
    grey = cv2.GaussianBlur(light, (0, 0), blur_px) + np.random.default_rng(seed).normal(0, noise, light.shape)
    return grey.round().clip(0, 255).astype(np.uint8)


def with_clock(grey):
    return cv2.putText(grey, "10:42:07", (10, 30), cv2.FONT_HERSHEY_SIMPLEX, 0.8, 255, 2)


def shaded(light):
    leaves = cv2.resize(np.random.default_rng(1).normal(size=(9, 11)), light.shape[::-1], interpolation=cv2.INTER_CUBIC)
    return light * cv2.GaussianBlur(np.where(leaves > 0, 0.3, 1), (0, 0), 4)


def read(delivery, grey, quality=90):
    delivery.write("a.jpg", cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes())
    return read_frame(Source(delivery.folder).read_one("a.jpg"), delivery.plan().rig)


BLIND = {
    "lens cap with gain": taken(ROAD * 0 + 24, noise=3),
    "lens cap and a clock": with_clock(taken(ROAD * 0 + 24, noise=3)),
    "uniform noise": np.random.default_rng(0).integers(0, 256, ROAD.shape, np.uint8),
    "failed lights": taken(ROAD * 0.05 + 25, noise=4),
    "glow in fog": taken(ROAD * 0 + 60 + 90 * np.hanning(len(ROAD))[:, None], noise=3),
    "defocus and noise": taken(ROAD, 5, 3),
    "defocus and a clock": with_clock(taken(ROAD, 5, 3)),
    "slight defocus": taken(ROAD, 3),
    "defocus, and noise that grows with the light": taken(shaded(ROAD), 5, np.sqrt(shaded(ROAD) / 12)),
    "motion": taken(cv2.blur(ROAD, (1, 40)), noise=3),
    "motion aslant": taken(cv2.filter2D(ROAD, -1, np.eye(31) / 31), noise=3),
}
USABLE = {
    "as it is": taken(ROAD),
    "tree shade": taken(shaded(ROAD)),
    "contrast doubled": taken(2 * ROAD - 110),
    "contrast halved": taken(ROAD / 2 + 55),
    "equalised": cv2.equalizeHist(taken(ROAD)),
    "soft": taken(ROAD, 1.5),
    "noisy": taken(ROAD, noise=6),
}


@pytest.mark.parametrize("quality", [50, 75, 95])
@pytest.mark.parametrize("case", BLIND)
def test_a_picture_that_could_show_no_crack_is_not_seen(delivery, case, quality):
    with pytest.raises(NotSeen):
        read(delivery, BLIND[case], quality)


@pytest.mark.parametrize("case", USABLE)
def test_poor_light_or_slight_blur_is_still_seen_whole(delivery, case):
    assert 10 <= read(delivery, USABLE[case]).finest_crack_mm <= 15
    assert delivery.place().seen.iloc[:, 1:].to_numpy().tolist() == [[0, 5.12, -3.2, 3.2]]


@given(blur_px=st.floats(5, 12), noise=st.floats(0, 30), seed=st.integers(0, 99))
def test_no_amount_of_noise_hides_defocus(blur_px, noise, seed):
    with pytest.raises(NotSeen):
        finest_crack_mm(taken(ROAD, blur_px, noise, seed), SCALE)


def test_the_finest_crack_is_a_pixel_at_best_and_grows_with_blur():
    sharp, soft, softer = (finest_crack_mm(taken(ROAD, blur_px), SCALE) for blur_px in (0.1, 1.3, 2))
    with pytest.raises(NotSeen) as blurred:
        finest_crack_mm(taken(ROAD, 4), SCALE)
    assert 2 <= sharp < soft < softer <= 3 < blurred.value.finest_crack_mm


def test_blur_of_a_few_very_small_pixels_hides_no_crack_that_matters():
    assert finest_crack_mm(taken(ROAD, 4), Scale(0.5, 0.5)) <= 1.5


def test_a_run_of_soft_frames_is_not_seen_though_a_lone_one_is():
    finest_px = [1, 1, 1.4, 1, 1, 1, 1, *[1.35] * 6, 1, 1, 1, 1, 1]
    read = pd.DataFrame({"image": list("abcdefghijklmnopqr"), "status": "ok", "reason": None})
    cameras, rig = pd.Series("", read.image), Rig(cameras={"": {"mm_per_px": 4}})
    judged = rejecting_soft_runs(read.assign(finest_crack_mm=np.multiply(finest_px, 4)), cameras, rig)
    assert "".join(judged.image[judged.status == "rejected"]) == "hijklm"


def test_the_side_under_a_failed_lamp_is_not_seen(delivery):
    read(delivery, taken(np.where(np.arange(640) < 240, 24, ROAD), noise=3))
    assert delivery.place().seen.iloc[:, 1:].to_numpy().tolist() == [[0, 5.12, -0.8, 3.2]]


@pytest.mark.parametrize("border_px", [1, 4, 40])
def test_a_black_border_is_neither_seen_nor_left_to_be_taken_for_a_crack(delivery, border_px):
    frame = read(delivery, np.pad(taken(ROAD), border_px))
    assert min(frame.grey.mean(axis=0).min(), frame.grey.mean(axis=1).min()) > 80
    assert frame.valid.sum() == ROAD.size
    (seen,) = delivery.place().seen.itertuples()
    assert (seen.along_to_m - seen.along_from_m, seen.across_to_m) == pytest.approx((5.12, 3.2), abs=1e-4)


@pytest.mark.parametrize("level", [0, 0.5])
def test_dead_columns_are_filled_from_the_road_beside_them(delivery, level):
    grey = taken(ROAD)
    grey[:, [50, 200, 201, 500, 501, 502]] = level * grey[:, [50, 200, 201, 500, 501, 502]]
    assert read(delivery, grey).grey.mean(axis=0).min() > 90


def test_a_crack_that_wanders_by_a_few_pixels_is_no_dead_column(delivery):
    rows = np.arange(len(ROAD))
    grey = taken(np.where(abs(np.arange(640) - 100 - 2 * np.sin(rows / 30)[:, None]) < 2, 30, ROAD))
    delivery.write("a.png", grey)
    assert (read_frame(Source(delivery.folder).read_one("a.png"), delivery.plan().rig).grey == grey).all()

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crackkit import Scale, synthetic


@given(angle=st.floats(0, 3.14), width_mm=st.floats(2, 60), scale=st.sampled_from([(2, 2), (1, 2), (3, 1.5)]))
def test_a_crack_takes_away_the_light_of_its_length_times_its_width(angle, width_mm, scale):
    rng, reach = np.random.default_rng(0), 0.25 * np.array([np.cos(angle), np.sin(angle)])
    crack = synthetic.ragged_crack(rng, 0.33 - reach, 0.33 + reach, width_mm)
    grey = np.ones((round(660 / scale[1]), round(660 / scale[0])), np.float32)
    synthetic.draw_cracks(grey, [crack], Scale(*scale), rng, debris=0)
    area_mm2 = (1 - grey).sum() / crack.darkness * scale[0] * scale[1]
    assert area_mm2 == pytest.approx(crack.length_m * 1000 * crack.mean_width_mm, rel=0.02)


def test_a_net_without_disorder_is_a_grid_that_fills_its_box():
    net = synthetic.crack_net(np.random.default_rng(0), (0, 0, 1, 0.5), 0.25, 4, disorder=0, wander=0)
    assert sum(crack.length_m for crack in net) == pytest.approx(3 * 1 + 5 * 0.5, rel=0.001)

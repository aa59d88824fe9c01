import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from crackkit.errors import CrackkitError
from crackkit.locate.sharing import share_out

TWO_CAMERAS = """
[cameras.left]
pattern = "L/*"
offset_m = -1.5
[cameras.right]
pattern = "R/*"
offset_m = 1.5
"""


def rectangles(seen):
    return shapely.box(seen.along_from_m, seen.across_from_m, seen.along_to_m, seen.across_to_m)


def area_m2(placement):
    return shapely.area(rectangles(placement.seen)).sum()


def drive_over(delivery, road, trailing_px, sideways_px=0):
    """Frames of 200 rows from one long road, each with its own exposure and sensor noise."""
    rng = np.random.default_rng(0)
    for number, edge in enumerate(trailing_px):
        view = np.roll(road[len(road) - edge - 200 : len(road) - edge], sideways_px * (number % 2), axis=1)
        delivery.write(
            f"{number}.jpg", (view * rng.uniform(0.8, 1.2) + rng.normal(0, 2, view.shape)).clip(0, 255).astype(np.uint8)
        )


def test_overlap_is_cut_in_the_middle_and_a_stop_adds_nothing(delivery):
    delivery.table(chainage_m=[100, 101.5, 101.51, 101.49, 103, 110])
    placement = delivery.place()
    assert placement.frames.status.tolist() == ["ok", "ok", "duplicate", "duplicate", "ok", "ok"]
    assert placement.seen.iloc[:, 1:3].to_numpy().tolist() == [[0, 1.75], [1.75, 3.25], [3.25, 5], [10, 12]]
    assert placement.track.chainage_m.iloc[[0, -1]].tolist() == [100, 112]


def test_falling_chainage_covers_the_ground_below_each_frame(delivery):
    delivery.table(chainage_m=[6, 4, 2])
    placement = delivery.place()
    assert placement.frames.along_m.tolist() == [0, 2, 4]
    assert placement.track.chainage_m.tolist() == [6, 4, 2, 0]


def test_a_rejected_frame_leaves_its_road_unseen_unless_another_shows_it(delivery):
    delivery.table(chainage_m=[0, 2, 2, 4])
    for name in ("1.jpg", "3.jpg"):
        delivery.write(name, b"")
    placement = delivery.place()
    assert placement.frames.status.tolist() == ["ok", "rejected", "ok", "rejected"]
    assert (area_m2(placement), placement.track.along_m.max()) == pytest.approx((4 * 3.6, 6))


def test_a_survey_of_nothing_but_bad_frames_has_no_ground(delivery):
    delivery.write("1.jpg", b"")
    placement = delivery.place()
    assert (len(placement.seen), placement.frames.reason.tolist()) == (0, ["empty file"])


def test_frames_missing_from_the_table_are_placed_only_where_there_is_no_doubt(delivery):
    delivery.table(chainage_m=[0, 2, None, 6, 8, None, 400, 402, 404, None])
    assert delivery.place().frames.chainage_m.fillna(-1).tolist() == [0, 2, 4, 6, 8, -1, 400, 402, 404, -1]


def test_a_slip_of_the_pen_does_not_stretch_the_survey(delivery):
    delivery.table(chainage_m=[0, 2, 4, 60000, 8, 10, 12])
    assert delivery.place().frames.chainage_m.tolist() == [0, 2, 4, 6, 8, 10, 12]


def test_a_second_run_is_duplicate_but_a_restarted_odometer_is_new_road(delivery, to_degrees):
    chainage = np.tile(np.arange(0, 40, 2), 2)
    for north_m, ground_m in ((chainage, 40), (np.arange(0, 80, 2), 80)):
        longitude, latitude = to_degrees(0, north_m)
        delivery.table(chainage_m=chainage, longitude=longitude, latitude=latitude)
        assert area_m2(delivery.place()) == pytest.approx(ground_m * 3.6)


def test_the_way_back_is_new_road_but_backing_up_is_not(delivery):
    out, back = [*range(0, 20, 2), 16, 14, *range(16, 50, 2)], range(50, 0, -2)
    delivery.table(chainage_m=[*out, 50, *back[1:]])
    placement = delivery.place()
    assert area_m2(placement) == pytest.approx((52 + 48) * 3.6)
    assert placement.track.chainage_m.tolist() == [*range(0, 54, 2), *range(48, -2, -2)]
    assert placement.track.along_m.is_monotonic_increasing


def test_driving_down_the_chainage_without_one_ends_at_zero(delivery):
    delivery.frames(3)
    delivery.settings(top='direction = "decreasing"')
    placement = delivery.place()
    assert (placement.track.chainage_m.tolist(), placement.chainage_known) == ([6, 4, 2, 0], False)


def test_a_picture_saved_twice_does_not_stand_for_new_road(delivery):
    delivery.table(chainage_m=np.arange(6) * 2)
    delivery.write("3.jpg", (delivery.folder / "2.jpg").read_bytes())
    assert delivery.place().frames.status.tolist() == ["ok", "ok", "ok", "duplicate", "ok", "ok"]


def test_with_a_spacing_a_lost_file_leaves_its_gap(delivery):
    delivery.frames([f"{number}.jpg" for number in (0, 1, 2, 4, 5, 6)])
    delivery.settings("spacing_m = 2.5")
    assert delivery.place().frames.chainage_m.tolist() == [0, 2.5, 5, 10, 12.5, 15]


def test_two_cameras_share_the_lane_and_stay_in_step_past_a_lost_frame(delivery):
    delivery.frames(["L/1.jpg", "L/3.jpg", "L/4.jpg", "R/1.jpg", "R/2.jpg", "R/3.jpg", "R/4.jpg"])
    delivery.settings("lane_width_m = 4\nlane_centre_m = 0.5" + TWO_CAMERAS)
    seen = delivery.place().seen.set_index("image")
    assert seen.loc["L/3.jpg"].tolist() == [4, 6, -2, -0.5]
    assert seen.loc["R/3.jpg"].tolist() == [4, 6, -0.5, 2]


@pytest.mark.parametrize("names", [["L/1.jpg", "L/2.jpg"], ["1.jpg", "2.jpg"]])
def test_one_row_places_the_frames_of_both_cameras(delivery, names):
    delivery.frames(["L/1.jpg", "L/2.jpg", "R/1.jpg", "R/2.jpg"])
    delivery.table(image=names, chainage_m=[10, 13])
    delivery.settings(TWO_CAMERAS)
    placement = delivery.place()
    assert (placement.frames.chainage_m.tolist(), placement.lane_width_m) == ([10, 10, 13, 13], 6.6)


def test_cameras_that_do_not_pair_up_are_refused(delivery):
    delivery.frames(["L/1.jpg", "L/2.jpg", "R/7.jpg"])
    delivery.settings(TWO_CAMERAS)
    with pytest.raises(CrackkitError, match="left has 2, right has 1"):
        delivery.plan()


def test_the_next_frame_answers_for_what_the_bonnet_hides(delivery):
    delivery.frames(3)
    delivery.settings("spacing_m = 1.5\nignore = [[0, 150, 360, 200], [0, 0, 100, 20]]")
    assert area_m2(delivery.place()) == pytest.approx(3 * (1.5 * 3.6 - 1 * 0.2))


def test_a_blacked_out_part_of_a_picture_is_not_seen(delivery, gravel):
    delivery.write("1.png", gravel(0) * (np.arange(360) >= 180).astype(np.uint8))
    assert delivery.place().seen.iloc[0, 1:].tolist() == [0, 2, 0, 1.8]


@pytest.mark.parametrize("sideways_px", [0, 8])
def test_pictures_alone_show_overlap_and_stops(delivery, gravel, sideways_px):
    edges = [0, 140, 281, 281, 281, 300, 485, 600]
    drive_over(delivery, gravel(0, 800), edges, sideways_px)
    frames = delivery.place().frames
    assert frames.along_m.tolist() == pytest.approx(np.array(edges) / 100, abs=0.01)
    assert frames.index[frames.status == "duplicate"].tolist() == [3, 4]


def test_a_camera_mounted_backwards_still_counts_ground_once(delivery, gravel):
    drive_over(delivery, gravel(0, 620), [420, 280, 140, 0])
    assert area_m2(delivery.place()) == pytest.approx(6.2 * 3.6, rel=0.01)


def test_frames_that_only_look_alike_abut(delivery, gravel):
    for number in range(12):
        grey = gravel(number)
        grey[30:150, 20:32] = grey[:, 330:342] = 250  # markings
        grey[100:102], grey[::8] = 30, grey[::8] // 2  # a joint, and tining
        grey[170:] = gravel(99)[170:]  # a bumper
        delivery.write(f"{number}.jpg", grey)
    assert delivery.place().frames.along_m.tolist() == list(range(0, 24, 2))


@pytest.mark.parametrize("step_px", [200, 140])
def test_noisy_gps_with_a_drifting_stop_neither_loses_nor_doubles_ground(delivery, gravel, to_degrees, step_px):
    edges = np.sort(np.r_[np.arange(60), np.full(30, 25)]) * step_px
    drive_over(delivery, gravel(0, edges[-1] + 200), edges)
    noise = np.random.default_rng(0).normal(0, 1.5, (2, len(edges)))
    longitude, latitude = to_degrees(noise[0], edges / 100 + noise[1])
    delivery.table(image=[f"{number}.jpg" for number in range(len(edges))], longitude=longitude, latitude=latitude)
    placement = delivery.place()
    assert (placement.frames.status == "duplicate").sum() == 30
    assert area_m2(placement) == pytest.approx((edges[-1] / 100 + 2) * 3.6, rel=0.005)
    assert placement.track.latitude.notna().all()


def test_a_receiver_slower_than_the_camera_is_not_a_row_of_stops(delivery, to_degrees):
    longitude, latitude = to_degrees(0, np.arange(20) // 5 * 15)
    delivery.table(longitude=longitude, latitude=latitude)
    assert delivery.place().frames.along_m.tolist() == pytest.approx(np.arange(20) * 3, abs=0.01)


@given(
    st.lists(
        st.tuples(st.integers(0, 40), st.integers(1, 12), st.integers(-8, -1), st.integers(1, 8)),
        min_size=1,
        max_size=12,
    )
)
def test_each_piece_of_ground_in_view_goes_to_exactly_one_frame_that_shows_it(views):
    views = pd.DataFrame(
        [(start, start + length, left, right, 0) for start, length, left, right in views],
        columns=["along_from_m", "along_to_m", "across_from_m", "across_to_m", "centre_m"],
        dtype=float,
    )
    seen = share_out(views, 10)
    in_lane = shapely.union_all(rectangles(views)) & shapely.box(0, -5, 100, 5)
    assert shapely.area(rectangles(seen)).sum() == pytest.approx(in_lane.area)
    assert shapely.union_all(rectangles(seen)).area == pytest.approx(in_lane.area)
    assert np.all(shapely.covers(np.asarray(rectangles(views.loc[seen.index])), np.asarray(rectangles(seen))))


def test_a_survey_made_of_a_few_pictures_counts_at_every_position(delivery, gravel):
    pictures = [0, 1, 2, 2, 0, 1, 0, 2, 1, 1, 0, 2]
    for number, picture in enumerate(pictures):
        delivery.write(f"{number}.jpg", gravel(picture))
    delivery.settings("spacing_m = 2")
    assert delivery.place().frames.status.tolist() == ["ok"] * 12


def test_a_byte_that_is_not_utf8_is_no_part_of_a_frames_number(delivery):
    delivery.frames([f"{number}\udce0.jpg" if number == 5 else f"{number}.jpg" for number in range(20)])
    delivery.settings("spacing_m = 2")
    assert delivery.place().frames.along_m.tolist() == list(range(0, 40, 2))

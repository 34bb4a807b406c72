from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from polydomain.domains import label
from polydomain.errors import InputError
from polydomain_datasets.pixels import extract_images
from polydomain_datasets.sandbox import Sandbox
from polydomain_datasets.simulators import gait, gait_renderer, junction

BODY = gait_renderer.Body(
    shoulders=0.11, hips=0.09, girth=0.07, hair=0.04, legs=0.5, stride=0.4, arm_swing=0.3, lean=0, load=1
)


def compute_mean_frames(factor):
    return {
        level: extract_images(rows, junction.IMAGE_SHAPE).mean(axis=0)
        for level, rows in junction.load_table().groupby(factor)
    }


def render_body(angles, condition="nm"):
    return gait_renderer.render_energy_images(BODY, condition, np.array(angles), np.zeros((len(angles), 2)))


def test_weekend_difference_image_shows_turning_lane():
    days = compute_mean_frames("day")
    difference = days["weekend"] - days["weekday"]
    side_road = difference[8:10, 11:17]
    straight_on = difference[1:6, 6:8]
    pavement = difference[15:, 12:]
    assert side_road.min() > 2 * np.abs(pavement).max()
    assert straight_on.max() < -2 * np.abs(pavement).max()


def test_night_effect_exceeds_car_effect():
    night, car = (np.linalg.norm(np.subtract(*compute_mean_frames(factor).values())) for factor in ("time", "car"))
    assert night > 5 * car > 0


def test_junction_is_deterministic():
    pd.testing.assert_frame_equal(junction.load_table.__wrapped__(), junction.load_table())


def test_image_distance_increases_with_angle():
    front, *others = render_body([0, 2, 18, 45, 90])
    distances = [np.linalg.norm(other - front) for other in others]
    assert distances == sorted(distances)
    assert 0 < distances[0] < distances[-1] / 10


def test_stride_is_wider_in_side_view():
    front, side = (image[-5:].max(axis=0) > 0.05 for image in render_body([0, 90]))
    assert side.sum() > 1.5 * front.sum()


@pytest.mark.parametrize("condition", ["cl", "bg"])
def test_accessories_enlarge_silhouette_except_feet(condition):
    added = render_body([90], condition)[0] - render_body([90])[0]
    assert added.min() > -1e-6
    assert added.sum() > 5
    assert added[-5:].max() < 1e-3


def test_gait_has_two_sequences_per_person_and_domain():
    walks = gait.load_table()
    assert set(walks.groupby(["person", "angle", "condition"]).size()) == {2}
    assert walks.groupby("sex")["person"].nunique().tolist() == [gait.PERSON_COUNT // 2] * 2


def test_least_squares_recovers_sandbox_weights_and_noise():
    task, weights = Sandbox(noise=0.1, rows=400).draw()
    codes, domains = task.domains
    assert list(weights.index) == list(map(label, domains))
    for code, expected in enumerate(weights.to_numpy()):
        actual, residual_sums, *_ = np.linalg.lstsq(
            task.frame.loc[codes == code, weights.columns], task.y[codes == code]
        )
        np.testing.assert_allclose(actual, expected, atol=0.025)
        assert np.sqrt(residual_sums[0] / 400) == pytest.approx(0.1, rel=0.15)


@pytest.mark.parametrize(("term", "rank"), [("shared", 1), ("factor", 6), ("own", 12)])
def test_sandbox_term_has_expected_rank_and_scale(term, rank):
    single_term_sandbox = replace(Sandbox(0, 0, 0, 0, rows=2), **{term: 2.0})
    weights = np.array([replace(single_term_sandbox, seed=seed).draw()[1] for seed in range(60)])
    assert np.linalg.matrix_rank(weights[0]) == rank
    assert np.sqrt(np.square(weights).sum(axis=-1).mean()) == pytest.approx(2, rel=0.08)


def test_increasing_rows_preserves_weights_and_leading_rows():
    small, weights = Sandbox(rows=5).draw()
    large, same_weights = Sandbox(rows=9).draw()
    pd.testing.assert_frame_equal(weights, same_weights)
    np.testing.assert_array_equal(small.y, large.y[: len(small.y)])
    assert len({Sandbox(), Sandbox(), Sandbox(seed=1)}) == 2


@pytest.mark.parametrize("parameters", [{"noise": -1}, {"own": np.nan}, {"rows": 1}, {"rows": 2.5}, {"seed": -1}])
def test_sandbox_rejects_invalid_parameters(parameters):
    with pytest.raises(InputError, match=next(iter(parameters))):
        Sandbox(**parameters)

"""A simulated traffic camera above a junction, after the surveillance task of section 4.2."""

from functools import cache
from itertools import product

import numpy as np
import pandas as pd

from polydomain_datasets.pixels import build_pixel_table

IMAGE_SHAPE = (20, 20)
FRAMES_PER_DOMAIN = 600
"""Half of the frames contain a car."""
TIMES = ("day", "night")
TURN_PROBABILITIES = {"weekday": 0.1, "weekend": 0.9}
"""The probability that a car turns right, by level of the factor "day"."""

# Lengths are in pixels. Traffic enters at the bottom, and goes straight up or turns into the side road on the right.
_Y, _X = np.indices(IMAGE_SHAPE) + 0.5
_LANE_X = 7.0
_SIDE_LANE_Y = 9.0
_TURN_RADIUS = 5.0
_TURN_START_DISTANCE = IMAGE_SHAPE[0] - _SIDE_LANE_Y - _TURN_RADIUS
"""The distance that a car travels before it starts to turn."""


@cache
def load_table() -> pd.DataFrame:
    """Return one row per frame, with brightness in [0, 1]."""
    generator = np.random.default_rng(0)
    has_car = np.arange(FRAMES_PER_DOMAIN) % 2 == 0
    tables = [
        build_pixel_table(_render_frames(has_car, time == "night", TURN_PROBABILITIES[day], generator)).assign(
            time=time, day=day, car=np.where(has_car, "yes", "no")
        )
        for time, day in product(TIMES, TURN_PROBABILITIES)
    ]
    return pd.concat(tables, ignore_index=True)


def _render_frames(
    has_car: np.ndarray, is_night: bool, turn_probability: float, generator: np.random.Generator
) -> np.ndarray:
    """Return frames, shape (N, height, width), as reflectance x illumination + sensor noise."""

    def sample_uniform(low: float, high: float) -> np.ndarray:
        return generator.uniform(low, high, (len(has_car), 1, 1))

    x, y, heading = _compute_car_pose(sample_uniform(3, 19), sample_uniform(0, 1) < turn_probability)
    offset_x = _X - x - sample_uniform(-0.5, 0.5)
    offset_y = _Y - y - sample_uniform(-0.5, 0.5)
    longitudinal = offset_x * np.sin(heading) - offset_y * np.cos(heading)
    lateral = offset_x * np.cos(heading) + offset_y * np.sin(heading)
    car_mask = has_car[:, None, None]

    reflectance = _render_background() + car_mask * _compute_strip_coverage(
        longitudinal, 2.2
    ) * _compute_strip_coverage(lateral, 1.2) * (sample_uniform(0.25, 1) - _render_background())
    for _ in range(2):  # people on foot or on bicycles, with or without a car in the frame
        reflectance += _compute_gaussian_blob(
            _X - sample_uniform(0, IMAGE_SHAPE[1]), _Y - sample_uniform(0, IMAGE_SHAPE[0]), 0.8
        ) * (sample_uniform(0, 1) - reflectance)
    if is_night:
        headlights = (
            car_mask * sample_uniform(0.2, 1) * _compute_gaussian_blob((longitudinal - 3.5) / 1.5, lateral, 1.3)
        )
        illumination = (
            sample_uniform(0.2, 0.35)
            + sample_uniform(0.5, 0.8) * _compute_gaussian_blob(_X - 12, _Y - 5, 4)
            + headlights
        )
    else:
        cloud = _compute_gaussian_blob(
            _X - sample_uniform(0, IMAGE_SHAPE[1]), _Y - sample_uniform(0, IMAGE_SHAPE[0]), 5
        )
        illumination = sample_uniform(0.8, 1.2) * (1 - sample_uniform(0, 0.4) * cloud)
    return (reflectance * illumination + generator.normal(0, 0.04 if is_night else 0.02, reflectance.shape)).clip(0, 1)


def _compute_car_pose(distance: np.ndarray, is_turning: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a car's x, y and heading (radians clockwise from up) after ``distance`` pixels.

    The route is a straight line, or where ``is_turning``, a line, a quarter circle and another line.
    """
    turn_distance = np.where(is_turning, distance - _TURN_START_DISTANCE, 0).clip(min=0)
    heading = (turn_distance / _TURN_RADIUS).clip(max=np.pi / 2)
    x = _LANE_X + _TURN_RADIUS * (1 - np.cos(heading)) + turn_distance - _TURN_RADIUS * heading
    return x, IMAGE_SHAPE[0] - (distance - turn_distance) - _TURN_RADIUS * np.sin(heading), heading


def _render_background() -> np.ndarray:
    """Return the reflectance of the empty scene: dark asphalt, light pavements and a dashed centre line."""
    corner = (
        (np.hypot(_X - _LANE_X - _TURN_RADIUS, _Y - _SIDE_LANE_Y - _TURN_RADIUS) > 3) & (_X < 12) & (_Y > 9) & (_Y < 14)
    )
    road = np.maximum.reduce(
        [_compute_strip_coverage(_X - 5.5, 3.5), _compute_strip_coverage(_Y - 8, 3) * (_X > 6), corner * (_X > 6)]
    )
    return 0.6 - 0.35 * road + 0.3 * _compute_strip_coverage(_X - 4.5, 0.5) * (_Y % 4 < 2)


def _compute_strip_coverage(distance: np.ndarray, half_width: float) -> np.ndarray:
    """Return the fraction of each pixel covered by a strip whose centre line is ``distance`` away."""
    return (half_width + 0.5 - np.abs(distance)).clip(0, 1)


def _compute_gaussian_blob(offset_x: np.ndarray, offset_y: np.ndarray, std: float) -> np.ndarray:
    return np.exp(-(offset_x**2 + offset_y**2) / (2 * std**2))

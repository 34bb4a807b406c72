"""Render a body of ellipsoids as a gait energy image: its mean silhouette over one stride.

Coordinates are (forward, left, up), in units of the body height.
"""

from dataclasses import dataclass

import numpy as np

IMAGE_SHAPE = (30, 20)
CONDITIONS = ("nm", "cl", "bg")
"""CASIA-B's names for walking normally, in a coat and with a bag."""

_PHASES = np.linspace(0, 2 * np.pi, 10, endpoint=False)
_CAMERA_ELEVATION = np.radians(8)
_PIXEL_SIZE = 1.08 / IMAGE_SHAPE[0]

Ellipsoid = tuple[np.ndarray, np.ndarray]
"""An ellipsoid's centre at each phase of the stride, and its three radii."""


@dataclass(frozen=True)
class Body:
    """The body and gait parameters of one walk. Widths are radii in body heights, and swings are in radians."""

    shoulders: float
    hips: float
    girth: float
    hair: float
    legs: float
    stride: float
    arm_swing: float
    lean: float
    load: float
    """The size multiplier of the coat and the bag, near 1."""


def render_energy_images(body: Body, condition: str, angles: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return one image per angle, shape (angles, height, width).

    ``angles`` are in degrees: 0 is the front view, 90 the side view and 180 the rear view. Each row of ``offsets`` is
    one image's (x, y) misalignment in pixels.
    """
    ellipsoids = [
        *_build_trunk(body),
        *_build_limbs(body, 1),
        *_build_limbs(body, -1),
        *_build_accessories(body, condition),
    ]
    centres = np.stack([np.broadcast_to(centre, (len(_PHASES), 3)) for centre, _ in ellipsoids], axis=1)
    radii = np.array([size for _, size in ellipsoids])
    azimuth = np.radians(angles)[:, None, None]
    forward, left, up = np.moveaxis(centres, -1, 0)
    image_x = left * np.cos(azimuth) - forward * np.sin(azimuth)
    image_y = 0.5 - up + (forward * np.cos(azimuth) + left * np.sin(azimuth)) * np.sin(_CAMERA_ELEVATION)
    widths = np.hypot(radii[:, 0] * np.sin(azimuth), radii[:, 1] * np.cos(azimuth))
    column_profiles = _compute_gaussian_profile(
        image_x / _PIXEL_SIZE + offsets[:, :1, None], widths / _PIXEL_SIZE, IMAGE_SHAPE[1]
    )
    row_profiles = _compute_gaussian_profile(
        image_y / _PIXEL_SIZE + offsets[:, 1:, None], radii[:, 2] / _PIXEL_SIZE, IMAGE_SHAPE[0]
    )
    # An ellipsoid's projection is separable (row profile x column profile), so one matrix product sums them all.
    density = row_profiles.swapaxes(-1, -2) @ column_profiles
    return (2 * density - 0.4).clip(0, 1).mean(axis=1)


def _compute_gaussian_profile(centres: np.ndarray, radii: np.ndarray, pixel_count: int) -> np.ndarray:
    """Return exp(-((pixel - centre) / radius)²) along a new last axis of ``pixel_count`` pixels, centred on 0."""
    grid = np.arange(pixel_count, dtype=np.float32) - (pixel_count - 1) / 2
    distance = (grid - centres[..., None].astype(np.float32)) / radii[..., None].astype(np.float32)
    return np.exp(-np.minimum(distance**2, 20))  # the cap avoids subnormal numbers, which are slow


def _get_spine_point(body: Body, up: float, forward: float = 0, left: float = 0) -> np.ndarray:
    """Return the point at height ``up`` on the leaning spine, displaced by ``forward`` and ``left``."""
    return np.array([forward + body.lean * (up - body.legs), left, up])


def _build_trunk(body: Body) -> list[Ellipsoid]:
    return [
        (_get_spine_point(body, 0.93, 0.01), np.array([0.058, 0.048, 0.068])),
        (_get_spine_point(body, 0.88, -0.04), np.array([0.035, 0.05, body.hair])),
        (_get_spine_point(body, 0.79), np.array([0.8 * body.girth, body.shoulders, 0.05])),
        (_get_spine_point(body, 0.71, 0.01), np.array([body.girth, 0.75 * body.shoulders, 0.07])),
        (_get_spine_point(body, 0.62), np.array([0.9 * body.girth, 1.1 * body.girth, 0.07])),
        (_get_spine_point(body, body.legs, -0.01), np.array([body.girth, body.hips, 0.07])),
    ]


def _build_limbs(body: Body, side: int) -> list[Ellipsoid]:
    """Return the leg and arm of ``side`` (1 left, -1 right), in antiphase. The knee bends in the forward swing."""
    swing = side * np.sin(_PHASES)
    bend = (side * np.cos(_PHASES)).clip(min=0)
    thigh = body.stride * swing + 0.25 * bend
    arm = -body.arm_swing * swing
    hip = _get_spine_point(body, body.legs, 0, side * body.hips / 2)
    shoulder = _get_spine_point(body, 0.8, 0, side * body.shoulders)
    return [
        *_build_bone_chain(hip, (thigh, thigh - 0.9 * bend), 0.48 * body.legs, (0.55 * body.girth, 0.4 * body.girth)),
        *_build_bone_chain(shoulder, (arm, arm + 0.3), 0.17, (0.33 * body.girth, 0.28 * body.girth)),
    ]


def _build_bone_chain(
    joint: np.ndarray, swings: tuple[np.ndarray, ...], length: float, radii: tuple[float, ...]
) -> list[Ellipsoid]:
    """Return connected bones from ``joint`` downwards, four ellipsoids each. ``swings`` are angles from vertical."""
    ellipsoids = []
    for swing, radius in zip(swings, radii, strict=True):
        bone = length * np.column_stack([np.sin(swing), np.zeros_like(swing), -np.cos(swing)])
        ellipsoids += [(joint + bone * step / 4, np.array([radius, radius, length / 6])) for step in range(1, 5)]
        joint = joint + bone
    return ellipsoids


def _build_accessories(body: Body, condition: str) -> list[Ellipsoid]:
    if condition == "cl":
        radii = np.array([body.girth + 0.015 * body.load, (body.shoulders + body.hips) / 2 + 0.01 * body.load, 0.07])
        return [(_get_spine_point(body, up), radii) for up in np.linspace(0.75, 0.55 - 0.12 * body.load, 4)]
    if condition == "bg":
        return [(_get_spine_point(body, 0.58, -0.08, 0.11), body.load * np.array([0.09, 0.06, 0.1]))]
    return []

"""Simulated gait energy images, with CASIA-B's eleven camera angles and three conditions (section 4.3)."""

from functools import cache
from itertools import product

import numpy as np
import pandas as pd

from polydomain_datasets.pixels import build_pixel_table
from polydomain_datasets.simulators.gait_renderer import CONDITIONS, Body, render_energy_images

PERSON_COUNT = 80
ANGLES = np.arange(0, 181, 18)
SEQUENCES = (1, 2)

_TRAITS = {  # (female mean, male mean, standard deviation within each sex)
    "shoulders": (0.102, 0.116, 0.006),
    "hips": (0.098, 0.088, 0.006),
    "girth": (0.068, 0.074, 0.007),
    "hair": (0.055, 0.025, 0.015),
    "legs": (0.51, 0.52, 0.012),
    "stride": (0.36, 0.4, 0.04),
    "arm_swing": (0.34, 0.28, 0.08),
    "lean": (0.02, 0.05, 0.04),
    "load": (1, 1, 0.2),
}
_WITHIN_PERSON_STD_RATIO = 0.4
"""A trait's standard deviation between one person's walks, relative to that between people."""
_OFFSET_STD_PIXELS = 0.15
_NOISE_SCALE = 0.15


@cache
def load_table() -> pd.DataFrame:
    """Return one row per gait energy image. As in CASIA-B, each walk is rendered from all angles."""
    generator = np.random.default_rng(0)
    female_means, male_means, stds = np.array(list(_TRAITS.values())).T
    images = []
    labels = []
    for person in range(PERSON_COUNT):
        sex, means = ("male", male_means) if person % 2 else ("female", female_means)
        traits = generator.normal(means, stds)
        for condition, sequence in product(CONDITIONS, SEQUENCES):
            walk_traits = generator.normal(traits, _WITHIN_PERSON_STD_RATIO * stds).clip(min=0.005)
            offsets = generator.normal(0, _OFFSET_STD_PIXELS, (len(ANGLES), 2))
            images.append(
                render_energy_images(Body(**dict(zip(_TRAITS, walk_traits, strict=True))), condition, ANGLES, offsets)
            )
            labels += [(f"{person + 1:03}", sex, angle, condition, sequence) for angle in ANGLES]
    clean = np.concatenate(images)
    # Segmentation errors occur at a silhouette's outline, so the noise is largest there.
    noisy = clean + _NOISE_SCALE * np.sqrt(clean * (1 - clean)) * generator.standard_normal(
        clean.shape, dtype=np.float32
    )
    table = pd.DataFrame(labels, columns=["person", "sex", "angle", "condition", "sequence"])
    return build_pixel_table(noisy.clip(0, 1)).join(table.astype({"condition": pd.CategoricalDtype(CONDITIONS)}))

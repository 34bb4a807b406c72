"""The registry of experiments, which the dashboard and ``polydomain reproduce`` both run."""

from dataclasses import dataclass, replace
from functools import cache

from polydomain.methods import METHODS, Recipe
from polydomain_datasets.catalogue import CATALOGUE
from polydomain_datasets.dataset import Dataset
from polydomain_datasets.people import folder_datasets
from polydomain_pages.analyses import job_plans
from polydomain_pages.experiments import adaptation, two_views
from polydomain_pages.experiments.base import Experiment, ExperimentOptions, ExperimentPart
from polydomain_pages.experiments.multi_domain import (
    ClassPairsPart,
    LearningCurvePart,
    MethodComparisonPart,
    MultiDatasetPart,
)
from polydomain_pages.scenario.data_config import DataConfig

# The paper's rank grids for the feature, output and descriptor modes.
_K_D = (16, 64, 256)
_K_C = (2, 4, 8)
_K_B = (2, 4)
_RANK_GRIDS = {"sdl": None, "aggregation": None, "cp": (_K_D,), "tucker": (_K_D, _K_C, _K_B), "tt": (_K_D, _K_B)}
_TABLE_4_RECIPES = job_plans.get_default_recipes(
    ["sdl", "aggregation", "multi-domain-1", "multi-domain-2", "parametrised"]
)
_ZERO_SHOT_REPEATS = 3
"""Each repeat costs a fit per domain. The paper repeats only to average over SGD noise, which these solvers lack."""


@dataclass(frozen=True)
class DirectoryDataConfig(DataConfig):
    """A configuration whose ``dataset_key`` is the path of a directory of images."""

    is_verification: bool = False

    @property
    def dataset(self) -> Dataset:
        attribute_dataset, verification_dataset = _read_directory(self.dataset_key)
        return verification_dataset if self.is_verification else attribute_dataset


_read_directory = cache(folder_datasets)


def _format_title(data_config: DataConfig) -> str:
    return f"{data_config.dataset.title}, {data_config.target}"


def _build_office_parts(options: ExperimentOptions) -> list[ExperimentPart]:
    base_job = replace(options.build_base_job(DataConfig.from_catalogue("office-caltech")), fold_count=10)
    default_recipes = {METHODS[key].name: Recipe(key, rank_grid=grid) for key, grid in _RANK_GRIDS.items()}
    unregularised_recipes = {
        name: replace(recipe, plain=True, descriptor="one-hot" if recipe.rank_grid else None)
        for name, recipe in default_recipes.items()
    }
    train_fractions = [tenths / 10 for tenths in range(1, 10)]
    return [
        LearningCurvePart("Our defaults", base_job, default_recipes, train_fractions, options.repeats),
        LearningCurvePart(
            "The paper's plain recipe", base_job, unregularised_recipes, train_fractions, options.repeats
        ),
    ]


def _build_table_parts(options: ExperimentOptions, *data_configs: DataConfig) -> list[ExperimentPart]:
    """Return a multi-domain part and a zero-shot part per configuration, as in Tables 4 to 6, with the hinge loss."""
    zero_shot_recipes = job_plans.get_default_recipes(["parametrised"])
    zero_shot_repeats = min(options.repeats, _ZERO_SHOT_REPEATS)
    parts: list[ExperimentPart] = []
    for data_config in data_configs:
        title = _format_title(data_config)
        base_job = options.build_base_job(replace(data_config, loss="hinge"))
        parts += [
            MethodComparisonPart(f"{title}: multi-domain", base_job, _TABLE_4_RECIPES, options.repeats),
            MethodComparisonPart(f"{title}: zero-shot", base_job, zero_shot_recipes, zero_shot_repeats, zero_shot=True),
        ]
    return parts


def _build_gait_parts(options: ExperimentOptions) -> list[ExperimentPart]:
    if not options.image_directory:
        return _build_table_parts(
            options, *map(DataConfig.from_catalogue, ("gait", "gait-pairs", "faces", "faces-pairs"))
        )
    data_configs = [
        DirectoryDataConfig(
            options.image_directory,
            next(iter(dataset.targets)),
            dataset.factors,
            "hinge",
            "groups",
            is_verification=is_verification,
        )
        for is_verification, dataset in zip((False, True), _read_directory(options.image_directory), strict=True)
    ]
    return _build_table_parts(options, *data_configs)


def _build_multi_task_parts(options: ExperimentOptions) -> list[ExperimentPart]:
    data_config = DataConfig.from_catalogue("bike-riders")
    recipes = job_plans.get_default_recipes(["sdl", "aggregation", "mtfl", "tnmtl", "gomtl", "parametrised", "learned"])
    factors_by_title = {"Tasks alone": ("rider",), "Tasks crossed with domains": ("rider", "season", "workingday")}
    return [
        MethodComparisonPart(
            title,
            options.build_base_job(replace(data_config, factors=factors), 0.05),
            recipes,
            options.repeats,
            is_claimed_best=False,
        )
        for title, factors in factors_by_title.items()
    ]


def _build_sharing_parts(options: ExperimentOptions) -> list[ExperimentPart]:
    real_dataset_keys = [key for key, dataset in CATALOGUE.items() if not dataset.is_simulated and dataset.available()]
    return [
        MultiDatasetPart(
            f"Training share {train_fraction:.0%}",
            {key: options.build_base_job(DataConfig.from_catalogue(key), train_fraction) for key in real_dataset_keys},
            options.repeats,
        )
        for train_fraction in (0.1, 0.5)
    ]


EXPERIMENTS = {
    "office-caltech": Experiment(
        "Office-Caltech (section 4.1, Fig. 6)",
        "Ten object classes from four sources, at nine training shares. Ranks are chosen by 10-fold cross-validation "
        "on the paper's grids. Errors are means over domains, with their standard deviation over splits.",
        _build_office_parts,
    ),
    "surveillance": Experiment(
        "Surveillance (section 4.2, Table 4)",
        "The paper's traffic-camera features cannot be had, so its protocol runs on real busy hours of bike rentals "
        "and on a simulated junction: the hinge loss, half the rows for training, and each domain held out in turn.",
        lambda options: _build_table_parts(
            options, DataConfig.from_catalogue("bike", "busy hour"), DataConfig.from_catalogue("junction")
        ),
    ),
    "gait": Experiment(
        "Gait (section 4.3, Tables 5 and 6)",
        "CASIA-B is available by agreement only, so the protocol runs on simulated gait energy images and on real "
        "faces: an attribute, and verification on |xi − xj|, after PCA, with no person in both training and test.",
        _build_gait_parts,
    ),
    "recognition": Experiment(
        "Zero-shot recognition (section 2.5.1)",
        "Two classes at a time give no training rows, and must be told apart by their attributes: digits by the "
        "seven segments of a display, vowels by phonetic features. Each cell is the percentage right on one split.",
        lambda options: [
            ClassPairsPart(CATALOGUE[key].title, options.build_base_job(DataConfig.from_catalogue(key)))
            for key in ("digits", "vowels")
        ],
    ),
    "multi-task": Experiment(
        "Several targets on the same rows",
        "Casual and registered riders in each hour, as two tasks, alone and crossed with season and working day. "
        "The training share is 5%.",
        _build_multi_task_parts,
    ),
    "sharing": Experiment(
        "Does learned sharing pay?",
        "Learned against SDL, Aggregation and Dummies on every real dataset at hand. The best of the three is picked "
        "on the test rows, which favours them. The standard error is that of the paired differences over splits.",
        _build_sharing_parts,
    ),
    "adaptation": adaptation.EXPERIMENT,
    "two-views": two_views.EXPERIMENT,
}

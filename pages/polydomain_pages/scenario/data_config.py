"""The data configuration of a scenario: dataset, target, factors, loss and split."""

from dataclasses import dataclass, field, replace
from functools import lru_cache

from polydomain.descriptors.matrix import Matrix
from polydomain.errors import InputError, require_choice
from polydomain.evaluation.metrics import METRICS, Metric, get_metric_keys, select_comparison_metric
from polydomain.families import FAMILIES, Family
from polydomain.recognition import to_attribute_matrix
from polydomain.tasks import Task
from polydomain_datasets.catalogue import CATALOGUE
from polydomain_datasets.dataset import Dataset
from polydomain_datasets.own import Reading, Roles, find_date_parts, is_numeric
from polydomain_datasets.own.roles.updates import ignore_columns
from polydomain_pages.cache import cache_until_deleted
from polydomain_pages.scenario.attribute_file import AttributeFile
from polydomain_pages.scenario.user_data import DataSource, UserData

USER_DATA_KEY = "own"
"""The value of ``DataConfig.dataset_key``, and of the URL key "data", for a user's table."""


@dataclass(frozen=True)
class DataConfig:
    """A hashable specification of a ``Task``: a catalogue dataset or a user's table, and the options that apply."""

    dataset_key: str
    target: str
    factors: tuple[str, ...]
    loss: str
    split: str
    smooth: bool = False
    """Whether numeric factors are described by their bases instead of one row per level."""
    drop: tuple[str, ...] = ()
    user_data: UserData | None = None
    suspended_loss: str = field(default="", compare=False, repr=False)
    """A selected loss that is invalid for ``target``. It is restored with the next target for which it is valid."""
    attribute_file: AttributeFile | None = field(default=None, repr=False, kw_only=True)
    """Attributes of the domains. They are kept, but not used, while they do not match the factors."""
    curves: bool = field(default=False, kw_only=True)
    """Whether numeric features get a curve where the training rows support one. It starts on for a user's table."""

    @classmethod
    def from_catalogue(cls, dataset_key: str, target: str | None = None) -> DataConfig:
        """Return the default configuration of a catalogue dataset. ``target`` defaults to its first target."""
        require_choice("dataset", dataset_key, CATALOGUE)
        return cls._from_dataset(dataset_key, CATALOGUE[dataset_key], target)

    @classmethod
    def from_user_data(cls, user_data: UserData) -> DataConfig:
        """Return the configuration that ``user_data.roles`` specifies."""
        dataset = user_data.prepared.dataset
        data_config = cls._from_dataset(USER_DATA_KEY, dataset, None)
        return replace(data_config, smooth=bool(dataset.bases), user_data=user_data, curves=True)

    @classmethod
    def _from_dataset(cls, dataset_key: str, dataset: Dataset, target: str | None) -> DataConfig:
        target = target or next(iter(dataset.targets))
        require_choice("target", target, dataset.targets)
        return cls(dataset_key, target, dataset.factors, dataset.targets[target].loss, dataset.splits[0])

    def with_target(self, target: str) -> DataConfig:
        """Change the target. The loss becomes its default, unless a custom loss is valid for it too."""
        require_choice("target", target, self.dataset.targets)
        return replace(self, target=target, loss=self.dataset.targets[target].loss)._with_loss_of(self)

    def with_roles(self, source: DataSource, roles: Roles) -> DataConfig:
        """Change the user's table or roles, and keep the options of this configuration that ``roles`` cannot hold."""
        if not self.user_data:
            return DataConfig.from_user_data(UserData(source, roles))
        if not self.smooth and not roles.smooth:
            # Smoothing was disabled in the sidebar. The factors stay in roles.smooth, which preserves their levels.
            smooth_factors = tuple(
                name
                for name in self.user_data.roles.smooth
                if name in roles.factors and name not in roles.binned and is_numeric(source.table, name)
            )
            user_data = UserData(source, replace(roles, smooth=smooth_factors))
            data_config = replace(DataConfig.from_user_data(user_data), smooth=False)
        else:
            data_config = DataConfig.from_user_data(UserData(source, roles))
        task_factor = self.user_data.prepared.derivation.task
        if task_factor in data_config.factors and roles.factors == self.effective_roles.factors:
            data_config = replace(data_config, factors=self.factors)
        return replace(data_config._with_loss_of(self), attribute_file=self.attribute_file, curves=self.curves)

    def with_attribute_source(self, source: DataSource) -> DataConfig:
        """Read the attributes of the domains from ``source``. Raise ``InputError`` if they do not match the task."""
        task = self.task
        fallback = self.source.reading if self.source else Reading()
        attribute_file = AttributeFile.from_source(source, dict(zip(task.factors, task.levels, strict=True)), fallback)
        attribute_file.match_task(task, self._target_columns, [])
        return replace(self, attribute_file=attribute_file)

    @property
    def _target_columns(self) -> tuple[str, ...]:
        return self.user_data.roles.targets if self.user_data else (self.target,)

    def _with_loss_of(self, previous: DataConfig) -> DataConfig:
        loss = previous.loss if previous.has_custom_loss else previous.suspended_loss
        if not self._accepts_loss(loss):
            return replace(self, suspended_loss=loss)
        return replace(self, loss=loss, suspended_loss="")

    def _accepts_loss(self, loss: str) -> bool:
        if loss not in self.dataset.targets[self.target].losses:
            return False
        return not (FAMILIES[loss].requires_counts and self.dataset.load()[self.target].min() < 0)

    @property
    def family(self) -> Family:
        """The family of ``loss``."""
        return FAMILIES[self.loss]

    @property
    def has_custom_loss(self) -> bool:
        """Whether the loss differs from the target's default."""
        return self.loss != self.dataset.targets[self.target].loss

    @property
    def effective_roles(self) -> Roles:
        """The roles of the user's table, with the sidebar's factors, split and smoothing applied."""
        assert self.user_data is not None
        roles = self.user_data.roles
        table = self.user_data.source.table
        date_part_names = find_date_parts(table, include_constant=True)
        factors = tuple(name for name in self.factors if name in table.columns or name in date_part_names)
        removed_factors = [name for name in roles.factors if name not in factors]  # they are categorical features now
        numeric_categories = [
            name
            for name in removed_factors
            if name not in (*date_part_names, *roles.binned) and is_numeric(table, name)
        ]
        updated_roles = replace(
            roles,
            factors=factors,
            split=roles.split if self.split == self.dataset.splits[0] else self.split,
            categories=(*roles.categories, *numeric_categories),
            date_features=(*roles.date_features, *(name for name in removed_factors if name in date_part_names)),
            binned=tuple(name for name in roles.binned if name not in removed_factors),
            smooth=tuple(name for name in roles.smooth if self.smooth and name not in removed_factors),
        )
        return ignore_columns(updated_roles, table, self.drop)

    @property
    def dataset(self) -> Dataset:
        """The catalogue's entry, or the user's table."""
        return self.user_data.prepared.dataset if self.user_data else CATALOGUE[self.dataset_key]

    @property
    def source(self) -> DataSource | None:
        """The user's file, if the rows come from one."""
        return self.user_data.source if self.user_data else None

    @property
    def is_deleted(self) -> bool:
        """Whether the rows came from a user's file that has been deleted."""
        return self.user_data is not None and self.user_data.is_deleted

    @property
    def caveats(self) -> list[str]:
        """The preparation notes and column warnings of a user's table, then ``attribute_notes``."""
        table_notes = [*self.user_data.preparation_notes, *self.user_data.warnings] if self.user_data else []
        return [*table_notes, *self.attribute_notes]

    @property
    def attribute_notes(self) -> list[str]:
        """The messages from reading ``attribute_file`` and matching it with the domains."""
        return _add_attributes(self)[1] if self.attribute_file else []

    @property
    def unit(self) -> str:
        """The target's unit; empty for classes."""
        return self.dataset.targets[self.target].unit

    @property
    def metric_keys(self) -> list[str]:
        """The keys of the metrics that apply to the target."""
        return get_metric_keys(not self.unit, self.family.has_probabilities, self.task.target_factor is not None)

    @property
    def metric_key(self) -> str:
        """The key of the default metric, which depends on whether a class is rare."""
        return select_comparison_metric(self.task)

    @property
    def metric(self) -> Metric:
        """The default metric."""
        return METRICS[self.metric_key]

    @property
    def numeric_factors(self) -> list[str]:
        """The factors that have a basis."""
        return [factor for factor in self.factors if factor in self.dataset.bases]

    @property
    def recognition_config(self) -> DataConfig:
        """The configuration for zero-shot recognition: this one if its classes have attributes, otherwise "digits"."""
        dataset = self.dataset
        if dataset.attributes and self.target == next(iter(dataset.targets)):
            return self
        return DataConfig.from_catalogue("digits")

    @property
    def attributes(self) -> Matrix:
        """The catalogue's attribute matrix for ``recognition_config``, with a column per class."""
        return _load_attribute_matrix(self.recognition_config.dataset_key)

    @property
    def task(self) -> Task:
        """The ``Task`` that this configuration specifies. It is cached."""
        return _add_attributes(self)[0] if self.attribute_file else _build_task(self)

    def align_to_grid(self, Z: Matrix) -> Matrix:
        """Return ``Z`` with the columns of ``task.grid`` in order, followed by its columns outside the grid."""
        domains = list(dict.fromkeys((*self.task.grid, *Z.domains)))
        return Matrix.of(Z.rows, domains, Z(domains))


@cache_until_deleted(maxsize=8)
def _build_task(data_config: DataConfig) -> Task:
    task = data_config.dataset.task(
        data_config.target,
        data_config.factors,
        data_config.loss,
        data_config.drop,
        data_config.split,
        data_config.smooth,
    )
    return replace(task, curves=True) if data_config.curves else task


@cache_until_deleted(maxsize=8)
def _add_attributes(data_config: DataConfig) -> tuple[Task, list[str]]:
    """Return the task with the attributes in ``data_config.attribute_file`` if they match it, and the messages."""
    assert data_config.attribute_file is not None
    task = _build_task(replace(data_config, attribute_file=None))
    notes: list[str] = []
    try:
        attributes = data_config.attribute_file.match_task(task, data_config._target_columns, notes)
    except InputError as error:
        return task, [f"{data_config.attribute_file.name} is not used. {error}"]
    return replace(task, attributes=attributes), notes


@lru_cache(maxsize=8)
def _load_attribute_matrix(dataset_key: str) -> Matrix:
    load_table = CATALOGUE[dataset_key].attributes
    assert load_table is not None
    return to_attribute_matrix(load_table())

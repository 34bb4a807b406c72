"""Dataset metadata, and the construction of a ``Task`` from a selection of its columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np
import pandas as pd

from polydomain.descriptors.bases import Basis
from polydomain.errors import InputError, format_list, require_choice
from polydomain.families import get_loss_keys
from polydomain.tasks import Task
from polydomain_datasets.downloads.files import Download, LocalDirectory


class Provenance(StrEnum):
    """The origin of a dataset's rows. Each value is its caption."""

    REAL = "Real data"
    SHIFTED_DIGITS = "Real digits, applied shift"
    SIMULATED = "Simulated data"
    USER_TABLE = "Your data"
    USER_IMAGES = "Your own images"


@dataclass(frozen=True)
class Target:
    """Metadata of a target column."""

    loss: str
    """The key of the default loss."""
    unit: str = ""
    """The unit of a numeric target; empty for class labels."""

    @property
    def is_classification(self) -> bool:
        """Whether the column holds class labels."""
        return not self.unit

    @property
    def losses(self) -> tuple[str, ...]:
        """The keys of the losses that are valid for this target."""
        return get_loss_keys(self.is_classification)


@dataclass(frozen=True)
class Dataset:
    """A table's loader and metadata. The first entry of ``targets`` is the default target."""

    key: str
    title: str
    description: str
    attribution: str
    load: Callable[[], pd.DataFrame]
    targets: Mapping[str, Target]
    factors: tuple[str, ...]
    """The default factors."""
    train_fraction: float
    """The dashboard's initial training fraction."""
    optional_factors: tuple[str, ...] = ()
    """Further columns that may be selected as factors."""
    non_feature_columns: tuple[str, ...] = ()
    """Columns that are dropped unless they are selected as factors."""
    provenance: Provenance = Provenance.REAL
    image_shape: tuple[int, int] | None = None
    """(height, width) if the numeric features are pixels."""
    profile_column: str | None = None
    """An ordered categorical feature, such as the hour, whose weights are plotted as a curve."""
    bases: Mapping[str, Basis] = field(default_factory=dict)
    """The basis of each numeric factor, used by ``task(smooth=True)``."""
    component_count: int | None = None
    """The number of principal components to keep, fitted on the training rows; None disables PCA."""
    group_column: str | None = None
    """The column, such as the person, that defines the groups of a "groups" split. It is never a feature."""
    time_column: str | None = None
    """The column that orders the rows in a "time" split, and dates them in a "days" split. It is never a feature."""
    has_serial_dependence: bool = False
    """Whether intervals allow for dependence along ``time_column`` in every split, and not only in a "time" split."""
    duplicate_column: str | None = None
    """The column whose value the copies of a row share. A "rows" split keeps them together. It is never a feature."""
    splits: tuple[str, ...] = ("rows",)
    """The valid split strategies among "rows", "groups", "time" and "days". The first is the default."""
    required_files: tuple[Download | LocalDirectory, ...] = ()
    """The data files that are not bundled with the package."""
    attributes: Callable[[], pd.DataFrame] | None = None
    """Returns the (attributes, classes) table of the default target, for zero-shot recognition."""

    @property
    def is_simulated(self) -> bool:
        """Whether a simulator generates the rows."""
        return self.provenance is Provenance.SIMULATED

    @property
    def distribution(self) -> str:
        """How the data is obtained: "included" (bundled or generated), "download" or "folder" (user-supplied)."""
        if not self.required_files:
            return "included"
        return "download" if all(isinstance(file, Download) for file in self.required_files) else "folder"

    def available(self) -> bool:
        """Return whether all ``required_files`` are on disk, without reading them or using the network."""
        return all(file.is_available() for file in self.required_files)

    def task(
        self,
        target: str | None = None,
        factors: Sequence[str] | None = None,
        loss: str = "auto",
        drop: Sequence[str] = (),
        split: str | None = None,
        smooth: bool = False,
    ) -> Task:
        """Build the task of predicting ``target``. The other targets are never features.

        ``drop`` lists feature columns to exclude. With ``smooth``, Z encodes the numeric factors by their ``bases``
        instead of by one row per level.
        """
        frame = self.load()
        target = target or next(iter(self.targets))
        factors = tuple(self.factors if factors is None else factors)
        split = split or self.splits[0]
        require_choice("split", split, self.splits)
        require_choice("target", target, self.targets)
        for factor in factors:
            require_choice("factor", factor, (*self.factors, *self.optional_factors))
        if invalid_columns := [column for column in drop if column not in frame.columns or column in factors]:
            raise InputError(f"Cannot drop {format_list(map(repr, invalid_columns))}: only features can be dropped.")
        split_columns = self.group_column, self.time_column, self.duplicate_column
        excluded_columns = {*self.targets, *self.non_feature_columns, *split_columns, *drop} - set(factors)
        return Task(
            frame[[column for column in frame.columns if column not in excluded_columns]],
            frame[target].to_numpy(),
            factors,
            classify=self.targets[target].is_classification,
            loss=self.targets[target].loss if loss == "auto" else loss,
            bases={name: self.bases[name] for name in factors if smooth and name in self.bases},
            common_scale=self.image_shape is not None,
            components=self.component_count,
            groups=self._get_groups(frame, split),
            times=frame[self.time_column].to_numpy() if split == "time" else None,
            periods=frame[self.time_column].to_numpy() if self.has_serial_dependence and split != "time" else None,
        )

    def _get_groups(self, frame: pd.DataFrame, split: str) -> np.ndarray | None:
        """Return the groups of ``split``. Copies of a row share their group and time, so no split separates them."""
        if split == "days":
            return frame[self.time_column].dt.floor("D").to_numpy()
        column = self.group_column if split == "groups" else self.duplicate_column
        return None if column is None else frame[column].to_numpy()

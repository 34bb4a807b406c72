"""The dashboard's pages. The navigation, the sidebar and the links on Export are all generated from this table."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class PageSpec:
    """A page's navigation entry and sidebar configuration."""

    url_path: str
    """Empty for the default page."""
    title: str
    script: str
    """The path of its script, relative to the entry script."""
    section: str = ""
    """The menu that lists it; empty for the top level."""
    sidebar: Literal["shared", "custom", "none"] = "shared"
    train_fraction_field: Literal["train_fraction", "zero_shot_train_fraction"] | None = "train_fraction"
    """The ``Scenario`` field that the shared sidebar's slider edits; ``None`` hides the slider."""
    uses_loss: bool = True
    uses_curves: bool = True
    uses_estimators: bool = False
    """Whether it needs scikit-learn, which is slow to import."""
    is_link_target: bool = False
    """Whether Export offers a link that opens on it."""


_INSPECTION_SECTION = "Look inside"
_WORKFLOW_SECTION = "Your work"
_ADVANCED_SECTION = "Go further"
PAGES = {
    page.url_path: page
    for page in (
        PageSpec("", "Explore", "views/explore.py", is_link_target=True),
        PageSpec("lessons", "Lessons", "views/lessons.py", sidebar="custom", uses_estimators=True),
        PageSpec("compare", "Compare", "views/compare.py", is_link_target=True),
        PageSpec(
            "zero-shot",
            "Zero-shot",
            "views/zero_shot.py",
            train_fraction_field="zero_shot_train_fraction",
            is_link_target=True,
        ),
        PageSpec("methods", "Methods", "views/methods.py", _INSPECTION_SECTION, is_link_target=True),
        PageSpec("activity", "Activity maps", "views/activity.py", _INSPECTION_SECTION),
        PageSpec("network", "Network", "views/network.py", _INSPECTION_SECTION),
        PageSpec("sandbox", "Sandbox", "views/sandbox.py", _INSPECTION_SECTION, sidebar="custom"),
        PageSpec("your-data", "Your data", "views/your_data.py", _WORKFLOW_SECTION, sidebar="none"),
        PageSpec("effects", "Effects", "views/effects.py", _WORKFLOW_SECTION, train_fraction_field=None),
        PageSpec(
            "predict", "Predict", "views/predict.py", _WORKFLOW_SECTION, train_fraction_field=None, uses_estimators=True
        ),
        PageSpec("export", "Export", "views/export.py", _WORKFLOW_SECTION, uses_estimators=True),
        PageSpec("present", "Present", "views/present.py", _WORKFLOW_SECTION, sidebar="none", is_link_target=True),
        PageSpec(
            "adapt",
            "Adapt",
            "views/adapt.py",
            _ADVANCED_SECTION,
            train_fraction_field=None,
            uses_loss=False,
            uses_curves=False,
            uses_estimators=True,
        ),
        PageSpec(
            "two-views", "Two views", "views/two_views.py", _ADVANCED_SECTION, sidebar="custom", uses_estimators=True
        ),
        PageSpec(
            "unseen-classes",
            "Unseen classes",
            "views/unseen_classes.py",
            _ADVANCED_SECTION,
            train_fraction_field="zero_shot_train_fraction",
            uses_curves=False,
        ),
        PageSpec(
            "experiments",
            "Experiments",
            "views/experiments.py",
            _ADVANCED_SECTION,
            sidebar="custom",
            uses_estimators=True,
        ),
    )
}

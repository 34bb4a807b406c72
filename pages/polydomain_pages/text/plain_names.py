"""Names of models and metrics for readers who do not know the methods, in the user's own column names."""

from collections.abc import Mapping
from dataclasses import dataclass

from polydomain.evaluation.metrics import Metric
from polydomain.methods import Recipe
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.scenario.scenario import USER_MODEL_NAME
from polydomain_pages.text.phrases import format_domain_kind, join_with_and


@dataclass(frozen=True)
class PlainName:
    """A noun phrase that names a model, and a sentence that explains it."""

    phrase: str
    explanation: str

    @property
    def label(self) -> str:
        """The phrase as a chart label, or as the start of a sentence."""
        return capitalise_first(self.phrase)


_BORROWING = "Each {kind} has a model of its own, and borrows from the others as far as the data support."
_CORRECTION = "One model is common to all, and each {kind} adds a correction."
_PATTERNS = "The model of each {kind} is a mix of a few patterns that all have in common."
# In these templates, {factors} lists the factor columns and {kind} is the singular noun for a domain.
_TEMPLATES = {
    "sdl": ("one model per {factors}", "Each {kind} has a model that learns from its own rows alone."),
    "aggregation": ("one model for all", "A single model learns from all rows, and ignores {factors}."),
    "dummies": (
        "one model, adjusted for {factors}",
        "A single model learns from all rows, and shifts its prediction up or down by {factors}.",
    ),
    "learned": ("linked models that learn from each other", _BORROWING),
    "boosting": ("decision trees", "Many small decision trees learn from all rows, with {factors} among their inputs."),
    "hybrid": (
        "linked models plus decision trees",
        _BORROWING + " Its predictions are blended with those of many small decision trees.",
    ),
    "feda": ("a shared model with corrections", _CORRECTION),
    "rmtl": ("a shared model with tuned corrections", _CORRECTION + " The data set how large corrections may be."),
    "mtfl": ("models with the same few inputs", "Each {kind} has a model, and all use the same few inputs."),
    "tnmtl": ("models that are kept alike", "Each {kind} has a model, and all are pulled towards a few patterns."),
    "gomtl": ("models in clusters", "Each {kind} picks a few of the patterns that all have in common."),
    "multi-domain-1": ("mixes of shared patterns", _PATTERNS),
    "multi-domain-2": ("a shared mix with corrections", _PATTERNS + " The mix is shared too, with a correction."),
    "parametrised": (
        "models built from shared parts",
        "The model of each {kind} is a shared part plus a part for each value of {factors}.",
    ),
    "cp": ("compact models with scaled patterns", _PATTERNS),
    "tucker": ("compact models with a shared core", _PATTERNS),
    "tt": ("compact models with chained patterns", _PATTERNS),
}
_METRIC_PHRASES = {
    "Scaled RMSE": "typical error in standard deviations of the target",
    "RMSE": "typical error",
    "MAE": "average error",
    "R²": "share of variation explained",
    "Error": "error rate",
    "Balanced error": "error rate per class",
    "AUC": "ranking score (AUC)",
    "Brier score": "error in predicted chances (Brier score)",
}


def capitalise_first(text: str) -> str:
    """Upper-case the first character only. ``str.capitalize`` would lower-case the user's names."""
    return text[:1].upper() + text[1:]


def describe_metric(metric: Metric) -> str:
    """Return a noun phrase for ``metric``."""
    return _METRIC_PHRASES[metric.name]


def format_metric_title(metric: Metric, unit: str) -> str:
    """Return the title of an axis of scores, with the unit and the direction that is better."""
    unit_text = f", in {unit}" if metric.has_target_units else ""
    direction = "higher" if metric.higher_is_better else "lower"
    return f"{capitalise_first(describe_metric(metric))}{unit_text} ({direction} is better)"


def describe_method(method_key: str, data_config: DataConfig) -> PlainName:
    """Return the plain name of a method with its default descriptor."""
    names = {"factors": join_with_and(data_config.factors), "kind": format_domain_kind(data_config)}
    return PlainName(*(template.format(**names) for template in _TEMPLATES[method_key]))


def describe_trivial_baseline(data_config: DataConfig) -> PlainName:
    """Return the plain name of the trivial baseline."""
    statistic = "average" if data_config.unit else "class frequencies"
    return PlainName(
        f"the {statistic} per {join_with_and(data_config.factors)}",
        f"It needs no model: it predicts the past {statistic} of each {format_domain_kind(data_config)}.",
    )


def describe_user_model(recipe: Recipe, data_config: DataConfig, other_names: Mapping[str, PlainName]) -> PlainName:
    """Return the plain name of the model from Explore: its method's, unless it is edited or that name is taken."""
    plain_name = describe_method(recipe.method, data_config)
    if recipe.descriptor in (None, recipe.method_spec.encoding) and plain_name not in other_names.values():
        return plain_name
    return PlainName("the custom model", "The analyst set up this model.")


def describe_models(recipes: Mapping[str, Recipe], data_config: DataConfig) -> dict[str, PlainName]:
    """Return a distinct plain name for each of ``recipes``: methods, the user's model and numbered pins."""
    plain_names: dict[str, PlainName] = {}
    for name, recipe in recipes.items():
        if name == recipe.method_spec.name:
            plain_names[name] = describe_method(recipe.method, data_config)
        elif name == USER_MODEL_NAME:
            plain_names[name] = describe_user_model(recipe, data_config, plain_names)
        else:
            number, _, pin_name = name.partition(". ")
            plain_names[name] = PlainName(f"scenario {number}, “{pin_name}”", "The analyst set up this model.")
    return plain_names

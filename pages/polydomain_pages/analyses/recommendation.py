"""Select the model to recommend from a finished comparison. docs/verdicts.md gives the rule and its reasons."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from polydomain.domains import Domain
from polydomain.evaluation.confidence_intervals import (
    CONFIDENCE,
    Difference,
    compute_difference,
    compute_domain_differences,
)
from polydomain.evaluation.metrics import Metric
from polydomain.evaluation.summaries import Summary
from polydomain.methods import BASELINES, METHODS, Recipe
from polydomain_pages.analyses.comparison import ComparisonResult
from polydomain_pages.text import gains
from polydomain_pages.text.verdicts import is_significant_gain, to_gain

TIE_TOLERANCE = 0.05
"""The fraction by which a tied model's error may exceed the lowest. Without it, wide intervals would tie any models."""
_SHARING = "sharing"
_COMPLEXITY_ORDER = ("aggregation", "dummies", "sdl", _SHARING, "boosting", "hybrid")
"""Method keys, the simplest first. ``_SHARING`` stands for every other method, and for any edited descriptor."""
_TRIVIAL_COMPLEXITY = -1
_SDL_NAME = METHODS["sdl"].name


def get_complexity(recipe: Recipe) -> int:
    """Return the index of ``recipe`` in ``_COMPLEXITY_ORDER``."""
    is_listed = recipe.method in _COMPLEXITY_ORDER and recipe.descriptor in (None, recipe.method_spec.encoding)
    return _COMPLEXITY_ORDER.index(recipe.method if is_listed else _SHARING)


def _compute_error(summary: Summary, metric: Metric) -> float:
    """Return the distance from the perfect score, which is 1 for the metrics where higher is better."""
    return 1 - summary.mean if metric.higher_is_better else summary.mean


def select_simplest_tie(
    summaries: Mapping[str, Summary], complexities: Mapping[str, int], metric: Metric, train_fraction: float
) -> str:
    """Return the least complex key of ``complexities`` that ties with the best; of equally complex ones, the better.

    A model ties if no other is significantly better, and its error is within ``TIE_TOLERANCE`` of the lowest.
    """
    errors = {name: _compute_error(summaries[name], metric) for name in complexities}
    max_error = (1 + TIE_TOLERANCE) * min(errors.values())

    def is_beaten(name: str) -> bool:
        return errors[name] > max_error or any(
            is_significant_gain(compute_difference(summaries[other], summaries[name], train_fraction), metric)
            for other in errors
            if errors[other] < errors[name]
        )

    return next(
        name for name in sorted(errors, key=lambda name: (complexities[name], errors[name])) if not is_beaten(name)
    )


def compute_selected_gain(
    summaries: Mapping[str, Summary], name: str, reference: str, metric: Metric, train_fraction: float
) -> Difference:
    """Return the gain of ``name`` over ``reference``, with an interval that holds for any choice of ``name``.

    The Bonferroni correction covers all other keys of ``summaries``, since ``name`` was selected by its test score.
    """
    confidence = 1 - (1 - CONFIDENCE) / (len(summaries) - 1)
    return to_gain(compute_difference(summaries[name], summaries[reference], train_fraction, confidence), metric)


@dataclass(frozen=True)
class ModelGain:
    """The gain of the model ``name`` over the model ``reference``, overall and by domain. Both are display names."""

    result: ComparisonResult
    name: str
    reference: str

    @cached_property
    def overall(self) -> Difference:
        """The gain in the mean score over domains."""
        result = self.result
        return compute_selected_gain(result.summaries, self.name, self.reference, result.metric, result.train_fraction)

    @cached_property
    def by_domain(self) -> dict[Domain, Difference]:
        """The gain of each domain, the largest first."""
        result = self.result
        differences = compute_domain_differences(
            result.summaries[self.name], result.summaries[self.reference], result.train_fraction
        )
        domain_gains = {domain: to_gain(difference, result.metric) for domain, difference in differences.items()}
        return dict(sorted(domain_gains.items(), key=lambda item: -item[1].mean))

    @property
    def is_clear_gain(self) -> bool:
        """Whether the overall gain is positive and significant."""
        return self.overall.is_significant and self.overall.mean > 0

    @property
    def clear_losers(self) -> list[Domain]:
        """The domains with a significant loss, the largest loss first."""
        return [domain for domain, gain in reversed(self.by_domain.items()) if gain.is_significant and gain.mean < 0]

    @property
    def reference_phrase(self) -> str:
        """The plain name of the reference."""
        return self.result.plain_names[self.reference].phrase

    @property
    def amount_text(self) -> str:
        """The overall gain and its interval, as a noun phrase."""
        return gains.format_gain(self.overall, self.result.metric, self.result.data_config.unit)

    @property
    def scores_text(self) -> str:
        """A sentence with both scores, the gain and its interval."""
        result = self.result
        scores = result.summaries[self.name].mean, result.summaries[self.reference].mean
        return gains.format_scores(scores, self.reference_phrase, self.overall, result.metric, result.data_config)

    @property
    def loser_texts(self) -> tuple[str, str]:
        """A sentence on the domains that clearly lose, and one on all that score worse."""
        return gains.format_losers(self.by_domain, self.reference_phrase, self.result.metric, self.result.data_config)


class Recommendation:
    """The recommended model of a comparison whose jobs have all finished. Every name is a display name."""

    def __init__(self, result: ComparisonResult) -> None:
        self.result = result
        comparison = result.comparison
        trivial_name = comparison.trivial_baseline_name
        complexities = {name: get_complexity(recipe) for name, recipe in comparison.recipes.items()}

        def select_model(candidates: Mapping[str, int]) -> str:
            return select_simplest_tie(result.summaries, candidates, result.metric, result.train_fraction)

        self.name = select_model(complexities | {trivial_name: _TRIVIAL_COMPLEXITY})
        """The recommended model, which may be the trivial baseline."""
        self.is_trivial = self.name == trivial_name
        self.default_model = select_model(complexities) if self.is_trivial else self.name
        """The recommended one of the recipes. The trivial baseline has no model file."""
        self.model_in_use = comparison.chosen_model or self.default_model
        """The model that Predict and Export use."""
        self.gain = self.compute_gain(self.name)

    def compute_gain(self, name: str) -> ModelGain:
        """Compare ``name`` with the better of the other baselines, or the trivial baseline with the best model."""
        ranked_names = [other for other in self.result.ranked_summaries if other != name]
        trivial_name = self.result.comparison.trivial_baseline_name
        if name == trivial_name:
            return ModelGain(self.result, name, ranked_names[0])
        baseline_names = [METHODS[key].name for key in BASELINES]
        return ModelGain(self.result, name, next(filter(baseline_names.__contains__, ranked_names), trivial_name))

    @property
    def headline(self) -> str:
        """The advice, with its main reason."""
        result = self.result
        if self.gain.is_clear_gain:
            reference_score = result.summaries[self.gain.reference].mean
            reason = gains.format_advantage(
                self.gain.overall, reference_score, self.gain.reference_phrase, result.metric
            )
        elif result.comparison.repeats < 2:
            reason = "one split cannot show whether another model is better"
        else:
            reason = f"no {'' if self.is_trivial else 'other '}model is clearly better"
        return f"Use {result.plain_names[self.name].phrase}: {reason}."

    @property
    def selection_text(self) -> str:
        """Why this model was selected, and what a better-scoring one might gain over it."""
        result = self.result
        best_name = next(iter(result.ranked_summaries))
        if result.summaries[best_name].mean == result.summaries[self.name].mean:
            return f"It scored best of the {len(result.summaries)} approaches tested."
        text = "It is the simplest of the approaches that tie for first place."
        if best_name == self.gain.reference:
            return text
        lead = ModelGain(result, best_name, self.name)
        return f"{text} Switching to {result.plain_names[best_name].phrase} would bring {lead.amount_text}."

    @property
    def trivial_baseline_text(self) -> str:
        """A warning if the recommended model is not significantly better than the trivial baseline."""
        trivial_name = self.result.comparison.trivial_baseline_name
        if self.is_trivial or self.result.comparison.repeats < 2:
            return ""
        gain = ModelGain(self.result, self.name, trivial_name)
        return "" if gain.is_clear_gain else f"The evidence is weak: it does not clearly beat {gain.reference_phrase}."

    @property
    def separate_model_text(self) -> str:
        """The domains that SDL serves significantly better, unless SDL is the recommended model or its reference."""
        if _SDL_NAME in (self.name, self.gain.reference) or _SDL_NAME not in self.result.summaries:
            return ""
        return gains.format_separate_model_winners(
            ModelGain(self.result, self.name, _SDL_NAME).clear_losers, self.result.data_config.factors
        )

    @property
    def findings(self) -> list[str]:
        """The headline, the gain, who loses, any warning, and last the reason for the selection."""
        sentences = [
            self.headline,
            self.gain.scores_text,
            self.gain.loser_texts[0],
            self.separate_model_text,
            self.trivial_baseline_text,
            self.selection_text,
        ]
        return list(filter(None, sentences))

    @property
    def usage_text(self) -> str:
        """Which model the predictions and the exported files use, and why."""
        phrase = self.result.plain_names[self.model_in_use].phrase
        prefix = f"Predictions and exports use {phrase}"
        if self.model_in_use == self.name:
            return f"{prefix}, as recommended."
        if self.model_in_use == self.default_model:
            return f"{prefix}, the simplest of the best models that can be saved."
        gain = ModelGain(self.result, self.model_in_use, self.name)
        return f"{prefix}, which was chosen instead. Against the recommendation, that is {gain.amount_text}."

    @property
    def explanation(self) -> str:
        """How the recommended model works."""
        return self.result.plain_names[self.name].explanation

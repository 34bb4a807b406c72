"""Format the verdict of a comparison from its paired differences. All strings are plain text."""

from collections.abc import Mapping, Sequence

from polydomain.domains import Domain
from polydomain.evaluation.confidence_intervals import Difference
from polydomain.evaluation.metrics import Metric
from polydomain.methods import BASELINES, METHODS
from polydomain.models.coupling import Coupling
from polydomain_pages.text.phrases import describe_domains, join_with_and

_SDL, _AGGREGATION = _BASELINE_NAMES = tuple(METHODS[key].name for key in BASELINES)
_COUPLING_PREDICATES = {
    Coupling.NONE: "shares nothing between domains",
    Coupling.FULL: "is one model for all domains",
}


def to_gain(difference: Difference, metric: Metric) -> Difference:
    """Return ``difference``, a candidate's score minus a baseline's, signed so that positive favours the candidate."""
    return difference if metric.higher_is_better else -difference


def compute_gains_over_subject(differences: Mapping[str, Difference], metric: Metric) -> dict[str, Difference]:
    """Return each method's gain over the subject, given ``differences``: the subject's score minus each method's.

    Charts and tables have a row per method, so they show this sign: a row is positive if its own method is better.
    """
    return {name: -to_gain(difference, metric) for name, difference in differences.items()}


def is_significant_gain(difference: Difference, metric: Metric) -> bool:
    """Return whether ``difference``, a candidate's score minus a baseline's, significantly favours the candidate."""
    return difference.is_significant and to_gain(difference, metric).mean > 0


def _find_wins_and_losses(differences: Mapping[str, Difference], metric: Metric) -> tuple[list[str], list[str]]:
    """Return the methods that are significantly worse than the primary method, then those significantly better."""
    wins = [name for name, difference in differences.items() if is_significant_gain(difference, metric)]
    return wins, [name for name, difference in differences.items() if difference.is_significant and name not in wins]


def format_verdict(
    subject: str, differences: Mapping[str, Difference], metric: Metric, coupling: Coupling | None = None
) -> str:
    """List the significant wins, significant losses and ties of ``subject``.

    The text draws a conclusion on sharing only if ``coupling`` is partial and ``differences`` has both baselines.
    """
    wins, losses = _find_wins_and_losses(differences, metric)
    ties = [name for name, difference in differences.items() if not difference.is_significant]
    groups = (("clearly beats", wins), ("clearly loses to", losses), ("shows no clear difference from", ties))
    predicate = ", and ".join(f"{verb} {join_with_and(names)}" for verb, names in groups if names)
    if coupling is None or not set(_BASELINE_NAMES) <= set(differences):
        return f"{subject} {predicate}."
    if coupling in _COUPLING_PREDICATES:
        return f"{subject} {_COUPLING_PREDICATES[coupling]}. It {predicate}."
    if set(_BASELINE_NAMES) <= set(wins):
        conclusion = "Sharing helps"
    elif _SDL in losses:
        conclusion = "Sharing this way hurts"
    else:
        conclusion = "One model for all does better" if _AGGREGATION in losses else "No clear gain from sharing"
    return f"{conclusion}: {subject} {predicate}."


def describe_trivial_baseline(metric: Metric) -> str:
    """Return a noun phrase for the trivial baseline of the kind of task that ``metric`` scores."""
    return f"a guess from each domain's {'class frequencies' if metric.classify else 'mean'}"


def format_trivial_verdict(subject: str, difference: Difference, metric: Metric) -> str:
    """State that ``subject`` is not significantly better than the trivial baseline; empty if it is."""
    if is_significant_gain(difference, metric):
        return ""
    verb = "clearly loses to" if difference.is_significant else "does not clearly beat"
    return f"{subject} {verb} {describe_trivial_baseline(metric)}."


def format_negative_transfer(
    primary_method: str, differences: Mapping[Domain, Difference], metric: Metric, factors: Sequence[str]
) -> str:
    """Name the domains that score worse than with SDL. ``differences`` holds ``primary_method`` minus SDL."""
    worse = {
        domain: difference
        for domain, difference in differences.items()
        if difference.mean and (difference.mean > 0) != metric.higher_is_better
    }
    if not worse:
        return f"No domain scores worse with {primary_method} than with a model of its own (SDL)."
    ranked = sorted(worse, key=lambda domain: -abs(worse[domain].mean))
    significant_domains = [domain for domain in ranked if worse[domain].is_significant]
    significance_text = (
        f"Clearly hurt: {describe_domains(significant_domains, factors, 4)}."
        if significant_domains
        else "None of these losses is clear."
    )
    return (
        f"{len(worse)} of {len(differences)} domains score better with a model of their own (SDL): "
        f"{describe_domains(ranked, factors, 4)}. {significance_text}"
    )

"""The recommendation selects the simplest of the best models, and its gain allows for that selection."""

import re
from dataclasses import replace

import numpy as np
import pytest

from polydomain import Recipe
from polydomain.evaluation.confidence_intervals import Difference, compute_difference
from polydomain.evaluation.metrics import METRICS
from polydomain.evaluation.summaries import FitResult, Summary
from polydomain.evaluation.trial import BLOCK_COUNT, Score
from polydomain.methods import MULTI_DOMAIN_METHODS
from polydomain_pages.analyses.comparison import Comparison, ComparisonResult
from polydomain_pages.analyses.recommendation import Recommendation, compute_selected_gain, select_simplest_tie
from polydomain_pages.figures.comparison import plot_paired_differences
from polydomain_pages.figures.style import get_marker
from polydomain_pages.scenario import query_string
from polydomain_pages.scenario.scenario import MAX_PINS, Pin, Scenario
from polydomain_pages.text import gains, plain_names

SCENARIO = replace(Scenario.create_initial(), method_keys=("learned", "dummies", "boosting"))
DOMAINS = [("winter", "workday"), ("summer", "workday")]


def make_scores(domain_means, noise, rng, split_count=10):
    return [
        Score(
            dict(zip(DOMAINS, domain_means + noise * rng.normal(size=2), strict=True)),
            0.0,
            np.zeros((2, 1, BLOCK_COUNT)),
        )
        for _ in range(split_count)
    ]


def recommend(means, noise=0.01, scenario=SCENARIO):
    """Return the recommendation from synthetic scores. A method that is not in ``means`` scores 100."""
    comparison, rng = Comparison.from_scenario(scenario), np.random.default_rng(0)
    job_results = {
        job: FitResult({comparison.metric: score}, 1, 1, {}, None, [], [])
        for name, jobs in comparison.plan.items()
        for job, score in zip(jobs, make_scores(np.array(means.get(name, 100)), noise, rng), strict=True)
    }
    return Recommendation(ComparisonResult(comparison, job_results))


@pytest.mark.parametrize(
    ("means", "noise", "expected_headline"),
    [
        (
            {"Learned": 40, "SDL": 50, "Aggregation": 60},
            0.01,
            "Use linked models that learn from each other: 20% less error than one model per season and workingday.",
        ),
        (
            {"Learned": 49.5, "SDL": 50, "Aggregation": 50},
            1,
            "Use one model for all: no other model is clearly better.",
        ),
        (
            {"Boosting": 39.5, "SDL": 40},
            1,
            "Use one model per season and workingday: 60% less error than one model for all.",
        ),
        (
            {"Boosting": 39.5, "SDL": 40},
            0.01,
            "Use decision trees: 1.2% less error than one model per season and workingday.",
        ),
        ({"Boosting": 40, "SDL": 80}, 25, "Use decision trees: no other model is clearly better."),
        ({"Learned": 99.5}, 1, "Use the average per season and workingday: no model is clearly better."),
    ],
    ids=["winner", "tie", "tie with baseline", "small clear gain", "large unclear gain", "trivial"],
)
def test_headline_names_simplest_tied_model(means, noise, expected_headline):
    assert recommend(means, noise).headline == expected_headline


def test_gain_is_in_target_units_and_loser_is_named():
    recommendation = recommend({"Learned": [20, 52], "SDL": 50})
    assert recommendation.gain.overall.mean == pytest.approx(14, abs=0.02)
    assert re.search(
        r"a gain of [\d.]+ rentals per hour \(95% interval: 13.9\d to 14.0\d\)", recommendation.findings[1]
    )
    assert recommendation.findings[2].startswith("“summer · workday” clearly does worse than with one model per")


def test_higher_is_better_metric_selects_highest_score():
    means = dict.fromkeys(Comparison.from_scenario(SCENARIO).plan, 0.2) | {"Learned": 0.8, "SDL": 0.5}
    recommendation = recommend(means, 0.001, replace(SCENARIO, metric="r2"))
    assert (recommendation.name, recommendation.gain.reference) == ("Learned", "SDL")
    assert recommendation.gain.overall.mean == pytest.approx(0.3, abs=0.01)


def test_trivial_recommendation_exports_simplest_model():
    recommendation = recommend({}, noise=1)
    assert (recommendation.name, recommendation.model_in_use) == ("Domain mean", "Aggregation")


def test_selected_model_rarely_has_false_gain():
    """Ten models are equally good. The gain of the best-scoring one is false whenever it is significant."""
    rng, metric, train_fraction = np.random.default_rng(0), METRICS["rmse"], 1e-9
    is_false_gain = []
    for _ in range(300):
        summaries = {name: Summary(make_scores(np.ones(2), 0.1, rng)) for name in "abcdefghij"}
        name = select_simplest_tie(summaries, dict.fromkeys("bcdefghij", 0), metric, train_fraction)
        gain = compute_selected_gain(summaries, name, "a", metric, train_fraction)
        unadjusted = compute_difference(summaries["a"], summaries[name], train_fraction)
        is_false_gain.append([gain.mean > gain.margin, unadjusted.mean > unadjusted.margin])
    adjusted_rate, unadjusted_rate = np.mean(is_false_gain, axis=0)
    assert adjusted_rate <= 0.05 < unadjusted_rate


@pytest.mark.parametrize(
    ("query", "expected_model"),
    [
        ({}, "SDL"),
        (query_string.encode_scenario(SCENARIO), "SDL"),
        ({"verdict-on": "Dummies"}, "Dummies"),
        ({"v": "1"}, "Learned"),
        ({"v": "1", "methods": "sdl"}, "Your model"),
    ],
)
def test_chosen_or_stored_model_overrides_recommendation(query, expected_model):
    recommendation = recommend({"SDL": 10}, scenario=query_string.decode_scenario(query)[0])
    assert (recommendation.name, recommendation.model_in_use) == ("SDL", expected_model)
    assert ("chosen instead" in recommendation.usage_text) == (expected_model != "SDL")


def test_chart_and_table_give_each_row_its_own_gain():
    result = recommend({"Learned": 40, "SDL": 50, "Boosting": 30}).result
    table = result.build_table().set_index("Method")["Gain over Learned"]
    figure = plot_paired_differences(result)
    traces = dict(zip(figure.layout.yaxis.ticktext, figure.data, strict=True))
    for name, expected_gain, expected_text in [("SDL", -10, "worse"), ("Boosting", 10, "better")]:
        assert [table[name], traces[name].x[0]] == pytest.approx([expected_gain] * 2, abs=0.02)
        assert traces[name].text[0] == expected_text


def test_every_model_has_distinct_plain_name_and_every_pin_is_shown():
    pins = tuple(Pin("same", Recipe("feda", penalty=index)) for index in range(MAX_PINS))
    scenario = replace(SCENARIO, method_keys=tuple(MULTI_DOMAIN_METHODS), pins=pins)
    result = recommend({"Learned": 40}, scenario=scenario).result
    assert len({name.phrase for name in result.plain_names.values()}) == len(result.summaries)
    assert all(name in result.verdict for name in scenario.named_pins)
    assert len({get_marker(name)["symbol"] for name in scenario.named_pins}) == MAX_PINS
    assert all(map(plain_names.describe_metric, METRICS.values()))


@pytest.mark.parametrize(
    ("gain", "metric", "expected"),
    [
        (Difference(3.21, 1.1), "rmse", "a gain of 3.2 kg (95% interval: 2.1 to 4.3)"),
        (Difference(-1598270, 1e5), "mae", "a loss of 1,598,270 kg (95% interval: 1,498,270 to 1,698,270)"),
        (
            Difference(0.01, 0.03),
            "error",
            "a gain of 1.0 percentage points (95% interval: from a loss of 2.0 to a gain of 4.0)",
        ),
        (Difference(0.25, np.inf), "r2", "a gain of 0.25 (one split gives no interval)"),
    ],
)
def test_gain_format(gain, metric, expected):
    assert gains.format_gain(gain, METRICS[metric], "kg") == expected

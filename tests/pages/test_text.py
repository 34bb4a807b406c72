import re
from pathlib import Path

import pandas as pd
import pytest

import polydomain_pages
from polydomain.evaluation.confidence_intervals import Difference
from polydomain.evaluation.metrics import METRICS
from polydomain.formatting import format_number
from polydomain.models.coupling import Coupling
from polydomain_pages.dashboard.widgets import elements
from polydomain_pages.figures.matrices import plot_heat_map
from polydomain_pages.text import headlines, phrases, verdicts

LOWER, HIGHER, INSIGNIFICANT = Difference(-2, 1), Difference(2, 1), Difference(-2, 3)


@pytest.mark.parametrize(
    ("metric", "sdl", "aggregation", "sentence"),
    [
        ("rmse", LOWER, LOWER, "Sharing helps: CP clearly beats SDL and Aggregation."),
        ("auc", HIGHER, HIGHER, "Sharing helps: CP clearly beats SDL and Aggregation."),
        ("rmse", HIGHER, LOWER, "Sharing this way hurts: CP clearly beats Aggregation, and clearly loses to SDL."),
        (
            "rmse",
            LOWER,
            HIGHER,
            "One model for all does better: CP clearly beats SDL, and clearly loses to Aggregation.",
        ),
        (
            "rmse",
            INSIGNIFICANT,
            INSIGNIFICANT,
            "No clear gain from sharing: CP shows no clear difference from SDL and Aggregation.",
        ),
    ],
)
def test_verdict_text_matches_significance(metric, sdl, aggregation, sentence):
    assert (
        verdicts.format_verdict("CP", {"SDL": sdl, "Aggregation": aggregation}, METRICS[metric], Coupling.PARTIAL)
        == sentence
    )


def test_error_rate_is_described_as_mean_over_domains():
    headline = headlines.format_headline(0.147, {"SDL": 0.21}, METRICS["error"], "")
    assert headline == "Your model has 14.7% error on average over domains, 30% less than SDL."


def test_negative_transfer_text_lists_domains():
    sentence = verdicts.format_negative_transfer(
        "CP", {("a",): LOWER, ("b",): HIGHER, ("c",): Difference(1, 3)}, METRICS["rmse"], ["site"]
    )
    assert (
        sentence == "2 of 3 domains score better with a model of their own (SDL): site b, site c. Clearly hurt: site b."
    )


def test_markdown_in_labels_is_escaped():
    assert elements.escape_markdown("![](u) $a$ _b_") == r"\!\[\]\(u\) \$a\$ \_b\_"


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (1598270.4, "1,598,270"),
        (1200, "1,200"),
        (-0.5, "-0.5"),
        (0.0000123456, "0.0000123"),
        (2e-10, "2 × 10⁻¹⁰"),
        (0, "0"),
    ],
)
def test_numbers_have_no_letter_exponent(value, expected):
    assert format_number(value) == expected


def test_small_score_is_not_shown_as_zero():
    assert METRICS["rmse"].format_value(0.000234) == "0.00023"


def test_huge_ratios_are_not_shown_as_percentages():
    assert headlines.format_relative_error(58820025, 1, "SDL") == "over 1,000 times as much as SDL"
    assert headlines.format_relative_error(4.2, 1, "SDL") == "4.2 times as much as SDL"
    (trace,) = plot_heat_map(pd.DataFrame([[-58820025, 0.5]]), cell_format="+.0%").data
    assert (trace.texttemplate, list(trace.customdata[0])) == ("%{customdata}", ["below -1,000%", "+50%"])


def test_numeric_level_is_named_with_its_factor():
    assert phrases.describe_domain(("12", "winter"), ["store", "season"]) == "store 12 · winter"


def test_pages_do_not_say_knob_or_rival():
    paths = [path for pattern in ("*.py", "*.toml") for path in Path(polydomain_pages.__file__).parent.rglob(pattern)]
    assert not [path.name for path in paths if re.search(r"(?i)\b(knob|rival)", path.read_text(encoding="utf-8"))]

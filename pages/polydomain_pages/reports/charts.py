"""Build the bar charts that several report sections share."""

from collections.abc import Sequence
from dataclasses import replace

from polydomain.evaluation.confidence_intervals import Difference
from polydomain.evaluation.metrics import Metric
from polydomain_pages.analyses.recommendation import ModelGain
from polydomain_pages.figures.bar_chart import MAX_LABELLED_BARS, Bar, BarChart, Series
from polydomain_pages.figures.style import INDIGO, ORANGE
from polydomain_pages.text import gains, plain_names
from polydomain_pages.text.phrases import describe_domain

PRIMARY = Series("", INDIGO)
SECONDARY = Series("", "#b9b9c6")
_CLEAR_GAIN = Series("Clear gain", INDIGO)
_CLEAR_LOSS = Series("Clear loss", ORANGE)
_UNCLEAR_GAIN = Series("Gain, not certain", "#b7b5f0")
_UNCLEAR_LOSS = Series("Loss, not certain", "#f3cd94")


def build_score_chart(caption: str, bars: Sequence[Bar], metric: Metric, unit: str) -> BarChart:
    """Return a chart of scores. Beyond ``MAX_LABELLED_BARS``, the last ``SECONDARY`` bars are omitted."""
    shown_bars = list(bars)
    secondary_bars = [bar for bar in bars if bar.series == SECONDARY]
    while len(shown_bars) > MAX_LABELLED_BARS:
        shown_bars.remove(secondary_bars.pop())
    if len(shown_bars) < len(bars):
        caption += f" ({len(shown_bars)} of {len(bars)} shown)"
    return BarChart(caption, plain_names.format_metric_title(metric, unit), shown_bars, metric.is_percentage)


def _classify_gain(gain: Difference) -> Series:
    if gain.mean < 0:
        return _CLEAR_LOSS if gain.is_significant else _UNCLEAR_LOSS
    return _CLEAR_GAIN if gain.is_significant else _UNCLEAR_GAIN


def build_domain_gain_chart(model_gain: ModelGain) -> BarChart:
    """Return a chart of each domain's gain, the largest first."""
    result = model_gain.result
    scale = 100 if result.metric.is_percentage else 1
    bars = [
        Bar(
            describe_domain(domain, result.data_config.factors),
            scale * gain.mean,
            _classify_gain(gain),
            scale * gain.margin,
        )
        for domain, gain in model_gain.by_domain.items()
    ]
    unit = gains.format_gain_unit(result.metric, result.data_config.unit)
    return BarChart(
        f"The gain of each of the {len(bars):,} groups over {model_gain.reference_phrase}",
        f"Gain in {unit or plain_names.describe_metric(result.metric)}",
        bars,
    )


def select_extremes(chart: BarChart, caption_template: str) -> BarChart:
    """Return the first and last bars of a sorted ``chart``. ``caption_template`` has a field for their count."""
    count = MAX_LABELLED_BARS // 2 - 1
    return replace(chart, caption=caption_template.format(count), bars=[*chart.bars[:count], *chart.bars[-count:]])

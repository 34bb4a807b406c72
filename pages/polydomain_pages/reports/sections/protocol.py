"""The section on the data, the test procedure and the caveats, for non-specialist readers."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from polydomain.errors import format_list
from polydomain.evaluation.confidence_intervals import CONFIDENCE
from polydomain_pages.analyses.recommendation import TIE_TOLERANCE
from polydomain_pages.reports.content import ReportContext, Section
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.text import phrases, protocols

_MAX_LISTED_COLUMNS = 100
_MAX_SLIDE_COLUMNS = 10


def _build_column_table(data_config: DataConfig, max_columns: int) -> pd.DataFrame:
    """Return a table of the target, the factors, and the columns that are used and not used as features."""
    features = [name for name in data_config.task.frame.columns if name not in data_config.factors]
    if user_data := data_config.user_data:
        source_columns = list(user_data.source.table.columns)
        targets = user_data.roles.targets
        used_sources = [
            column.source for column in user_data.prepared.derivation.columns if column.name in data_config.task.frame
        ]
    else:
        source_columns = list(data_config.dataset.load().columns)
        targets, used_sources = (data_config.target,), []
    used_columns = {*targets, *data_config.task.frame.columns, *used_sources}
    excluded = dict.fromkeys([*(name for name in source_columns if name not in used_columns), *data_config.drop])
    has_pixels = data_config.dataset.image_shape is not None
    rows = {
        "Predicted": format_list(targets, max_columns),
        "Defines the groups": format_list(data_config.factors, max_columns),
        "Used as inputs": format_list(features, 3 if has_pixels else max_columns) or "none",
        "Not used as inputs": format_list(excluded, max_columns) or "none",
    }
    if attributes := data_config.task.attribute_encoder:
        rows["Describes the groups"] = format_list(attributes.blocks, max_columns)
    return pd.DataFrame(rows.items(), columns=["Role", "Columns"])


def build_sections(context: ReportContext, job_results: Mapping[Any, Any]) -> list[Section]:
    """Return the section, with a table of the columns that were used and excluded."""
    result = context.recommendation.result
    data_config = result.data_config
    task = data_config.task
    first_fit = result.fit_results[result.primary_method][0]
    summary = [
        f"{len(task.y):,} rows were used to predict {data_config.target} in "
        f"{phrases.format_count(len(task.domains[1]), 'group')}, one for each "
        f"{phrases.format_domain_kind(data_config)}.",
        f"Each approach learned from about {first_fit.train_row_count:,} rows and was tested on "
        f"{first_fit.test_row_count:,} others, {protocols.describe_split_strategy(data_config)}. Scores are averages "
        f"over {phrases.format_count(result.comparison.repeats, 'such test')}, and every group counts equally.",
        "The scores hold for new rows like these. If rows are related, or conditions drift, a random split flatters "
        "every approach."
        if data_config.split == "rows"
        else "",
    ]
    rule_text = (
        f"A difference is clear when its {CONFIDENCE:.0%} interval leaves out zero. The recommendation is the simplest "
        f"approach that no other clearly beats and whose error is within {TIE_TOLERANCE:.0%} of the lowest. Picking "
        "one of several by its test score flatters that score, so the intervals above are widened for the number of "
        "approaches."
    )
    section = Section(
        "How this was tested",
        [
            *summary,
            rule_text,
            data_config.dataset.description if context.scenario.notes and not data_config.user_data else "",
            *data_config.caveats,
        ],
        tables={"The columns": _build_column_table(data_config, _MAX_LISTED_COLUMNS)},
    )
    return [section.with_slide(_build_column_table(data_config, _MAX_SLIDE_COLUMNS), summary)]

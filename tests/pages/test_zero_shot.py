"""With many domains, every interface holds out the same folds and reports the same scores."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

from polydomain import Recipe
from polydomain.domains import label
from polydomain_datasets.own import suggest
from polydomain_pages import ENTRY
from polydomain_pages.analyses import job_plans, zero_shot
from polydomain_pages.cli.main import main
from polydomain_pages.dashboard.session.state import Session
from polydomain_pages.execution.background import BackgroundRun
from polydomain_pages.experiments.multi_domain import MethodComparisonPart
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.scenario.scenario import Scenario
from polydomain_pages.scenario.user_data import DataSource, UserData
from support.reports import run_report

SEED = 3
HOLDOUT_TEXT = "The 48 domains were divided at random into 5 folds, balanced over the levels of each factor"


def make_sales():
    """Return 12 rows in each of 12 stores x 4 seasons, with additive slopes and noise of standard deviation 1."""
    rng = np.random.default_rng(0)
    store, season = np.divmod(np.repeat(np.arange(48), 12), 4)
    price = rng.normal(size=len(store))
    slopes = rng.normal(0, 3, 12)[store] + np.array([-4, -1, 1, 4])[season]
    return pd.DataFrame(
        {
            "store": np.array(list("ABCDEFGHIJKL"))[store],
            "season": np.array(["spring", "summer", "autumn", "winter"])[season],
            "price": price,
            "sales": slopes * price + rng.normal(size=len(store)),
        }
    )


def build_scenario(table, path):
    table.to_csv(path, index=False)
    source = DataSource(str(path), path.name)
    data_config = DataConfig.from_user_data(UserData(source, suggest(source.table, ["sales"], ["store", "season"])))
    return Scenario(data_config, 0.5, SEED, Recipe("learned"), method_keys=("sdl",), repeats=2)


@cache
def compute_cached_result(job):
    return job.compute_result()


def compute_results(jobs):
    return {job: compute_cached_result(job) for job in jobs}


@pytest.fixture(scope="module")
def scenario(tmp_path_factory):
    return build_scenario(make_sales(), tmp_path_factory.mktemp("zero_shot") / "sales.csv")


def render_page_text(scenario, monkeypatch):
    def run_synchronously(run):
        run.results |= compute_results(run.jobs)
        return run

    monkeypatch.setattr(BackgroundRun, "start_jobs", run_synchronously)
    app = AppTest.from_file(str(ENTRY.parent / "views" / "zero_shot.py"), default_timeout=120)
    app.session_state["session"] = Session(replace(scenario, held_out=()))
    app.run()
    assert not app.exception
    return " ".join(element.proto.body for element in app.get("html"))


def test_command_report_slides_page_and_experiment_agree(scenario, capsys, monkeypatch):
    options = f"--target sales --factors store season --methods learned --seed {SEED} --jobs 1 --json"
    main(["zero-shot", scenario.data_config.source.path, *options.split()])
    output = json.loads(capsys.readouterr().out)
    learned, direct = output["results"]
    assert list(learned["per_domain"]) == list(map(label, scenario.data_config.task.domains[1]))
    assert learned["mean"] < 1.5 < 3 < direct["mean"]
    headline, holdout_text, _, _ = output["findings"]  # a note on undetermined domains would be a fifth
    assert holdout_text.startswith(HOLDOUT_TEXT)
    headline = headline.replace("Learned", job_plans.ZERO_SHOT_NAME)

    report, job_results = run_report(replace(scenario, repeats=2))
    table = report.build_tables(job_results)["zero-shot"].set_index("Domain")
    assert table[job_plans.ZERO_SHOT_NAME].to_dict() == pytest.approx(learned["per_domain"])
    assert table[job_plans.DIRECT_NAME].to_dict() == pytest.approx(direct["per_domain"])
    sections = {section.title: section for section in report.build_sections(job_results)}
    assert scenario.data_config.metric.format_value(learned["mean"]) in sections["New groups"].slides[0].headline
    assert any(f"{headline} {holdout_text}" in text for text in sections["Appendix"].footnotes)

    page_text = render_page_text(scenario, monkeypatch)
    assert headline in page_text
    assert HOLDOUT_TEXT in page_text

    base_job = zero_shot.build_plan(scenario)[job_plans.ZERO_SHOT_NAME][0].with_held_out()
    part = MethodComparisonPart("", base_job, {"Learned": scenario.recipe}, repeats=1, zero_shot=True)
    part_result = part.summarise_results(compute_results(part.jobs))
    assert part_result.table["Learned"][0].startswith(scenario.data_config.metric.format_value(learned["mean"]))
    assert holdout_text in part_result.claims


def test_model_is_independent_of_all_rows_in_its_holdout_fold(scenario, tmp_path):
    job = zero_shot.build_plan(scenario)[job_plans.ZERO_SHOT_NAME][0]
    table = make_sales()
    held_out_mask = pd.MultiIndex.from_frame(table[["store", "season"]]).isin(job.held_out)
    table.loc[held_out_mask, ["price", "sales"]] += 5
    shifted_job = zero_shot.build_plan(build_scenario(table, tmp_path / "shifted.csv"))[job_plans.ZERO_SHOT_NAME][0]
    outcome, shifted_outcome = job.compute_outcome(), shifted_job.compute_outcome()
    assert shifted_outcome.score.mean > 2 * outcome.score.mean
    test = outcome.trial.test
    scores = [
        result.model.compute_scores(result.trial.training.features.encode(test.frame), *test.domains)
        for result in (outcome, shifted_outcome)
    ]
    np.testing.assert_array_equal(*scores)


def test_each_repeat_holds_out_every_domain_once_in_its_own_folds(scenario):
    base_job = zero_shot.build_plan(scenario)[job_plans.ZERO_SHOT_NAME][0]
    plan = job_plans.build_zero_shot_plan(base_job, {"Learned": scenario.recipe}, repeats=2)
    folds = [job.held_out for job in plan["Learned"]]
    assert folds == [job.held_out for job in plan[job_plans.DIRECT_NAME]]
    assert len(set(folds)) == 10
    for split_folds in (folds[:5], folds[5:]):
        assert sorted(domain for fold in split_folds for domain in fold) == sorted(scenario.data_config.task.domains[1])

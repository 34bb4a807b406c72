"""Verdicts, effects and descriptions are true of the data and the model that they describe."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

from polydomain import Matrix, Recipe
from polydomain.inspection import compute_weight_structure
from polydomain.models.coupling import Coupling
from polydomain_datasets.own import suggest
from polydomain_pages import ENTRY
from polydomain_pages.analyses import zero_shot
from polydomain_pages.analyses.adaptation.jobs import AdaptationComparison
from polydomain_pages.analyses.adaptation.results import AdaptationRanking
from polydomain_pages.analyses.comparison import Comparison, ComparisonResult
from polydomain_pages.analyses.effects import EffectsJob
from polydomain_pages.cli.main import main
from polydomain_pages.dashboard.session.state import Session
from polydomain_pages.execution.fit_job import FitJob
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.scenario.file_format import serialise_scenario
from polydomain_pages.scenario.page_options.adaptation import AdaptationOptions
from polydomain_pages.scenario.scenario import USER_MODEL_NAME, Scenario
from polydomain_pages.scenario.user_data import DataSource, UserData
from polydomain_pages.text import methods
from support.reports import run_report
from support.user_actions import get_page_text

POSITIVE_RATES = {"a": 0.03, "b": 0.09}
COLUMN_OPTIONS = ["--target", "y", "--factors", "site", "--repeats", "3", "--jobs", "1"]


def make_scenario(table, directory, factors=("site",)):
    table.to_csv(path := directory / "table.csv", index=False)
    source = DataSource(str(path), path.name)
    data_config = DataConfig.from_user_data(UserData(source, suggest(source.table, ["y"], list(factors))))
    return Scenario(data_config, 0.5, method_keys=("sdl", "aggregation"), repeats=3, primary_method=USER_MODEL_NAME)


def run_jobs(jobs):
    return {job: job.compute_result() for job in jobs}


@pytest.fixture(scope="module")
def rare_scenario(tmp_path_factory):
    """6% positives, whose rate depends on the site and not on the feature."""
    y = np.concat([np.where(np.arange(600) < 600 * rate, "yes", "no") for rate in POSITIVE_RATES.values()])
    x = np.random.default_rng(0).normal(size=1200).round(4)
    table = pd.DataFrame({"site": np.repeat(list(POSITIVE_RATES), 600), "x": x, "y": y})
    return make_scenario(table, tmp_path_factory.mktemp("rare"))


@pytest.fixture(scope="module")
def linear_scenario(tmp_path_factory):
    """Four sites with a common slope plus one of their own."""
    rng = np.random.default_rng(0)
    site_codes, x = np.arange(400) % 4, rng.normal(size=400).round(4)
    y = (2 + site_codes) * x + rng.normal(size=400)
    table = pd.DataFrame({"site": np.array(list("abcd"))[site_codes], "x": x, "y": y.round(4)})
    return make_scenario(table, tmp_path_factory.mktemp("linear"))


@pytest.mark.parametrize(
    ("options", "metric", "expected_score"),
    [([], "brier", (0.03 * 0.97 + 0.09 * 0.91) / 2), (["--metric", "error"], "error", 0.06)],
)
def test_compare_reports_trivial_baseline_for_rare_class(rare_scenario, capsys, options, metric, expected_score):
    path = rare_scenario.data_config.source.path
    main(["compare", path, *COLUMN_OPTIONS, "--methods", "sdl", "aggregation", "feda", "--json", *options])
    output = json.loads(capsys.readouterr().out)
    assert output["metric"] == metric
    assert [entry["method"] for entry in output["results"]] == ["sdl", "aggregation", "feda"]
    assert output["trivial"]["mean"] == pytest.approx(expected_score, abs=1e-3)
    assert output["findings"][0].startswith("FEDA does not clearly beat a guess from each domain's class frequencies.")


def test_zero_shot_command_reports_trivial_baseline_for_rare_class(rare_scenario, capsys):
    main(["zero-shot", rare_scenario.data_config.source.path, *COLUMN_OPTIONS, "--methods", "feda", "--json"])
    output = json.loads(capsys.readouterr().out)
    assert output["metric"] == "brier"
    # Each site is predicted by the other site's rate, which adds the squared difference of the rates.
    assert output["trivial"]["mean"] == pytest.approx((0.03 * 0.97 + 0.09 * 0.91) / 2 + 0.06**2, abs=1e-3)
    assert "(Brier score)" in output["findings"][1]


def test_zero_shot_gain_in_auc_is_positive_where_auc_is_higher(tmp_path):
    rng = np.random.default_rng(0)
    site_codes, era_codes, x = np.arange(1200) % 2, np.arange(1200) // 400, rng.normal(size=1200).round(4)
    y = np.where((2 * site_codes - 1) * x > 1.3, "yes", "no")  # the sites have opposite slopes
    table = pd.DataFrame({"site": np.array(list("ab"))[site_codes], "era": np.array(list("pqr"))[era_codes]})
    scenario = make_scenario(table.assign(x=x, y=y), tmp_path, ["site", "era"])
    plan = zero_shot.build_plan(replace(scenario, data_config=replace(scenario.data_config, loss="squared")))
    result = zero_shot.ZeroShotResult(plan, "Zero-shot", run_jobs(job for jobs in plan.values() for job in jobs))
    assert result.means["Zero-shot"] > 0.9 > result.means["Class frequencies"] == 0.5
    assert result.headline.endswith("for Direct. It beats Direct in all 6 domains.")


@pytest.mark.parametrize("view", ["explore", "methods"])
def test_single_fit_pages_show_proper_score_and_trivial_baseline_for_rare_class(rare_scenario, view):
    app = AppTest.from_file(str(ENTRY.parent / "views" / f"{view}.py"), default_timeout=120)
    app.session_state["session"] = Session(
        replace(rare_scenario, recipe=Recipe("aggregation"), hidden_controls=("pages",))
    )
    text = get_page_text(app.run())
    assert re.search(r"scores 0\.05\d\d \(Brier score\)", text)
    assert "class frequencies does at least as well: 0.0555." in text  # Aggregation ignores the sites' rates


def test_first_slide_recommends_trivial_baseline_if_features_are_noise(rare_scenario):
    report, job_results = run_report(rare_scenario)
    slide = report.build_slides(job_results)[0]
    assert slide.headline == "Use the class frequencies per site: no model is clearly better."
    assert "Brier score" in slide.body.axis_title
    assert "The class frequencies per site" in slide.body.labels


def test_compare_and_fit_commands_follow_recommendation(linear_scenario, tmp_path, capsys):
    path = linear_scenario.data_config.source.path
    command = ["compare", path, *COLUMN_OPTIONS, "--methods", "sdl", "aggregation", "learned"]
    main([*command, "--json"])
    output = json.loads(capsys.readouterr().out)
    recommendation, (sdl, aggregation, _) = output["recommendation"], output["results"]
    assert (recommendation["method"], recommendation["reference"], output["subject"]) == (
        "sdl",
        "aggregation",
        "learned",
    )
    assert recommendation["gain"] == pytest.approx(aggregation["mean"] - sdl["mean"])
    main(command)
    assert capsys.readouterr().out.startswith("Use one model per site: ")
    (tmp_path / "scenario.json").write_bytes(serialise_scenario(replace(linear_scenario, primary_method="")))
    main(["fit", path, "--scenario", str(tmp_path / "scenario.json"), "--out", str(tmp_path / "model")])
    assert "Fitted SDL" in capsys.readouterr().out


def test_report_command_applies_and_validates_metric(linear_scenario, tmp_path, capsys):
    command = ["report", linear_scenario.data_config.source.path, *COLUMN_OPTIONS, "--methods", "feda"]
    main([*command, "--metric", "mae", "--out", str(tmp_path / "report.html")])
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "MAE over 3 splits" in html
    assert "<td>Domain mean</td>" in html
    with pytest.raises(SystemExit):
        main([*command, "--metric", "auc", "--out", str(tmp_path / "report.html")])
    assert "Unknown metric 'auc'" in capsys.readouterr().err


@pytest.mark.parametrize("loss", ["log", "hinge"])
def test_class_effects_are_mean_probabilities(rare_scenario, loss):
    scenario = replace(rare_scenario, data_config=replace(rare_scenario.data_config, loss=loss))
    effects = EffectsJob.from_recipe(scenario.data_config, scenario.recipe, scenario.seed).compute_result()
    assert effects.get_factor_estimates(effects.main_output)["site"].table["effect"].to_dict() == pytest.approx(
        POSITIVE_RATES, abs=0.01
    )


@pytest.mark.parametrize(
    ("recipe", "expected"),
    [
        (Recipe("parametrised", "one-hot", rank="full"), Coupling.NONE),
        (Recipe("learned", "one-hot"), Coupling.NONE),
        (Recipe("rmtl", sharing=0), Coupling.NONE),
        (Recipe("feda", Matrix.of("pqrs", [(site,) for site in "abcd"], 1 - 2 * np.eye(4))), Coupling.NONE),
        (Recipe("mtfl"), Coupling.PARTIAL),
        (Recipe("feda"), Coupling.PARTIAL),
        (Recipe("feda", "constant"), Coupling.FULL),
        (Recipe("dummies"), None),
    ],
)
def test_coupling_follows_fitted_model(linear_scenario, recipe, expected):
    assert FitJob.from_scenario(linear_scenario, recipe).compute_result().coupling is expected


@pytest.mark.parametrize(
    ("recipe", "expected_start"),
    [
        (Recipe("feda", "one-hot", penalty=1.0), "Your model shares nothing between domains. It clearly"),
        (Recipe("feda", "constant"), "Your model is one model for all domains. It clearly loses to SDL"),
        (Recipe("dummies"), "Your model clearly loses to SDL"),
        (Recipe("feda", penalty=3.0), "Sharing this way hurts"),
    ],
)
def test_verdict_credits_sharing_only_to_partial_coupling(linear_scenario, recipe, expected_start):
    comparison = Comparison.from_scenario(replace(linear_scenario, recipe=recipe))
    result = ComparisonResult(comparison, run_jobs(comparison.jobs))
    assert result.verdict.startswith(expected_start)


def describe_model(scenario, recipe):
    model = FitJob.from_scenario(scenario, recipe).train_model()
    structure_text = methods.format_fitted_structure(model, compute_weight_structure(model), recipe)
    return f"{methods.format_description(recipe)} {structure_text}", methods.format_equation(model, recipe.plain)


def test_method_text_and_equation_follow_edited_z(linear_scenario):
    text, _ = describe_model(linear_scenario, Recipe("sdl", "one-hot+constant"))
    assert "This is FEDA" in text
    assert "nothing shared" not in text
    assert "1-s" in describe_model(linear_scenario, Recipe("rmtl", sharing=0.5))[1]
    assert "1-s" not in describe_model(linear_scenario, Recipe("rmtl", "one-hot", sharing=0.5))[1]


@pytest.mark.parametrize("method", ["feda", "mtfl", "learned"])
def test_plain_recipe_is_described_without_penalty(linear_scenario, method):
    recipe = Recipe(method, plain=True)
    text, equation = describe_model(linear_scenario, recipe)
    assert "no penalty" in text
    assert recipe.method_spec.summary not in text
    assert r"\lambda" not in equation


@pytest.mark.parametrize(("test_row_count", "has_warning"), [(10, True), (40, False)])
def test_adaptation_verdict_warns_of_few_test_rows(tmp_path, test_row_count, has_warning):
    class_codes = np.arange(100 + 6 + test_row_count) % 2
    x = class_codes + np.random.default_rng(0).normal(size=len(class_codes))
    sites = np.where(np.arange(len(x)) < 100, "a", "b")
    table = pd.DataFrame({"site": sites, "x": x.round(4), "y": np.array(["no", "yes"])[class_codes]})
    options = AdaptationOptions(source="a", target="b", methods=("naive",))
    comparison = AdaptationComparison(make_scenario(table, tmp_path).data_config, options, 0, 2)
    ranking = AdaptationRanking(comparison, run_jobs(comparison.jobs))
    assert ranking.verdict.startswith("Too few test rows (10)") == has_warning
    assert any("by 10 points" in note for note in ranking.notes) == has_warning

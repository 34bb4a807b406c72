"""Curves, intervals, effects and updates on the command line, the pages and the report. The data is simulated."""

import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

from polydomain import Recipe, load_model
from polydomain_datasets.own import suggest
from polydomain_pages import ENTRY
from polydomain_pages.analyses.curves import compute_domain_curves, list_curved_features
from polydomain_pages.analyses.effects import EffectsJob
from polydomain_pages.cli.main import main
from polydomain_pages.execution.background import BackgroundRun
from polydomain_pages.figures.curves import MAX_HIGHLIGHTED, plot_domain_curves
from polydomain_pages.scenario import file_format
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.scenario.scenario import Scenario
from polydomain_pages.scenario.user_data import DataSource, UserData
from polydomain_pages.text.effects import format_flags
from support.user_actions import find_widget, get_page_text

OFFSETS = {"a": -9, "b": -6, "c": -3, "d": 0, "e": 0, "f": 3, "g": 6, "h": 9}
COLUMN_OPTIONS = ["--target", "sales", "--factors", "store"]


def make_sales(offsets=OFFSETS, rows_per_store=60, seed=0):
    """Sales are the store's offset + 3 heat^2 - 2 price, with noise of standard deviation 1."""
    rng = np.random.default_rng(seed)
    store = np.repeat(list(offsets), rows_per_store)
    heat, price = rng.uniform(-2, 2, (2, len(store))).round(3)
    sales = np.repeat(list(offsets.values()), rows_per_store) + 3 * heat**2 - 2 * price + rng.normal(size=len(store))
    return pd.DataFrame({"store": store, "heat": heat, "price": price, "sales": sales.round(3)})


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sales")
    make_sales().to_csv(directory / "sales.csv", index=False)
    make_sales(OFFSETS | {"new": 12}, seed=1).to_csv(directory / "later.csv", index=False)
    main(["fit", str(directory / "sales.csv"), *COLUMN_OPTIONS, "--out", str(directory / "model")])
    return directory


@pytest.fixture
def run_command(directory, capsys, monkeypatch):
    monkeypatch.chdir(directory)

    def run(command, *arguments):
        capsys.readouterr()
        main([*command.split(), *map(str, arguments)])
        return capsys.readouterr()

    return run


@pytest.fixture(scope="module")
def data_config(directory):
    source = DataSource(str(directory / "sales.csv"), "sales.csv")
    return DataConfig.from_user_data(UserData(source, suggest(source.table, ["sales"], ["store"])))


def read_csv(output):
    return pd.read_csv(io.StringIO(output.out))


def test_curves_default_to_on_for_files_only(run_command, tmp_path):
    assert list_curved_features(load_model("model").model_) == ["heat"]
    run_command("fit sales.csv --no-curves", *COLUMN_OPTIONS, "--out", tmp_path / "straight")
    assert not list_curved_features(load_model(tmp_path / "straight").model_)
    assert not DataConfig.from_catalogue("bike").task.curves


@pytest.mark.parametrize("curves", [True, False])
def test_curves_survive_scenario_file_and_role_change(data_config, curves):
    data_config = replace(data_config, curves=curves)
    saved = file_format.deserialise_scenario(file_format.serialise_scenario(Scenario(data_config, 0.5)))
    assert ("feature-curves" in saved.query) == curves
    assert saved.restore_scenario(data_config.source)[0].data_config.task.curves == curves
    assert data_config.with_roles(data_config.source, data_config.user_data.roles).curves == curves


@pytest.mark.parametrize(("method", "has_intervals"), [("learned", True), ("sdl", False)])
def test_curves_and_level_means_match_ground_truth(data_config, method, has_intervals):
    effects = EffectsJob.from_recipe(data_config, Recipe(method), 0).compute_result()
    estimates = effects.get_factor_estimates(effects.main_output)["store"]
    np.testing.assert_allclose(estimates.table["effect"] - estimates.reference, list(OFFSETS.values()), atol=0.6)
    assert estimates.significant_mask.sum() >= 6 if has_intervals else not estimates.has_intervals
    (curves,) = compute_domain_curves(data_config, effects.model, "heat").values()
    expected = np.add.outer(list(OFFSETS.values()), 3 * curves.values**2)
    assert np.abs(curves.predictions - expected).mean() < 0.5
    figure = plot_domain_curves(curves, curves.select_typical_domains(MAX_HIGHLIGHTED))
    assert [trace.name for trace in figure.data if trace.name][:2] == ["5 more", "h"]
    assert sum(trace.fill == "toself" for trace in figure.data) == 3 * has_intervals
    assert list(effects.build_weight_table()) == ["Domain", "Output", "heat (overall slope)", "price", "intercept"]


def test_predict_level_adds_bounds_that_cover(run_command):
    output = run_command("predict model later.csv --level 0.9")
    table = read_csv(output)
    pd.testing.assert_frame_equal(table.iloc[:, :-2], read_csv(run_command("predict model later.csv")))
    is_new = table["store"] == "new"
    assert table["sales"].between(table["lower sales"], table["upper sales"])[~is_new].mean() == pytest.approx(
        0.9, abs=0.05
    )
    widths = table["upper sales"] - table["lower sales"]
    assert widths[is_new].min() > 3 * widths[~is_new].max()
    assert "no rows from new, so the intervals are wider" in output.err


def test_effects_command_recovers_ground_truth(run_command):
    document = json.loads(run_command("effects model --json --level 0.999").out)
    effects = {row["level"] or row["name"]: row for row in document["effects"]}
    for name, expected in (OFFSETS | {"price": -2}).items():
        assert effects[name]["lower"] < expected < effects[name]["upper"] < expected + 1
    assert "| 90% interval" in run_command("effects model").out


def test_model_without_posterior_says_why(run_command, tmp_path, capsys):
    run_command("fit sales.csv --method sdl", *COLUMN_OPTIONS, "--out", model_path := tmp_path / "sdl")
    assert "no interval, because only Learned" in run_command("effects", model_path).out
    for command, *options in (("predict", "--level", 0.9), ("update", "--in-place")):
        with pytest.raises(SystemExit):
            run_command(command, model_path, "later.csv", *options)
        assert "because only Learned" in capsys.readouterr().err


def test_flags_become_sentences():
    flags = {"shop": "nested in 'owner's'; contains 'till'", "owner's": "contains 'shop'"}
    assert [sentence.partition(",")[0] for sentence in format_flags(flags)] == [
        "Each “shop” belongs to one “owner's”",
        "Each “till” belongs to one “shop”",
    ]
    assert len(format_flags({"a": "confounded with 'b'", "b": "confounded with 'a'"})) == 1


def test_zero_shot_command_measures_coverage(run_command):
    output = run_command("zero-shot sales.csv --methods learned sdl --no-curves --jobs 1 --json", *COLUMN_OPTIONS)
    learned, sdl, *_ = json.loads(output.out)["results"]
    assert "intervals" not in sdl
    per_domain = learned["intervals"]["per_domain"]
    assert per_domain.keys() == OFFSETS.keys()
    assert per_domain["a"]["covered"] < per_domain["d"]["covered"]  # the most extreme store, and an average one
    assert 0.8 < learned["intervals"]["coverage"] < 1


def test_update_learns_new_domain_from_messy_file(run_command, tmp_path):
    rows = make_sales({"new": 12}, 6, seed=2).rename(columns={"sales": "Sales"})
    rows.loc[1, "Sales"] = np.nan
    rows.to_csv(tmp_path / "first.csv", index=False, sep=";", decimal=",")
    output = run_command("update model", tmp_path / "first.csv", "--out", tmp_path / "updated")
    assert "Added 5 rows and 1 new domain" in output.out
    assert "'sales' is blank in 1 of 6 rows (row 2)" in output.err
    table = read_csv(run_command("predict", tmp_path / "updated", "later.csv")).query("store == 'new'")
    assert (table["sales"] - table["predicted sales"]).abs().mean() < 1.5


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("store,heat,price,sales\nz,1,1,5\n", ["--out", "model"], "is an input"),
        ("store,heat,price\nz,1,1\n", ["--in-place"], "lacks the target 'sales'"),
        ("store,heat,price,sales\nz,1,1,\n", ["--in-place"], "has a value for 'sales'"),
        ("store,heat,sales\nz,1,5\n", ["--in-place"], "lacks columns"),
    ],
)
def test_failed_update_keeps_model(run_command, directory, tmp_path, capsys, content, options, message):
    original = (directory / "model").read_bytes()
    (tmp_path / "rows.csv").write_text(content)
    with pytest.raises(SystemExit):
        run_command("update model", tmp_path / "rows.csv", *options)
    assert message in capsys.readouterr().err
    assert (directory / "model").read_bytes() == original


def test_update_and_intervals_of_stacked_targets(run_command, tmp_path):
    def write_table(table, name):
        cost = 1e6 + 1e4 * table["sales"] + np.random.default_rng(0).normal(0, 5e4, len(table))
        table.assign(cost=cost.mask(table.index == 0)).to_csv(tmp_path / name, index=False)
        return tmp_path / name

    options = ["--target", "sales", "cost", "--factors", "store", "--keep", "sales", "cost", "--no-curves"]
    run_command("fit", write_table(make_sales(), "all.csv"), *options, "--out", model_path := tmp_path / "stacked")
    first_path = write_table(make_sales({"new": 12}, 20, seed=2), "first.csv")
    assert "Added 20 rows and 2 new domains" in run_command("update", model_path, first_path, "--in-place").out
    means = read_csv(run_command("predict", model_path, first_path, "--level", 0.9)).mean(numeric_only=True)
    for name in ("sales", "cost"):
        assert means[f"lower {name}"] < means[name] < means[f"upper {name}"]
        assert means[f"predicted {name}"] == pytest.approx(means[name], rel=0.1)


def test_update_and_intervals_of_two_classes(run_command, tmp_path, capsys):
    table = make_sales()
    table.assign(sales=np.where(table["sales"] > 4, "yes", "no")).to_csv(tmp_path / "all.csv", index=False)
    run_command(
        "fit", tmp_path / "all.csv", *COLUMN_OPTIONS, "--no-curves", "--out", model_path := tmp_path / "classes"
    )
    (rows_path := tmp_path / "first.csv").write_text("store,heat,price,sales\nz,0,1,Yes\nz,1,2,YES\nz,0,0,yes\n")
    before = read_csv(run_command("predict", model_path, rows_path, "--level", 0.9))
    assert before["chance of yes"].between(before["lower chance of yes"], before["upper chance of yes"]).all()
    run_command("update", model_path, rows_path, "--in-place")
    assert (read_csv(run_command("predict", model_path, rows_path))["chance of yes"] > before["chance of yes"]).all()
    rows_path.write_text("store,heat,price,sales\nz,0,1,maybe\n")
    with pytest.raises(SystemExit):
        run_command("update", model_path, rows_path, "--in-place")
    assert "holds 'maybe', but the model's classes are no, yes" in capsys.readouterr().err


def test_pages_render_curves_and_intervals(data_config, monkeypatch):
    def run_synchronously(run):
        run.results |= {job: job.compute_result() for job in run.jobs if len(run.jobs) == 1}
        return run

    monkeypatch.setattr(BackgroundRun, "start_jobs", run_synchronously)
    app = AppTest.from_file(str(ENTRY), default_timeout=120).run()
    app.session_state["session"].update_scenario(lambda _: Scenario(data_config, 0.5, primary_method="Learned"))
    expected_texts = {
        "effects": "along heat, with 90% bands",
        "predict": "The 90% interval is",
        "zero_shot": "these predictions and intervals are Learned",
        "methods": "has a curve for heat",
        "network": "pd-headline",
        "activity": "predicted sales along heat",
        "explore": "along heat. There is no interval, because only Learned",
    }
    for view, expected_text in expected_texts.items():
        assert expected_text in get_page_text(app.switch_page(f"views/{view}.py").run())
    assert "along heat" not in get_page_text(find_widget(app, "curves").set_value(False).run())


def test_feature_and_attribute_effects_are_for_the_labelled_step(data_config, tmp_path):
    areas = {store: 100 + 10 * offset for store, offset in OFFSETS.items()}
    pd.Series(areas, name="area").rename_axis("store").to_csv(tmp_path / "stores.csv")
    data_config = data_config.with_attribute_source(DataSource(str(tmp_path / "stores.csv"), "stores.csv"))
    effects = EffectsJob.from_recipe(data_config, Recipe(), 0).compute_result()
    actual = effects.get_feature_estimates(effects.main_output).table["effect"].to_dict()
    assert actual == pytest.approx({"area +56": 5.6, "price +1.1": -2.2, "heat +1.2 (curved)": 0}, abs=0.3)

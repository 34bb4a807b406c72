"""Exported reports, scripts, models, links and scenario files reproduce the results, and escape a user's names."""

import io
import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import openpyxl
import pandas as pd
import pptx
import pytest

from polydomain import InputError, Matrix, Recipe, load_model
from polydomain_datasets.own import suggest, to_csv
from polydomain_pages.analyses.file_scoring import score_file
from polydomain_pages.analyses.final_model import FinalModelJob
from polydomain_pages.cli.main import main
from polydomain_pages.execution.fit_job import FitJob
from polydomain_pages.figures.bar_chart import Bar, BarChart, Series, plot_bar_chart
from polydomain_pages.reports import script
from polydomain_pages.reports.content import Slide
from polydomain_pages.reports.deck import render_deck
from polydomain_pages.scenario import file_format, query_string
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.scenario.scenario import Pin, Scenario
from polydomain_pages.scenario.user_data import DataSource, UserData
from support.reports import run_report

FIXTURES = Path(__file__).parent.parent / "fixtures" / "scenarios"
SHOP = "shop, <b>"
MARKUP = '</script><img src=x>"""'


def make_shops(seed=0, row_count=400):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            SHOP: rng.choice(["=1+1", "01", MARKUP], row_count),
            "day": rng.choice(["week", "weekend"], row_count),
            "**x**": rng.normal(size=row_count).round(4),
            "![](u)": rng.choice(["a", "b"], row_count),
        }
    )
    sales = table["**x**"] * (1 + (table["day"] == "week")) + 10 * (table[SHOP] == "01") + rng.normal(size=row_count)
    return table.assign(**{"$a$": sales.round(5)})


def write_source(table, path, **csv_options):
    table.to_csv(path, index=False, **csv_options)
    return DataSource(str(path), path.name)


@pytest.fixture(scope="module")
def scenario(tmp_path_factory):
    source = write_source(make_shops(), tmp_path_factory.mktemp("own") / "shops.csv")
    data_config = DataConfig.from_user_data(UserData(source, suggest(source.table, ["$a$"], [SHOP, "day"])))
    base = Scenario(data_config, 0.4, seed=3, method_keys=("learned",), repeats=3, title=MARKUP, notes=MARKUP)
    Z = Matrix.of([MARKUP, *base.z.rows[1:]], base.z.domains, base.z.values * 0.5)
    return replace(base, pins=(Pin(MARKUP, Recipe("feda", Z)),), held_out=data_config.task.grid[:1])


@pytest.fixture(scope="module")
def report_and_results(scenario):
    return run_report(scenario)


@pytest.fixture
def report(report_and_results):
    return report_and_results[0]


@pytest.fixture
def job_results(report_and_results):
    return report_and_results[1]


def test_report_escapes_names_and_contains_no_rows(report, job_results):
    html = report.render_html(job_results).decode()
    tags, texts = [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.append(tag)
    parser.handle_data = texts.append
    parser.feed(html)
    assert not {"img", "b", "a", "link"} & set(tags)
    assert texts.count(MARKUP) == 3  # the title twice, and the notes
    body = html[html.index("<body>") :]
    assert not [value for value in make_shops()["$a$"] if len(str(value)) > 6 and re.search(rf"\b{abs(value)}\b", body)]
    assert re.findall("<h2>([A-Za-z ]+)", body) == [
        "Recommendation",
        "Who gains and who loses",
        "Scenario ",
        "The effect of shop",
        "The effect of the inputs",
        "New groups",
        "How this was tested",
        "Appendix",
    ]


def test_technical_names_appear_only_in_appendix(report, job_results):
    *sections, appendix = report.build_sections(job_results)
    jargon = re.compile(r"SDL|Aggregation|Learned|Direct|Your model|RMSE|\bZ\b|(?i:zero-shot|domain|knob|rival)")
    for section in sections:
        assert not jargon.findall(repr([section.title, section.findings, section.footnotes, section.slides]))
    assert {"SDL", "Aggregation", "Learned"} < set(appendix.tables["The methods"]["Technical name"])


def test_report_lists_used_and_excluded_columns(scenario):
    data_config = replace(scenario.data_config, drop=("![](u)",))
    report, job_results = run_report(Scenario(data_config, 0.4, method_keys=(), repeats=2))
    roles = dict(report.build_sections(job_results)[-2].tables["The columns"].to_numpy())
    assert (roles["Used as inputs"], roles["Not used as inputs"]) == ("**x**", "![](u)")


def test_deck_has_slides_with_native_charts_and_tables(report, job_results):
    _, *pages = pptx.Presentation(io.BytesIO(report.render_deck(job_results))).slides
    for page, slide in zip(pages, report.build_slides(job_results), strict=True):
        assert page.shapes.title.text == slide.headline
        (frame,) = [shape for shape in page.shapes if not shape.has_text_frame]
        if isinstance(slide.body, BarChart):
            (plot,) = frame.chart.plots
            assert list(plot.categories) == slide.body.labels
            values = np.array([series.values for series in plot.series], dtype=float)
            np.testing.assert_allclose(np.nansum(values, axis=0), [bar.value for bar in slide.body.bars])
        else:
            assert [[cell.text for cell in row.cells] for row in frame.table.rows][1:] == slide.body.values.tolist()


def test_deck_workbook_stores_names_as_text_and_holds_margins():
    names = ["=1+1", "{=1+1}", "http://example.invalid", "007", "<r>&</r>", MARKUP]
    bars = [Bar(name, -index, Series("=A1", "#000000"), 0.5) for index, name in enumerate([*names, "a\x01b"])]
    deck = render_deck("a\x01b", "", [Slide("", "", [], BarChart("Caption", "Axis", bars))])
    (chart,) = [shape.chart for shape in pptx.Presentation(io.BytesIO(deck)).slides[1].shapes if shape.has_chart]
    sheet = openpyxl.load_workbook(io.BytesIO(chart.part.chart_workbook.xlsx_part.blob)).active
    cells = [sheet["B1"], *sheet["A"][1:]]
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in cells] == [
        (name, "s", None) for name in ["=A1", *names, "a b"]
    ]
    (margin_range,) = chart._chartSpace.xpath("//c:errBars/c:plus//c:f/text()")
    assert [cell.value for (cell,) in sheet[margin_range.removeprefix("Sheet1!").replace("$", "")]] == [0.5] * len(bars)


@pytest.mark.parametrize(("bar_count", "label_count"), [(12, 12), (13, 0)])
def test_slide_chart_labels_only_as_many_bars_as_fit(bar_count, label_count):
    figure = plot_bar_chart(BarChart("", "", [Bar(str(index), 1, Series("", "#000000")) for index in range(bar_count)]))
    assert len(figure.layout.yaxis.ticktext or ()) == label_count


def test_factor_effects_match_ground_truth(scenario):
    report, job_results = run_report(replace(scenario, primary_method="Learned"))
    effects = report.build_tables(job_results)["effects"].set_index("Level")["$a$"]
    assert effects["01"] - effects["=1+1"] == pytest.approx(10, abs=0.5)
    assert effects["week"] - effects["weekend"] == pytest.approx(0, abs=0.5)


def test_exported_cells_are_not_formulas(report, job_results):
    for table in report.build_tables(job_results).values():
        assert not re.search(rb'(^|[,\n])"?=', to_csv(table))


def test_script_and_model_file_reproduce_report(scenario, report, job_results, tmp_path):
    recommendation = report.context.recommendation
    comparison, model_name = recommendation.result.comparison, recommendation.model_in_use
    (tmp_path / "reproduce.py").write_text(script.render_script(comparison, model_name), encoding="utf-8")
    (tmp_path / "predictions.csv").write_text("existing content")
    command = [sys.executable, "reproduce.py", scenario.data_config.source.path]
    stdout = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    means = [float(line.split()[-2]) for line in stdout.splitlines()[1:]]
    expected = report.build_tables(job_results)["comparison"].set_index("Method")["Mean over domains"]
    np.testing.assert_allclose(means, expected[list(comparison.recipes)], atol=1e-6)
    table, warnings = score_file(
        load_model(FinalModelJob.from_comparison(comparison, model_name).compute_result()), scenario.data_config.source
    )
    assert not warnings
    np.testing.assert_allclose(table["predicted $a$"], pd.read_csv(tmp_path / "predictions-2.csv")["prediction"])
    assert (tmp_path / "predictions.csv").read_text() == "existing content"


def test_url_query_contains_no_uploaded_data(scenario):
    assert query_string.build_url_query(scenario) == {
        "v": "1",
        "data": "own",
        "upload": scenario.data_config.source.upload_id,
    }
    assert "shops" not in scenario.data_config.source.upload_id
    assert "never enters a link" in query_string.decode_scenario(query_string.build_url_query(scenario))[1][0]
    catalogue_query = query_string.build_url_query(scenario.with_data_config(DataConfig.from_catalogue("bike")))
    assert catalogue_query == query_string.build_url_query(
        replace(Scenario.create_initial(), train_fraction=0.4, seed=3, method_keys=("learned",), repeats=3)
    )


def test_scenario_accepts_same_table_in_another_csv_dialect(scenario, tmp_path):
    source = write_source(make_shops(), tmp_path / "other.csv", sep=";", decimal=",", encoding="utf-16")
    saved = file_format.deserialise_scenario(file_format.serialise_scenario(scenario))
    restored, problems = saved.restore_scenario(source)
    assert (replace(restored, data_config=scenario.data_config), problems) == (scenario, [])
    assert (
        FitJob.from_scenario(restored).compute_outcome().score == FitJob.from_scenario(scenario).compute_outcome().score
    )


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.assign(day=["weekend" if table["day"][0] == "week" else "week", *table["day"][1:]]),
        lambda table: table.rename(columns={"**x**": "$a$", "$a$": "**x**"}),
        lambda table: table[:-1],
    ],
)
def test_scenario_rejects_modified_table(scenario, tmp_path, change):
    with pytest.raises(InputError, match="is not the table"):
        file_format.deserialise_scenario(file_format.serialise_scenario(scenario)).restore_scenario(
            write_source(change(make_shops()), tmp_path / "shops.csv")
        )


def test_oversized_scenario_is_refused_for_its_size(scenario):
    with pytest.raises(InputError, match=r"It has 51\.0 MiB; the limit for a scenario file is 50 MiB"):
        file_format.deserialise_scenario(file_format.serialise_scenario(scenario).ljust(51 * 2**20))


@pytest.mark.parametrize("seed", range(60))
def test_corrupted_scenario_loads_or_raises_input_error(scenario, seed):
    rng = np.random.default_rng(seed)
    content = json.loads(file_format.serialise_scenario(scenario))
    parent = [content, content["fields"], content["table"], content["table"]["roles"]][seed % 4]
    parent[rng.choice(list(parent))] = [None, -1, [], {}, "x", ["x"], True][rng.integers(7)]
    corrupted = json.dumps(content).encode()
    try:
        restored, _ = file_format.deserialise_scenario(corrupted[: -1 if seed % 9 == 0 else None]).restore_scenario(
            scenario.data_config.source
        )
    except InputError:
        return
    assert restored.z.domains == restored.data_config.task.grid


def test_fit_predict_and_report_commands(tmp_path, capsys):
    make_shops().to_csv(data_path := tmp_path / "shops.csv", index=False)
    new_rows = make_shops(seed=1, row_count=50)
    new_rows = new_rows[new_rows[SHOP] == "01"]  # alone, this shop's name looks like a number
    new_rows.drop(columns="$a$").iloc[:, ::-1].to_csv(tmp_path / "new.csv", index=False, sep="\t")
    columns = ["--target", "$a$", "--factors", SHOP, "day"]
    model = str(tmp_path / "model.safetensors")
    main(["fit", str(data_path), *columns, "--out", model])
    main(["predict", model, str(tmp_path / "new.csv"), "--out", str(tmp_path / "out.csv")])
    predictions = pd.read_csv(tmp_path / "out.csv", dtype={SHOP: str})
    assert set(predictions[SHOP]) == {"01"}
    assert np.abs(predictions["predicted $a$"].to_numpy() - new_rows["$a$"]).mean() < 1.2
    options = ["--methods", "feda", "--repeats", "2", "--title", "Shops", "--out", str(tmp_path / "report.html")]
    main(["report", str(data_path), *columns, *options])
    assert "<h1>Shops</h1>" in (tmp_path / "report.html").read_text(encoding="utf-8")
    main(["report", str(data_path), *columns, *options[:-1], str(tmp_path / "slides.pptx")])
    cover, first_slide, *_ = pptx.Presentation(tmp_path / "slides.pptx").slides
    assert cover.shapes.title.text == "Shops"
    assert first_slide.shapes.title.text in capsys.readouterr().out.splitlines()
    with pytest.raises(SystemExit):
        main(["predict", model, str(data_path), "--out", str(data_path)])
    assert "would be lost" in capsys.readouterr().err


def test_modified_file_invalidates_cache(tmp_path, capsys):
    means = []
    for seed in (0, 1):
        make_shops(seed).to_csv(path := tmp_path / "shops.csv", index=False)
        os.utime(path, ns=(seed, seed))
        main(["compare", str(path), "--target", "$a$", "--factors", "day", "--methods", "sdl", "--json"])
        means.append(json.loads(capsys.readouterr().out)["results"][0]["mean"])
    assert means[0] != means[1]


def test_ambiguous_dates_error_suggests_option(tmp_path, capsys):
    make_shops().assign(when=["01/02/2024", "03/04/2024"] * 200).to_csv(path := tmp_path / "shops.csv", index=False)
    with pytest.raises(SystemExit):
        main(["compare", str(path)])
    assert "--dates day-first" in capsys.readouterr().err


def test_version_1_link_is_fully_restored():
    query = dict(parse_qsl(urlsplit((FIXTURES / "link-1.txt").read_text(encoding="utf-8").strip()).query))
    scenario, problems = query_string.decode_scenario(query)
    assert not problems
    assert (scenario.data_config.factors, scenario.train_fraction, scenario.seed) == (("season", "workingday"), 0.1, 7)
    assert (scenario.z.rows[0], scenario.z.values[0, 1], scenario.pins[0].name) == ("cold", 0.5, "Classic")
    assert (scenario.held_out, scenario.hidden_controls) == ((("winter", "day off"),), ("pins",))
    assert FitJob.from_scenario(scenario).compute_outcome().score.mean == pytest.approx(48.15, abs=0.05)


def test_version_1_scenario_file_is_fully_restored():
    source = DataSource(str(FIXTURES / "shops.csv"), "shops.csv")
    saved = file_format.deserialise_scenario((FIXTURES / "scenario-1.json").read_bytes())
    scenario, problems = saved.restore_scenario(source)
    assert not problems
    assert (scenario.data_config.factors, scenario.title, scenario.pins[0].recipe.method) == (
        (SHOP, "day"),
        "Shops",
        "feda",
    )
    assert FitJob.from_scenario(scenario).compute_outcome().score.mean == pytest.approx(1.274, abs=0.005)

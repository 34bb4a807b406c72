"""The command line and a loaded model in Python give the same prediction for each row of a file."""

import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from polydomain import InputError, InputWarning, Recipe, load_model
from polydomain.persistence.model_file import model_bytes
from polydomain_datasets.own import Roles
from polydomain_pages.analyses.file_scoring import score_file
from polydomain_pages.analyses.final_model import FinalModelJob
from polydomain_pages.cli import main
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.scenario.user_data import DataSource, UserData

pytestmark = pytest.mark.filterwarnings("ignore::polydomain.errors.InputWarning")
FIXTURES = Path(__file__).parents[1] / "fixtures" / "models"
ROW_COUNT = 120
DAYS = pd.Timestamp("2023-01-01") + pd.to_timedelta(np.random.default_rng(1).integers(0, 12_000, ROW_COUNT), "h")
NUMBERS = pd.Series(np.random.default_rng(2).uniform(-900, 9000, ROW_COUNT).round(2))


def make_sales():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "store": rng.choice(["North", "South"], ROW_COUNT),
            "price": rng.uniform(2, 9, ROW_COUNT).round(2),
            "promo": rng.choice(["Yes", "No"], ROW_COUNT),
        }
    )
    sales = 90 - 4 * table["price"] + 30 * (table["promo"] == "Yes") + 20 * (table["store"] == "North")
    return table.assign(sales=(sales + rng.normal(size=ROW_COUNT)).round(1))


def fit_file(directory, table, csv_options=None, **roles):
    table.to_csv(path := directory / "training.csv", index=False, **csv_options or {})
    roles = Roles(**{"targets": ("sales",), "factors": ("store",), **roles})
    data_config = DataConfig.from_user_data(UserData(DataSource(str(path), path.name), roles))
    (directory / "model.safetensors").write_bytes(
        FinalModelJob(data_config, Recipe("feda", penalty=0.01), 0).compute_result()
    )
    return load_model(directory / "model.safetensors"), data_config


def score_text(directory, model, text):
    (path := directory / "new.csv").write_text(text, encoding="utf-8")
    table, messages = score_file(model, DataSource(str(path), path.name))
    return table, " ".join(messages)


def check_both_interfaces(directory, model, text_rows, expected_rows):
    table, _ = score_text(directory, model, text_rows.to_csv(index=False))
    expected = model.predict(expected_rows)
    np.testing.assert_allclose(table["predicted sales"], expected)
    np.testing.assert_allclose(model.predict(pd.read_csv(directory / "new.csv")), expected)


def check_raw_and_derived_input(directory, model, data_config):
    expected = model.score_rows(data_config.task.frame, derive=False).predictions
    np.testing.assert_allclose(score_file(model, data_config.source)[0]["predicted sales"], expected)
    np.testing.assert_allclose(model.predict(pd.read_csv(directory / "training.csv")), expected)
    np.testing.assert_allclose(model.predict(data_config.task.frame), expected)


@pytest.mark.parametrize(
    "date_format",
    [
        "%Y-%m-%d %H:%M",
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%d.%m.%Y",
        "%a, %d %b %Y",
        "%Y%m%d",
        "%Y-%m-%dT%H:%M+02:00",
    ],
)
def test_date_parts_and_bins_are_derived_from_the_raw_table(tmp_path, date_format):
    table = make_sales().assign(date=pd.Series(DAYS.strftime(date_format)).mask(NUMBERS < -700))
    roles = {
        "factors": ("price", "date (weekend)"),
        "binned": ("price",),
        "date_features": ("date (month)", "date (hour)"),
    }
    check_raw_and_derived_input(tmp_path, *fit_file(tmp_path, table, **roles))


@pytest.mark.parametrize(
    ("values", "roles"),
    [
        (NUMBERS.map("{:,.2f} kg".format), {}),
        (NUMBERS.map("${:,.2f}".format), {"factors": ("extra",), "binned": ("extra",)}),
        (NUMBERS.map("{:.2f}".format).str.replace(".", ","), {"factors": ("extra",), "smooth": ("extra",)}),
        (NUMBERS.map("{:.0f}%".format), {}),
        (NUMBERS.astype("str").mask(NUMBERS < -600, "unknown"), {}),
        (np.resize(["01", "007", "12"], ROW_COUNT), {"factors": ("extra",)}),
        (np.resize(["1.50", "2.00", "S"], ROW_COUNT), {}),
        (np.resize(["None", "Small", "Large"], ROW_COUNT), {}),
        (np.resize(["TRUE", "FALSE", ""], ROW_COUNT), {}),
        (np.resize(["1,5", "2,25", "3", "?"], ROW_COUNT), {"categories": ("extra",)}),
        (np.resize([*map(str, range(29)), "unknown"], ROW_COUNT), {"categories": ("extra",)}),
        (np.resize(["31/01/2024", "01/02/2024", ""], ROW_COUNT), {"factors": ("extra",)}),
    ],
)
def test_formatted_columns_give_the_same_predictions_through_pandas(tmp_path, values, roles):
    check_raw_and_derived_input(tmp_path, *fit_file(tmp_path, make_sales().assign(extra=values), **roles))


def test_version_1_model_with_date_parts_and_bins_reproduces_predictions():
    model, scored = load_model(FIXTURES / "derived-1.safetensors"), pd.read_csv(FIXTURES / "derived-1.csv")
    assert {"bins", "day (month)"} <= {
        column[key] for column in model.derivation_["columns"] for key in ("kind", "name")
    }
    table, _ = score_file(model, DataSource(str(FIXTURES / "derived-1.csv"), "derived-1.csv"))
    resaved = load_model(model_bytes(model, extra="replaced"))
    for actual in (table.iloc[:, -1], model.predict(scored), resaved.predict(scored)):
        np.testing.assert_allclose(actual, scored["predicted sales"], rtol=1e-12)


@pytest.mark.parametrize("date_format", ["%m/%d/%y", "%d-%b-%y"])
def test_two_digit_years_get_the_same_century_through_pandas(tmp_path, date_format):
    table = make_sales().assign(born=pd.date_range("1941-01-20", "2004-01-01", ROW_COUNT).strftime(date_format))
    check_raw_and_derived_input(tmp_path, *fit_file(tmp_path, table, date_features=("born (weekday)",)))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["950000", "1.5m", "12m"], [950_000, 1.5e6, 12e6]),
        (["1.234,5", "2,25", "(3)"], [1234.5, 2.25, -3]),
        (["1,23,456", "–7", "1’000.5"], [123_456, -7, 1000.5]),
        (["007", "012", "?"], [7, 12, np.nan]),
        (["2.499 kg", "3.599 kg"], [2.499, 3.599]),
        (["2.5", "inf", "about 3", "4"], [2.5, np.nan, np.nan, 4]),
    ],
    ids=str,
)
def test_both_interfaces_parse_numbers_alike(tmp_path, cells, expected):
    model, _ = fit_file(tmp_path, make_sales(), {"sep": ";", "decimal": ","})
    new_rows = make_sales()[: len(cells)]
    check_both_interfaces(tmp_path, model, new_rows.assign(price=cells), new_rows.assign(price=expected))


@pytest.mark.parametrize(
    ("name", "first_year", "cells", "expected"),
    [
        ("born", 1950, ["3/13/55", "3/14/38"], ["1955-03-13", "1938-03-14"]),
        ("day", 1950, ["3/13/55", "3/14/38"], ["1955-03-13", "2038-03-14"]),
        ("day", 2030, ["3/13/55", "3/14/38"], ["2055-03-13", "2038-03-14"]),
        ("day", 1990, ["Aug. 5, 2019", "Sept. 2020", "2/13/2021"], ["2019-08-05", "2020-09-01", "2021-02-13"]),
        ("day", 1990, ["01.02.2020", "3rd March 21"], ["2020-02-01", "2021-03-03"]),
    ],
    ids=str,
)
def test_both_interfaces_parse_dates_alike(tmp_path, name, first_year, cells, expected):
    table = make_sales().assign(**{name: pd.date_range(str(first_year), periods=ROW_COUNT, freq="91D")})
    model, _ = fit_file(tmp_path, table, date_features=(f"{name} (year)", f"{name} (month)"))
    new_rows = table[: len(cells)]
    check_both_interfaces(
        tmp_path, model, new_rows.assign(**{name: cells}), new_rows.assign(**{name: pd.to_datetime(expected)})
    )


def test_other_columns_resolve_ambiguous_cells_in_both_interfaces(tmp_path):
    model, _ = fit_file(tmp_path, make_sales().assign(day=DAYS.strftime("%d/%m/%Y")), date_features=("day (month)",))
    new_rows = make_sales()[["store", "promo"]][:1].assign(tax="2,5", shipped="02/20/2023")
    expected_rows = new_rows.assign(price=2.499, day=pd.Timestamp("2023-02-01"))
    check_both_interfaces(tmp_path, model, new_rows.assign(price="2,499", day="02/01/2023"), expected_rows)


def test_both_interfaces_reject_ambiguous_number(tmp_path):
    model, _ = fit_file(tmp_path, make_sales().round().convert_dtypes())
    new_rows = make_sales()[["store", "promo"]][:1].assign(price="2,499")
    with pytest.raises(InputError, match=r"2499 with a decimal point.* Say which"):
        score_text(tmp_path, model, new_rows.to_csv(index=False))
    with pytest.raises(InputError, match=r"2499 with a decimal point.* pandas\.to_numeric"):
        model.predict(new_rows)


def test_missing_column_error_uses_raw_column_name(tmp_path):
    model, _ = fit_file(tmp_path, make_sales().assign(day=DAYS), date_features=("day (month)",))
    with pytest.raises(InputError, match=r"present in fit: 'day'\. It has: store, price, promo"):
        model.predict(make_sales())


def test_respelled_headers_and_levels_match_in_a_file(tmp_path):
    model, _ = fit_file(tmp_path, make_sales().replace({"North": "07", "South": "1.50"}))
    expected, _ = score_text(tmp_path, model, "store,price,promo\n07,5,Yes\n1.50,5,Yes\n")
    actual, messages = score_text(tmp_path, model, "Store,PRICE,promo\n7,5,yes\n1.5,5,Yes\n")
    assert actual["predicted sales"].tolist() == expected["predicted sales"].tolist()
    assert "'PRICE' as 'price'" in messages
    assert "count as different" not in messages


def test_new_file_formats_take_precedence_over_training_formats(tmp_path):
    table = make_sales().assign(day=DAYS.strftime("%d/%m/%Y"))
    model, _ = fit_file(tmp_path, table, {"sep": ";", "decimal": ","}, date_features=("day (month)",))
    expected = model.predict(table[:1].assign(store="North", price=2.499, promo="No", day=pd.Timestamp("2023-02-01")))[
        0
    ]
    text = "store,price,promo,day\nNorth,2.499,No,02/01/2023\nNorth,3.599,No,02/20/2023\n"
    actual, messages = score_text(tmp_path, model, text)
    assert actual["predicted sales"][0] == pytest.approx(expected) == model.predict(pd.read_csv(io.StringIO(text)))[0]
    assert "training file" not in messages

    text = 'store,price,promo,day\nNorth,"2,499",No,01/02/2023\n'
    actual, messages = score_text(tmp_path, model, text)
    assert actual["predicted sales"][0] == pytest.approx(expected)
    assert "convention was used: decimal comma" in messages
    assert "convention was used: dates day-first" in messages
    scored = model.score_rows(pd.read_csv(io.StringIO(text)))
    assert scored.predictions[0] == pytest.approx(expected)
    assert "In 'day', 01/02/2023 was read day-first, as in the training file." in scored.messages


@pytest.mark.parametrize("cells", [["2500 g", "3000 g"], ["2500 g", "3 kg"]])
def test_unit_mismatch_is_rejected(tmp_path, cells):
    table = make_sales()
    model, _ = fit_file(tmp_path, table.assign(price=table["price"].map("{} kg".format)))
    new_rows = table[:2].assign(price=cells)
    with pytest.raises(InputError, match="'price' is in g, but the model was fitted to kg"):
        score_text(tmp_path, model, new_rows.to_csv(index=False))
    with pytest.raises(InputError, match="'price' is in g, but the model was fitted to kg"):
        model.predict(new_rows)
    assert "read as kg, as in training" in score_text(tmp_path, model, table[:2].to_csv(index=False))[1]


@pytest.mark.filterwarnings("ignore::polydomain.errors.UndeterminedWarning")
@pytest.mark.parametrize("last_row", ["West,,", "Total,12,", "South,,", "North,about 3,No"])
def test_every_row_gets_a_prediction(tmp_path, last_row):
    model, _ = fit_file(tmp_path, make_sales())
    text = "store,price,promo\n" + "North,3.5,No\nSouth,2.5,Yes\n" * 6 + last_row
    table, messages = score_text(tmp_path, model, text)
    assert len(table) == 13
    assert "1 of 13 rows (row 13)" in messages
    np.testing.assert_allclose(table["predicted sales"], model.predict(pd.read_csv(io.StringIO(text))))


@pytest.mark.parametrize(("rows", "row_number"), [(",,\nSouth,2.5,Yes\n", 2), ("South,2.5,Yes\n,,\n\n", 3)])
def test_empty_row_is_reported_with_row_number(tmp_path, rows, row_number):
    model, _ = fit_file(tmp_path, make_sales())
    table, messages = score_text(tmp_path, model, f"store,price,promo\nNorth,3.5,No\n{rows}")
    assert len(table) == 2
    assert f"empty in 1 of 3 rows (row {row_number})" in messages


def test_missing_and_out_of_range_derived_values_are_reported(tmp_path):
    roles = {"factors": ("price",), "smooth": ("price",), "date_features": ("day (month)",)}
    model, _ = fit_file(tmp_path, make_sales().assign(day=DAYS), **roles)
    text = "store,price,promo,day\nNorth,,,\nSouth,499,,\n"
    messages = score_text(tmp_path, model, text)[1]
    for expected in ("'day' is blank in all 2", "'promo' holds a blank", "'price' is blank in 1 of 2", "(row 2): 499"):
        assert expected in messages
    with pytest.warns(InputWarning) as job_results:
        model.predict(pd.read_csv(io.StringIO(text)))
    assert all(str(record.message) in messages for record in job_results)


def test_multi_target_predictions_keep_row_count_and_target_scales(tmp_path):
    table = make_sales()
    table = table.assign(margin=3 + table["price"] / 10, sales=1e6 + 1e4 * table["sales"])
    model, data_config = fit_file(tmp_path, table, targets=("margin", "sales"))
    predicted = score_file(model, data_config.source)[0][["predicted margin", "predicted sales"]]
    np.testing.assert_allclose(predicted, table[["margin", "sales"]], rtol=0.03)
    np.testing.assert_allclose(model.predict(table), predicted)
    np.testing.assert_allclose(model.predict(data_config.task.frame).reshape(2, -1).T, predicted)


def test_multi_target_classification_returns_probabilities_per_target(tmp_path):
    table = make_sales()
    table = table.assign(sales=np.where(table["sales"] > 90, "y", "n"), cheap=np.where(table["price"] < 5, "y", "n"))
    model, data_config = fit_file(tmp_path, table, targets=("sales", "cheap"), classify=True)
    scored = score_file(model, data_config.source)[0]
    assert (scored["predicted cheap"] == table["cheap"]).mean() > 0.85
    assert ((scored["chance of cheap: y"] > 0.5) == (scored["predicted cheap"] == "y")).all()
    np.testing.assert_allclose(model.predict_proba(table)[:, 1, 1], scored["chance of cheap: y"])


def test_new_images_are_resized_and_named_as_in_training(tmp_path, capsys):
    rng = np.random.default_rng(0)
    for directory, size in (("training", 8), ("new", 16)):
        (tmp_path / directory).mkdir()
        for index in range(16):
            site, label = "ab"[index % 2], ("dark", "light")[index // 8]
            pixels = rng.integers(0, 60, (size, size), dtype=np.uint8) + np.uint8(150 * (label == "light"))
            Image.fromarray(pixels).save(tmp_path / directory / f"{site}_{label}_{index}.png")
    options = ["--target", "label", "--factors", "site", "--pattern", "(?P<site>[a-z])_(?P<label>[a-z]+)_[0-9]+"]
    main.main(["fit", str(tmp_path / "training"), *options, "--method", "feda", "--out", str(tmp_path / "model")])
    capsys.readouterr()
    main.main(["predict", str(tmp_path / "model"), str(tmp_path / "new")])
    scored = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert len(scored) == 16
    assert scored["predicted label"].equals(scored["label"])


def test_compare_reports_outlier(tmp_path, capsys):
    table = make_sales()
    table.loc[5, "price"] = 499
    table.to_csv(path := tmp_path / "sales.csv", index=False)
    main.main(["compare", str(path), "--target", "sales", "--factors", "store", "--methods", "sdl", "--repeats", "1"])
    assert "in 1 of 120 rows (row 6): 499" in capsys.readouterr().err


@pytest.mark.parametrize(
    "arguments",
    [
        "fit ~/training.csv --out={home}/training.csv",
        "report {home}/training.csv --out=~/training.csv",
        "fit --scenario=~/training.csv --out={home}/training.csv",
        "predict ~/model.safetensors ~/training.csv --out=~/model.safetensors",
        "predict {home}/model.safetensors ~/training.csv --out={home}/link.csv",
        "fit ~ --out=~/training.csv",
    ],
)
def test_output_path_cannot_overwrite_input(tmp_path, monkeypatch, capsys, arguments):
    fit_file(tmp_path, make_sales())
    (tmp_path / "link.csv").symlink_to(tmp_path / "training.csv")
    monkeypatch.setenv("HOME", str(tmp_path))
    expected = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(SystemExit):
        main.main([argument.format(home=tmp_path) for argument in arguments.split()])
    assert "would be lost" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == expected


def test_stdout_is_utf_8_in_any_locale(tmp_path, monkeypatch):
    fit_file(tmp_path, make_sales().replace({"North": "Łódź"}))
    monkeypatch.setattr(sys, "stdout", stdout := io.TextIOWrapper(io.BytesIO(), "cp1252", newline="\r\n"))
    main.main(["predict", str(tmp_path / "model.safetensors"), str(tmp_path / "training.csv")])
    assert "Łódź".encode() in stdout.buffer.getvalue()
    assert b"\r\r" not in stdout.buffer.getvalue()


def run_help(stdout):
    command = [sys.executable, "-c", "from polydomain_pages.cli.main import main; main(['--help'])"]
    return subprocess.run(
        command, stdout=stdout, stderr=subprocess.PIPE, text=True, env=os.environ | {"PYTHONUNBUFFERED": ""}
    )


def test_stdout_write_error_prints_one_line_and_exits_2():
    with open("/dev/full", "wb") as stdout:
        result = run_help(stdout)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert "No space left" in result.stderr


def test_broken_pipe_exits_141_silently():
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with open(write_descriptor, "wb") as stdout:
        result = run_help(stdout)
    assert (result.returncode, result.stderr) == (141, "")


def test_relative_lessons_directory_is_resolved_before_chdir(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("POLYDOMAIN_LESSONS", "course")
    monkeypatch.setattr("streamlit.web.cli.main", lambda *args, **kwargs: None)
    main.main([])
    assert Path(os.environ["POLYDOMAIN_LESSONS"]).resolve() == tmp_path / "course"

"""A file of domain attributes in scenarios, on the command line and in what is exported."""

import io
import runpy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from polydomain_datasets.own import Ambiguous, Reading, suggest
from polydomain_pages.analyses import zero_shot
from polydomain_pages.analyses.comparison import Comparison
from polydomain_pages.cli.main import main
from polydomain_pages.reports import script
from polydomain_pages.scenario import file_format, query_string
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.scenario.scenario import Scenario
from polydomain_pages.scenario.user_data import DataSource, UserData

AREAS = {"01": 100, "02": 800, "03": 300, "04": 600, "05": 500, "06": 200}
STORES = "Store;Area;Sales\n" + "".join(
    f"{int(store)};{area},5;{area}\n" for store, area in (AREAS | {"7": 700}).items()
)


def write_source(path, text):
    path.write_text(text)
    return DataSource(str(path), path.name)


@pytest.fixture
def sales(tmp_path):
    generator = np.random.default_rng(0)
    frame = pd.DataFrame({"store": np.repeat(list(AREAS), 20), "shift": ["day", "night"] * 60})
    frame["price"] = generator.normal(10, 1, 120).round(2)
    frame["sales"] = (frame["store"].map(AREAS) * 2 - 10 * frame["price"] + generator.normal(100, 5, 120)).round(2)
    return write_source(tmp_path / "sales.csv", frame.to_csv(index=False))


@pytest.fixture
def scenario(sales, tmp_path):
    data_config = DataConfig.from_user_data(UserData(sales, suggest(sales.table, ["sales"], ["store", "shift"])))
    data_config = data_config.with_attribute_source(write_source(tmp_path / "stores.csv", STORES))
    return Scenario(data_config, 0.5, method_keys=("parametrised",), repeats=2)


def test_z_has_attribute_rows_and_columns_for_new_levels_but_no_target(scenario):
    Z = scenario.z.to_frame()
    areas = np.array(list(AREAS.values()))
    assert Z.loc["Area", "7 · night"] == pytest.approx((700 - areas.mean()) / areas.std())
    assert "Sales" not in Z.index
    assert any("'Sales' (named like the target" in note for note in scenario.data_config.caveats)


def test_attributes_are_in_the_scenario_file_and_not_in_the_link(scenario, sales):
    scenario = replace(scenario, held_out=(("7", "day"),)).with_recipe(descriptor=scenario.z)
    saved = file_format.deserialise_scenario(file_format.serialise_scenario(scenario))
    restored, problems = saved.restore_scenario(sales)
    assert (restored, problems) == (scenario, [])
    assert query_string.build_url_query(scenario).keys() == {"v", "data", "upload"}
    assert scenario.with_data_config(DataConfig.from_catalogue("bike")).data_config.attribute_file is None


def test_attributes_are_suspended_while_their_key_is_not_a_factor(scenario, sales):
    roles = scenario.data_config.user_data.roles
    by_shift = scenario.data_config.with_roles(sales, replace(roles, factors=("shift",)))
    assert by_shift.task.attributes is None
    assert by_shift.attribute_notes[0].startswith("stores.csv is not used. The attribute table is keyed by 'store'")
    assert by_shift.with_roles(sales, roles).task.attributes == scenario.data_config.task.attributes


def test_attributes_are_found_in_the_workbook_of_the_data(scenario, sales, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as writer:
        sales.table.frame.to_excel(writer, sheet_name="rows", index=False)
        pd.DataFrame(AREAS.items(), columns=["store", "size"]).to_excel(writer, sheet_name="stores", index=False)
    data_config = scenario.data_config.with_attribute_source(DataSource(str(path), path.name))
    assert data_config.task.attribute_encoder.rows == ["size"]


def test_ambiguous_number_needs_an_explicit_decimal_separator(scenario, sales, tmp_path):
    source = write_source(tmp_path / "ambiguous.csv", "store;area\n01;1.630\n02;490\n")
    with pytest.raises(Ambiguous):
        scenario.data_config.with_attribute_source(source)
    roles = scenario.data_config.user_data.roles
    data_config = scenario.data_config.with_roles(replace(sales, reading=Reading(decimal="point")), roles)
    assert data_config.with_attribute_source(source).task.attributes.columns[0].values == (1.63, 490)


def test_zero_shot_holds_out_whole_stores(scenario):
    folds = [job.held_out for job in zero_shot.build_plan(scenario)["Zero-shot"]]
    assert folds == [((store, "day"), (store, "night")) for store in AREAS]


def test_fit_and_predict_take_attributes(sales, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_source(tmp_path / "stores.csv", STORES)
    write_source(tmp_path / "further.csv", "store,area\nnorth,150\n")
    write_source(tmp_path / "new.csv", "store,shift,price\n07,day,10\nNorth,day,10\n")
    main(["fit", "sales.csv", "--target", "sales", "--factors", "store", "shift", "--attributes", "stores.csv"])
    assert "describes each store by Area. With no rows yet: 7." in capsys.readouterr().err

    main(["predict", "model.safetensors", "new.csv", "--attributes", "further.csv"])
    output = capsys.readouterr()
    assert pd.read_csv(io.StringIO(output.out))["predicted sales"].tolist() == pytest.approx([1400, 300], abs=10)
    assert "do not determine" not in output.err

    with pytest.raises(SystemExit):
        main(["predict", "model.safetensors", "new.csv", "--attributes", "further.csv", "--out", "further.csv"])
    assert "further.csv is an input" in capsys.readouterr().err


def test_script_holds_the_attributes(scenario, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["reproduce.py"])
    (tmp_path / "reproduce.py").write_text(
        script.render_script(Comparison.from_scenario(scenario), "Your model"), encoding="utf-8"
    )
    assert runpy.run_path("reproduce.py")["model"].model_.attributes.table == scenario.data_config.task.attributes

"""Test "Find the factors" on the Your data page and on the command line."""

import json

import numpy as np
import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

from polydomain_pages import ENTRY
from polydomain_pages.cli.main import main
from support.user_actions import find_widget


@pytest.fixture
def path(tmp_path):
    generator = np.random.default_rng(0)
    codes, x = generator.integers(4, size=400), generator.normal(size=400)
    columns = {"store": generator.choice(["north", "south"], 400), "oven": np.array(list("abcd"))[codes], "x": x}
    pd.DataFrame(columns | {"rise": generator.normal(3 * (codes % 2) * x)}).to_csv(tmp_path / "loaves.csv", index=False)
    return tmp_path / "loaves.csv"


def test_page_asks_for_target_and_one_click_sets_factors_and_z(path):
    app = AppTest.from_file(str(ENTRY), default_timeout=60).run().switch_page("views/your_data.py").run()
    app.file_uploader[0].upload(path.name, path.read_bytes()).run()
    session = app.session_state["session"]
    assert not session.scenario.data_config.user_data
    find_widget(app, "first target").set_value("rise").run()
    assert session.scenario.data_config.factors == ("oven",)
    find_widget(app, "role factors").set_value(["store"]).run()
    next(button for button in app.button if "merged levels" in button.label).click().run()
    assert session.scenario.data_config.factors == ("oven",)
    Z = session.scenario.z.to_frame()
    assert Z.loc[["oven: b + d", "shared"]].to_numpy().tolist() == [[0, 1, 0, 1], [1, 1, 1, 1]]
    assert Z.sum().tolist() == [2, 2, 2, 2]


def test_command_asks_for_target_and_prints_ranking(path, capsys):
    with pytest.raises(SystemExit):
        main(["suggest", str(path)])
    assert "Give --target" in capsys.readouterr().err
    main(["suggest", str(path), "--target", "rise"])
    assert "support a model for each oven" in capsys.readouterr().out
    main(["suggest", str(path), "--target", "rise", "--drop", "oven", "--json"])
    document = json.loads(capsys.readouterr().out)
    assert (document["factors"], document["rows"]) == ([], 200)
    assert [entry["columns"] for entry in document["candidates"]] == [["store"]]

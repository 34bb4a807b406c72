import pytest
from streamlit.testing.v1 import AppTest

from polydomain_pages import ENTRY
from support.user_actions import get_page_text

ROWS = "store,price,sales\n" + "".join(f"{'abc'[i % 3]},{i % 7}.5,{i * i % 97}.25\n" for i in range(60))


def upload_text(app, label, text):
    uploader = next(node for node in app.file_uploader if node.label.startswith(label))
    return get_page_text(uploader.upload("file.csv", text.encode()).run())


@pytest.fixture
def app():
    app = AppTest.from_file(str(ENTRY), default_timeout=120)
    app.query_params["share"] = "0.01"
    upload_text(app.run().switch_page("views/your_data.py").run(), "A table", ROWS)
    yield app
    app.session_state["session"].remove_uploads()


def test_upload_adds_domains_until_it_is_removed(app):
    def get_grid():
        return [store for (store,) in app.session_state["session"].scenario.data_config.task.grid]

    text = upload_text(app, "Describe the domains", "store,area\na,1\nb,2\nc,4\nd,3\n")
    assert "describes each store by area. With no rows yet: d." in text
    assert "needs a column named as a factor" in upload_text(app, "Describe the domains", "shop,area\na,1\nb,2\n")
    assert get_grid() == list("abcd")
    next(button for button in app.button if button.label == "Remove the attributes").click().run()
    assert get_grid() == list("abc")

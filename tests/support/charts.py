"""Read the charts of a page in an ``AppTest``."""

import json


def get_charts(app):
    """Return the JSON text of each chart's figure, in page order."""
    components = [element.proto for element in app.get("bidi_component")]
    return [json.loads(component.json)["figure"] for component in components if component.component_name == "chart"]

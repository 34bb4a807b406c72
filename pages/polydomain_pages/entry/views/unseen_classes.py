"""The Unseen classes page: hold classes out, and recognise them from their attributes."""

import streamlit as st

from polydomain.errors import InputError
from polydomain_pages.analyses import recognition as recognition_analysis
from polydomain_pages.dashboard.panels import matrix_editor
from polydomain_pages.dashboard.panels import recognition as recognition_panels
from polydomain_pages.dashboard.session import state
from polydomain_pages.dashboard.widgets import elements
from polydomain_pages.text import protocols
from polydomain_pages.text import recognition as recognition_text

scenario = state.get_scenario()
problem = recognition_analysis.RecognitionProblem.from_scenario(scenario)
held_out = recognition_analysis.get_held_out_classes(scenario)
data_config = problem.data_config
headline_container = st.container()
summary_container = st.container()
if data_config != scenario.data_config:
    elements.render_caption(
        f"The data in the sidebar has no classes described by attributes, so this page shows "
        f"“{data_config.dataset.title}”."
    )
left, right = st.columns([11, 9], gap="medium")

with left:
    elements.render_heading(
        "Hold classes out",
        "Click classes to hide all their rows from training. Their test rows must then be told apart from each "
        "other. The page opens on the two classes whose attributes differ most.",
    )
    recognition_panels.render_class_picker(problem.attributes, held_out)
    elements.render_heading(
        "Attribute matrix Z",
        "Each column describes one class, and each row is an attribute: for digits, a lit segment of a display. The "
        "seen classes teach what each attribute looks like, and a held-out class gets its weights from its column "
        "alone, $w = Wz$. The given attributes are model-written. Change any cell.",
    )
    matrix_editor.render_attribute_editor()

lower_left, lower_right = st.columns([11, 9], gap="medium")
try:
    recognition = recognition_analysis.compute_recognition(problem, held_out)
except InputError as error:
    with headline_container:
        elements.render_headline(str(error))
else:
    with headline_container:
        elements.render_headline(*recognition_text.format_headline(recognition))
    with right:
        elements.render_heading(
            "Generated from attributes",
            "The attributes predict how a class's *mean* differs from the average seen class. The *weights* follow "
            "from that, discounting whatever also varies within classes. A row goes to the class that scores it "
            "highest.",
        )
        recognition_panels.render_class_prototypes(data_config, recognition)
        elements.render_notes(recognition_text.format_notes(recognition))
    with lower_right:
        elements.render_heading(
            "What is taken for what",
            "The confusion matrix counts test rows; those on the diagonal are right. The headline averages over the "
            "classes, so a large class counts no more than a small one.",
        )
        elements.render_chart(
            recognition_panels.plot_confusion_matrix(recognition), "Test rows by true and recognised class"
        )

with lower_left:
    elements.render_heading(
        "Every pair held out, % right",
        "Each cell is a model of its own, trained without those two classes, and shows the percentage that it gets "
        "right. Indigo beats a guess, and orange is worse than one.",
    )
    with st.spinner("Holding out every pair…"):
        pair_accuracies = recognition_analysis.compute_pair_table(problem)
    recognition_panels.render_pair_accuracies(pair_accuracies)
with summary_container:
    elements.render_sentence(recognition_text.format_pair_summary(pair_accuracies))

elements.render_caption(
    f"{data_config.dataset.provenance}. Training uses {100 * problem.train_fraction:g}% of the seen classes' rows, "
    f"{protocols.describe_split_strategy(data_config)}, seed {problem.seed}. "
    "Scalers and hyperparameters see nothing of the "
    "held-out classes. This is one split."
)

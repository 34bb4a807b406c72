"""The latency baseline of Explore: the same fit and three charts, with ``st.data_editor`` and default settings."""

import pandas as pd
import streamlit as st

from polydomain.descriptors.linear_algebra import compute_cosine_similarity
from polydomain.descriptors.matrix import Matrix
from polydomain.domains import label
from polydomain.inspection import compute_effects
from polydomain.methods import BASELINES
from polydomain_pages.analyses import job_plans
from polydomain_pages.execution.fit_job import FitJob
from polydomain_pages.execution.job import use_one_thread
from polydomain_pages.figures import features, matrices, scores
from polydomain_pages.scenario.scenario import Scenario

use_one_thread()
st.set_page_config(layout="wide")
initial_scenario = Scenario.create_initial()
data_config = initial_scenario.data_config
names = list(map(label, initial_scenario.z.domains))
columns = {name: st.column_config.CheckboxColumn(width=100) for name in names}
table = st.data_editor(
    pd.DataFrame(initial_scenario.z.values > 0, columns=names), hide_index=True, column_config=columns, width=802
)
scenario = initial_scenario.with_recipe(
    descriptor=Matrix.of(initial_scenario.z.rows, initial_scenario.z.domains, table)
)
recipes = {job_plans.USER_MODEL_NAME: scenario.recipe, **job_plans.get_default_recipes(BASELINES)}
model = FitJob.from_scenario(scenario).train_model()
by_domain = {
    name: FitJob.from_scenario(scenario, recipe).compute_outcome().score.per_domain for name, recipe in recipes.items()
}
layout = features.FeatureLayout.from_dataset(data_config.dataset, model.features)
Z = model.describe_domains(model.domains)
first, second, third = st.columns(3)
first.plotly_chart(scores.plot_domain_scores(by_domain, data_config.metric, data_config.unit))
second.plotly_chart(features.plot_weights(layout, compute_effects(model, Z), names, [""], "effect"))
third.plotly_chart(matrices.plot_similarities(compute_cosine_similarity(Z), names))

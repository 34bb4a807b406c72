import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from polydomain_datasets.two_views import VIEW_SETS, WIKIPEDIA_TRAIN_ROW_COUNT


def test_multiple_features_has_six_views_of_the_same_digits():
    view_set = VIEW_SETS["multiple-features"]
    task = view_set.load()
    views = {name: task.frame[list(view_set.columns(name))] for name in view_set.views}
    assert [view.shape for view in views.values()] == [(2000, width) for width in (76, 240, 216, 64, 47, 6)]
    assert np.bincount(task.y).tolist() == [200] * 10
    np.testing.assert_array_equal(view_set.load_images().reshape(2000, -1), views["pixels"])
    # The two files must have the same row order. With misaligned rows, R² would be about 0.12.
    pair = views["pixels"], views["Karhunen-Loève"]
    assert LinearRegression().fit(*pair).score(*pair) > 0.8


def test_wikipedia_labels_are_aligned_with_features():
    view_set = VIEW_SETS["wikipedia"]
    if not view_set.available():
        pytest.skip("POLYDOMAIN_DATA lacks the files of wikipedia")
    task = view_set.load()
    assert [len(view_set.columns(name)) for name in view_set.views] == [128, 10]
    assert task.y[WIKIPEDIA_TRAIN_ROW_COUNT:].shape == (693,)
    topics = task.frame[list(view_set.columns("text"))]
    np.testing.assert_allclose(topics.sum(axis=1), 1)
    train_mask = np.arange(len(topics)) < WIKIPEDIA_TRAIN_ROW_COUNT
    topic_means = [topics[mask & (task.y == "biology")].mean() for mask in (train_mask, ~train_mask)]
    assert topic_means[0].idxmax() == topic_means[1].idxmax()
    assert min(means.max() for means in topic_means) > 0.3  # the mean topic proportion is 0.1

"""cca-zoo's estimators, for the benchmark and the reference tests."""

from sklearn.utils import _array_api

# cca-zoo 4.0 imports this private function by the name that it had before scikit-learn 1.10.
_array_api.device = _array_api.array_device

from cca_zoo.linear import RidgeCCA  # noqa: E402
from cca_zoo.model_selection import GridSearchCV  # noqa: E402
from cca_zoo.nonparametric import KCCA  # noqa: E402

__all__ = ["KCCA", "GridSearchCV", "RidgeCCA"]

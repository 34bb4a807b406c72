import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from polydomain import InputError, MultiDomainClassifier, MultiDomainRegressor
from polydomain.utils import memory


def test_domain_count_above_limit_raises():
    X = pd.DataFrame({"x": np.arange(2001.0), "store": np.arange(2001)})
    with pytest.raises(InputError, match="'store' make 2,001 domains; the limit is 2,000"):
        MultiDomainRegressor(["store"]).fit(X, X["x"])


def test_memory_error_names_cause_and_smaller_fit_succeeds(monkeypatch):
    monkeypatch.setattr(memory, "get_available_memory", lambda: 100 * 2**20)
    rows = np.arange(3000)
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 40))).assign(store=rows % 500)
    with pytest.raises(InputError, match=r"SDL to 3,000 rows of 40 .* 7 outputs in 500 domains .* Use fewer domains"):
        MultiDomainClassifier(["store"], "sdl").fit(X.rename(columns=str), rows % 7)
    with pytest.raises(InputError, match=r"6,000 rows of 6,000 encoded features .* 'ref' alone has 6,000"):
        MultiDomainRegressor().fit(pd.DataFrame({"ref": np.arange(6000).astype(str)}), np.arange(6000))
    MultiDomainClassifier(["store"], "sdl").fit(X.assign(store=rows % 3).rename(columns=str), rows % 7)


@pytest.mark.parametrize(("line", "controller"), [("0::/box/job", ""), ("4:memory:/box/job", "memory")])
def test_cgroup_available_bytes_include_reclaimable_cache(tmp_path, line, controller):
    limit_file, usage_file, cache_key = memory._CGROUP_FILES[controller]
    for group, limit in (("box", "1000"), ("box/job", "max")):
        (directory := tmp_path / controller / group).mkdir(parents=True)
        for name, text in ((limit_file, limit), (usage_file, "700"), ("memory.stat", f"anon 500\n{cache_key} 200")):
            (directory / name).write_text(f"{text}\n")
    (tmp_path / "cgroup").write_text(f"1:cpu:/\n{line}\n")
    assert list(memory._iter_cgroup_available_bytes(tmp_path / "cgroup", tmp_path)) == [500]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on the address space")
def test_address_space_limit_bounds_available_memory():
    code = (
        "import resource, psutil; from polydomain.utils.memory import get_available_memory;"
        "cap = psutil.Process().memory_info().vms + 2**26; resource.setrlimit(resource.RLIMIT_AS, (cap, cap));"
        "print(get_available_memory() / 2**20)"
    )
    assert 55 < float(subprocess.run([sys.executable, "-c", code], check=True, capture_output=True).stdout) <= 64

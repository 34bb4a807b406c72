"""The adaptation ranking credits a method only with what adaptation adds, and shows the trivial baseline."""

import json

import numpy as np
import pandas as pd
import pytest

from polydomain_pages.cli.main import main


def run_adapt(table, directory, capsys, options):
    """Return the JSON report and its entries by method, for two sites that hold alternate rows of ``table``."""
    table.round(4).assign(site=np.resize(["a", "b"], len(table))).to_csv(path := directory / "table.csv", index=False)
    common_options = "--target y --factors site --from a --to b --repeats 3 --jobs 1 --json"
    main(["adapt", str(path), *common_options.split(), *options.split()])
    report = json.loads(capsys.readouterr().out)
    return report, {entry["method"]: entry for entry in report["results"]}


def make_table(label_function):
    generator = np.random.default_rng(0)
    u, v, noise = generator.normal(size=(3, 600))
    return pd.DataFrame({"u": u, "v": v, "y": np.where(label_function(u, v, noise), "yes", "no")})


@pytest.mark.parametrize(
    ("label_function", "options", "method", "baseline"),
    [
        (
            lambda u, v, noise: u + noise > 0,
            "--classifier 1-nn --standardise-per-domain",
            "density-ratio",
            "source-only-linear",
        ),
        (lambda u, v, noise: u * v > 0, "", "dtsvm", "source-only-dtsvm"),
        (lambda u, v, noise: u**2 + v**2 > 1.4, "", "adapted-gmm", "source-only-adapted-gmm"),
    ],
    ids=["density-ratio", "dtsvm", "adapted-gmm"],
)
def test_better_classifier_is_no_win_without_shift(tmp_path, capsys, label_function, options, method, baseline):
    report, entries = run_adapt(make_table(label_function), tmp_path, capsys, f"--methods {method} {options}")
    assert entries[method]["accuracy"] > entries["source-only"]["accuracy"] + 0.05
    assert entries[method]["baseline"] == baseline
    assert entries[baseline]["uses"] == []
    assert entries[method]["difference"] == pytest.approx(entries[method]["mean"] - entries[baseline]["mean"])
    assert abs(entries[method]["difference"]) < 0.03
    assert report["findings"][1] == (
        f"No method clearly beats doing nothing, which gets {entries[baseline]['accuracy']:.1%} right in b."
    )


def test_rare_class_is_scored_by_balanced_error_beside_trivial_baseline(tmp_path, capsys):
    report, entries = run_adapt(make_table(lambda u, v, noise: noise > 1.55), tmp_path, capsys, "--methods coral")
    assert (report["metric"], report["trivial"]["mean"]) == ("balanced-error", 0.5)
    assert entries["source-only"]["mean"] == pytest.approx(0.5, abs=0.05)  # its error rate is about 6%
    assert report["findings"][1].endswith("not clearly better than always naming the most common class: 50.0%.")

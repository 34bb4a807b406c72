"""Test the search for factors on tables whose true factors are known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal

from find_factors import PLANTED, SCENARIOS, find_claims
from polydomain.evaluation.trial import Trial
from polydomain.tuning.level_scores import LevelMoments, build_level_design
from polydomain_datasets.own import Roles, find_clear_target, prepare, rank_factors, suggest


def test_planted_factors_are_found_among_decoys():
    claims = [find_claims(scenario, True, 0, 1600) for scenario in SCENARIOS]
    assert all(claimed >= PLANTED for claimed in claims)
    assert sum(claimed != PLANTED for claimed in claims) <= 1


def test_claims_on_noise_are_rare():
    claim_count = sum(bool(find_claims(scenario, False, seed, 400)) for scenario in SCENARIOS for seed in range(5))
    assert claim_count <= 4  # the 97% quantile of 35 trials at the stated rate


def test_log_evidence_matches_gaussian_density():
    rng = np.random.default_rng(0)
    codes, design = rng.integers(4, size=60), np.column_stack([np.ones(60), rng.normal(size=60)])
    y = rng.normal(size=60) + codes * design.sum(axis=1)
    evidence = LevelMoments(codes, design, y[:, None]).maximise_evidence()
    expanded = build_level_design(codes, design * evidence.prior_std).toarray()

    def compute_log_density(covariance):
        return multivariate_normal(cov=covariance * (y @ np.linalg.solve(covariance, y)) / 60).logpdf(y)

    expected = compute_log_density(np.eye(60) + expanded.T @ expanded) - compute_log_density(np.eye(60))
    assert evidence.log_evidence == pytest.approx(expected)


def test_repeated_measures_give_the_subject_as_factor_and_not_the_day(read_content):
    rng = np.random.default_rng(0)
    subject, day = np.divmod(np.arange(180), 10)
    reaction = rng.normal(250, 25, 18)[subject] + day * rng.normal(10, 6, 18)[subject] + rng.normal(0, 25, 180)
    table = read_content(pd.DataFrame({"Reaction": reaction, "Days": day, "Subject": 308 + subject}))
    assert suggest(table) == Roles(("Reaction",), factors=("Subject",))
    assert suggest(table, group="Subject").split == "groups"


def test_crossing_without_main_effects_is_found(read_content):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.choice(["u", "v"], (400, 4)), columns=list("abcd"))
    table = read_content(frame.assign(y=rng.normal(size=400) + 1.5 * (frame["b"] == frame["d"])))
    assert suggest(table).factors == ("b", "d")


def test_equal_levels_are_merged(read_content):
    rng = np.random.default_rng(0)
    codes = rng.integers(6, size=600)
    table = read_content(pd.DataFrame({"k": np.array(list("abcdef"))[codes], "y": rng.normal(3 * (codes % 2))}))
    assert rank_factors(table, suggest(table)).entries[0].merged_levels == (("a", "c", "e"), ("b", "d", "f"))


def test_ranking_is_independent_of_test_rows(read_content, shops):
    roles = Roles(("sales",), time="day", split="time")
    table = read_content(shops)
    test_mask = Trial.split(prepare(table, replace(roles, factors=("store",))).task(), 0.5, 0).test_mask
    other = read_content(shops.assign(sales=shops["sales"].mask(test_mask, 9000 * shops["open"])))
    assert rank_factors(table, roles).factors == ("store",)
    assert rank_factors(other, roles) == rank_factors(table, roles)


@pytest.mark.parametrize(("names", "expected"), [("a b", None), ("a sales", "sales"), ("y b", "y")])
def test_target_is_clear_only_by_name_among_several_measurements(read_content, names, expected):
    table = read_content(pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=names.split()))
    assert find_clear_target(table, table.columns) == expected

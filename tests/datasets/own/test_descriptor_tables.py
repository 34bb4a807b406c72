import csv
import io

import numpy as np
import pandas as pd
import pytest

from polydomain import InputError
from polydomain.descriptors.matrix import Matrix
from polydomain.evaluation.trial import Trial
from polydomain.methods import Recipe
from polydomain.tasks import Task
from polydomain_datasets.own import to_csv, z_from_metadata, z_from_table, z_to_csv


def make_task(**factors):
    frame = pd.DataFrame(factors)
    return Task(frame, np.zeros(len(frame)), tuple(factors), False, "squared")


def test_to_csv_escapes_formulas_but_not_negative_numbers():
    text = ["=1+1", "+x", "-x", "@x", " =1", "-2.5", "plain", "é"]
    frame = pd.DataFrame({"=name": text, "level": pd.Categorical(text), "x": -1.5}, pd.Index(text, name="@i"))
    header, *rows = csv.reader(io.StringIO(to_csv(frame, index=True).decode("utf-8-sig")))
    assert header == ["'@i", "'=name", "level", "x"]
    assert rows == [
        [escaped, escaped, escaped, "-1.5"] for escaped in ["'=1+1", "'+x", "'-x", "'@x", "' =1", *text[5:]]
    ]


@pytest.mark.parametrize("seed", range(24))
def test_z_csv_round_trip_is_exact(read_content, seed):
    rng = np.random.default_rng(seed)
    names = ["north", "", "NA", "01", "1", "1.5", "a|b", "=1+1", "'=x", "a, b", "a · b", "Total", "x;y", "2024-01-01"]
    factors = {name: rng.choice(names, 5) for name in "fg"[: 1 + seed % 2]}
    task = make_task(**factors)
    rows = rng.choice(names[2:], rng.integers(1, 6), replace=False).tolist()
    values = rng.choice([0, 1, -1, 1.234, 1e-20, 20240131, np.pi], (len(rows), len(task.domains[1])))
    Z = Matrix.of(rows, task.domains[1], values)
    assert z_from_table(read_content(z_to_csv(Z)), task) == Z


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("z,a\nshared,1\n", "no column for b"),
        ("z,a,b\nshared,1,\n", "row 'shared', column 'b'"),
        ("z,a,b\nshared,1,2\nsize,big,3\n", "row 'size', column 'a'"),
        ("z,a,b\nr,1,2\nr,3,4\n", "more than one row named 'r'"),
    ],
)
def test_invalid_z_table_raises_input_error(read_content, text, message):
    with pytest.raises(InputError, match=message):
        z_from_table(read_content(text), make_task(site=["a", "b"]))


def test_metadata_is_standardised_and_crossed_with_the_other_factor(read_content):
    table = read_content("Store,name,area,kind\n1,Ann's,10,mall\n2,Bo's,,street\n3,Cy's,30,mall\n")
    Z = z_from_metadata(table, make_task(shift=["day", "night"], store=[1, 2]))
    assert Z.rows == ("area", "kind: mall", "kind: street", "shift: day", "shift: night", "shared")
    assert Z([("night", "3"), ("day", "2")]).T.tolist() == [[1, 1, 0, 0, 1, 1], [0, 0, 1, 1, 0, 1]]


def test_metadata_z_predicts_held_out_domain(read_content):
    rng = np.random.default_rng(0)
    store, x = rng.integers(6, size=600), rng.normal(size=600)
    task = Task(pd.DataFrame({"store": store, "x": x}), x * store, ("store",), False, "squared")
    Z = z_from_metadata(read_content(pd.DataFrame({"store": range(6), "area": 50 + 10 * np.arange(6)})), task)
    assert Trial.split(task, 0.5, 0).hold_out_domains([("5",)]).run(Recipe("parametrised", Z)).score.mean < 0.1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("shop,area\na,1\nb,2\n", "needs a column named as a factor: 'site'"),
        ("site,area\na,1\nc,2\n", "no row for b"),
        ("site,area\na,1\nb,2\nb,3\n", "more than one row for b"),
        ("site,area\na,1\nb,1\n", "no column that describes"),
    ],
)
def test_invalid_metadata_raises_input_error(read_content, text, message):
    with pytest.raises(InputError, match=message):
        z_from_metadata(read_content(text), make_task(site=["a", "b"]))


def test_last_row_of_z_named_total_is_kept(read_content):
    Z = z_from_table(read_content("row,a,b\nfirst,1,0\nsecond,0,1\ntotal,1,1\n"), make_task(site=["a", "b"]))
    assert (list(Z.rows), Z.values.tolist()) == (["first", "second", "total"], [[1, 0], [0, 1], [1, 1]])


@pytest.mark.parametrize("levels", [["a", "b", "Total"], ["a", "b"]])
def test_metadata_row_named_total_is_kept_only_for_a_domain_of_that_name(read_content, levels):
    Z = z_from_metadata(read_content("site,area\na,10\nb,20\nTotal,30\n"), make_task(site=levels))
    assert [domain[0] for domain in Z.domains] == levels

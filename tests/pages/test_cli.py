import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from polydomain import MultiDomainRegressor
from polydomain.evaluation.trial import Trial
from polydomain_datasets.catalogue import CATALOGUE
from polydomain_pages.cli.main import main


def run_command(capsys, command):
    main(command.split())
    return capsys.readouterr().out


def test_compare_output_matches_estimator_scores(capsys):
    command = "compare bike --factors workingday --drop wind --methods sdl feda --train-share 0.1 --repeats 2 --seed 4"
    report = json.loads(run_command(capsys, f"{command} --jobs 1 --json"))
    assert (report["metric"], report["rows"], report["domains"]) == ("rmse", 8645, 2)
    task = CATALOGUE["bike"].task(factors=["workingday"], drop=["wind"])
    scores = []
    for seed in (4, 5):
        train_mask = Trial.split(task, 0.1, seed).train_mask
        model = MultiDomainRegressor(["workingday"], "feda", loss="poisson", curves=False, random_state=seed)
        errors = model.fit(task.frame[train_mask], task.y[train_mask]).predict(task.frame) - task.y
        domain_mse = pd.Series(errors**2)[~train_mask].groupby(task.frame["workingday"]).mean()
        scores.append(np.sqrt(domain_mse).mean())
    feda = report["results"][1]
    assert (feda["method"], feda["mean"], feda["std"]) == (
        "feda",
        pytest.approx(np.mean(scores)),
        pytest.approx(np.std(scores, ddof=1)),
    )


def test_zero_shot_error_is_below_direct_on_bike(capsys):
    report = json.loads(run_command(capsys, "zero-shot bike --methods parametrised --jobs 1 --json"))
    means = {result["method"]: result["mean"] for result in report["results"]}
    assert means["parametrised"] < 0.65 * means["direct"]


def test_zero_shot_reports_undetermined_model(capsys):
    assert "do not determine" in run_command(capsys, "zero-shot bike --methods feda --train-share 0.05 --jobs 1")


def test_reproduce_writes_csv_and_html(capsys, tmp_path):
    stdout = run_command(capsys, f"reproduce surveillance --part junction --repeats 2 --jobs 1 --out {tmp_path}")
    assert "simulated" in stdout
    assert (tmp_path / "surveillance.csv").read_bytes().startswith(b"\xef\xbb\xbfPart,")  # Excel needs the BOM for ±
    table = pd.read_csv(tmp_path / "surveillance.csv")
    assert {"SDL", "Aggregation", "Multi-Domain I", "Multi-Domain II", "Parametrised", "Direct"} <= set(table.columns)
    assert (tmp_path / "surveillance.html").read_text(encoding="utf-8").count("<figure>") == 2


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("compare bikes", "no file or folder bikes, and no dataset of that name: bike,"),
        ("compare bike --target wind", "Unknown target 'wind'"),
        ("compare bike --factors colour", "Unknown factor 'colour'"),
        ("compare bike --train-share 1.5", "--train-share: must be a number between 0 and 1"),
        ("report bike --train-share half", "--train-share: must be a number between 0 and 1"),
        ("compare bike --metric auc", "Unknown metric 'auc'"),
        ("zero-shot bike --repeats 0", "at least 1"),
        ("reproduce everything", "Unknown experiment"),
    ],
)
def test_invalid_input_exits_with_message(capsys, command, message):
    with pytest.raises(SystemExit, match="2"):
        main(command.split())
    assert message in capsys.readouterr().err


def test_help_does_not_import_numpy_or_pydantic():
    code = "import sys, polydomain_pages.cli.main as cli; cli.build_parser().format_help(); "
    code += "assert not {'numpy', 'pydantic'} & sys.modules.keys()"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_invalid_files_are_rejected_before_torch_is_imported(tmp_path):
    (tmp_path / "wide.csv").write_text("\n".join([",".join(map(str, range(20_050)))] * 3))
    (tmp_path / "model").touch()
    expected_messages = {
        f"{command} {name}": message
        for command in ("fit", "compare", "zero-shot", "adapt", "report", "predict model")
        for name, message in (("wide.csv", "20,050 columns"), ("absent.csv", "no file or folder"))
    } | dict.fromkeys(("predict absent bike", "fit --scenario absent"), "absent cannot be read")
    code = """
import contextlib, sys
from polydomain_pages.cli.main import main
for command in sys.argv[1:]:
    with contextlib.suppress(SystemExit):
        main(command.split())
assert not {"torch", "sklearn"} & set(sys.modules)
"""
    result = subprocess.run(
        [sys.executable, "-c", code, *expected_messages], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    for expected, actual in zip(expected_messages.values(), result.stderr.splitlines(), strict=True):
        assert expected in actual

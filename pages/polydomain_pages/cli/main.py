"""The ``polydomain`` entry point. Slow imports are deferred until a command runs, so that ``--help`` is fast."""

import argparse
import io
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from polydomain.errors import InputError
from polydomain.methods import MULTI_DOMAIN_METHODS
from polydomain_pages import ENTRY
from polydomain_pages.cli import RECOMMENDED
from polydomain_pages.garbage_collection import freeze_new_objects


def _make_integer_parser(min_value: int) -> Callable[[str], int]:
    def parse_integer(text: str) -> int:
        if int(text) < min_value:
            raise argparse.ArgumentTypeError(f"must be at least {min_value}, got {text}")
        return int(text)

    parse_integer.__name__ = "integer"  # argparse prints it: "invalid integer value: 'x'"
    return parse_integer


def _parse_fraction(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < 1:
            return float(text)
    raise argparse.ArgumentTypeError(f"must be a number between 0 and 1, both excluded, got {text}")


def _parse_path(text: str) -> Path:
    return Path(os.path.expanduser(text))


def _add_run_options(command: argparse.ArgumentParser, repeats: int | None, seed: int | None = 0) -> None:
    command.add_argument(
        "--repeats", type=_make_integer_parser(1), default=repeats, help=f"splits (default {repeats or 10})"
    )
    command.add_argument("--seed", type=_make_integer_parser(0), default=seed, help="of the first split (default 0)")
    command.add_argument(
        "--jobs", type=_make_integer_parser(1), default=-1, help="worker processes (default: one per core)"
    )
    command.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster instead of local cores")


def _add_metric_option(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--metric",
        help="rmse, mae, r2, error, balanced-error, auc or brier "
        "(default: rmse or error; for compare and report, brier if a class is rare)",
    )


def _add_source(command: argparse.ArgumentParser, optional: bool = False) -> None:
    help_text = "a table, a folder or zip of images, or a key from 'polydomain datasets'"
    command.add_argument("source", metavar="SOURCE", nargs="?" if optional else None, help=help_text)
    reading = command.add_argument_group("reading a file (found from the file unless given)")
    reading.add_argument("--sheet", metavar="NAME", help="of a workbook")
    reading.add_argument(
        "--header", type=_make_integer_parser(0), metavar="ROW", help="counted from 1; 0 if there is none"
    )
    reading.add_argument("--separator", metavar="CHAR", help="or 'tab'")
    reading.add_argument("--decimal", choices=("point", "comma"))
    reading.add_argument("--dates", choices=("day-first", "month-first", "year-first"))
    reading.add_argument("--max-year", type=int, metavar="YEAR", help="the last year that a two-digit year can mean")
    reading.add_argument("--encoding", metavar="NAME", help="such as cp1252")
    reading.add_argument("--pattern", metavar="REGEX", help="for the names of images; named groups become columns")


def _add_data_options(command: argparse.ArgumentParser, scenario: bool = False) -> None:
    _add_source(command, optional=scenario)
    if scenario:
        command.add_argument(
            "--scenario", type=_parse_path, metavar="FILE", help="saved on the dashboard's Export page"
        )
    roles = _add_role_options(command)
    roles.add_argument("--factors", metavar="COL", nargs="+", help="their combinations are the domains")
    roles.add_argument("--loss", help="squared, poisson, log or hinge")
    roles.add_argument("--split", help="rows, groups, time or days")
    roles.add_argument(
        "--curves",
        action=argparse.BooleanOptionalAction,
        help="let numeric features curve (default: on for a file, off for a catalogue key)",
    )


def _add_role_options(command: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    roles = command.add_argument_group("columns (the dataset's own, or suggested for a file, unless given)")
    roles.add_argument("--target", metavar="COL", nargs="+", help="what to predict; several become tasks")
    roles.add_argument("--drop", metavar="COL", nargs="+", default=[], help="features to leave out")
    roles.add_argument("--keep", metavar="COL", nargs="+", default=[], help="use these although they are flagged")
    roles.add_argument("--group", metavar="COL", help="splits keep rows with the same value together")
    roles.add_argument("--time", metavar="COL", help="test on later rows")
    roles.add_argument("--task", choices=("numbers", "classes"), help="what the target holds")
    return roles


def _add_model_argument(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "model", metavar="MODEL", type=_parse_path, help="a file from 'polydomain fit' or the dashboard"
    )


def _add_model_commands(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    effects = commands.add_parser("effects", help="list a saved model's factor and feature effects, with intervals")
    _add_model_argument(effects)
    effects.add_argument("--level", type=_parse_fraction, default=0.9, help="of the intervals (default %(default)s)")
    effects.add_argument("--json", action="store_true", help="print the results as JSON")
    update = commands.add_parser("update", help="add rows, such as a new domain's first ones, to a saved model")
    _add_model_argument(update)
    _add_source(update)
    update.add_argument("--target", metavar="COL", nargs="+", help="(default: as in training)")
    _add_attributes_option(update, "for those that the model file does not describe")
    destination = update.add_mutually_exclusive_group(required=True)
    destination.add_argument("--out", "-o", type=_parse_path, help="the updated model file")
    destination.add_argument("--in-place", action="store_true", help="replace MODEL")


def _add_attributes_option(command: argparse.ArgumentParser, purpose: str = "also of those without rows") -> None:
    help_text = f"a table of attributes of the domains, with a row per store, say; {purpose}"
    command.add_argument("--attributes", type=_parse_path, metavar="FILE", help=help_text)


def _add_file_commands(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    fit = commands.add_parser("fit", help="fit one method to all rows and save the model")
    _add_data_options(fit, scenario=True)
    _add_attributes_option(fit)
    fit.add_argument(
        "--method",
        metavar="KEY",
        choices=(*MULTI_DOMAIN_METHODS, RECOMMENDED),
        help=f"or '{RECOMMENDED}', which compares first (default: learned, or the scenario's model)",
    )
    fit.add_argument("--seed", type=_make_integer_parser(0), help="of the folds (default 0)")
    fit.add_argument("--out", "-o", type=_parse_path, default=Path("model.safetensors"), help="(default %(default)s)")
    fit.set_defaults(jobs=1, scheduler=None)
    predict = commands.add_parser("predict", help="score a file with a saved model")
    _add_model_argument(predict)
    _add_source(predict)
    _add_attributes_option(predict, "for those that the model file does not describe")
    predict.add_argument(
        "--level", type=_parse_fraction, help="add prediction intervals of this probability, such as 0.9"
    )
    predict.add_argument("--out", "-o", type=_parse_path, help="a CSV file (default: print it)")
    _add_model_commands(commands)
    report = commands.add_parser("report", help="write the HTML report, or PowerPoint slides")
    _add_data_options(report, scenario=True)
    _add_attributes_option(report)
    report.add_argument("--methods", metavar="KEY", nargs="+", choices=MULTI_DOMAIN_METHODS, help="as for compare")
    _add_metric_option(report)
    report.add_argument("--train-share", type=_parse_fraction, help="of each domain's rows (default 0.5)")
    _add_run_options(report, repeats=None, seed=None)
    report.add_argument("--title")
    report.add_argument("--notes")
    report.add_argument(
        "--out",
        "-o",
        type=_parse_path,
        default=Path("report.html"),
        help="a name that ends in .pptx gives slides (default %(default)s)",
    )


def _add_comparison_options(command: argparse.ArgumentParser, methods: str, repeats: int) -> None:
    _add_data_options(command)
    _add_attributes_option(command)
    command.add_argument(
        "--methods",
        metavar="KEY",
        nargs="+",
        choices=MULTI_DOMAIN_METHODS,
        default=methods.split(),
        help=f"any of {', '.join(MULTI_DOMAIN_METHODS)} (default: {methods})",
    )
    _add_metric_option(command)
    command.add_argument(
        "--train-share", type=_parse_fraction, default=0.5, help="of each domain's rows (default %(default)s)"
    )
    _add_run_options(command, repeats)
    command.add_argument("--json", action="store_true", help="print the results as JSON")


def _add_adapt_options(command: argparse.ArgumentParser) -> None:
    _add_data_options(command)
    command.add_argument("--from", dest="source_domain", metavar="LEVEL", help="the source domain")
    command.add_argument("--to", dest="target_domain", metavar="LEVEL", help="the target domain")
    command.add_argument(
        "--labelled-per-class", type=_make_integer_parser(0), metavar="N", help="labelled rows in the target"
    )
    command.add_argument(
        "--source-per-class", type=_make_integer_parser(0), metavar="N", help="the same in the source; 0 for all"
    )
    command.add_argument("--methods", metavar="KEY", nargs="+", help="adaptation methods (default: all that apply)")
    command.add_argument("--classifier", choices=("linear", "1-nn"), default="linear", help="(default %(default)s)")
    command.add_argument(
        "--standardise-per-domain", dest="per_domain", action="store_true", help="which is itself a kind of adaptation"
    )
    _add_run_options(command, repeats=10)
    command.add_argument("--json", action="store_true", help="print the results as JSON")


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of all commands and their options."""
    root = argparse.ArgumentParser(
        "polydomain",
        description="Multi-domain learning you can edit. Without a command, start the dashboard; "
        "Streamlit's options, such as --server.port 8600, are passed on to it.",
    )
    commands = root.add_subparsers(dest="command", metavar="COMMAND")
    suggest = commands.add_parser("suggest", help="rank a file's columns by the evidence that they are factors")
    _add_source(suggest)
    _add_role_options(suggest)
    suggest.add_argument("--json", action="store_true", help="print the ranking as JSON")
    compare = commands.add_parser("compare", help="score methods over repeated splits, and recommend one")
    _add_comparison_options(compare, "sdl aggregation learned hybrid dummies boosting", repeats=10)
    zero_shot = commands.add_parser("zero-shot", help="hold out each domain once, alone or in folds, beside Direct")
    _add_comparison_options(zero_shot, "learned parametrised boosting", repeats=1)
    _add_adapt_options(commands.add_parser("adapt", help="rank ways to adapt from one domain to another"))
    _add_file_commands(commands)
    reproduce = commands.add_parser("reproduce", help="run an experiment: a table, a figure and checked claims")
    reproduce.add_argument("name", metavar="NAME", nargs="?", help="leave it out to list the experiments")
    reproduce.add_argument("--out", type=_parse_path, default=Path(), help="the folder for NAME.html and NAME.csv")
    reproduce.add_argument(
        "--images", type=_parse_path, metavar="FOLDER", help="for gait: your own images, such as CASIA-B"
    )
    reproduce.add_argument("--part", help="run only the parts whose title contains this text")
    _add_run_options(reproduce, repeats=10)
    commands.add_parser("datasets", help="list the catalogue")
    return root


def _start_dashboard(options: Sequence[str]) -> None:
    from streamlit.web import cli

    for variable in ("POLYDOMAIN_DATA", "POLYDOMAIN_LESSONS"):
        if directory := os.environ.get(variable):
            os.environ[variable] = str(_parse_path(directory).absolute())
    # Streamlit reads .streamlit/config.toml from the working directory. Every kind of install has it in entry/.
    os.chdir(str(distribution("polydomain").locate_file("polydomain_pages/entry")))
    cli.main(["run", str(ENTRY.with_name("server.py")), *options], prog_name="polydomain")


@cache
@freeze_new_objects()
def _import_commands() -> dict[str, Callable[[argparse.Namespace], None]]:
    """Return each command's function. This imports torch and scikit-learn, which takes seconds."""
    from polydomain_pages.cli.commands.adaptation import run_adapt
    from polydomain_pages.cli.commands.evaluation import run_compare, run_datasets, run_reproduce, run_zero_shot
    from polydomain_pages.cli.commands.files import run_fit, run_predict, run_report
    from polydomain_pages.cli.commands.models import run_effects, run_update
    from polydomain_pages.cli.commands.suggestion import run_suggest

    return {
        "suggest": run_suggest,
        "compare": run_compare,
        "zero-shot": run_zero_shot,
        "adapt": run_adapt,
        "fit": run_fit,
        "predict": run_predict,
        "effects": run_effects,
        "update": run_update,
        "report": run_report,
        "reproduce": run_reproduce,
        "datasets": run_datasets,
    }


def _run_command(arguments: Sequence[str]) -> None:
    try:
        options = build_parser().parse_args(arguments)
        if "source" in options or "model" in options:
            from polydomain_pages.cli.inputs import check_files

            check_files(options)
        _import_commands()[options.command](options)
    finally:
        print(end="", flush=True)  # a write error must be raised here, not at interpreter exit


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, or the dashboard."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if not arguments or (arguments[0].startswith("--") and "." in arguments[0]):
        _start_dashboard(arguments)
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    try:
        _run_command(arguments)
    except InputError as error:
        # An Ambiguous error names the read option that resolves it, and its possible values.
        suggested_options = " or ".join(
            f"--{getattr(error, 'option', '')} {choice}" for choice in getattr(error, "choices", ())
        )
        hint = f" Add {suggested_options}." if suggested_options else ""
        print(f"polydomain: {error}{hint}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        # Python flushes stdout again at exit, which would repeat a write error with a traceback.
        sys.stdout = None
        if isinstance(error, BrokenPipeError):
            sys.exit(141)  # as a shell reports SIGPIPE
        print(f"polydomain: I/O error: {error}.", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)

"""Run the jobs of a report in this process."""

from polydomain_pages.analyses.comparison import Comparison, ComparisonResult
from polydomain_pages.analyses.recommendation import Recommendation
from polydomain_pages.execution.batch import run_jobs
from polydomain_pages.reports.report import Report


def run_report(scenario):
    """Return the report of ``scenario`` and the results of its jobs."""
    comparison = Comparison.from_scenario(scenario)
    report = Report(scenario, Recommendation(ComparisonResult(comparison, run_jobs(comparison.jobs, worker_count=1))))
    return report, run_jobs(report.jobs, worker_count=1)

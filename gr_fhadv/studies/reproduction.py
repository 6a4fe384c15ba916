"""`fhadv reproduce` as one call."""

from pathlib import Path

from gr_fhadv.evaluation import paper
from gr_fhadv.models.store import load_model
from gr_fhadv.progress import Progress, no_progress
from gr_fhadv.reports.paper import FILES, paper_report
from gr_fhadv.reports.report import Report
from gr_fhadv.studies.folder import runner_in


def reproduce(
    out: str | Path, quick: bool = False, force: bool = False, device: str = "cpu", progress: Progress = no_progress
) -> Report:
    """Rerun the paper's Tables 3-5 and Figures 2-6 into the folder `out`; the same call resumes.

    quick: a few windows at every third SNR. force: start afresh, and replace what is there.
    """
    identity = {"quick": quick, "model": [load_model(name).fingerprint() for name in paper.TABLES]}
    runner = runner_in(out, FILES, (), identity, force, device, progress)
    report = paper_report(*paper.reproduce(runner, quick), quick)
    report.settings = {"command": "reproduce", "quick": quick}
    if runner.team.leads:
        report.save(out, force=True)
    return report

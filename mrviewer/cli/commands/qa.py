"""Check a scanner's SNR, uniformity, ghosting and stability against limits and its own history."""

import argparse
from dataclasses import replace
from pathlib import Path

from mrviewer.cli import DONE, SOMETHING_FAILED, analysis
from mrviewer.cli.console import print_result, print_warnings, watched_task
from mrviewer.core.errors import InputError
from mrviewer.core.result import Result


def configure(parser: argparse.ArgumentParser) -> None:
    analysis.configure(parser, "qa")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--history", metavar="FILE", type=Path, help="Use this history, not the site's own.")
    where.add_argument("--no-history", action="store_true", help="Neither read the history nor add to it.")
    parser.add_argument("--note", metavar="TEXT", help="A note for the history and the PDF.")
    parser.add_argument(
        "--new-baseline", action="store_true", help="Compare later scans with this one, as after a repair."
    )
    parser.add_argument("--pdf", action="store_true", help="Write the one-page qa.pdf as well.")


def run(arguments: argparse.Namespace) -> int:
    from mrviewer.analyses.qa import Qa, entry_of
    from mrviewer.io.results.writing import save
    from mrviewer.workspace.qa_site import QaSite

    site = QaSite(arguments.history)
    values = {name: value for name, value in vars(arguments).items() if name in Qa.model_fields}
    with watched_task() as task:
        request = site.request(values, task.stage("Reading", 0, 0.1))
        if not arguments.no_history:
            request = site.with_past(request)
        result = request.run(task.stage("Measuring", 0.1, 0.9))
        if request.limits and "limits" not in values:
            result = replace(result, notes=(*result.notes, "The limits are the site's saved ones."))
        save(result, arguments.output, task.stage("Writing", 0.9, 1))
        if arguments.pdf:
            from mrviewer.report.qa import write_qa_page

            write_qa_page(result, arguments.output / "qa.pdf", arguments.note)
    print_result(replace(result, measures={}), arguments.output)
    _print_verdicts(result)
    if not arguments.no_history:
        try:
            site.record(result, arguments.note or "", new_baseline=arguments.new_baseline)
        except InputError as error:
            print_warnings([error])
        else:
            alone = "" if entry_of(result).scanner else " It names no scanner: give --scanner for a baseline."
            print(f"Recorded in {site.history}.{alone}")
    return SOMETHING_FAILED if result.failed else DONE


def _print_verdicts(result: Result) -> None:
    from mrviewer.analyses.steps.qa.limits import PASS, verdicts
    from mrviewer.core.result import number_text

    for each in verdicts(result.tables["qa"]):
        status = "" if each.is_only_informative else each.status
        reason = "" if each.status == PASS else f": {each.reason}"
        value = f"{number_text(each.value):>9} {each.quantity.unit:7}"
        print(f"  {each.quantity.label:23}{value} {status}{reason}".rstrip())

"""List, annotate or export the QA history."""

import argparse
from pathlib import Path

from mrviewer.cli import DONE
from mrviewer.core.errors import InputError
from mrviewer.core.qa_entry import Entry, by_trend
from mrviewer.core.result import number_text


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "words", metavar="WORD", nargs="*", help="Part of a scanner, coil or protocol's name."
    )
    parser.add_argument("--history", metavar="FILE", type=Path, help="Use this history, not the site's own.")
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        type=Path,
        help="Export as .csv, or with trend charts as .pdf or .html.",
    )
    parser.add_argument("--entry", metavar="ID", help="The entry to change, by the ID in the list.")
    parser.add_argument("--note", metavar="TEXT", help="Set the entry's note.")
    parser.add_argument(
        "--new-baseline", action=argparse.BooleanOptionalAction, help="Whether a new baseline starts there."
    )
    parser.add_argument("--remove", action="store_true", help="Delete the entry.")


def run(arguments: argparse.Namespace) -> int:
    from mrviewer.workspace.qa_site import QaSite

    site = QaSite(arguments.history)
    if arguments.history and not site.history.exists():
        raise InputError(f"{site.history}: there is no such file.")
    is_change = arguments.remove or (arguments.note, arguments.new_baseline) != (None, None)
    if is_change != bool(arguments.entry):
        raise InputError("--entry goes together with --note, --new-baseline or --remove.")
    if arguments.remove:
        site.remove(arguments.entry)
    elif is_change:
        site.annotate(arguments.entry, arguments.note, arguments.new_baseline)
    entries = [
        entry
        for entry in site.entries()
        if all(word.casefold() in " ".join(entry.trend).casefold() for word in arguments.words)
    ]
    if arguments.output is None:
        _print(entries)
    elif entries:
        from mrviewer.report.qa import export_history

        export_history(entries, site.limits(), arguments.output)
        print(f"Wrote {arguments.output}")
    else:
        raise InputError(f"{site.history}: there is no {'such ' * bool(arguments.words)}entry to export.")
    return DONE


def _print(entries: list[Entry]) -> None:
    from mrviewer.analyses.steps.qa.trend import notes_table

    if not entries:
        print("There are no entries.")
    for trend in by_trend(entries):
        table = notes_table(trend)
        print(f"{trend[0].setup.title} ({trend[0].subject})")
        rows = zip(["ID", *(each.scan for each in trend)], [table.columns, *table.rows], strict=True)
        for name, row in rows:
            time, status, *values, note = (
                each if isinstance(each, str) else number_text(each) for each in row
            )
            numbers = "".join(f"{each:>15}" for each in values)
            print(f"  {name:18}{time:18}{status:7}{numbers}  {note}".rstrip())

"""Add a folder of results to the source scan's study, as DICOM. The files name the patient."""

import argparse
from pathlib import Path

from mrviewer.cli import DONE
from mrviewer.cli.analysis import add_output
from mrviewer.cli.console import print_warnings, watched_task


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", metavar="RESULTS", type=Path, help="The folder that an analysis wrote.")
    parser.add_argument(
        "source", metavar="DICOM", help="A folder that holds the series that the maps lie on."
    )
    parser.add_argument(
        "--maps", metavar="NAME", nargs="+", help="Only these maps, such as findings. Default: all of them."
    )
    add_output(parser)


def run(arguments: argparse.Namespace) -> int:
    from mrviewer.core.errors import InputError
    from mrviewer.io.dicom.export import export_dicom
    from mrviewer.io.dicom.source import source_scan
    from mrviewer.io.results.reading import read_results
    from mrviewer.report.key_images import key_pictures

    folder = arguments.output.expanduser()
    with watched_task() as task:
        saved = read_results(arguments.results.expanduser())[0]
        maps = saved.result.maps
        if unknown := [name for name in arguments.maps or () if name not in maps]:
            raise InputError(f"{arguments.results}: it has no map {unknown[0]!r}, only {', '.join(maps)}.")
        if not maps:
            raise InputError(f"{arguments.results}: these results have no maps.")
        maps = {name: maps[name] for name in arguments.maps or maps}
        scan = source_scan(
            arguments.source, next(iter(maps.values())), saved.inputs, task.stage("Reading", 0, 0.3)
        )
        left_out = export_dicom(maps, scan, folder, task.stage("Writing", 0.3, 1), key_pictures(saved))
    print(f"Wrote {folder}")
    print_warnings(left_out)
    return DONE

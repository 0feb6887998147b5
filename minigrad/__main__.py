"""The `minigrad` command, which is also `python -m minigrad`."""

import argparse
import sys
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(prog="minigrad")
    lab = parser.add_subparsers(dest="command", required=True).add_parser(
        "lab",
        help="open the course in JupyterLab",
        usage="minigrad lab [folder] [JupyterLab's options]",
        description="Copy the course's notebooks into a folder, and open the first in JupyterLab. "
        "No file is ever overwritten.",
        epilog="Options such as --port=9000 or --no-browser go to JupyterLab, after the folder.",
    )
    lab.add_argument("folder", nargs="?", default="minigrad-course", help="default: %(default)s")

    # Only the word right after `lab` can be the folder: in `lab --port 9000`, 9000 is not one.
    words = sys.argv[1:]
    ours = 2 if words[1:] and (words[1] in ("-h", "--help") or words[1][:1] != "-") else 1
    folder = Path(parser.parse_args(words[:ours]).folder).expanduser().absolute()

    from .course.lab import copy_course, open_course

    try:
        copy_course(folder)
    except OSError as error:
        sys.exit(
            f"minigrad lab: cannot copy the course into {folder}: {error.strerror or error}. "
            "Put that right, or name another folder: minigrad lab FOLDER"
        )
    open_course(folder, words[ours:])


if __name__ == "__main__":
    main()

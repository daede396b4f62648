"""The `jaxforge` command."""

from __future__ import annotations

import json
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from jaxforge import __version__
from jaxforge.build import BUILDERS
from jaxforge.cli.process import Parser, finish


def parser() -> Parser:
    top = Parser(prog="jaxforge", description="Turns JAX releases into a conda channel.")
    top.add_argument(
        "-C", dest="root", metavar="DIR", type=Path, default=Path(), help="work in DIR"
    )
    top.add_argument("--version", action="version", version=f"jaxforge {__version__}")
    verbs = top.add_subparsers(dest="verb", metavar="VERB", required=True)

    def verb(
        name: str, summary: str, *, cells: bool = False, writes: bool = False
    ) -> ArgumentParser:
        sub = verbs.add_parser(name, help=summary, description=summary)
        if cells:
            picks = "only the cells whose id matches; repeatable"
            sub.add_argument("--only", action="append", default=[], metavar="GLOB", help=picks)
        if writes:
            sub.add_argument("--dry-run", action="store_true", help="change nothing")
        sub.add_argument("--json", action="store_true", help="print one JSON object on stdout")
        sub.add_argument("--debug", action="store_true", help="keep work folders, show tracebacks")
        return sub

    init = verb("init", "start a feedstock", writes=True)
    init.add_argument("dir", metavar="DIR", type=Path, nargs="?", default=Path())
    init.add_argument("--upgrade", action="store_true", help="refresh its copy of jaxforge")

    verb("lock", "choose the newest releases, and write jaxforge.lock", writes=True)

    render = verb("render", "write the recipe and the variant files", writes=True)
    render.add_argument("--check", action="store_true", help="exit 3 if they are stale")

    verb("fetch", "download the locked wheels into wheelhouse/", cells=True, writes=True)

    build = verb("build", "build packages into build_artifacts/", cells=True, writes=True)
    build.add_argument("--builder", default="fast", metavar="NAME", help=", ".join(BUILDERS))
    build.add_argument("--force", action="store_true", help="build what is already built too")

    verify = verb("verify", "install and test the built cells", cells=True)
    verify.add_argument("--launcher", metavar="COMMAND", help="a prefix for the checks on a GPU")
    verify.add_argument("--suite", action="append", default=[], metavar="NAME", help="run it too")
    status = verb("status", "show where each cell stands", cells=True)
    for sub in (verify, status):
        sub.add_argument("--channel", metavar="DIR", type=Path, help="a copy of build_artifacts/")

    audit = verb("audit", "show what the binaries of a wheel or conda package need")
    audit.add_argument("file", metavar="FILE", type=Path)

    verb("lint", "run conda-smithy's linter and rerender on the exported form")
    export = verb("export", "write a feedstock that builds without jaxforge", writes=True)
    export.add_argument("dir", metavar="DIR", type=Path)
    return top


def main(argv: Sequence[str]) -> int:
    args = parser().parse_args(argv)

    from jaxforge.cli import verbs
    from jaxforge.cli.terminal import Terminal
    from jaxforge.system.cache import Cache
    from jaxforge.workflows.feedstock import Feedstock

    feedstock = Feedstock(args.root.resolve(), Terminal(), Cache.default(keep_scratch=args.debug))
    if args.debug:
        feedstock.progress.note(f"Work folders stay in {feedstock.cache.root / 'scratch'}")
    reply: verbs.Reply = getattr(verbs, args.verb)(feedstock, args)
    print(reply.text, file=sys.stderr if args.json else sys.stdout)
    if args.json:
        print(json.dumps(reply.json, indent=2))
    return reply.exit_code


def run() -> NoReturn:
    finish(lambda: main(sys.argv[1:]))

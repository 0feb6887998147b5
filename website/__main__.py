"""Builds the site of the course and the manual into build/site. It needs npm and the network."""

import argparse

from . import ROOT, runtime
from .build import build
from .runner import lessons_in, run_all

argparse.ArgumentParser("python -m website", description=__doc__).parse_args()
runtime.require_npm()  # before the lessons take their minutes
lessons, site = lessons_in(ROOT), ROOT / "build/site"
build(ROOT, dict(zip(lessons, run_all(lessons, frames=True), strict=True)), site)
print(f"To read it, open {(site / 'index.html').as_uri()}")
print("To run its code too, serve it: python3 -m http.server -b 127.0.0.1 -d build/site")

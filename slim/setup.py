"""The same build as ctcasr's own."""

import runpy

runpy.run_path("../setup.py", run_name="__main__")

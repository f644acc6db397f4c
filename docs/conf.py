"""Sphinx settings. `make docs` runs the examples and builds the pages."""

import doctest

from sphinx.ext.doctest import DoctestDirective

import skdrift

project = "skdrift"
release = skdrift.__version__
copyright = "2026, the skdrift developers"

extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.doctest",
]
exclude_patterns = ["_build"]
templates_path = ["_templates"]
html_theme = "furo"
html_static_path = ["_static"]
html_css_files = ["tables.css"]
html_title = f"skdrift {release}"

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
myst_fence_as_directive = ["pycon"]

default_role = "literal"
autodoc_typehints = "none"
numpydoc_show_class_members = False
doctest_default_flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
doctest_test_doctest_blocks = ""  # pytest runs the docstrings' examples.
doctest_global_setup = """
import matplotlib, os, tempfile
matplotlib.use("agg")
_home, _scratch = os.getcwd(), tempfile.TemporaryDirectory()
os.chdir(_scratch.name)
"""
doctest_global_cleanup = "os.chdir(_home); _scratch.cleanup()"


class Example(DoctestDirective):
    """A ```pycon block, which is run as a doctest and also reads well outside Sphinx."""

    def run(self):
        self.name = "doctest"
        return super().run()


def setup(app):
    app.add_directive("pycon", Example)

"""Sphinx's settings for the manual. `make docs` builds it."""

import sys
from pathlib import Path

from pairlearn import __version__

sys.path.insert(0, str(Path(__file__).parent / "_site"))

project, release, copyright = "pairlearn", __version__, "The pairlearn maintainers"
extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_click",
    "plain_markdown",
]
exclude_patterns = ["_site", "evidence/results/*.md"]
templates_path = ["_site/templates"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
smartquotes = False  # They would turn the dashes of an option into one.
default_role = "code"

autodoc_mock_imports = ["torch"]  # So the manual builds without that extra.
autodoc_typehints = "none"
# These two files would have one name where letter case does not count.
autosummary_filename_map = {"pairlearn.Audit": "pairlearn.Audit-result"}
toc_object_entries_show_parents = "hide"
numpydoc_show_class_members = False

html_theme = "pydata_sphinx_theme"
html_title = f"pairlearn {release}"
html_static_path = ["_site/static"]
html_css_files = ["manual.css"]
html_math_renderer = "mathml"
html_copy_source = False
html_sidebars = {"index": []}
html_theme_options = {
    "header_links_before_dropdown": 6,
    "navbar_align": "left",
    "show_toc_level": 2,
    "secondary_sidebar_items": ["page-toc"],
}

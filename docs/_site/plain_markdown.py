"""A Sphinx extension that lets the pages be plain Markdown, which reads well in the repository too.

- The links that begin the list items of an index.md are its table of contents.
- A line that is only a link to a benchmark's table, the changelog or the README's results is
  replaced by them.
- Equations become MathML, so they need no script. Loading anything from another host is an error.
"""

import re
from pathlib import Path

from docutils import nodes
from latex2mathml.converter import convert
from pygments.lexers.special import TextLexer
from sphinx.util import logging

_ENTRY = re.compile(r"^- \[[^]]+\]\(([\w/-]+)\.md\)", re.MULTILINE)
_INCLUDED = re.compile(r"^\[[^]]+\]\(((?:results|\.\./\.\.)/[\w-]+\.md)#?[\w-]*\)$", re.MULTILINE)
_PARTS = {
    "CHANGELOG.md": [":start-line: 1"],
    "README.md": [":start-after: '## How well it works'", ":end-before: '## Limits'"],
}


def expand(app, name, source):
    text = _INCLUDED.sub(_include, source[0])
    if Path(name).name == "index":
        text += "\n".join(["\n```{toctree}", ":hidden:", "", *_ENTRY.findall(text), "```"])
    source[0] = text


def _include(link):
    options = [":relative-docs: docs/", *_PARTS.get(Path(link[1]).name, [])]
    return "\n".join([f"```{{include}} {link[1]}", *options, "```"])


def write_math(writer, node):
    if isinstance(node, nodes.math_block):
        writer.body.append(f'<div class="equation">{convert(node.astext(), display="block")}</div>')
    else:
        writer.body.append(convert(node.astext()))
    raise nodes.SkipNode


def check_hosts(app, name, template, context, tree):
    """Warn of any script, style sheet or picture that a page would load from elsewhere."""
    assets = (*context["script_files"], *context["css_files"])
    paths = [str(asset.filename) for asset in assets]
    paths += [image["uri"] for image in tree.findall(nodes.image)] if tree else []
    for path in paths:
        if "//" in path:
            logging.getLogger(__name__).warning(
                "It loads %s from another host.", path, location=name
            )


def setup(app):
    app.connect("html-page-context", check_hosts, priority=900)
    app.connect("source-read", expand)
    app.add_html_math_renderer("mathml", (write_math, None), (write_math, None))
    app.add_lexer("csv", TextLexer)
    return {"parallel_read_safe": True}

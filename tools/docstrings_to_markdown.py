"""Lets mkdocstrings show our docstrings. Their parameters read `name : meaning`, where numpy's style has the type."""

import re

import griffe

PARAMETERS = re.compile(r"^Parameters\n-+\n((?:.+\n?)+)", re.MULTILINE)
PARAMETER = re.compile(r"^([\w, ]+) : ", re.MULTILINE)
EXAMPLE = re.compile(r"^>>> .*(?:\n.+)*", re.MULTILINE)


def format_parameter_list(section):
    return "**Parameters**\n\n" + PARAMETER.sub(lambda line: f"- `{line[1].replace(', ', '`, `')}`: ", section[1])


class DocstringsToMarkdown(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if obj.docstring:
            listed = PARAMETERS.sub(format_parameter_list, obj.docstring.value)
            obj.docstring.value = EXAMPLE.sub(r"```pycon\n\g<0>\n```", listed)

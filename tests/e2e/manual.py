"""The examples on a page of the manual, for the tests that run them."""
import re
import shlex
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FENCED = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


def examples(page, language):
    return [textwrap.dedent(found[3]) for found in FENCED.finditer((ROOT / "docs" / page).read_text())
            if found[2] == language]


def commands(page):
    """Each lagline command in the page's console blocks, as its arguments and the text that is shown below it."""
    found = re.findall(r"^\$ lagline (.*)\n((?:[^$\n].*\n|\n)*)", "".join(examples(page, "console")), re.MULTILINE)
    return [(shlex.split(arguments), shown) for arguments, shown in found]


def example_lines(page, command):
    found = re.findall(rf"^lagline {command} .*", "".join(examples(page, "sh")), re.MULTILINE)
    assert found, f"{page} has no example of {command}"
    return found

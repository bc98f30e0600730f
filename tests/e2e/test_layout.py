"""Includes point one way, as docs/architecture.md says. These tests read the sources, and need no binary."""
import graphlib
import re
from pathlib import Path

import pytest

LAYERS = ["formats", "pipeline", "plugins"]

# <arpa/inet.h> is not here, since it also turns addresses into text and back.
THREADS_FILES_AND_SOCKETS = re.compile(
    r"thread|future|(shared_)?mutex|condition_variable|semaphore|barrier|latch|stop_token|pthread\.h"
    r"|filesystem|fstream|iostream|cstdio|stdio\.h|fcntl\.h|unistd\.h|dirent\.h|glob\.h|fmt/os\.h"
    r"|netdb\.h|ifaddrs\.h|poll\.h|openssl/ssl\.h|(sys|netinet|curl|boost/asio|spdlog)\b.*")


def find_includes(root, pattern):
    """The product's #includes that match, each as the path of the including file and that of the header."""
    found = [(path.relative_to(root), Path(header))
             for layer in LAYERS for path in sorted((root / layer).rglob("*")) if path.suffix in (".h", ".cpp")
             for header in re.findall(rf"^#include {pattern}", path.read_text(), re.MULTILINE)]
    assert {file.parts[0] for file, _ in found} == set(LAYERS)
    return found


@pytest.fixture(scope="module")
def own_includes(root):
    """All but the dashboard's files, which the build writes."""
    return find_includes(root, r'"(?!embedded/)(.+)"')


def described(includes):
    return [f"{file} includes {header}" for file, header in includes]


def test_headers_are_named_by_their_path_from_the_root(own_includes):
    astray = [(file, header) for file, header in own_includes if header.parts[0] not in LAYERS or ".." in header.parts]
    assert described(astray) == []


def test_no_layer_includes_one_above_it(own_includes):
    upward = [(file, header) for file, header in own_includes
              if LAYERS.index(header.parts[0]) > LAYERS.index(file.parts[0])]
    assert described(upward) == []


def test_folders_form_no_cycle(own_includes):
    edges = {(file.parent, header.parent): (file, header)
             for file, header in own_includes if file.parent != header.parent}
    order = graphlib.TopologicalSorter()
    for including, included in edges:
        order.add(included, including)
    try:
        order.prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1]
        pytest.fail("\n".join(described(edges[edge] for edge in zip(cycle, cycle[1:]))), pytrace=False)


def test_formats_has_no_threads_files_or_sockets(root):
    outside = [(file, header) for file, header in find_includes(root, "<(.+)>")
               if file.parts[0] == "formats" and THREADS_FILES_AND_SOCKETS.fullmatch(str(header))]
    assert described(outside) == []

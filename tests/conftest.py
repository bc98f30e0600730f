"""What the tests of the built binary share."""
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def binary():
    return os.path.abspath(os.environ.get("LAGLINE", ROOT / "build" / "lagline"))


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture
def lagline(binary, tmp_path):
    """Runs lagline to its end in the test's folder."""
    def run(*arguments, stdin="", status=0, env=None):
        result = subprocess.run([binary, *map(str, arguments)], input=stdin, cwd=tmp_path, capture_output=True,
                                encoding="utf-8", timeout=120, env={**os.environ, **(env or {})})
        assert status is None or result.returncode == status, result.stderr
        return result
    return run

"""What the tests of the built binary share."""
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


def pytest_configure(config):
    # No test may use the AWS credentials of the machine that it runs on, its metadata service, or its cluster.
    for name in [name for name in os.environ if name.startswith(("AWS_", "KUBERNETES_", "K8S_"))]:
        del os.environ[name]
    os.environ.update(AWS_EC2_METADATA_DISABLED="true", AWS_CONFIG_FILE=os.devnull,
                      AWS_SHARED_CREDENTIALS_FILE=os.devnull)
    config.addinivalue_line("markers", "services: needs a server or client that ./dev test services installs")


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
        assert "record counters disagree" not in result.stderr
        return result
    return run


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    """A folder with NAME.crt and NAME.key for a ca, its server and client, and a stranger who signs for itself."""
    folder = tmp_path_factory.mktemp("certificates")

    def openssl(command):
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)

    signed = ("-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:false "
              "-addext subjectAltName=IP:127.0.0.1,DNS:logs.test")
    for name, more in {"ca": "", "stranger": "", "server": signed, "client": signed}.items():
        openssl(f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} "
                f"-keyout {name}.key -out {name}.crt {more}")
    openssl("pkey -in server.key -aes256 -passout pass:open -out server.locked")
    return folder

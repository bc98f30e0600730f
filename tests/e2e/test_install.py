"""What `cmake --install` and the Debian package put in place."""
import os
import re
import subprocess
from pathlib import Path

import pytest

from main_job import append, totals
from running import DEADLINE, json_lines

pytestmark = pytest.mark.skipif("LAGLINE_SANITIZED" in os.environ, reason="only the optimised build is installed")
on_debian = pytest.mark.skipif(not Path("/etc/debian_version").exists(), reason="needs Debian's tools")


def run(*command, cwd=None, env=None, umask=0o022):
    result = subprocess.run(command, cwd=cwd, env={**os.environ, **(env or {})}, capture_output=True, text=True,
                            timeout=DEADLINE, umask=umask)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def install(binary, prefix):
    run("cmake", "--install", Path(binary).parent, "--prefix", prefix, "--component", "lagline")


@pytest.fixture(scope="module")
def prefix(binary, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    install(binary, folder)
    return folder


@pytest.fixture(scope="module")
def package(binary, root, tmp_path_factory):
    quick = {"DPKG_DEB_COMPRESSOR_TYPE": "none"}
    output = tmp_path_factory.mktemp("deb")
    return run(root / "packaging/deb/build", Path(binary).parent, output, env=quick, umask=0o077).stdout.strip()


def test_everything_is_in_place_and_all_may_read_it(prefix):
    for name in ("bin/lagline", "etc/lagline/lagline.conf", "lib/systemd/system/lagline.service",
                 "lib/sysusers.d/lagline.conf", "share/man/man1/lagline.1", "share/bash-completion/completions/lagline",
                 "share/zsh/site-functions/_lagline", "share/fish/vendor_completions.d/lagline.fish",
                 "share/doc/lagline/docs/install.md", "share/doc/lagline/docs/reference/inputs.md",
                 "share/doc/lagline/conf/latency/lagline.conf"):
        assert (prefix / name).stat().st_size > 0
    for path in prefix.rglob("*"):
        assert path.stat().st_mode & 0o7 == (0o5 if path.is_dir() or path.parent.name == "bin" else 0o4), path


def test_a_second_installation_keeps_the_config(binary, tmp_path):
    install(binary, tmp_path)
    (tmp_path / "etc/lagline/lagline.conf").write_text("# mine\n")
    install(binary, tmp_path)
    assert (tmp_path / "etc/lagline/lagline.conf").read_text() == "# mine\n"


def test_the_examples_run_from_any_folder_and_write_only_to_the_users_state(prefix, tmp_path):
    examples = prefix / "share/doc/lagline/examples"
    (tmp_path / "empty").mkdir()
    append(tmp_path / "app.log", range(9))
    environment = {"XDG_STATE_HOME": str(tmp_path / "state"), "STATE_DIRECTORY": "", "LOG_DIR": str(tmp_path),
                   "METRICS_PORT": "0", "DASHBOARD_PORT": "0"}

    def lagline(config, flag):
        return run(prefix / "bin/lagline", "-c", config, flag, cwd=tmp_path / "empty", env=environment)

    assert totals(json_lines(lagline(examples / "latency/lagline.conf", "--once").stdout)) == (9, 9)
    tags = set(re.findall(r" (\w+)\.\w+: \{", lagline(examples / "windows/lagline.conf", "--once").stdout))
    assert tags == {"tumbling", "stagger", "sliding"}
    assert list((tmp_path / "empty").iterdir()) == []
    for config in [*examples.rglob("*.conf"), prefix / "etc/lagline/lagline.conf"]:
        assert "[warn]" not in lagline(config, "--dry-run").stderr
        assert "checkout" not in config.read_text() and "build/" not in config.read_text()


def test_the_default_config_keeps_and_judges_each_log(root, lagline, stored, tmp_path):
    config = (root / "packaging/lagline.conf").read_text()
    for old, new in {"/var/lib/lagline": "data", "/var/log/": f"{tmp_path}/", "port 24281": "port 0",
                     "@type tail": "@type tail\nread_from_head true",
                     "@type null": "@type stdout\n<format>\n@type json\n</format>"}.items():
        assert old in config
        config = config.replace(old, new)
    (tmp_path / "lagline.conf").write_text(config)
    (tmp_path / "app").mkdir()
    (tmp_path / "app/cart.log").write_text('{"time":"2024-03-05T10:02:03.045Z","message":"paid"}\n')
    (tmp_path / "syslog").write_text("2024-03-05T10:02:03.045678+00:00 web cron[12]: started\n"
                                     "Mar  5 10:02:03 web cron[12]: ended\n")
    (tmp_path / "dpkg.log").write_text("2024-03-05 10:02:03 startup\n")
    rows = json_lines(lagline("-c", "lagline.conf", "--once").stdout)
    assert {row["group"]["log"] for row in rows} == {"app", "syslog", "dpkg"}
    assert sorted(record["message"] for record in stored()) == ["ended", "paid", "started", "startup"]


def test_systemd_accepts_the_unit_and_finds_it_confined(prefix):
    unit = prefix / "lib/systemd/system/lagline.service"
    assert f"FLUENT_CONF={prefix}/etc/lagline/lagline.conf" in unit.read_text()
    assert "lagline.service" not in run("systemd-analyze", "verify", "--man=no", unit).stderr
    assert " OK " in run("systemd-analyze", "security", "--offline=yes", "--threshold=20", unit).stdout


def test_the_config_is_the_flags_else_the_variables(lagline):
    usual = {"FLUENT_CONF": "usual.conf"}
    for arguments, chosen in ((["--dry-run"], "usual"), (["status"], "usual"), (["status", "-c", "own.conf"], "own"),
                              (["-c", "own.conf", "status"], "own"), (["-c", "own.conf", "--dry-run"], "own")):
        assert f"cannot read {chosen}.conf" in lagline(*arguments, env=usual, status=1).stderr


@on_debian
def test_the_package_names_what_it_needs(package, lagline):
    depends = run("dpkg-deb", "--field", package, "Depends").stdout.split(",")
    # Debian 13 and Ubuntu 24.04 add t64 to the names of libraries whose time_t has changed.
    needed = {each.split()[0].removesuffix("t64") for each in depends}
    assert {"libc6", "libcurl4", "librdkafka1", "tzdata", "ca-certificates"} <= needed
    assert "lagline " + run("dpkg-deb", "--field", package, "Version").stdout == lagline("--version").stdout


@on_debian
def test_the_package_holds_what_debian_looks_for(package, tmp_path):
    for entry in run("dpkg-deb", "--contents", package).stdout.splitlines():
        assert re.match(r"(-rw-r--r--|[-d]rwxr-xr-x|lrwxrwxrwx) root/root ", entry)
    run("dpkg-deb", "--raw-extract", package, tmp_path / "root")
    files = tmp_path / "root"
    assert (files / "DEBIAN/conffiles").read_text() == "/etc/lagline/lagline.conf\n"
    assert 'ExecStart="/usr/bin/lagline"' in (files / "lib/systemd/system/lagline.service").read_text()
    assert "Chart.js Contributors" in (files / "usr/share/doc/lagline/copyright").read_text()
    summed = run("md5sum", "--check", "DEBIAN/md5sums", cwd=files).stdout
    for name in ("bin/lagline", "share/man/man1/lagline.1.gz", "share/zsh/vendor-completions/_lagline"):
        assert f"usr/{name}: OK" in summed


@on_debian
def test_a_purge_keeps_stored_records(root, tmp_path):
    for folder in ("var/lib/lagline", "var/log/lagline"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "var/lib/lagline/records").write_text("kept")
    told = run(root / "packaging/deb/postrm", "purge", env={"DPKG_ROOT": str(tmp_path)}).stdout
    assert "keeping /var/lib/lagline" in told and (tmp_path / "var/lib/lagline/records").read_text() == "kept"
    assert not (tmp_path / "var/log/lagline").exists()

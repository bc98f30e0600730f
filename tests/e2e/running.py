"""A daemon in the background, and ways to wait on it."""
import json
import os
import re
import shutil
import signal
import subprocess
import time
import urllib.request

DEADLINE = 90  # seconds; only a failing test waits this long
LOGROTATE = shutil.which("logrotate", path=os.environ["PATH"] + ":/usr/sbin")


def wait_for(condition, explain, seconds=DEADLINE):
    """Returns the first true value of `condition`."""
    end = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end, explain()
        time.sleep(0.02)
    return value


def json_lines(text):
    """The whole lines of `text`. The last may still be on its way, or cut short by a kill."""
    return [json.loads(line) for line in text.split("\n")[:-1]]


class Daemon:
    """One run of lagline.conf in `folder`, with its output and its log in files of its own."""

    def __init__(self, binary, folder, number, arguments, stdout=None, environment=None, config="lagline.conf"):
        self.output_path = folder / f"run{number}.out"
        self.log_path = folder / f"run{number}.err"
        environment = {**os.environ, "LOG_DIR": str(folder), "METRICS_PORT": "0", "DASHBOARD_PORT": "0",
                       **(environment or {})}
        command = [binary, *(["-c", config] if config else []), *arguments]
        with self.output_path.open("wb") as output, self.log_path.open("wb") as log:
            self.process = subprocess.Popen(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL,
                                            stdout=stdout or output, stderr=log)

    def log(self):
        return self.log_path.read_text()

    def rows(self):
        return json_lines(self.output_path.read_text())

    def until(self, condition):
        def check():
            alive = self.process.poll() is None
            value = condition()
            assert value or alive, f"lagline ended with {self.process.returncode}:\n{self.log()}"
            return value
        return wait_for(check, lambda: f"{self.log()}\n{self.output_path.read_text()[-2000:]}")

    def ready(self):
        self.until(lambda: re.search(r"running \S+\.conf", self.log()))
        return self

    def port(self):
        """Where its one network source listens."""
        return int(self.until(lambda: re.search(r"listening on \w+://127\.0\.0\.1:(\d+)", self.log()))[1])

    def metrics(self):
        address = self.until(lambda: re.findall(r"metrics are at (http://127\.0\.0\.1:\S+)", self.log()))[-1]
        without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with without_proxy.open(address, timeout=DEADLINE) as response:
            return response.read().decode()

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        samples = re.findall(rf"^{name}(\{{.*\}})? (\S+)$", self.metrics(), re.MULTILINE)
        return sum(float(value) for written, value in samples
                   if all(f'{key}="{text}"' in written for key, text in labels.items()))

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        assert self.process.wait(DEADLINE) == 0, self.log()

    def kill(self):
        self.process.kill()
        return self.process.wait(DEADLINE)

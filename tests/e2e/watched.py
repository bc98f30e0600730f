"""A pipeline with a latency source, an application that keeps logging to it, and the daemon's verdict."""
import json
import re
import threading
import time
import urllib.error
import urllib.request
from datetime import datetime, timezone

from running import DEADLINE

CONFIG = """
<stream logs>
  shards 2
</stream>
<source>
  @type tail
  path *.log
  read_from_head true
  tag file.*
  <parse>
    @type json
  </parse>
</source>
<filter **.app.log>
  @type record_modifier
  <record>
    ts_aggr ${{Time.now.iso8601(3)}}
  </record>
</filter>
<match **.app.log>
  @type stream
  stream logs
  {buffer}
</match>
<match **.audit.log archive>
  @type stdout
</match>
<source>
  @type latency
  stream logs
  window {window}
  threshold 1s
  group_by service
  <stamp event>
    key ts
  </stamp>
  <stamp aggregator>
    key ts_aggr
  </stamp>
</source>
<match latency>
  @type null
</match>
<source>
  @type prometheus
  port 0
</source>
<source>
  @type dashboard
  port 0
  {dashboard}
</source>
{more}
"""

ARCHIVER = """
<source>
  @type stream
  @id archiver
  stream logs
  tag archive
</source>
"""


def config(buffer="", dashboard="", more="", window="1s"):
    return CONFIG.format(buffer=buffer, dashboard=dashboard, more=more, window=window)


class Application:
    """Logs a line for each service every 20 ms, each as late as `delays` says."""

    def __init__(self, path):
        self.path = path
        self.delays = {"cart": 0}
        self.padding = ""
        self.stopped = threading.Event()
        self.thread = threading.Thread(target=self.run)

    def run(self):
        while not self.stopped.wait(0.02):
            with self.path.open("a") as file:
                for service, delay in self.delays.copy().items():
                    happened = datetime.fromtimestamp(time.time() - delay, timezone.utc)
                    file.write(json.dumps({"ts": happened.isoformat(), "service": service, "pad": self.padding}) + "\n")

    def stop(self):
        self.stopped.set()
        self.thread.join()


def get(address, headers=None, method="GET"):
    """The status and the text of the answer."""
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    request = urllib.request.Request(address, headers=headers or {}, method=method)
    try:
        response = without_proxy.open(request, timeout=DEADLINE)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.status, response.read().decode()


def dashboard_of(daemon):
    return daemon.until(lambda: re.search(r"the dashboard is at (http://127\.0\.0\.1:\d+/)", daemon.log()))[1]


def await_verdict(daemon, status, blame=None, **fields):
    """The first monitor's state, once it is as given."""
    def check():
        monitor = json.loads(get(dashboard_of(daemon) + "api/status")[1])["monitors"][0]
        wanted = {"status": status, "blame": blame, **fields}
        return monitor["groups"] and all(monitor[key] == value for key, value in wanted.items()) and monitor
    return daemon.until(check)

"""What happens every week, all at once and on default settings. SOAK_ROUNDS and SOAK_SEED vary it."""
import collections
import glob
import gzip
import json
import os
import random
import signal
import socket
import subprocess
import time

from destination import HANG
from fleet import having, seconds
from main_job import line
from running import LOGROTATE, json_lines

ROUNDS = int(os.environ.get("SOAK_ROUNDS", 24))
# A sanitizer's run-time library must be the first to be loaded.
STEPS_THE_CLOCK = os.environ.get("LAGLINE_SANITIZED") != "1"
# A line counts from its read, unless its source was behind by more than two of the daemon's looks, a second apart.
LONGEST_UNSEEN_WAIT = 2.5

Claim = collections.namedtuple("Claim", "kind until missing after")

CONFIG = """
<stream logs>
</stream>
<stream rows>
</stream>
<source>
  @type tail
  path {path}
  tag {tag}
  format json
</source>
<source>
  @type stream_sql
  stream logs
  files counts.sql
  tag {sql_tag}
</source>
<source>
  @type prometheus
  bind 127.0.0.1
  port 0
</source>
<filter {pattern}>
  @type record_modifier
  <record>
    read_at ${{Time.now.iso8601(6)}}
  </record>
</filter>
<match {pattern}>
  @type copy
  <store>
    @type stream
    stream logs
  </store>
  <store>
    @type http
    endpoint http://127.0.0.1:{http_port}/
  </store>
  <store>
    @type forward
    <server>
      host 127.0.0.1
      port {forward_port}
    </server>
  </store>
</match>
<match **>
  @type stream
  stream rows
</match>
"""

SQL = """
CREATE STREAM S ("n" BIGINT);
CREATE PUMP COUNTING AS INSERT INTO COUNTS ("count", "sum")
  SELECT STREAM COUNT(*), SUM("n") FROM S GROUP BY STEP(S.ROWTIME BY INTERVAL '2' SECOND);
CREATE PUMP EDITED AS INSERT INTO OTHERS ("others")
  SELECT STREAM COUNT(*) FROM S WHERE "n" > -{constant} GROUP BY STEP(S.ROWTIME BY INTERVAL '2' SECOND);
"""

STORE = """
<stream logs>
</stream>
<match **>
  @type stream
  stream logs
</match>
"""


def gzip_to(path, name):
    path.with_name(name).write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()


class Logs:
    """Applications that each rotate their log in another way."""

    def __init__(self, folder):
        self.folder, self.lines, self.rotations = folder / "logs", 0, 0
        self.folder.mkdir()
        self.written_at = []
        self.schemes = {
            "delayed": lambda path: self.logrotate(path, "create\ncompress\ndelaycompress"),
            "copied": lambda path: self.logrotate(path, "copytruncate\ncompress"),
            "zstd": lambda path: self.logrotate(path, "create\ncompress\ncompresscmd /usr/bin/zstd\ncompressext .zst"),
            "logback": lambda path: gzip_to(path.rename(path.with_name(f"logback.2026-12-01.{self.rotations}.log")),
                                            f"logback.2026-12-01.{self.rotations}.log.gz"),
            "log4j2": lambda path: path.rename(path.with_name(f"log4j2-2026-12-01-{self.rotations}.log")),
        }
        for name in self.schemes:
            self.path(name).touch()

    def path(self, name):
        return self.folder / f"{name}.log"

    def logrotate(self, path, options):
        rules = self.folder.parent / "logrotate.conf"
        rules.write_text(f'"{path}" {{\nrotate 1000\n{options}\n}}\n')
        rules.chmod(0o644)
        subprocess.run([LOGROTATE, "-f", "-s", rules.with_suffix(".state"), rules], check=True)

    def write(self, chance):
        name, count = chance.choice(list(self.schemes)), chance.randrange(1, 30)
        with self.path(name).open("a") as file:
            file.write("".join(map(line, range(self.lines, self.lines + count))))
        self.lines += count
        self.written_at += [time.time()] * count
        if chance.random() < 0.2:
            self.rotations += 1
            self.schemes[name](self.path(name))
            self.path(name).touch()


class Scene:
    """One daemon, its two destinations, and the things that happen to them."""

    def __init__(self, folder, configure, start, server, receiver, lagline, chance):
        self.folder, self.configure, self.start, self.server, self.chance = folder, configure, start, server, chance
        self.lagline, self.clocks, self.claims = lagline, [], []
        self.launch_aggregator = lambda port=0: receiver("aggregator", rest=STORE, port=port)
        self.aggregator = self.launch_aggregator()
        self.forward_port = self.aggregator.port()
        self.closed = socket.socket()
        self.closed.bind(("127.0.0.1", 0))
        self.logs = Logs(folder)
        self.happened = collections.Counter()
        self.set_clock(0)
        self.write_config(0)
        self.launch()

    def launch(self):
        faked = {"LD_PRELOAD": glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")[0], "FAKETIME_NO_CACHE": "1",
                 "FAKETIME_TIMESTAMP_FILE": str(self.folder / "clock"), "FAKETIME_DONT_FAKE_MONOTONIC": "1",
                 "NO_FAKE_STAT": "1"}
        self.daemon = self.start(environment=faked if STEPS_THE_CLOCK else {}).ready()

    def set_clock(self, ahead):
        self.clocks.append((time.time(), ahead if STEPS_THE_CLOCK else 0))
        (self.folder / "clock.new").write_text(f"{ahead:+}\n")
        (self.folder / "clock.new").rename(self.folder / "clock")

    def write_config(self, wrong_ports):
        names = [f"logs/{name}.log" for name in self.logs.schemes]
        self.chance.shuffle(names)

        def port(right):
            return self.closed.getsockname()[1] if self.chance.random() < wrong_ports else right
        self.configure(CONFIG.format(
            path=",".join(names + self.chance.choice([[], ["more/*.log"]])), tag=self.chance.choice(["app", "app.web"]),
            sql_tag=self.chance.choice(["sql", "rows"]), pattern=self.chance.choice(["app.**", "app.** web.**"]),
            http_port=port(self.server.server_port), forward_port=port(self.forward_port)))
        (self.folder / "counts.sql").write_text(SQL.format(constant=self.chance.randrange(1, 100)))

    def edit_and_reload(self):
        self.write_config(0.3)
        before = self.daemon.log().count("running lagline.conf")
        self.daemon.process.send_signal(signal.SIGHUP)
        self.daemon.until(lambda: self.daemon.log().count("running lagline.conf") > before)

    def edit_and_restart(self):
        self.daemon.kill()
        self.write_config(0.3)
        self.run_applications()
        self.launch()

    def freeze(self):
        self.daemon.process.send_signal(signal.SIGSTOP)
        self.run_applications()
        self.daemon.process.send_signal(signal.SIGCONT)

    def change_destination(self):
        self.server.usual_status = self.chance.choice([200, 200, 401, 404, 503, HANG])

    def kill_blocked_aggregator(self):
        self.aggregator.process.send_signal(signal.SIGSTOP)
        self.run_applications()
        self.aggregator.kill()
        self.aggregator = self.launch_aggregator(self.forward_port)

    def step_clock(self):
        self.set_clock(self.chance.choice([0, 0, 2 * 86400, -2 * 86400, 3600, -90]))

    def run_applications(self):
        for turn in range(self.chance.randrange(5, 25)):
            self.logs.write(self.chance)
            time.sleep(0.005)
            if turn == 3 and self.daemon.process.poll() is None:
                self.daemon.process.send_signal(signal.SIGUSR1)  # in place of waiting a minute for each flush

    def numbers_in_stream(self, config):
        return [record["n"] for record in json_lines(self.lagline("stream", "cat", "logs", "-c", config).stdout)]

    def true_time(self, stamp):
        """When the daemon's clock showed `stamp`; the last time, if it did so twice."""
        return next(seconds(stamp) - ahead for since, ahead in reversed(self.clocks)
                    if since <= seconds(stamp) - ahead <= self.end_of_clock(since))

    def end_of_clock(self, since):
        # The daemon sees a step a moment after it is noted here.
        return min((later for later, _ in self.clocks if later > since), default=time.time()) + 1

    def note_complete_until(self):
        """Keeps what each output claims, with what its destination holds just afterwards. Returns the least claim."""
        outputs = json.loads(self.lagline("status", "--root-dir", "data", "--json", status=None).stdout)["outputs"]
        destinations = {"stream": lambda: self.numbers_in_stream("lagline.conf"), "http": self.server.numbers,
                        "forward": lambda: self.numbers_in_stream("aggregator/lagline.conf")}
        for kind, numbers in destinations.items():
            until = having(outputs, type=kind)[0]["complete_until"]
            missing = set(range(self.logs.lines)) - set(numbers())
            self.claims.append(Claim(kind, seconds(until) - self.clocks[-1][1] if until else 0, missing,
                                     dict(self.happened)))
        return min(claim.until for claim in self.claims[-len(destinations):])

    def check_complete_until(self, records):
        counts_from = {record["n"]: min(self.true_time(record["read_at"]),
                                        self.logs.written_at[record["n"]] + LONGEST_UNSEEN_WAIT) for record in records}
        for claim in self.claims:
            early = sorted(number for number in claim.missing if counts_from[number] < claim.until)
            assert not early, (f"{claim.kind} was {claim.until - min(map(counts_from.get, early)):.3f} s ahead "
                               f"after {claim.after}")

    def deliver_the_first_lines(self):
        """So that complete_until cannot pass its check by never moving."""
        self.run_applications()
        written = time.time()

        def is_complete():
            self.daemon.process.send_signal(signal.SIGUSR1)
            return self.note_complete_until() > written and not any(each.missing for each in self.claims[-3:])
        self.daemon.until(is_complete)

    def play(self, rounds):
        events = [self.edit_and_reload, self.edit_and_restart, self.freeze, self.change_destination,
                  self.kill_blocked_aggregator, self.step_clock]
        for event in self.chance.sample(events * rounds, len(events) * rounds)[:rounds]:
            self.happened[event.__name__.replace("_", " ")] += 1
            event()
            # A look reads the whole streams, so a long soak takes no more of them than a short one.
            if self.happened.total() % max(1, rounds // 24) != 0:
                self.run_applications()
                continue
            self.note_complete_until()
            self.run_applications()
            self.note_complete_until()
            if self.happened.total() % 4 == 0:
                time.sleep(1.1)  # the daemon looks at its sources once a second
                self.note_complete_until()

    def recover(self):
        self.server.usual_status = 200
        self.set_clock(0)
        self.daemon.kill()
        self.write_config(0)


def test_nothing_is_lost_on_default_settings(configure, start, server, receiver, lagline, stored, tmp_path):
    chance = random.Random(int(os.environ.get("SOAK_SEED", 1)))
    scene = Scene(tmp_path, configure, start, server, receiver, lagline, chance)
    scene.deliver_the_first_lines()
    scene.play(ROUNDS)
    scene.recover()
    lagline("-c", "lagline.conf", "--once")

    written = list(range(scene.logs.lines))
    forwarded = json_lines(lagline("stream", "cat", "logs", "-c", "aggregator/lagline.conf").stdout)
    assert sorted(record["n"] for record in stored("logs")) == written
    assert sorted(set(server.numbers())) == written
    assert sorted({record["n"] for record in forwarded}) == written
    scene.check_complete_until(stored("logs"))
    rows = stored("rows")
    assert sum(row.get("count", 0) for row in rows) == sum(row.get("others", 0) for row in rows) == len(written)
    assert sum(row.get("sum", 0) for row in rows) == sum(written)
    logs = "".join(path.read_text() for path in tmp_path.glob("run*.err"))
    assert "[error]" not in logs and "unsent records, and" not in logs and not (tmp_path / "data/backup").exists()
    print(f"\n{len(written)} lines through {scene.logs.rotations} rotations and {dict(scene.happened)}; "
          f"{len(server.numbers()) - len(written)} were posted and {len(forwarded) - len(written)} forwarded twice")

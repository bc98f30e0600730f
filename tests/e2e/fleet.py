"""Daemons that forward to one another, what feeds them, and ways to wait for their incidents."""
import contextlib
import hashlib
import json
import signal
import socket
import subprocess
import threading
import time
from datetime import datetime, timezone

import msgpack

from running import DEADLINE

DISCARD = "<match **>\n@type null\n</match>\n"


def tail(time_key="ts", name="app"):
    return f"""
        <source>
          @type tail
          @id {name}
          path {name}.log
          refresh_interval 0.2s
          read_from_head true
          tag {name}
          <parse>
            @type json
            time_key {time_key}
            keep_time_key true
          </parse>
        </source>
    """


def listen(port=0, handshake=False):
    security = "<security>\nself_hostname aggregator\nshared_key key\n</security>" if handshake else ""
    return f"<source>\n@type forward\n@id in\nbind 127.0.0.1\nport {port}\n{security}\n</source>\n"


def forward(port, flush_interval="0.2s"):
    return f"""
        <match **>
          @type forward
          @id onward
          require_ack_response true
          heartbeat_interval 0.2s
          recover_wait 0.2s
          <server>
            host 127.0.0.1
            port {port}
          </server>
          <buffer>
            flush_interval {flush_interval}
            retry_wait 0.2s
            retry_max_interval 0.5s
          </buffer>
        </match>
    """


def post(server, buffer="", pattern="**"):
    return f"""
        <match {pattern}>
          @type http
          @id search
          endpoint {server.url}/
          <buffer>
            flush_interval 0.2s
            retry_wait 0.2s
            retry_max_interval 0.5s
            {buffer}
          </buffer>
        </match>
    """


def report(more="", threshold="2s"):
    """Stores whatever no earlier <match> takes, and reports on each service."""
    return f"""
        <stream logs>
        </stream>
        <source>
          @type latency
          @id report
          stream logs
          window 0.5s
          threshold {threshold}
          group_by service
          {more}
        </source>
        <match latency>
          @type null
        </match>
        <match **>
          @type stream
          @id store
          stream logs
        </match>
    """


def ago(seconds):
    return datetime.fromtimestamp(time.time() - seconds, timezone.utc).isoformat()


def seconds(iso8601):
    return datetime.fromisoformat(iso8601).timestamp()


def having(rows, **fields):
    return [row for row in rows if all(row[key] == value for key, value in fields.items())]


class Node:
    """A daemon with a name and a folder of its own, through all its runs."""

    def __init__(self, binary, start, folder, config, late_after):
        self.binary, self.launch, self.folder, self.late_after = binary, start, folder, late_after
        self.last_status = None
        folder.mkdir()
        (folder / "app.log").touch()
        self.start(config)

    def configure(self, config):
        if config is not None:
            (self.folder / "lagline.conf").write_text(f"""
                {config}
                <source>
                  @type prometheus
                  bind 127.0.0.1
                  port 0
                </source>
                <system>
                  root_dir data
                  node_name {self.folder.name}
                  late_after {self.late_after}s
                </system>
            """)

    def start(self, config=None):
        self.configure(config)
        self.daemon = self.launch(folder=self.folder).ready()

    def reload(self, config=None):
        self.configure(config)
        before = self.daemon.log().count("running lagline.conf")
        self.signal(signal.SIGHUP)
        self.daemon.until(lambda: self.daemon.log().count("running lagline.conf") > before)

    def signal(self, which):
        self.daemon.process.send_signal(which)

    @contextlib.contextmanager
    def frozen(self):
        self.signal(signal.SIGSTOP)
        yield
        self.signal(signal.SIGCONT)

    def command(self, *arguments):
        return subprocess.run([self.binary, *arguments, "--root-dir", "data"], cwd=self.folder, capture_output=True,
                              encoding="utf-8", timeout=DEADLINE)

    def until(self, condition, exit_status=None):
        """The first true value of `condition` for what `lagline status --json` prints."""
        def check():
            result = self.command("status", "--json")
            if result.returncode == 4:
                return None
            self.last_status = json.loads(result.stdout)
            assert result.returncode == 3 or not having(self.last_status["incidents"], until=None), result
            return exit_status in (None, result.returncode) and condition(self.last_status) or time.sleep(0.08)
        try:
            return self.daemon.until(check)
        except AssertionError as error:
            known = {key: (self.last_status or {}).get(key) for key in ("incidents", "outputs", "senders")}
            raise AssertionError(f"{json.dumps(known, indent=1)}\n{error}") from None

    def status(self):
        return self.until(lambda status: status)

    def incident(self, status, subject, cause=None, blame=None):
        """Waits until such an incident is open."""
        wanted = {"status": status, "subject": subject, "cause": cause, "blame": blame, "until": None}
        return self.until(lambda now: having(now["incidents"], **wanted), exit_status=3)[0]

    def closed(self, incident):
        return self.until(lambda now: [each for each in having(now["incidents"], id=incident["id"])
                                       if each["until"]])[0]

    def only(self, *incidents):
        """Waits until no others are open. A busy machine may cause some, which are true and which pass."""
        wanted = {each["id"] for each in incidents}
        return self.until(lambda now: {each["id"] for each in having(now["incidents"], until=None)} == wanted and now,
                          exit_status=3 if incidents else 0)

    def recovers(self, *incidents):
        for each in incidents:
            assert self.closed(each)["ending"] in ("recovered", "changed")
        self.only()

    def output(self, name, **fields):
        return self.until(lambda now: having(now["outputs"], id=name, **fields))[0]

    def sender(self, name, **fields):
        return self.until(lambda now: having(now["senders"], name=name, **fields))[0]

    def group(self, service, **fields):
        return self.until(lambda now: having(now["monitors"][0]["groups"], group={"service": service}, **fields))[0]

    def catches_up(self):
        """Waits until every output is complete up to now. Before a first report from each sender, that is unknown."""
        began = time.time()
        self.until(lambda now: all(each["complete_until"] and seconds(each["complete_until"]) > began
                                   for each in now["outputs"]))

    def warms_up(self):
        """Old records that come just after a start are taken for a backlog, and say nothing of their writer."""
        self.catches_up()
        self.lets_pass(1)

    def lets_pass(self, span):
        """Waits until the daemon answers at a time that is `span` seconds from now."""
        end = time.time() + span
        self.until(lambda now: seconds(now["now"]) > end)


class Repeater:
    """Calls `action` every 50 ms."""

    def __init__(self, action):
        self.stopped = threading.Event()
        self.thread = threading.Thread(target=self.run, args=[action])
        self.thread.start()

    def run(self, action):
        while not self.stopped.wait(0.05):
            action()

    def stop(self):
        self.stopped.set()
        self.thread.join()


class Writer(Repeater):
    """Keeps logging a line for each of `services`, whose value says how many seconds old each time field is."""

    def __init__(self, path, services):
        self.path, self.services, self.count = path, services, 0
        super().__init__(self.write)

    def write(self):
        with self.path.open("a") as file:
            for service, ages in self.services.copy().items():
                times = {key: ago(age) for key, age in ages.items()}
                file.write(json.dumps({"n": self.count, "service": service, **times}) + "\n")
                self.count += 1


class Client:
    """A sender that is not lagline, and gives its name in the handshake."""

    def __init__(self, port, name):
        self.connection = socket.create_connection(("127.0.0.1", port), DEADLINE)
        with self.connection.makefile("rb", buffering=0) as file:
            replies = msgpack.Unpacker(file, raw=True)
            nonce = next(replies)[1][b"nonce"]
            name = name if isinstance(name, bytes) else name.encode()
            digest = hashlib.sha512(b"salt" + name + nonce + b"key").hexdigest()
            self.connection.sendall(msgpack.packb(["PING", name, "salt", digest, "", ""], use_bin_type=False))
            assert next(replies)[1] is True

    def ship(self, ages=(0,), service="cart"):
        """One chunk, as a shipper sends it."""
        entries = [[event_time(age), {"service": service}] for age in ages]
        self.connection.sendall(msgpack.packb(["app", entries]))

    def log(self):
        """One record, as a logger library sends it."""
        self.connection.sendall(msgpack.packb(["app", event_time(0), {"service": "cart"}]))

    def close(self):
        self.connection.close()


def event_time(age):
    whole, nanos = divmod(time.time_ns() - int(age * 1e9), 10**9)
    return msgpack.ExtType(0, whole.to_bytes(4, "big") + nanos.to_bytes(4, "big"))


class Link:
    """A relay to a port. While it is cut, it drops every connection."""

    def __init__(self, target):
        self.target, self.is_cut = target, False
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self.relay, args=[self.listener.accept()[0]], daemon=True).start()

    def relay(self, near):
        with near, contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.target)) as far:
            back = threading.Thread(target=self.copy, args=[far, near], daemon=True)
            back.start()
            self.copy(near, far)
            back.join()

    def copy(self, source, sink):
        with contextlib.suppress(OSError):
            while (data := source.recv(65536)) and not self.is_cut:
                sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_WR)

    def stop(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()


class Fleet:
    """Makes all of these, and stops those that run in this process."""

    def __init__(self, binary, start, folder):
        self.binary, self.start, self.folder = binary, start, folder
        self.cleanup = contextlib.ExitStack()

    def node(self, name, config, late_after=1.5):
        return Node(self.binary, self.start, self.folder / name, config, late_after)

    def writer(self, node, services=None, file="app.log"):
        return self.keep(Writer(node.folder / file, {"cart": {"ts": 0}} if services is None else services))

    def repeat(self, action):
        return self.keep(Repeater(action))

    def link(self, port):
        return self.keep(Link(port))

    def client(self, node, name):
        return self.cleanup.enter_context(contextlib.closing(Client(node.daemon.port(), name)))

    def keep(self, running):
        self.cleanup.callback(running.stop)
        return running

"""The jobs that lagline and its peers all do, each checked by its output."""
import json
import shutil
import socket
import statistics
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import msgpack  # type: ignore[import]

import pods
import workload
from running import BUILD, HERE, LAGLINE, Cost, Program, check, free_port, run_to_its_end, scratch_folder
from sinks import Sink, StampCount, serve_bulk, serve_forward
from workload import Inputs


def command_of(name: str, job: str, folder: Path) -> list[str] | None:
    """None if the program is not on PATH, or cannot do the job."""
    job = "window" if job == "mixed" else job
    # fluentd runs lagline's own configs, as far as they need no stream and no gem.
    config = HERE / ("lagline" if name == "fluentd" else name) / f"{job}.conf"
    path = LAGLINE if name == "lagline" else shutil.which(name)
    if path is None or not config.exists() or (name == "fluentd" and job not in ("relay", "nginx", "forward")):
        return None
    return {"lagline": [path, "-c", str(config)],
            "fluent-bit": [path, "-c", str(config)],
            "fluentd": [path, "-q", "--no-supervisor", "-c", str(config)],
            "rsyslogd": [path, "-n", "-i", str(folder / "pid"), "-f", str(config)]}[name]


def windows(command: list[str], folder: Path, inputs: Inputs, lines: Path | None = None) -> Cost:
    def counted() -> int:
        return sum(row.get("records", row.get("count", 0)) for row in program.rows())

    with Program(command, folder, input=lines or inputs.json) as program:
        cost = program.cost_until(lambda: counted() >= inputs.records)
    check("the windows' total", counted(), inputs.records)
    for row in program.rows()[:1]:
        if "written" in row:
            check("the oldest time", row["written"], workload.FIRST_TIME_UTC)
    return cost


def mixed(command: list[str], folder: Path, inputs: Inputs) -> Cost:
    return windows(command, folder, inputs, inputs.mixed)


def to_file(command: list[str], folder: Path, records: int, spare: int = 0, **settings: object) -> Cost:
    count = StampCount()
    (folder / "out").touch()
    with Program(command, folder, **settings) as program, (folder / "out").open("rb") as output:
        def is_done() -> bool:
            while piece := output.read(1 << 20):
                count.add(piece)
            return count.records >= records
        cost = program.cost_until(is_done)
    check("the number of lines", max(count.records - spare, records), records)
    return cost


def relay(command: list[str], folder: Path, inputs: Inputs) -> Cost:
    return to_file(command, folder, inputs.records, input=inputs.json)


def nginx(command: list[str], folder: Path, inputs: Inputs) -> Cost:
    return to_file(command, folder, inputs.records, input=inputs.nginx, nginx=workload.NGINX_EXPRESSION)


def forward(command: list[str], folder: Path, inputs: Inputs) -> Cost:
    sink, source = Sink(serve_forward), inputs.forward
    address = ("127.0.0.1", free_port())

    with Program(command, folder, port_in=address[1], port_out=sink.port) as program, ExitStack() as stack:
        def connect() -> bool:
            with suppress(ConnectionRefusedError):
                senders.append(stack.enter_context(socket.create_connection(address)))
            return bool(senders)

        senders: list[socket.socket] = []
        program.until(connect)
        with source.open("rb") as messages:
            senders[0].sendfile(messages)
        acknowledgements = msgpack.Unpacker(senders[0].makefile("rb", buffering=0))
        for _ in range(0, inputs.records, workload.RECORDS_A_MESSAGE):
            check("a reply's key", list(acknowledgements.unpack()), ["ack"])
        cost = program.cost_until(lambda: sink.records() >= inputs.records)
    check("the number of forwarded records", sink.records(), inputs.records)
    return cost


def opensearch(command: list[str], folder: Path, inputs: Inputs) -> Cost:
    sink = Sink(serve_bulk)
    with Program(command, folder, input=inputs.json, port_out=sink.port) as program:
        cost = program.cost_until(lambda: sink.records() >= inputs.records)
    check("the number of documents", sink.records(), inputs.records)
    return cost


def container(command: list[str], folder: Path, inputs: Inputs) -> Cost:
    (folder / "token").write_text("bench")
    # Fluent Bit splits the few traces that it is in the middle of when its timer fires.
    spare = 0 if command[0] == LAGLINE else inputs.records // 1000
    with pods.serve_api() as api:
        cost = to_file(command, folder, inputs.records, spare, input=inputs.containers, api=api,
                       dotted_input=str(inputs.containers).replace("/", "."))
    with (folder / "out").open() as output:
        check("the first record's label", json.loads(output.readline())["kubernetes"]["labels"]["app"], "cart")
    return cost


Job = Callable[[list[str], Path, Inputs], Cost]
JOBS: dict[str, Job] = {"window": windows, "latency": windows, "relay": relay, "nginx": nginx, "forward": forward,
                        "mixed": mixed, "opensearch": opensearch, "container": container}


def floor(folder: Path, inputs: Inputs) -> Cost:
    cost, _ = run_to_its_end([str(BUILD / "tests" / "bench_floor"), str(inputs.json), str(folder / "out")], folder)
    check("the floor's count", int((folder / "stdout").read_text()), inputs.records)
    return cost


def compare(names: list[str], programs: list[str], inputs: Inputs, rounds: int) -> None:
    costs: dict[tuple[str, str], list[Cost]] = {}
    for _ in range(rounds):
        with scratch_folder() as folder:
            costs.setdefault(("floor", ""), []).append(floor(folder, inputs))
        for name in names:
            for program in programs:
                with scratch_folder() as folder:
                    if command := command_of(program, name, folder):
                        costs.setdefault((name, program), []).append(JOBS[name](command, folder, inputs))

    rates = {key: inputs.records / statistics.median(cost.cpu_seconds for cost in each) for key, each in costs.items()}
    print(f"{'':24}{'records/CPU s':>14}{'of the floor':>14}{'of Fluent Bit':>15}{'peak MiB':>10}")
    for (name, program), rate in rates.items():
        peer = rates.get(("window" if name == "latency" else name, "fluent-bit"))
        peak = statistics.median(cost.peak_mib for cost in costs[name, program])
        print(f"{name:12}{program:12}{rate:14,.0f}{rate / rates['floor', '']:14.2f}"
              f"{f'{rate / peer:.2f}' if peer else '':>15}{f'{peak:.0f}' if program else '':>10}")

"""Measures lagline, beside a floor and beside whichever of fluent-bit, fluentd and rsyslogd are on PATH."""
import argparse
import sys

import ad_hoc
import jobs
import kafka
import scaling
import service
from running import scratch_folder
from workload import Inputs

PROGRAMS = ["lagline", "fluent-bit", "fluentd", "rsyslogd"]
SERVICE = {each.__name__: each
           for each in (service.cores, service.delay, service.memory, service.disk, service.idle, service.start,
                        ad_hoc.adhoc)}
SCALING = {each.__name__: each
           for each in (scaling.shards, scaling.files, scaling.groups, scaling.sliding, scaling.queries)}
BROKERS = {"kafka": kafka.kafka}
SETS = {"jobs": list(jobs.JOBS), "service": list(SERVICE), "scaling": list(SCALING), "brokers": list(BROKERS)}


def main() -> None:
    known = [*SETS, *(name for names in SETS.values() for name in names)]
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("measures", nargs="*", default=["jobs", "disk", "queries", "delay"], metavar="MEASURE",
                        help="; ".join(f"{name}, or some of: {', '.join(names)}" for name, names in SETS.items()))
    parser.add_argument("--programs", nargs="+", default=PROGRAMS, choices=PROGRAMS)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if unknown := set(options.measures) - set(known):
        parser.error(f"there is no measure {unknown.pop()}")
    names = [name for measure in options.measures for name in SETS.get(measure, [measure])]

    with scratch_folder() as folder:
        inputs = Inputs(folder, options.records)
        print(f"{options.records:,} records of {inputs.json.stat().st_size / options.records:.0f} bytes; "
              f"medians of {options.rounds} rounds\n")
        if chosen := [name for name in names if name in jobs.JOBS]:
            jobs.compare(chosen, options.programs, inputs, options.rounds)
        for name in names:
            sys.stdout.flush()
            if measure := SERVICE.get(name) or SCALING.get(name) or BROKERS.get(name):
                measure(inputs, options.rounds)


if __name__ == "__main__":
    main()

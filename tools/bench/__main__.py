"""Runs benchmarks, each on an installation of its own. Exits with 1 if a target is missed."""

import argparse
import sys
from pathlib import Path

from rig.installation import installation

from . import conversions, estate, files, jobs, polling, provider, proxy, runs, savings, size, small, steering, year

ALL = [
    jobs.latency,
    jobs.throughput,
    jobs.takeover,
    jobs.outage,
    provider.calls,
    provider.adoption,
    provider.statements,
    provider.limits,
    estate.first_look,
    estate.long_list,
    estate.estate,
    size.size,
    size.streams,
    year.everything_when_new,
    year.everything_at_a_tenth,
    year.everything_after_a_year,
    small.lookup,
    small.sign_ins,
    steering.steering,
    savings.savings,
    files.files,
    conversions.conversions,
    runs.runs,
    runs.pipelines,
    runs.uploads,
    proxy.proxy,
    polling.polling,
    polling.polling_direct,
    polling.polling_200,
    polling.polling_200_direct,
]


def main() -> int:
    by_name = {benchmark.__name__: benchmark for benchmark in ALL}
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--binary", type=Path, required=True, help="the `muster` to run")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(by_name)}; all unless named")
    options = parser.parse_args()
    if unknown := set(options.names) - by_name.keys():
        parser.error(f"there is no benchmark {', '.join(sorted(unknown))}")
    missed = False
    for name in options.names or by_name:
        print(f"{name}:")
        with installation(options.binary) as rig:
            for figure in by_name[name](rig):
                print(f"  {figure}", flush=True)
                missed |= figure.is_missed()
    return int(missed)


sys.exit(main())

"""Everything that a user can ask of Muster, timed on a new installation and after a year of use."""

import json
import os
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path

from rig.installation import Installation

from .commands import commands
from .crowd import eight_clients, open_tabs
from .extremes import extremes
from .fleet import Fleet
from .history import after_a_year
from .report import Figure
from .routes import reads, writes
from .stage import SERVER_FLAGS
from .timing import notable
from .variants import costs, csv_files, lists


def memory_after_the_reads(fleet: Fleet) -> Iterator[Figure]:
    yield Figure("peak memory after the reads", fleet.server.peak_mebibytes(), "MiB", at_most=100)
    yield Figure("of that, pages of the program's file", fleet.server.mebibytes("RssFile"), "MiB")


def memory_at_the_end(fleet: Fleet) -> Iterator[Figure]:
    yield Figure("peak memory at the end", fleet.server.peak_mebibytes(), "MiB", at_most=100)


# Those that leave many objects behind come last.
PARTS: list[Callable[[Fleet], Iterator[Figure]]] = [
    reads,
    lists,
    costs,
    csv_files,
    memory_after_the_reads,
    eight_clients,
    open_tabs,
    writes,
    commands,
    extremes,
    memory_at_the_end,
]


def everything(benchmark: str, fleet: Fleet) -> Iterator[Figure]:
    """Yields the notable figures. If MUSTER_BENCH_FIGURES names a folder, a file there gets them all."""
    kept = {}
    for part in PARTS:
        figures = list(part(fleet))
        kept[part.__name__] = [asdict(figure) for figure in figures]
        if folder := os.environ.get("MUSTER_BENCH_FIGURES"):
            Path(folder).mkdir(parents=True, exist_ok=True)
            Path(folder, f"{benchmark}.json").write_text(json.dumps(kept, indent=1))
        yield from notable(part.__name__.replace("_", " "), figures)


def everything_when_new(rig: Installation) -> Iterator[Figure]:
    fleet = Fleet(rig, *SERVER_FLAGS)
    fleet.grow_to(1)
    yield from everything("everything_when_new", fleet)


def everything_at_a_tenth(rig: Installation) -> Iterator[Figure]:
    fleet = Fleet(rig, *SERVER_FLAGS)
    after_a_year(fleet, 1000)
    yield from everything("everything_at_a_tenth", fleet)


def everything_after_a_year(rig: Installation) -> Iterator[Figure]:
    fleet = Fleet(rig, *SERVER_FLAGS)
    after_a_year(fleet, 10_000)
    yield from everything("everything_after_a_year", fleet)

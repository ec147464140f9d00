"""Many users at once: clients that ask without a pause, and tabs that keep themselves current."""

import html
import itertools
import multiprocessing
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.sharedctypes import Synchronized

from rig.web import wait_for

from .fleet import Fleet
from .props import shared_props
from .report import Figure, percentile
from .size import p99_of
from .stage import Person, stage_of
from .timing import Request

BUSY = ["/", "/clusters", "/runs", "/jobs", "/api/v1/clusters", "/clusters/c-%d"]
TABS = 100
PHASE_SECONDS, PROBES_A_SECOND = 15, 20


def eight_clients(fleet: Fleet) -> Iterator[Figure]:
    admin = stage_of(fleet).admin
    for path in BUSY:
        name = f"{path.replace('%d', 'N')}, p99 with 8 clients"
        yield Figure(name, p99_of(fleet, admin.client_for(path), path), "ms", at_most=25)


class Tab:
    """Does what static/live.js does, with the times that the script and the page give."""

    def __init__(self, person: Person, path: str) -> None:
        self.browser, self.stale = person.browser, threading.Event()
        script, page = (self.browser.get(address) for address in ["/static/page.js", path])
        constants = dict(re.findall(r"const (\w+_MS) = ([\d_]+);", script))
        [region] = re.findall(r'<div id="live"[^>]*>', page)
        data = {name: html.unescape(value) for name, value in re.findall(r'data-(\w+)="([^"]*)"', region)}
        self.events = data["events"]
        self.fetch = Request(self.browser, "GET", data.get("page", path), headers={"Accept-Encoding": "gzip, br, zstd"})
        self.settle = int(constants["SETTLE_MS"]) / 1000
        self.pace = int(data.get("pace", 0)) / 1000
        self.every = int(data.get("every", constants["REFRESH_MS"])) / 1000

    def listen(self) -> None:
        stream = self.browser.begin("GET", self.events, None, {"Accept": "text/event-stream"})
        if stream.status != 200:
            raise RuntimeError(f"{self.events} answered {stream.status}")
        self.stale.set()
        for line in stream:
            if line.startswith(b"data:"):
                self.stale.set()
        raise RuntimeError("the server closed a tab's stream")

    def refresh(self, fetches: "Synchronized[int]") -> None:
        while True:
            self.stale.wait(self.every)
            time.sleep(self.settle)
            self.stale.clear()
            self.fetch.send()
            with fetches.get_lock():
                fetches.value += 1
            time.sleep(self.pace)


def keep_current(tabs: list[Tab], fetches: "Synchronized[int]") -> None:
    """Returns when a tab fails."""
    threads = [threading.Thread(target=tab.listen, daemon=True) for tab in tabs]
    threads += [threading.Thread(target=tab.refresh, args=[fetches], daemon=True) for tab in tabs]
    for thread in threads:
        thread.start()
    while all(thread.is_alive() for thread in threads):
        time.sleep(1)


@contextmanager
def opened(tabs: list[Tab]) -> Iterator["Synchronized[int]"]:
    """Gives the count of their fetches. They have their own process, so that the probe never waits for Python's lock."""
    context = multiprocessing.get_context("fork")
    fetches = context.Value("i", 0)
    process = context.Process(target=keep_current, args=[tabs, fetches])
    process.start()
    try:
        wait_for("the tabs", lambda: fetches.value >= len(tabs))
        yield fetches
        if not process.is_alive():
            raise RuntimeError("a tab failed")
    finally:
        process.kill()
        process.join()


def probe(fleet: Fleet, counts: Iterator[int]) -> list[float]:
    """The times of a request for one cluster, while another is scaled each second."""
    props = shared_props(fleet)
    request = Request(props.admin, "GET", f"/clusters/{props.cluster}")
    began, scales, times = time.monotonic(), 0, []
    while (elapsed := time.monotonic() - began) < PHASE_SECONDS:
        if elapsed >= scales:
            fleet.scale(0, next(counts))
            scales += 1
        # Also after a scale, so that the two do not keep in step.
        time.sleep(1 / PROBES_A_SECOND)
        times.append(request.send().ms)
    return times


def open_tabs(fleet: Fleet) -> Iterator[Figure]:
    """The time with no tabs is taken before and after, in case the machine's load changes."""
    stage, counts = stage_of(fleet), itertools.cycle([3, 2])
    sorts = itertools.cycle(itertools.product([stage.admin, stage.member], ["/", "/clusters"]))
    tabs = [Tab(*sort) for sort in itertools.islice(sorts, TABS)]
    alone = probe(fleet, counts)
    with opened(tabs) as fetches:
        before = fetches.value
        crowded = percentile(probe(fleet, counts), 0.5)
        fetched = fetches.value - before
    quiet = percentile(alone + probe(fleet, counts), 0.5)
    stage.settle()
    yield Figure("a cluster from the API, with no tab open", quiet, "ms")
    yield Figure(f"the same with {TABS} tabs open", crowded, "ms")
    yield Figure("the second over the first", crowded / quiet, at_most=1.1)
    yield Figure("pages that those tabs fetch in a second", fetched / PHASE_SECONDS)

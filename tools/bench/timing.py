"""Requests with their times, and what to print and keep of very many figures."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from http.client import HTTPMessage

from rig.web import Client

from .report import Figure, percentile

QUICK_MS, READ_MS, SLOW_WRITE_MS = 25, 100, 100
READ_SAMPLES, WRITE_SAMPLES = 5, 3
# Noise hardly matters to something that takes this long, so it is timed once.
LONG_MS = 3000


@dataclass
class Timing(Figure):
    """One of many, which is printed only if it takes longer than `quick`."""

    unit: str = "ms"
    reply_bytes: int = 0
    quick: float = QUICK_MS


@dataclass
class Sample:
    ms: float
    content: bytes
    first_byte_ms: float = 0
    headers: HTTPMessage = field(default_factory=HTTPMessage)


@dataclass
class Request:
    client: Client
    method: str
    path: str
    content: bytes | None = None
    headers: dict[str, str] = field(default_factory=dict)
    # A refusal with these words is an answer too.
    tolerated: bytes | None = None

    def send(self) -> Sample:
        """Raises unless it succeeds, because a refusal would pass for a quick answer."""
        began = time.perf_counter()
        response = self.client.begin(self.method, self.path, self.content, self.headers)
        start = response.read(1)
        first_byte_ms = ms_since(began)
        content = start + response.read()
        sample = Sample(ms_since(began), content, first_byte_ms, response.headers)
        is_signed_out = response.headers.get("Location", "").startswith("/sign-in") and self.path != "/sign-out"
        if (response.status >= 400 or is_signed_out) and not (self.tolerated and self.tolerated in content):
            gist = content.split(b"<main")[-1][:2000].decode(errors="replace")
            raise RuntimeError(f"{self.method} {self.path} answered {response.status}: {gist}")
        return sample


def ms_since(began: float) -> float:
    return (time.perf_counter() - began) * 1000


def samples_of(take: Callable[[], Sample], count: int = READ_SAMPLES, enough_within: float = 0) -> list[Sample]:
    first = take()
    return [first, *(take() for _ in range(count - 1) if enough_within < first.ms < LONG_MS)]


def write_samples_of(take: Callable[[], Sample]) -> list[Sample]:
    """Each sample needs objects of its own, so a quick write is timed once."""
    return samples_of(take, WRITE_SAMPLES, QUICK_MS)


def median_of(name: str, samples: list[Sample], at_most: float | None = None, quick: float = QUICK_MS) -> Timing:
    median = percentile([sample.ms for sample in samples], 0.5)
    return Timing(name, median, at_most=at_most, reply_bytes=len(samples[-1].content), quick=quick)


def notable(part: str, figures: Iterable[Figure]) -> Iterator[Figure]:
    """Counts the quick timings in place of listing them."""
    quick: list[float] = []
    for figure in figures:
        if isinstance(figure, Timing) and figure.value <= figure.quick and not figure.is_missed():
            quick.append(figure.quick)
        else:
            yield figure
    for bound in sorted(set(quick)):
        yield Figure(f"{part}: others, each within {bound:g} ms", quick.count(bound))

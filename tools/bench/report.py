"""Figures beside their targets."""

import math
from dataclasses import dataclass


@dataclass
class Figure:
    name: str
    value: float
    unit: str = ""
    at_most: float | None = None
    at_least: float | None = None

    def is_missed(self) -> bool:
        too_high = self.at_most is not None and self.value > self.at_most
        return too_high or (self.at_least is not None and self.value < self.at_least)

    def __str__(self) -> str:
        bounds = [("at most", self.at_most), ("at least", self.at_least)]
        target = "".join(f"{word} {bound:g}" for word, bound in bounds if bound is not None)
        verdict = f"{target}: {'MISSED' if self.is_missed() else 'met'}" if target else ""
        return f"{self.name:<66}{round(self.value, 2):>9g} {self.unit:<5}{verdict}".rstrip()


def percentile(values: list[float], share: float) -> float:
    return sorted(values)[math.ceil(share * len(values)) - 1]

"""Markdown tables, ready for docs/performance.md."""

from collections.abc import Iterable, Sequence
from statistics import median

from load import Sample
from workloads import Workload, label


class Report:
    def __init__(self) -> None:
        self._targets: list[list[str]] = []

    def workload(self, workload: Workload, samples: dict[str, list[Sample]]) -> None:
        """A ratio is the median of those within a round, so that a slow spell of the machine cancels out."""
        first = next(iter(samples))

        def ratio(one: str, other: str) -> float:
            return median(a.rate / b.rate for a, b in zip(samples[one], samples[other], strict=True))

        rows = [
            [label(name), *_figures(taken), f"{ratio(first, name):.2f}"] for name, taken in samples.items()
        ]
        head = ["Server", "Requests/s", "Range", "p99 ms", "Peak MB", "Core busy", "First row ÷ this"]
        table(f"{workload.title}; {workload.connections} connections", head, rows)
        for each in workload.targets:
            if each.entry in samples and each.against in samples:
                reached, what = (
                    ratio(each.entry, each.against),
                    f"{label(each.entry)} ÷ {label(each.against)}",
                )
                self.target(workload.title, what, f"{each.ratio:g}", f"{reached:.2f}", reached >= each.ratio)

    def target(self, work: str, what: str, wanted: str, reached: str, is_met: bool) -> None:
        self._targets.append(
            [work.partition(" (")[0], what, wanted, reached, "met" if is_met else "**missed**"]
        )

    def close(self) -> None:
        if self._targets:
            table("Targets", ["Work", "Measure", "Target", "Reached", "Result"], self._targets, texts=2)


def table(title: str, head: Sequence[str], rows: Iterable[Sequence[str]], texts: int = 1) -> None:
    """The first `texts` columns are words, and the others figures."""
    print(f"### {title}\n")
    for cells in (head, ["---"] * texts + ["--:"] * (len(head) - texts), *rows):
        print(f"| {' | '.join(cells)} |")
    print(flush=True)


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}"


def _figures(samples: list[Sample]) -> list[str]:
    rates = [each.rate for each in samples]
    return [
        number(median(rates)),
        f"{number(min(rates))} to {number(max(rates))}",
        number(median(each.p99_ms for each in samples)),
        f"{max(each.megabytes for each in samples):.0f}",
        f"{min(1, median(each.cpu_seconds / each.seconds for each in samples)):.0%}",
    ]

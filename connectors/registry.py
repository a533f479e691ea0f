"""The installed drivers: the `clearfault.drivers` entry points."""

from collections.abc import Iterator, Mapping
from importlib.metadata import entry_points

from .driver import AnyDriver


class InstalledDrivers(Mapping[str, type[AnyDriver]]):
    """A driver is imported when a connector first names it."""

    def __init__(self) -> None:
        self._entry_points = {point.name: point for point in entry_points(group="clearfault.drivers")}

    def __getitem__(self, name: str) -> type[AnyDriver]:
        return self._entry_points[name].load()

    def __contains__(self, name: object) -> bool:
        return name in self._entry_points

    def __iter__(self) -> Iterator[str]:
        return iter(self._entry_points)

    def __len__(self) -> int:
        return len(self._entry_points)

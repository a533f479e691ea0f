"""The installed drivers: the `clearfault.drivers` entry points."""

from collections.abc import Iterator, Mapping
from importlib.metadata import entry_points

from .driver import AnyDriver, Driver


class InstalledDrivers(Mapping[str, type[AnyDriver]]):
    """A driver is imported when a connector first names it."""

    def __init__(self) -> None:
        self._entry_points = {point.name: point for point in entry_points(group="clearfault.drivers")}

    def __getitem__(self, name: str) -> type[AnyDriver]:
        point = self._entry_points[name]
        if Driver not in getattr(driver := point.load(), "__mro__", ()):
            raise TypeError(f"{point.value} is not a subclass of clearfault.connectors.Driver")
        return driver

    def __contains__(self, name: object) -> bool:
        return name in self._entry_points

    def __iter__(self) -> Iterator[str]:
        return iter(self._entry_points)

    def __len__(self) -> int:
        return len(self._entry_points)

"""A connection's circuit breaker."""

from typing import Literal

from ..project.connector import Breaker

BreakerState = Literal["closed", "open", "half-open"]


class Circuit:
    """Opens when enough of a window's calls met an outage. After the cooldown, one call is a test."""

    def __init__(self, settings: Breaker) -> None:
        self._settings = settings
        self._window_end = 0.0
        self._calls = self._outages = 0
        self._open_until: float | None = None

    def state(self, now: float) -> BreakerState:
        if self._open_until is None:
            return "closed"
        return "open" if now < self._open_until else "half-open"

    def admit(self, now: float) -> float:
        """Zero if the call may go, else the seconds to wait."""
        if self._open_until is None:
            return 0.0
        if now < self._open_until:
            return self._open_until - now
        # This call is the test. If it hangs, another follows it after the next cooldown.
        self._open_until = now + self._settings.cooldown
        return 0.0

    def record(self, now: float, *, outage: bool) -> None:
        settings = self._settings
        if self._open_until is not None:
            if not outage:
                self._open_until, self._window_end = None, 0.0
            return
        if now > self._window_end:
            self._window_end, self._calls, self._outages = now + settings.window, 0, 0
        self._calls += 1
        if outage and settings.enabled:
            self._outages += 1
            if (
                self._calls >= settings.min_calls
                and self._outages * 100 >= self._calls * settings.failure_percent
            ):
                self._open_until = now + settings.cooldown

"""A clock for timeouts that stands still while this process is stopped or its machine sleeps."""

import threading
import time

# A longer gap between two readings is taken for a pause, so waiting loops must wake more often.
STEP_S_MAX = 1.25


class Clock:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._last_read = time.monotonic()
        self._elapsed = 0.0

    def now(self) -> float:
        """The seconds for which the process has been running since the clock was made."""
        with self._lock:
            system = time.monotonic()
            self._elapsed += min(system - self._last_read, STEP_S_MAX)
            self._last_read = system
            return self._elapsed


now = Clock().now

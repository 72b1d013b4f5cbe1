"""Builds each service once, from the types that its constructor asks for."""

import inspect
import threading
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, overload

from crcr.core.clock import Clock
from crcr.core.settings import Secrets, Settings

T = TypeVar("T")
# For the types that cannot be built from their constructors alone.
Factories = Mapping[Any, Callable[[], object]]


class Parts:
    """Nothing is built before it is asked for, so each function opens only what it uses."""

    def __init__(self, settings: Settings, clock: Clock, secret: Secrets) -> None:
        self.settings, self.clock, self.secret = settings, clock, secret
        self._factories: dict[Any, Callable[[], object]] = {
            Settings: lambda: settings,
            Clock: lambda: clock,
            Secrets: lambda: secret,
        }
        self._built: dict[Any, Any] = {}
        # Threads must share one set of caches.
        self._lock = threading.RLock()

    def provide(self, factories: Factories) -> None:
        self._factories |= factories

    @overload
    def __getitem__(self, kind: type[T]) -> T: ...

    @overload
    def __getitem__(self, kind: object) -> Any: ...

    def __getitem__(self, kind: Any) -> Any:
        if kind not in self._built:
            with self._lock:
                if kind not in self._built:
                    factory = self._factories.get(kind)
                    self._built[kind] = (
                        factory() if factory else kind(**{name: self[each] for name, each in needs(kind)})
                    )
        return self._built[kind]


def needs(kind: Any) -> list[tuple[str, Any]]:
    """The names and types of its required arguments."""
    parameters = inspect.signature(kind).parameters.values()
    return [(each.name, each.annotation) for each in parameters if each.default is each.empty]

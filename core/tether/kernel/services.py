"""A service has one provider, and is visible only while that provider is ACTIVE."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import TYPE_CHECKING, Any, Final, Generic, TypeAlias, TypeVar

from tether.kernel.errors import did_you_mean

if TYPE_CHECKING:
    from tether.kernel.context import Context
    from tether.kernel.fiber import Fiber

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class Service(Generic[T]):
    """The typed name of a service. Keys with the same name are the same key."""

    def __init__(self, name: str) -> None:
        self.name: Final = name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Service) and other.name == self.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"Service({self.name!r})"


class PerCaller(Generic[T_co]):
    """A service whose methods must know their caller. Each `use` or `get` builds a thin view."""

    def __init__(self, view: Callable[[Context], T_co]) -> None:
        self.view: Final = view


Key: TypeAlias = Service[Any] | str
Slot: TypeAlias = tuple[str, Hashable]
"""A service's name and its isolation label, which is None outside any isolated subtree."""


def name_of(key: Key) -> str:
    if isinstance(key, Service):
        return key.name
    if isinstance(key, str):
        return key
    raise TypeError(f"{key!r} is not a Service or the name of one")


class Provision:
    """One act of providing. Consumers reload when it is replaced, but not when its value is."""

    def __init__(self, slot: Slot, provider: Fiber, value: object) -> None:
        self.slot = slot
        self.provider = provider
        self.value = value

    def seen_by(self, caller: Context) -> Any:
        return self.value.view(caller) if isinstance(self.value, PerCaller) else self.value


class Services:
    def __init__(self) -> None:
        self.published: dict[Slot, Provision] = {}
        self._consumers: dict[Slot, dict[Fiber, None]] = {}

    def available(self, slot: Slot) -> Provision | None:
        provision = self.published.get(slot)
        return provision if provision and provision.provider.active else None

    def hint(self, name: str) -> str:
        return did_you_mean(name, [published for published, _ in self.published])

    def consumers(self, slot: Slot) -> list[Fiber]:
        return list(self._consumers.get(slot, ()))

    def watch(self, consumer: Fiber, slots: Iterable[Slot]) -> None:
        for slot in slots:
            self._consumers.setdefault(slot, {})[consumer] = None

    def unwatch(self, consumer: Fiber, slots: Iterable[Slot]) -> None:
        for slot in slots:
            del self._consumers[slot][consumer]
            if not self._consumers[slot]:
                del self._consumers[slot]

"""What a Fiber has registered, provides and waits for, in words for a person."""

from __future__ import annotations

from tether.kernel.fiber import Fiber


def registrations(fiber: Fiber) -> list[str]:
    """Oldest first, such as "tool read" or "on tools/execute (2nd of 3)". Services and children are left out."""
    return fiber.effects.labels()


def provides(fiber: Fiber) -> list[str]:
    return [name for name, _ in fiber.provided]


def waits_for(fiber: Fiber) -> list[str]:
    """Each missing service, with its provider if that is not running, or with the name that may be meant."""
    providers = {slot[0]: provision.provider for slot, provision in fiber.services.published.items()}
    return [
        f"{name} ({providers[name].name})" if name in providers else name + fiber.services.hint(name)
        for name in fiber.missing
    ]

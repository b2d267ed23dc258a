"""The usual slips with events. Each is refused as early as it can be seen, with what to do instead."""

from __future__ import annotations

import inspect
from typing import NoReturn

from tether.kernel.code import Definition, is_built_in, module_of
from tether.kernel.errors import BadListener, did_you_mean
from tether.kernel.events import BUILT_IN, RECORD_NAMES, Bail, Event, Waterfall, how_to_import


def require_event(event: object) -> None:
    if not isinstance(event, Event):
        refuse(event)
    if event.name in RECORD_NAMES and event.name not in BUILT_IN:
        refuse(event.name)


def refuse(given: object) -> NoReturn:
    # By name: the session package lies above the kernel.
    is_record = type(given).__name__ == "RecordType"
    name = getattr(given, "name", "") if is_record else given
    if not isinstance(name, str):
        raise TypeError(f"{given!r} is not an event: pass an Emit, Bail, Serial, Parallel or Waterfall")
    if name in BUILT_IN and not is_record:
        raise TypeError(f"{name!r} is a string, not an event: pass the constant, {how_to_import(name)}")
    if is_record or name in RECORD_NAMES:
        raise TypeError(
            f"{name!r} is a record type, not an event: write it with session.append; to hear of it, listen to "
            "session/event (SESSION_EVENT in tether.session) and call the type's .match(event.record)"
        )
    raise TypeError(
        f"{name!r} is a string, not an event{did_you_mean(name, BUILT_IN)}: "
        f"import the event's constant, or declare your own, such as Emit({name!r})"
    )


def check_listener(event: Event, function: object) -> None:
    if not callable(function):
        raise TypeError(f"{function!r} cannot listen to {event.name}: pass the function, without calling it")
    if isinstance(event, Bail) and inspect.iscoroutinefunction(function):
        raise TypeError(f"a listener of {event!r} cannot be async")
    if is_built_in(module_of(function)):  # mypy has checked it, and a signature is slow to read.
        return
    wanted = ("event", "proceed") if isinstance(event, Waterfall) else ("event",)
    try:
        inspect.signature(function).bind(*wanted)
    except ValueError:
        return  # Some functions written in C have no signature.
    except TypeError:
        name = Definition.of(function).name
        ending = ", and ends with `return await proceed()`" if isinstance(event, Waterfall) else ""
        raise TypeError(
            f"{name} cannot listen to {event!r}: a listener of it takes ({', '.join(wanted)}){ending}"
        ) from None


def check_answer(event: Event, function: object, answer: object) -> None:
    """Only a built-in waterfall says whether it can do without a result."""
    declared = BUILT_IN.get(event.name)
    if inspect.iscoroutine(answer):
        answer.close()
        slip = "returned a coroutine: write `return await proceed()`"
    elif (
        answer is None and declared and isinstance(declared.event, Waterfall) and not declared.event.optional
    ):
        slip = "returned nothing: end it with `return await proceed()`, or return a result of its own"
    else:
        return
    name, file, line = Definition.of(function)
    raise BadListener(f"the {event.name} listener {name} {slip}", file, line)

"""The todo list: the last one written since the turn began."""

from tether.session.projection import Projection
from tether.session.record import Record
from tether.session.types import TODO_WRITE, TURN_START, Todo


def _fold(todos: tuple[Todo, ...], record: Record) -> tuple[Todo, ...]:
    if write := TODO_WRITE.match(record):
        return write.todos
    return () if record.type == TURN_START.name else todos


TODOS: Projection[tuple[Todo, ...]] = Projection("todos", (), _fold)

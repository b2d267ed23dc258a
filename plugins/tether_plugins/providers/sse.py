"""Server-sent events, split as bytes: a split as text would also break at U+2028, in the middle of JSON."""

from codecs import BOM_UTF8

from tether.llm import Failure, ModelError

EVENT_LIMIT = 16 << 20


class Splitter:
    """Gives the data of each event. Event names are not needed: all three protocols repeat them in the data."""

    def __init__(self) -> None:
        self._partial = bytearray()
        self._data: list[bytes] = []
        self._size = 0
        self._after_cr = False

    def feed(self, data: bytes) -> list[bytes]:
        if not data:
            return []
        start = 1 if self._after_cr and data.startswith(b"\n") else 0
        self._after_cr = data.endswith(b"\r")
        lines = data[start:].splitlines()
        rest = lines.pop() if lines and not data.endswith((b"\n", b"\r")) else b""
        if lines and self._partial:
            lines[0] = bytes(self._partial) + lines[0]
            self._partial.clear()
        self._partial += rest
        events = []
        for line in lines:
            if not line and self._data:
                events.append(b"\n".join(self._data))
                self._data, self._size = [], 0
            elif line.startswith((b"data:", BOM_UTF8 + b"data:")):
                self._data.append(line.partition(b":")[2].removeprefix(b" "))
                self._size += len(line)
                _check(self._size)
        _check(self._size + len(self._partial))
        return events

    def end(self) -> list[bytes]:
        """The last event of a server that leaves out the final blank line."""
        return [] if self._partial and not self._partial.endswith(b"[DONE]") else self.feed(b"\n\n\n")


def _check(size: int) -> None:
    if size > EVENT_LIMIT:
        message = f"A stream event is over the limit of {EVENT_LIMIT >> 20} MB."
        raise ModelError(Failure(code="MALFORMED_RESPONSE", message=message))

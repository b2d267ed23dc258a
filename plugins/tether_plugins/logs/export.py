"""A session as one file, for another program or for a reader."""

from __future__ import annotations

from typing import Literal

from tether.data import dumps
from tether.session import Log

Format = Literal["jsonl", "dsh", "md", "html"]


def export(log: Log, format: Format) -> bytes:
    match format:
        case "jsonl":
            return b"\n".join([dumps(log.header), *(record.line for record in log.records), b""])
        case "dsh":
            from tether.session.formats import for_dsh

            return for_dsh(log)
        case "md":
            from tether_plugins.logs.markdown import document

            return document(log).encode()
        case "html":
            from tether_plugins.logs.page import page

            return page(log).encode()

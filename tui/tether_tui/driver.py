"""Textual's terminal driver, made to outlast bad input and to notice when the terminal is gone."""

from __future__ import annotations

import codecs
import os
import re
import select
import signal
import sys
from typing import Any, TextIO, cast

from textual import constants
from textual._xterm_parser import XTermParser
from textual.drivers.linux_driver import LinuxDriver

# Its three bytes are not text, so it must go before the input is decoded.
_OLD_MOUSE_REPORT = re.compile(rb"\x1b\[M...", re.DOTALL)
_POLL_S = 0.1
_SAVE_TITLE, RESTORE_TITLE = "\x1b[22;2t", "\x1b]2;\a\x1b[23;2t"


def _hang_up() -> None:
    """The kernel sends this only to a session's leader and foreground, and only for its own terminal."""
    os.kill(os.getpid(), signal.SIGHUP)


class _Output:
    """A failed write would end Textual's writer thread, and the app would then block on its full queue."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self.fileno = file.fileno

    def write(self, text: str) -> None:
        try:
            self._file.write(text)
            self._file.flush()
        except OSError:
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self.fileno())

    def flush(self) -> None:
        """Every write has done so."""


class Driver(LinuxDriver):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._file = cast(Any, _Output(cast(TextIO, sys.__stdout__)))  # stderr may have been sent to a file

    def start_application_mode(self) -> None:
        super().start_application_mode()  # type: ignore[no-untyped-call]
        if self._writer_thread:  # there is none while the job is in the background
            self.write(_SAVE_TITLE)

    def stop_application_mode(self) -> None:
        self.write(RESTORE_TITLE)
        super().stop_application_mode()

    def write(self, data: str) -> None:
        """While an editor has the terminal, nothing empties the writer's queue."""
        if self._writer_thread and self._writer_thread.is_alive():
            super().write(data)

    def run_input_thread(self) -> None:
        parser = XTermParser()
        decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        while not self.exit_event.is_set():
            if self._readable(_POLL_S):
                try:
                    data = os.read(self.fileno, 65536)
                except OSError:
                    data = b""
                if not data:
                    _hang_up()
                    return
                if text := decode(_OLD_MOUSE_REPORT.sub(b"", data)):
                    for event in parser.feed(text):
                        self.process_message(event)
                # Wake as soon as this is known to be the Esc key, not at the next poll.
                if data.endswith(b"\x1b") and self._readable(constants.ESCAPE_DELAY):
                    continue
            for event in parser.tick():
                self.process_message(event)

    def _readable(self, timeout: float) -> bool:
        return bool(select.select([self.fileno], [], [], timeout)[0])

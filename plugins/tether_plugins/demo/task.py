"""The demo's project and script. The script claims only what the tools' results bear out."""

import shlex
import shutil
import sys

from tether.llm import Request
from tether.testing import Say

LABEL = "This is a demo: the model is a script, the tools are real, and the folder is a scratch one. /new leaves it."
PROMPT = "Retries sometimes wait for hours. Find out why, fix it and run the tests."

FILES = {
    "retry.py": '''\
"""Retry a flaky call, waiting longer each time."""

import time


def backoff(attempt, base=0.5, cap=30.0):
    """Seconds to wait before an attempt."""
    delay = base * 2**attempt
    return delay


def retry(call, attempts=20):
    for attempt in range(attempts - 1):
        try:
            return call()
        except OSError:
            time.sleep(backoff(attempt))
    return call()
''',
    "test_retry.py": """\
import unittest

from retry import backoff, retry


class Backoff(unittest.TestCase):
    def test_doubles(self):
        self.assertEqual([backoff(n) for n in range(3)], [0.5, 1, 2])

    def test_is_capped(self):
        self.assertEqual(backoff(15), 30)

    def test_waits_out_a_failure(self):
        outcomes = iter([OSError(), OSError(), "ok"])

        def flaky():
            if isinstance(outcome := next(outcomes), OSError):
                raise outcome
            return outcome

        self.assertEqual(retry(flaky), "ok")
""",
}

_TODOS = ("Find where the delay is worked out", "Cap the delay", "Run the tests")
_PYTHON = "python3" if shutil.which("python3") else shlex.quote(sys.executable)
_LEAVE = "Type `/new` to leave the demo and choose a real model."


def _todos(done: int) -> tuple[str, dict[str, object]]:
    statuses = ["completed"] * done + ["in_progress"] + ["pending"] * len(_TODOS)
    return "todo_write", {
        "todos": [{"content": c, "status": s} for c, s in zip(_TODOS, statuses, strict=False)]
    }


_FIX = {"old_string": "delay = base * 2**attempt", "new_string": "delay = min(base * 2**attempt, cap)"}
_STEPS = (
    Say(
        "I'll start with how the delay is worked out.",
        [_todos(0), ("grep", {"pattern": "backoff"}), ("read", {"file_path": "retry.py"})],
        reasoning="Waits of hours point to exponential backoff with no upper limit. Read the code before guessing.",
    ),
    Say(
        "`backoff` takes a `cap` but never uses it, so attempt 15 waits **4.5 hours**.",
        [_todos(1), ("edit", {"file_path": "retry.py", **_FIX})],
    ),
    Say(
        calls=[_todos(2), ("bash", {"description": "Run the tests", "command": f"{_PYTHON} -m unittest -v"})]
    ),
    Say(calls=[_todos(3)]),
    Say(
        "Fixed: the delay now stops growing at `cap`, and all 3 tests pass.\n\n"
        "| Attempt | Before | After |\n|--:|--:|--:|\n| 3 | 4 s | 4 s |\n| 15 | 4.5 h | 30 s |\n\n"
        f"That is the whole script. {_LEAVE}"
    ),
)


def answer(request: Request) -> Say | str:
    messages = list(request.messages)
    step = sum(message.role == "assistant" for message in messages)
    if sum(message.is_human for message in messages) > 1 or step >= len(_STEPS):
        return f"I am a script, not a model, so I cannot read what you wrote. {_LEAVE}"
    results = [message for message in messages if message.role == "tool"]
    if any(result.is_error for result in results) or (step == 3 and "\nOK" not in results[-1].text):
        return f"That did not go as scripted, and a script cannot find another way. {_LEAVE}"
    return _STEPS[step]

"""Time the file tools: searches of 50,000 files, a small read and edits of a 5 MB file.

Run it as `python tests/bench/search.py`. Each time is the median from pre-execute to the result.
"""

import asyncio
import statistics
import time
from pathlib import Path

from tether.testing import running
from tether.tools import TOOLS_RESULT, TOOLS_STAGE
from tether_plugins import fs, permissions, search

FILES = 50_000


def fill(root: Path) -> None:
    body = "".join(f"def function_{n}(value):\n    return value + {n}\n\n" for n in range(40))
    (root / ".gitignore").write_text("*.log\nbuild/\n")
    for n in range(FILES):
        path = root / f"package{n // 1000}/module{n // 25}/file{n}.{'py' if n % 2 else 'js'}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(body + ("needle\n" if n % 5000 == 1 else ""))


async def main() -> None:
    async with running(permissions, fs, search) as app:
        marks = {}
        app.ctx.on(TOOLS_STAGE, lambda reached: marks.update({reached.stage: time.perf_counter()}))
        app.ctx.on(TOOLS_RESULT, lambda _: marks.update(result=time.perf_counter()))

        async def measure(label, tool, runs):
            times = []
            for args in runs:
                call = await app.call(tool, **args)
                assert call.state == "done", call.end
                times.append(marks["result"] - marks["pre"])
            print(f"{label:36}{statistics.median(times) * 1000:9.2f} ms  {call.meta['summary']}")

        cwd = app.session.cwd
        (cwd / "small").write_text("a line of about forty characters in all\n" * 20)
        await measure("read, small", "read", [{"file_path": "small"}] * 500)
        (cwd / "large").write_text(
            "".join(f"value_{n:06} = compute(first, second, 7)\n" for n in range(128_000))
        )
        await measure("read, 5 MB", "read", [{"file_path": "large"}] * 5)
        for label, old, new in ("one line", "value_064000", "renamed"), ("1,280 lines", "55 =", "55 :="):
            edit = {"file_path": "large", "replace_all": True}
            there_and_back = [{**edit, "old_string": a, "new_string": b} for a, b in ((old, new), (new, old))]
            await measure(f"edit, 5 MB, {label}", "edit", there_and_back * 2)

        fill(cwd)
        for pattern in ("**/*", "*.py", "package7/**/file7001.*"):
            await measure(f"glob {pattern}", "glob", [{"pattern": pattern}] * 5)
        for pattern in ("needle", r"(?i)\bNEEDLE\b", "return", r"\d{3}"):
            await measure(f"grep {pattern}", "grep", [{"pattern": pattern}] * 5)
        await measure("grep needle in *.py", "grep", [{"pattern": "needle", "include": "*.py"}] * 5)


if __name__ == "__main__":
    asyncio.run(main())

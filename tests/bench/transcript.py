"""What the transcript costs, in CPU time. Run it in a terminal: python tests/bench/transcript.py

It streams Markdown into a scroller at 200 chunks a second, then times the slowest single calls.
"""

import asyncio
import time

from textual.app import App

from tether_tui.paint import Line, Markdown, diff_rows
from tether_tui.widgets.scroller import Scroller

CHUNK, RATE = 6, 200
SECTION = """## Step {n}: cap the delay

The delay in `backoff{n}()` is **never capped**, so after ten failures it sleeps for *hours*. See
[the guide](https://example.com/{n}). 重试延迟没有上限，所以连续失败之后程序会休眠很久。

- Keep the old default of {n}, which other callers depend on
  - and say so in `CHANGELOG.md`
- Add a regression test

```python
def backoff{n}(n: int, cap: float = 30.0) -> float:
    # Seconds to wait.
    return min({n} * 2**n, cap)
```

| File | Change | Lines |
|---|---|--:|
| `retry.py` | Caps the delay | {n} |
| `test_retry.py` | Covers it | 14 |

"""
REPLY = "".join(SECTION.format(n=n) for n in range(16))[:8192]
FENCE = "```python\n" + "".join(f"value_{n} = compute({n}, 'text')  # note\n" for n in range(5000))
LIST = "".join(f"- item **{n}** of a long list\n" for n in range(2000))
TABLE = "| a | b |\n|---|---|\n" + "".join(f"| row {n} | some **text** |\n" for n in range(300))


class Replies:
    def __init__(self, texts):
        self.texts = texts
        self.last = Markdown(margin="  ")

    def __len__(self):
        return len(self.texts)

    def version(self, index):
        return len(self.texts[index])

    def rows(self, index, width):
        markdown = self.last if index == len(self) - 1 else Markdown(margin="  ")
        return markdown.rows(self.texts[index], width)


class Bench(App):
    def compose(self):
        yield Scroller(Replies([]))

    def on_mount(self):
        self.run_worker(self.measure())

    async def measure(self):
        cases = {
            "8 KB reply": (0, "", REPLY),
            "8 KB reply after 2,000 blocks": (2000, "", REPLY),
            "end of a 5,000-line fence": (0, FENCE[:-3000], FENCE[-3000:]),
            "end of a 2,000-item list": (0, LIST[:-3000], LIST[-3000:]),
            "end of a 300-row table": (0, TABLE[:-3000], TABLE[-3000:]),
            "end of a 1 MB line": (0, "word " * 200_000, "word " * 600),
        }
        self.exit({name: await self.stream(*case) for name, case in cases.items()})

    async def stream(self, earlier, head, text):
        source = Replies([SECTION.format(n=n) for n in range(earlier)] + [head])
        scroller = self.query_one(Scroller)
        scroller.show(source)
        await asyncio.sleep(0.5)
        wall, cpu = time.monotonic(), time.process_time()
        for number, at in enumerate(range(0, len(text), CHUNK)):
            source.texts[-1] += text[at : at + CHUNK]
            scroller.changed()
            await asyncio.sleep(wall + number / RATE - time.monotonic())
        return (time.process_time() - cpu) / (time.monotonic() - wall)


def main():
    for name, share in Bench().run().items():
        print(f"{name:34}{share:7.1%} of a core")
    calls = {
        "5,000-line fence": lambda: Markdown().rows(FENCE + "```", 159),
        "1 MB line as Markdown": lambda: Markdown().rows("a *b* [c] " * 100_000, 159),
        "1 MB line as text": lambda: Line("word " * 200_000).wrap(159),
        "1 MB line of Chinese": lambda: Line("重试延迟" * 85_000).wrap(159),
        "5,000-line diff": lambda: diff_rows("@@ -1,2500 +1,2500 @@\n" + "-a = 1\n+a = 2\n" * 2500, 159),
    }
    for name, call in calls.items():
        started = time.process_time()
        call()
        print(f"{name:34}{(time.process_time() - started) * 1000:6.0f} ms at once")


if __name__ == "__main__":
    main()

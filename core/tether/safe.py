"""Outside text may not move the cursor, talk to the terminal or reorder what the user reads.

No rule looks past the end of a line, so text can be made safe a line at a time as it arrives.
"""

import re

# Controls but tab and newline, bidi controls, Unicode's own line breaks, surrogates, noncharacters.
_UNSAFE = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufdd0-\ufdef"
_INVISIBLE = r"\xad\u200b-\u200d\u2060-\u2064\ufeff\U000e0000-\U000e007f"

_CONTROL = re.compile(f"[{_UNSAFE}]")
_HIDDEN = re.compile(f"[{_UNSAFE}{_INVISIBLE}]")
_ESCAPE = re.compile(
    r"""(?:\x1b\[|\x9b) [0-?]* [ -/]* [@-~]?            # colours and cursor moves
      | \x1b[\]PX^_] [^\x07\x1b\x9c\n]* (?:\x1b\\)?     # titles, links, the clipboard
      | \x1b [ -/]* [0-~]""",
    re.VERBOSE,
)


def clean(text: str) -> str:
    """Drop escape sequences and controls, and keep newlines and tabs.

    Of a line that redraws itself with carriage returns, as progress bars do, the last state is left.
    """
    if not _CONTROL.search(text):
        return text
    lines = _ESCAPE.sub("", text).split("\n")
    return _CONTROL.sub("", "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines))


def reveal(text: str) -> str:
    r"""Spell out what `clean` would drop, and invisible characters too, as `\x1b` or `\u202e`.

    This is for text that the user is asked to approve, where nothing may be hidden.
    """
    return _HIDDEN.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str) -> str:
    """Clean text with each run of white space as one space, for a title or a summary."""
    return " ".join(clean(text).split())

from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from tests.tui.cli.logs import store, title, turn
from tether.session import Log
from tether.session.logfile import LogFiles
from tether_plugins.logs.export import export
from tether_plugins.logs.search import search

MARKUP = [
    "</title></pre></details><script>alert(1)</script>",
    '"><img src=x onerror=alert(1)>',
    "[a](javascript:alert(1)) ![b](https://example.com/b.png) <https://example.com>",
    "```\n<script>alert(1)</script>\n`````\n# <iframe>",
    '```"onload=x\nleft open',
    "<!-- left open \x1b[31m",
]


def stored(tmp_path, rows):
    return LogFiles.single(store(tmp_path, rows, path=tmp_path / "log.zstd"))


def saying(tmp_path, text):
    entry = stored(tmp_path, [*turn(1, text, 0, reply=text, output=text, command=text), title(text, 11)])
    return Log(*entry.store.read(entry)[:2])


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("text", MARKUP)
def test_session_text_stays_text_in_the_page(tmp_path, text):
    html = export(saying(tmp_path, text), "html").decode()
    page = Page(html)
    assert page.tags.isdisjoint({"script", "img", "a", "iframe", "link"})
    assert page.attributes <= {"lang", "charset", "http-equiv", "content", "name", "class", "id"}
    assert text.removesuffix("\x1b[31m") in page.text
    assert "default-src 'none'" in html


@pytest.mark.parametrize("text", MARKUP)
def test_nothing_breaks_out_of_its_block_in_markdown(tmp_path, text):
    html = MarkdownIt().render(export(saying(tmp_path, text), "md").decode())
    assert Page(html).tags.isdisjoint({"script", "img", "iframe"})
    assert (html.count("<h1>"), html.count("<h2>"), html.count("<strong>bash")) == (1, 2, 1)
    assert "\x1b" not in html


@pytest.mark.parametrize(
    ("said", "wanted"),
    [
        ("Die STRASSE", "straße"),
        ("ПРИВЕТ", "привет"),
        ("修复重试", "重试"),
        ('say "a\\b" (.*)', '"A\\b" (.*'),
    ],
)
def test_search_is_literal_and_ignores_case_in_any_language(tmp_path, said, wanted):
    entry = stored(tmp_path, [*turn(1, said, 0, reply=said, output=said, command=said), title(said, 11)])
    hits = [*search(entry, wanted)]
    assert [hit[:2] for hit in hits] == [
        (2, "prompt"),
        (3, "call"),
        (5, "result"),
        (8, "reply"),
        (11, "title"),
    ]
    assert all(said in hit.excerpt for hit in hits)


def test_search_passes_over_the_format_and_reads_past_damage(tmp_path):
    entry = stored(tmp_path, [*turn(1, "one", 0), b"garbage", *turn(3, "ß" * 300 + " needle", 22)])
    assert [*search(entry, "surfaceOp")] == []
    assert [hit.excerpt for hit in search(entry, "NEEDLE")] == ["…" + "ß" * 39 + " needle"]

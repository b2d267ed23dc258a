import re
from pathlib import Path

from tether_plugins.sandbox.policy import Policy
from tether_plugins.sandbox.seatbelt import Seatbelt

WORK = Path('/private/tmp/a "b")')


def profile(*, write=True, network=False):
    """As given, and with the parameters filled in."""
    zones = {WORK: write, Path("/private/tmp"): True}
    policy = Policy(WORK, WORK, zones, (WORK / "tools/mine.py",), (), (WORK / ".env",), network)
    with Seatbelt().wrap(policy) as (_, _, text, *defines, _):
        values = dict(define.removeprefix("-D").split("=", 1) for define in defines)
    return text, re.sub(r'\(param "(\w+)"\)', lambda match: values[match[1]], text).splitlines()


def test_file_names_never_become_profile_text():
    text, _ = profile()
    assert WORK.name not in text
    assert text.count("(") == text.count(")")


def test_denials_follow_the_grants_that_they_override():
    _, rules = profile()
    later = rules[rules.index(f"(allow file-write* (subpath {WORK}))") :]
    assert f"(deny file-write* (subpath {WORK}/tools/mine.py))" in later
    assert f"(deny file-write-unlink (literal {WORK}/tools))" in later
    assert f"(deny file-read-data file-write* (subpath {WORK}/.env))" in later
    names = re.search(r'regex #"(.*)"', "\n".join(later))[1]
    assert [bool(re.search(names, path)) for path in ("/a/.GIT/x", "/.mcp.json", "/.github")] == [1, 1, 0]


def test_a_read_only_workspace_in_temp_stays_read_only():
    _, rules = profile(write=False)
    temp = rules.index("(allow file-write* (subpath /private/tmp))")
    assert f"(deny file-write* (subpath {WORK}))" in rules[temp:]


def test_the_network_is_closed_unless_granted():
    assert ['"*:*"' in profile(network=network)[0] for network in (False, True)] == [False, True]

from pathlib import Path

from tether.testing import trying

PLUGIN = Path(__file__).parents[1] / "redact.py"


def test_secrets_reach_neither_the_model_nor_the_log():
    with trying((PLUGIN, {"also": [r"pin \d+"]})) as app:
        (app.cwd / "notes.txt").write_text(f"key ghp_{'x' * 36} and pin 1234\n")
        assert "key [redacted] and [redacted]" in app.call("read", file_path="notes.txt").text
        assert not any(b"ghp_" in record.line for record in app.session.records)

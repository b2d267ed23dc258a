"""Other forms of a log: the older formats, read one version at a time, and the file that DSH resumes."""

from tether.session.formats.export import for_dsh, under_id
from tether.session.formats.upgrade import upgrade_header, upgrade_records

__all__ = ["for_dsh", "under_id", "upgrade_header", "upgrade_records"]

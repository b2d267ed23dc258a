"""The `reload` row: save a patch or a plugin, and the running tree follows."""

from tether_plugins.reload.api import (
    RELOADED,
    RELOADS,
    TRUST_REQUEST,
    Problem,
    Reload,
    Reloads,
    TrustRequest,
    Version,
)

__all__ = ["RELOADED", "RELOADS", "TRUST_REQUEST", "Problem", "Reload", "Reloads", "TrustRequest", "Version"]

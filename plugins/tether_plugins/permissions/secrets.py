"""What counts as a secret: a file by its name wherever it lies, or anything in a known place."""

import fnmatch
import re
from pathlib import Path

from tether.host import Host

SECRET_GLOBS = (
    ".env",
    ".env.*",
    "*.env",
    ".envrc",
    ".netrc",
    ".pypirc",
    ".pgpass",
    ".git-credentials",
    "id_rsa*",
    "id_dsa*",
    "id_ecdsa*",
    "id_ed25519*",
    "*.pem",
    "*.key",
    "*.p12",
    "*.pfx",
    "*.ppk",
)
"""File names that are secrets, unless they also match one of `PUBLIC_GLOBS`."""

PUBLIC_GLOBS = (
    "*.example",
    "*.sample",
    "*.template",
    "*.dist",
    "example.env",
    "sample.env",
    "*.pub",
    "*.pub.pem",
    "pubkey.*",
    "public.*",
    "public[-_]key.*",
    "*cert.pem",
    "*chain.pem",
    "*bundle.pem",
    "ca.pem",
)

_IN_USER_HOME = (
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".oci",
    ".config/gcloud",
    ".config/gh/hosts.yml",
    ".config/git/credentials",
    ".docker/config.json",
    ".cargo/credentials.toml",
    ".terraform.d/credentials.tfrc.json",
    ".cache/huggingface/token",
    ".git-credentials",
    ".netrc",
    ".npmrc",
    ".pgpass",
    ".pypirc",
    ".env",
    ".password-store",
    ".local/share/keyrings",
    "Library/Keychains",
)

_SECRET, _PUBLIC = (
    re.compile("|".join(map(fnmatch.translate, globs)), re.IGNORECASE)
    for globs in (SECRET_GLOBS, PUBLIC_GLOBS)
)


def is_secret_name(name: str) -> bool:
    return _SECRET.match(name) is not None and _PUBLIC.match(name) is None


def user_home(host: Host) -> Path:
    return Path(host.env.get("HOME") or Path.home())


def secret_places(host: Host) -> list[Path]:
    home = user_home(host)
    return [*(home / name for name in _IN_USER_HOME), host.home.config / "keys.json"]

"""Files on disk. Only regular files are opened, and only their content ever changes.

A place has no symlink in it when it is judged, so none is followed here: one that has appeared since would
lead somewhere that nobody allowed.
"""

import errno
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from hashlib import file_digest
from io import FileIO
from pathlib import Path

from tether.files import sync_folder
from tether.tools import ToolError
from tether_plugins.fs.place import File, Place
from tether_plugins.fs.seen import stale

MAX_BYTES = 32 << 20
_FOLDER = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW


def open_file(place: Place | File) -> FileIO:
    with _folder_of(place.real) as (folder, name):
        return _open(place, folder, name, "r")


def require_regular(place: Place | File, mode: int) -> None:
    if not stat.S_ISREG(mode):
        kind = "a folder. List it with glob" if stat.S_ISDIR(mode) else "not a regular file"
        raise ToolError(f"{place.name} is {kind}.", "FS_NOT_REGULAR_FILE")


def require_size(place: Place | File, size: int) -> None:
    if size > MAX_BYTES:
        raise ToolError(
            f"{place.name} is over the limit of {MAX_BYTES >> 20} MB for a change.", "FS_TOO_LARGE"
        )


def load_to_change(place: Place, *, may_create: bool) -> bytes | None:
    """The content, or None for a file that can be created. Raises what `store` can be foreseen to."""
    if place.spelled.endswith("/"):
        require_regular(place, stat.S_IFDIR)
    try:
        file = open_file(place)
    except FileNotFoundError:
        if not may_create:
            raise
        folder = place.real
        while not os.path.exists(folder):
            folder = os.path.dirname(folder)
        if not os.access(folder, os.W_OK):
            raise ToolError(f"Cannot create {place.name}: {folder} is read-only.", "FS_READ_ONLY") from None
        return None
    with file:
        return _load(place, file)


def load(place: File) -> bytes:
    with open_file(place) as file:
        return _load(place, file)


def version(place: File) -> str | None:
    """None if there is no such file."""
    try:
        with open_file(place) as file:
            if os.fstat(file.fileno()).st_size > MAX_BYTES:
                return "larger than any change"
            return file_digest(file, "sha256").hexdigest()
    except FileNotFoundError:
        return None


def remove(place: File, *, holding: bytes | None = None) -> None:
    with _folder_of(place.real) as (folder, name):
        if holding is not None:
            with _open(place, folder, name, "r") as file:
                if _load(place, file) != holding:
                    raise stale(place)
        os.unlink(name, dir_fd=folder)


def remove_empty(folders: Iterable[str]) -> None:
    for real in folders:
        with suppress(OSError), _folder_of(real) as (parent, name):
            os.rmdir(name, dir_fd=parent)


def store(place: Place | File, before: bytes | None, after: bytes, draft_name: str) -> None:
    """Write `after`, if the file still holds `before`."""
    with _folder_of(place.real, create=before is None) as (folder, name):
        if before is None:
            with _draft(folder, draft_name, after, 0o666) as draft:
                with suppress(FileNotFoundError):
                    os.lstat(name, dir_fd=folder)
                    raise stale(place)
                os.rename(draft.name, name, src_dir_fd=folder, dst_dir_fd=folder)
        else:
            with _open(place, folder, name, "r+") as file:
                if _load(place, file) != before:
                    raise stale(place)
                if not _swap(folder, name, file.fileno(), after, draft_name):
                    _write_in_place(file, before, after)
    with suppress(OSError):  # the change is made, and not every folder can be synced
        sync_folder(Path(place.real).parent)


def _load(place: Place | File, file: FileIO) -> bytes:
    status = os.fstat(file.fileno())
    if not (status.st_mode & 0o222 and os.access(place.real, os.W_OK)):  # root may, but should not
        raise ToolError(f"{place.name} is read-only.", "FS_READ_ONLY")
    require_size(place, status.st_size)
    return file.readall() or b""


@contextmanager
def _folder_of(real: str, *, create: bool = False) -> Iterator[tuple[int, str]]:
    *parents, name = real.split("/")[1:]
    folder = os.open("/", _FOLDER)
    try:
        for parent in parents:
            if create:
                with suppress(FileExistsError):
                    os.mkdir(parent, dir_fd=folder)
            folder, outer = os.open(parent, _FOLDER, dir_fd=folder), folder
            os.close(outer)
        yield folder, name or "."
    finally:
        os.close(folder)


def _open(place: Place | File, folder: int, name: str, mode: str) -> FileIO:
    # Merely opening a device can act on it. O_NONBLOCK covers a pipe that takes the file's place after the look.
    require_regular(place, os.lstat(name, dir_fd=folder).st_mode)
    careful = os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
    return FileIO(name, mode, opener=lambda _, flags: os.open(name, flags | careful, dir_fd=folder))


@contextmanager
def _draft(folder: int, name: str, data: bytes, mode: int) -> Iterator[FileIO]:
    with FileIO(name, "x", opener=lambda _, flags: os.open(name, flags, mode, dir_fd=folder)) as file:
        try:
            _fill(file, data)
            yield file
        finally:
            with suppress(FileNotFoundError):
                os.unlink(name, dir_fd=folder)


def _swap(folder: int, name: str, original: int, data: bytes, draft_name: str) -> bool:
    """Replace a file in one step. False if a new file could not be its equal in all but content."""
    status = os.fstat(original)
    if status.st_nlink > 1:
        return False
    try:
        with _draft(folder, draft_name, data, 0o600) as draft:
            os.fchown(draft.fileno(), status.st_uid, status.st_gid)
            _copy_attributes(original, draft.fileno())
            os.fchmod(draft.fileno(), stat.S_IMODE(status.st_mode))
            os.rename(draft.name, name, src_dir_fd=folder, dst_dir_fd=folder)
    except OSError as error:
        # Someone else's file, a folder that is read-only, an owner unknown in a container, or a mount point.
        if error.errno in (errno.EPERM, errno.EACCES, errno.EROFS, errno.EINVAL, errno.ENOTSUP, errno.EBUSY):
            return False
        raise
    return True


def _write_in_place(file: FileIO, before: bytes, after: bytes) -> None:
    try:
        _fill(file, after)
    except OSError:
        _fill(file, before)  # it fits in the blocks that it had, even on a full disk
        raise


def _fill(file: FileIO, data: bytes) -> None:
    file.seek(0)
    rest = memoryview(data)
    while rest:
        rest = rest[file.write(rest) :]
    file.truncate()
    os.fsync(file.fileno())


def _copy_attributes(source: int, target: int) -> None:
    """Extended attributes and access lists."""
    if sys.platform == "darwin":
        import ctypes

        acl_and_xattr = 0b101
        if ctypes.CDLL(None, use_errno=True).fcopyfile(source, target, None, acl_and_xattr):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        return
    try:
        names = os.listxattr(source)
    except OSError as error:
        if error.errno == errno.ENOTSUP:
            return
        raise
    for name in set(os.listxattr(target)).difference(names):  # inherited from the folder
        os.removexattr(target, name)
    for name in names:
        os.setxattr(target, name, os.getxattr(source, name))

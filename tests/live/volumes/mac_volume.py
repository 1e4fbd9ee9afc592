#!/usr/bin/python3
"""Mount a folder so that names behave as on a default Mac volume (APFS).

A name keeps the spelling that it was created with, and is found whatever its letter case or Unicode
normal form. Names that are not UTF-8 are refused. Nothing else of macOS is imitated.

Usage: mac_volume.py BACKING MOUNTPOINT   (returns once mounted; `umount MOUNTPOINT` ends it)
Needs Debian's fuse3, libfuse2 and python3-fusepy. Inside `unshare -m` the mount stays private.
"""

from __future__ import annotations

import errno
import functools
import os
import sys
import tempfile
import time
import unicodedata

from fusepy import FUSE, FuseOSError, Operations  # type: ignore[import-not-found]

UTIME_NOW, UTIME_OMIT = 2**30 - 1, 2**30 - 2


@functools.cache
def folded(name: str) -> str:
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", name).casefold())


class MacVolume(Operations):  # type: ignore[misc]
    use_ns = True
    flag_utime_omit_ok = True
    # Each of these would cost a round trip, to do nothing.
    access = flush = getxattr = opendir = releasedir = None

    def __init__(self, backing: str) -> None:
        self.backing = os.path.realpath(backing)
        # libfuse renames a file that is deleted while it is open. Here it is out of everybody's way.
        self.limbo = tempfile.mkdtemp(dir=os.path.dirname(self.backing))

    def real(self, path: str) -> str:
        """The backing path, with each part spelled as it is stored."""
        if os.access(self.backing + path, os.F_OK, follow_symlinks=False):
            return self.backing + path
        above, _, name = path.rpartition("/")
        if name.startswith(".fuse_hidden"):
            return f"{self.limbo}/{name}"
        folder = self.real(above)
        if not os.path.lexists(f"{folder}/{name}") and os.path.isdir(folder):
            name = next((stored for stored in os.listdir(folder) if folded(stored) == folded(name)), name)
        return f"{folder}/{name}"

    def getattr(self, path: str, fh: int | None = None) -> dict[str, int]:
        stat = os.fstat(fh) if fh else os.lstat(self.real(path))
        fields = {
            key: getattr(stat, key)
            for key in ("st_mode", "st_ino", "st_nlink", "st_uid", "st_gid", "st_size", "st_blocks")
        }
        return fields | {key: getattr(stat, f"{key}_ns") for key in ("st_atime", "st_mtime", "st_ctime")}

    def rename(self, old: str, new: str) -> None:
        source, replaced = self.real(old), self.real(new)
        os.rename(source, replaced)
        os.rename(replaced, os.path.join(os.path.dirname(replaced), os.path.basename(new)))

    def statfs(self, path: str) -> dict[str, int]:
        stat = os.statvfs(self.backing)
        return {
            key: getattr(stat, key)
            for key in ("f_bsize", "f_frsize", "f_blocks", "f_bfree", "f_bavail", "f_namemax")
        }

    def readdir(self, path: str, fh: int) -> list[str]:
        return [".", "..", *os.listdir(self.real(path))]

    def create(self, path: str, mode: int, fi: object = None) -> int:
        return os.open(self.real(path), os.O_RDWR | os.O_CREAT, mode)

    def open(self, path: str, flags: int) -> int:
        try:
            return os.open(self.real(path), flags)
        except FileNotFoundError:
            # It was removed under another spelling. This has the kernel look it up again.
            raise FuseOSError(errno.ESTALE) from None

    def read(self, path: str, size: int, offset: int, fh: int) -> bytes:
        return os.pread(fh, size, offset)

    def write(self, path: str, data: bytes, offset: int, fh: int) -> int:
        return os.pwrite(fh, data, offset)

    def release(self, path: str, fh: int) -> None:
        os.close(fh)

    def truncate(self, path: str, length: int, fh: int | None = None) -> None:
        os.truncate(fh or self.real(path), length)

    def utimens(self, path: str, times: tuple[int, int]) -> None:
        stat = os.lstat(self.real(path))
        accessed, modified = (
            {UTIME_NOW: time.time_ns(), UTIME_OMIT: old}.get(new, new)
            for new, old in zip(times, (stat.st_atime_ns, stat.st_mtime_ns), strict=True)
        )
        os.utime(self.real(path), ns=(accessed, modified), follow_symlinks=False)

    def chmod(self, path: str, mode: int) -> None:
        os.chmod(self.real(path), mode)

    def chown(self, path: str, user: int, group: int) -> None:
        os.lchown(self.real(path), user, group)

    def mknod(self, path: str, mode: int, device: int) -> None:
        os.mknod(self.real(path), mode, device)

    def mkdir(self, path: str, mode: int) -> None:
        os.mkdir(self.real(path), mode)

    def rmdir(self, path: str) -> None:
        os.rmdir(self.real(path))

    def unlink(self, path: str) -> None:
        os.unlink(self.real(path))

    def readlink(self, path: str) -> str:
        return os.readlink(self.real(path))

    def symlink(self, path: str, target: str) -> None:
        os.symlink(target, self.real(path))

    def link(self, path: str, existing: str) -> None:
        os.link(self.real(existing), self.real(path))


if __name__ == "__main__":
    os.umask(0)
    # Two spellings of one name are two entries to the kernel, so it has to ask about each before it uses it.
    # It may remember the folders on the way, which makes the volume several times quicker.
    FUSE(
        MacVolume(sys.argv[1]),
        sys.argv[2],
        use_ino=True,
        entry_timeout=60,
        big_writes=True,
        allow_other=True,
        nothreads=True,
        attr_timeout=0,
        negative_timeout=0,
    )

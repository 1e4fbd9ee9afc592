"""On XFS the hook keeps a clone of a file that it has no time to read."""

import hashlib
import os
import subprocess
import unittest
from pathlib import Path

from user import MB, UNKNOWN, User, scratch

FILE_MB, DISK_MB = 200, 2048


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class ReflinkTest(unittest.TestCase):
    def mount_xfs(self) -> Path:
        if os.getuid() != 0:
            self.skipTest("only root can mount a loop device")
        folder = scratch(self)
        image, disk = folder / "image", folder / "disk"
        disk.mkdir()
        with image.open("wb") as file:
            file.truncate(DISK_MB * MB)
        subprocess.run(["mkfs.xfs", "-q", "-m", "reflink=1", image], check=True)
        mount = subprocess.run(["mount", "-o", "loop", image, disk], capture_output=True, check=False)
        if mount.returncode != 0:
            self.skipTest(f"this machine refuses to mount XFS: {mount.stderr.decode().strip()}")
        self.addCleanup(lambda: subprocess.run(["umount", disk], check=True))
        return disk

    def check(self, script: str) -> None:
        user = User(self, self.mount_xfs())
        (user.project / "job.py").write_text(script)
        user.backup("save")
        path = user.project / "labels.bin"
        with path.open("wb") as file:
            file.writelines(os.urandom(MB) for _ in range(FILE_MB))
        original = digest(path)
        user.agent_runs(UNKNOWN)
        self.assertFalse(path.exists() and digest(path) == original)
        user.backup("undo")
        self.assertEqual(digest(path), original)

    def test_a_new_file_that_is_overwritten_at_once_comes_back(self) -> None:
        # The end goes first, which a copy in the background would be the last to reach.
        self.check(
            "with open('labels.bin', 'r+b') as file:\n"
            f"    for at in reversed(range({FILE_MB})):\n"
            f"        file.seek(at * {MB})\n"
            f"        file.write(bytes({MB}))\n"
        )

    def test_a_new_file_that_is_deleted_at_once_comes_back(self) -> None:
        self.check("import os\nos.remove('labels.bin')\n")

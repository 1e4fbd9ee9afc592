"""On a volume that ignores case and Unicode form, no spelling loses a file or lets one out."""

import os
import subprocess
import unittest
from pathlib import Path

from user import UNKNOWN, User, scratch

COMPOSED, DECOMPOSED = "caf\u00e9.txt", "cafe\u0301.txt"


class NamesTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = scratch(self)
        self.user = User(self, folder)
        self.project = self.user.project
        self.backing = self.project.rename(folder / "backing")
        self.project.mkdir()
        subprocess.run([Path(__file__).with_name("mac_volume.py"), self.backing, self.project], check=True)
        self.addCleanup(lambda: subprocess.run(["umount", "--lazy", self.project], check=True))

    def write(self, path: str) -> None:
        (self.project / path).parent.mkdir(parents=True, exist_ok=True)
        (self.project / path).write_text(path)

    def listed(self) -> list[str]:
        return sorted(name for name in os.listdir(self.backing) if not name.startswith("."))

    def agent_renames(self, old: str, new: str) -> None:
        self.assertIsNone(self.user.before(UNKNOWN))
        (self.backing / old).rename(self.backing / new)
        self.user.after(UNKNOWN)

    def test_a_rename_between_spellings_is_undone(self) -> None:
        for old, new in (COMPOSED, DECOMPOSED), (DECOMPOSED, COMPOSED), ("a.txt", "A.TXT"), ("ß", "SS"):
            with self.subTest(old=old):
                self.write(old)
                self.agent_renames(old, new)
                self.user.backup("undo")
                self.assertEqual(self.listed(), [old])
                self.assertEqual((self.project / old).read_text(), old)
                (self.project / old).unlink()

    def test_so_is_that_of_a_folder_even_if_it_holds_something_unsaved(self) -> None:
        self.write("src/deep/a.txt")
        for unsaved in None, "src/pipe":
            with self.subTest(unsaved=unsaved):
                if unsaved:
                    os.mkfifo(self.backing / unsaved)
                self.agent_renames("src", "SRC")
                self.user.backup("undo")
                self.assertEqual(self.listed(), ["src"])
                self.assertEqual((self.project / "src/deep/a.txt").read_text(), "src/deep/a.txt")
        self.assertTrue((self.backing / "src/pipe").is_fifo())

    def test_a_name_is_found_in_the_other_form(self) -> None:
        self.write(DECOMPOSED)
        self.user.backup("save")
        (self.project / DECOMPOSED).unlink()
        self.assertIn(".txt", self.user.backup("find", COMPOSED).stdout)
        self.user.backup("recover", COMPOSED)
        self.assertEqual(self.listed(), [DECOMPOSED])

    def test_private_patterns_match_every_spelling(self) -> None:
        self.user.configure(local_only=["secrets/", COMPOSED], exclude=["dumps/"])
        for path in "Secrets/key", DECOMPOSED, "Dumps/all", "app.py":
            self.write(path)
        self.user.backup("save")
        pushed = self.user.run(
            "git", "-C", self.user.remote, "ls-tree", "-r", "--name-only", "backup/project"
        )
        self.assertEqual(pushed.stdout.split(), [".gitignore", "app.py"])

    def test_a_target_in_another_spelling_is_pushed_first(self) -> None:
        self.user.backup("save")
        self.write(f"src/{COMPOSED}")
        self.assertIsNone(self.user.before(f"rm SRC/{DECOMPOSED}"))
        pushed = self.user.run("git", "-C", self.user.remote, "show", f"backup/project:src/{COMPOSED}")
        self.assertEqual(pushed.stdout, f"src/{COMPOSED}")

    def test_always_save_matches_every_spelling(self) -> None:
        self.user.configure(always_save=["node_modules/mine/"])
        (self.project / ".gitignore").write_text("node_modules/\n")
        self.write("node_modules/Mine/patch.js")
        self.user.backup("save")
        saved = self.user.backup("show", "1", "node_modules/Mine/patch.js")
        self.assertEqual(saved.stdout, "node_modules/Mine/patch.js")

    def test_of_two_names_that_collide_one_is_restored_and_the_other_is_named(self) -> None:
        for name in "README", "readme":
            (self.backing / name).write_text(name)
        self.user.backup("save")
        for name in "README", "readme":
            (self.backing / name).unlink()
        told = self.user.backup("restore", "1", code=1)
        self.assertIn("this volume takes it for README", told.stdout + told.stderr)
        self.assertEqual(self.listed(), ["README"])
        self.assertEqual(self.user.backup("show", "1", "readme").stdout, "readme")

"""The manual has the tarball unpacked over folders that are in use, and taken out of them again."""

import re
import shutil
import subprocess

import pytest

from support.pages import PROJECT


def type_from(page, pattern, home):
    command = re.search(pattern, (PROJECT / page).read_text())[0]
    subprocess.run(["bash", "-ec", command], cwd=home, env={"HOME": str(home), "PATH": "/usr/bin:/bin"}, check=True)


@pytest.fixture
def home(tarball, tmp_path):
    shutil.copy(tarball, tmp_path)
    (tmp_path / ".local/share").mkdir(parents=True, mode=0o700)
    (tmp_path / ".local/elsewhere").mkdir()
    (tmp_path / ".local/elsewhere/mine").touch()
    (tmp_path / ".local/lib").symlink_to("elsewhere")
    type_from("README.md", r"tar -xf berth-.*", tmp_path)
    return tmp_path


def test_a_private_folder_stays_private_and_a_link_stays_a_link(home):
    assert (home / ".local/share").stat().st_mode & 0o777 == 0o700
    assert (home / ".local/lib/mine").exists() and (home / ".local/elsewhere/libberth.so").exists()


def test_removing_it_leaves_only_the_users_own_files(home):
    type_from("docs/install.md", r"tar -tf berth-.*", home)
    assert [path.name for path in (home / ".local").rglob("*") if not path.is_dir()] == ["mine"]

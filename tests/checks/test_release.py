import shutil
import subprocess
import zipfile

import pytest

from neuralese.checks.distributions import check_wheel
from neuralese.impl.evidence.store.canonical import digest_of

NAMES = ["a.txt", ".hidden", "deep/é b.bin", "back\\slash", "new\nline"]


@pytest.fixture
def release(tmp_path, cli):
    (tmp_path / "deep").mkdir()
    for name in NAMES:
        (tmp_path / name).write_text(name)
    assert cli("release", "build", tmp_path, "--json").json["files"] == len(NAMES)
    return tmp_path


@pytest.mark.skipif(not shutil.which("sha256sum"), reason="needs GNU coreutils")
def test_sha256sum_reads_the_inventory(release, cli):
    subprocess.run(["sha256sum", "--strict", "-c", "SHA256SUMS"], cwd=release, check=True)
    assert cli("release", "check", release).status == 0


def test_each_difference_is_named(release, cli):
    (release / "a.txt").unlink()
    (release / ".hidden").write_text("other")
    (release / "deep" / "SHA256SUMS").write_text("")
    (release / "loop").symlink_to(".")
    ran = cli("release", "check", release)
    assert ran.status == 1
    expected = ["missing: a.txt", "changed: .hidden", "extra: deep/SHA256SUMS", "extra: loop"]
    assert ran.out.splitlines() == expected


def test_a_link_out_of_the_release_is_refused(release, cli):
    (release / "out").symlink_to("..")
    assert "links outside the release" in cli("release", "build", release).err


@pytest.mark.parametrize(("text", "message"), [("", "lists no files"), ("nonsense", "line 1")])
def test_a_broken_inventory_is_an_error(release, cli, text, message):
    (release / "SHA256SUMS").write_text(text)
    ran = cli("release", "check", release)
    assert (ran.status, message in ran.err) == (2, True)


def test_a_wheel_that_omits_a_linked_folder_is_caught(tmp_path):
    with zipfile.ZipFile(tmp_path / "n.whl", "w") as wheel:
        wheel.writestr("neuralese/__init__.py", "")
        wheel.writestr("spec/base.py", "")
    tracked = dict.fromkeys(
        ["src/neuralese/__init__.py", "spec/base.py", "README.md"], digest_of(b"")
    )
    found = check_wheel(tmp_path / "n.whl", tracked)
    assert (found.missing, found.extra) == (("neuralese/spec/base.py",), ("spec/base.py",))

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

import paneproof as pp

BEGIN, END = b"# BEGIN app (paneproof v1)", b"# END app (paneproof v1)"


def block(body=b"new", newline=b"\n"):
    return newline.join([BEGIN, body, END])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"", block() + b"\n"),
        (b"mine", b"mine\n" + block() + b"\n"),
        (b"\xff\x0c\r\n", b"\xff\x0c\r\n" + block(newline=b"\r\n") + b"\r\n"),
        (b"a\n" + block(b"old\nolder") + b"\nz", b"a\n" + block() + b"\nz"),
        (b"a\n" + block(b"old"), b"a\n" + block()),
        (
            b"\xef\xbb\xbf" + block(b"old", b"\r\n") + b"\r\nz\n",
            b"\xef\xbb\xbf" + block(newline=b"\r\n") + b"\r\nz\n",
        ),
        (b"  " + block(b"old").replace(b"\n", b" \n\t") + b"\n", block() + b"\n"),
        (
            block(b"x").replace(b"app", b"app 2") + b"\n",
            block(b"x").replace(b"app", b"app 2") + b"\n" + block() + b"\n",
        ),
    ],
)
def test_only_the_block_changes(tmp_path, before, after):
    path = tmp_path / "rc"
    path.write_bytes(before)
    assert pp.install_block(path, "new\n", marker="app") is True
    written = path.stat()
    assert pp.install_block(path, "new", marker="app") is False
    assert (path.read_bytes(), path.stat().st_ino) == (after, written.st_ino)


def test_the_mode_and_a_symlink_stay(tmp_path):
    real, link = tmp_path / "real", tmp_path / "AGENTS.md"
    real.write_text("mine\n")
    real.chmod(0o640)
    link.symlink_to(real)
    pp.install_block(link, r"\1 $x", marker="app")
    assert real.read_text() == (
        "mine\n<!-- BEGIN app (paneproof v1) -->\n\\1 $x\n<!-- END app (paneproof v1) -->\n"
    )
    assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o640)
    assert sorted(os.listdir(tmp_path)) == ["AGENTS.md", "real"]


def test_a_change_of_comment_style_still_replaces_the_block(tmp_path):
    path = tmp_path / "new" / "file.c"
    pp.install_block(path, "old", marker="app")
    pp.install_block(path, "new", marker="app", comment=("/*", "*/"))
    assert path.read_text() == "/* BEGIN app (paneproof v1) */\nnew\n/* END app (paneproof v1) */\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a\n" + BEGIN + b"\nb\n", "line 2, begins a block that never ends"),
        (END + b"\n", "line 1, ends a block that never began"),
        (BEGIN + b"\n" + block(), "line 2, is a marker too many"),
        (block() + b"\n" + block(), "line 4, is a marker too many"),
        (block().replace(b"v1", b"v2"), "newer format"),
        ("text".encode("utf-16"), "UTF-16"),
    ],
)
def test_an_ambiguous_file_is_untouched(tmp_path, content, cause):
    path = tmp_path / "rc"
    path.write_bytes(content)
    with pytest.raises(pp.Refused, match=cause):
        pp.install_block(path, "new", marker="app")
    assert path.read_bytes() == content


def test_text_that_holds_its_own_marker_is_refused(tmp_path):
    with pytest.raises(pp.Refused, match="line 2 of the text"):
        pp.install_block(tmp_path / "rc", f"a\n{END.decode()}", marker="app")
    for marker in ("", "a\nb", "a --> b"):
        with pytest.raises(pp.InvalidInput):
            pp.install_block(tmp_path / "x.md", "text", marker=marker)
    with pytest.raises(pp.StoreError, match="not a regular file"):
        pp.install_block(tmp_path, "text", marker="app")
    assert os.listdir(tmp_path) == []


def test_racing_installers_keep_each_others_blocks(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(lambda n: pp.install_block(tmp_path / "rc", "x", marker=n), "abcdefgh"))
    assert (tmp_path / "rc").read_text().count("BEGIN") == 8

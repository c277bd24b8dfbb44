"""Adding the hook to an agent's settings file, and taking it out again."""

import json
import re
import subprocess

import pytest

import paneproof as pp
import rig
from paneproof._hooks import install


@pytest.mark.parametrize("agent", ["codex", "claude", "gemini"])
@pytest.mark.parametrize(("mark", "end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_the_installer_changes_only_its_own_entries(tmp_path, agent, mark, end):
    theirs = {"é": 1, "hooks": {"SessionStart": [{"hooks": [{"command": "paneproof-hook; x"}]}]}}
    content = (
        (mark + json.dumps(theirs, indent="\t", ensure_ascii=False) + "\n")
        .replace("\n", end)
        .encode()
    )
    (real := tmp_path / "real").write_bytes(content)
    (link := tmp_path / "link").symlink_to(real)
    assert [install.install(agent, str(link), f) for f in ("/a", "/b c", "/b c")] == [
        True,
        True,
        False,
    ]
    assert (install.followers(str(link)), link.is_symlink()) == ({"/b c"}, True)
    assert [install.remove(str(link)) for _ in range(2)] == [True, False]
    assert real.read_bytes() == content


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"{\n# note\n}", "not JSON, in line 2"),
        (b'{"a": 1,}', "not JSON"),
        (b'{"a": 1e400}', "number"),
        (b'{"a": NaN}', "number"),
        (b'{"hooks": {}, "hooks": {}}', "twice"),
        (b'{/* note */ "hooks": {}, "hooks": {}}', "cannot be kept"),
        pytest.param(b"[" * 100_000, "nested", id="nested"),
        (b"[]", "object"),
        ("{}".encode("utf-16"), "UTF-8"),
    ],
)
def test_settings_that_cannot_be_edited_are_left_as_they_are(tmp_path, content, cause):
    (file := tmp_path / "settings.json").write_bytes(content)
    with pytest.raises(pp.Refused, match=cause):
        install.install("claude", str(file), "/f")
    assert file.read_bytes() == content


def test_geminis_comments_are_kept_and_a_missing_hook_blocks_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("GEMINI_CLI_HOME", str(tmp_path))
    (file := tmp_path / ".gemini/settings.json").parent.mkdir()
    theirs = '{"hooks": [{"command": "theirs"}]} /* mine */'
    file.write_text(before := f'{{\n  // note\n  "hooks": {{"AfterAgent": [{theirs}]}}\n}}\n')
    hooks = [*rig.PANEPROOF, "hooks"]
    for store in "ab":
        rig.output([*hooks, "install", "gemini", "--follower", tmp_path / store])
    text = file.read_text()
    assert ("// note" in text, "/* mine */" in text, f"{tmp_path}/a " in text) == (
        True,
        True,
        False,
    )
    command = json.loads(re.sub(r"// note|/\* mine \*/", "", text))["hooks"]["BeforeAgent"]
    missing = command[0]["hooks"][0]["command"].replace("paneproof", "uninstalled")
    assert subprocess.run(missing, shell=True, capture_output=True).returncode == 0
    rig.output([*hooks, "remove", "gemini"])
    assert sorted("".join(file.read_text().split())) == sorted("".join(before.split()))


@pytest.mark.parametrize(
    "line",
    [
        '"allow": ["Bash(ls:*)", "Read"], "env": {"A": "1"}',
        '"ratio": 0.50, "limit": 1e3, "pi": 3.14159265358979323846',
        r'"name": "caf\u00e9 \/"',
        '"spaced"  :  true',
    ],
)
def test_other_settings_stay_as_they_were_written(tmp_path, line):
    (file := tmp_path / "settings.json").write_text(before := f"{{\n    {line}\n}}\n")
    assert install.install("claude", str(file), "/f")
    assert line in file.read_text()
    assert install.remove(str(file))
    assert file.read_text() == before


def test_a_tilde_in_the_stores_path_is_the_home_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/home/somebody")
    install.install("claude", file := str(tmp_path / "settings.json"), "~/store")
    assert install.followers(file) == {"/home/somebody/store"}

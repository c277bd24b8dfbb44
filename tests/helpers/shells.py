"""Real shells with generated prompts, options, drafts and commands."""

import functools
import os
import shlex
import shutil

import pytest

import paneproof as pp
import rig

SHELLS = {
    "bash": ["bash", "--norc"],
    "zsh": ["zsh", "-f"],
    "dash": ["dash"],
    "fish": ["fish", "--no-config", "--private"],
}
TEXTS = ["", "a", "it's", '"q"', "a  ", "!!", "$x `y`", "\\n\\", "%s", "é漢", "$ ", "x" * 80, "#"]
TEXTS += ["a\tb", "\r"]
PROMPTS = ["$ ", "➜  src ", "~ > ", "research ", "passwords# ", "50 ", "two\n❯ ", "λ", "me@漢 ~"]
PROMPTS += ["(venv) " + "long/" * 12 + " $ "]
DRAFTS = ["touch ran", "touch ran 50% ", "touch ran # $ ", " ", "x", "touch ran é漢 " + "y" * 90]
CONTINUED = ["touch ran &&", "echo 'a", "touch ran \\", "for a in b; do", "touch ran; \\"]
VI_KEYS = {"bash": "set -o vi", "zsh": "bindkey -v"}
# Without its configuration, fish 3.6 binds no key unless this variable is set first.
VI_KEYS["fish"] = "set -g fish_key_bindings fish_vi_key_bindings; fish_vi_key_bindings"
OPTIONS = {
    "bash": ["set -e", "set -u", "set -C", "set -a", "IFS=1", "alias printf=false"],
    "zsh": ["set -e", "set -u", "set -C", "IFS=1", "alias printf=false"],
    "dash": ["set -e", "set -u", "set -C", "set -a", "IFS=1", "alias printf=false"],
    "fish": ["abbr -a printf false", "set IFS 1"],
}
"""None changes what a generated command prints, but for `set -e`."""


class Shell:
    """Starts panes of one shell, directly or behind ssh."""

    def __init__(self, tmux, name, folder, ssh=None):
        self.tmux, self.name, self.folder, self.ssh = tmux, name, folder, ssh
        self.argv = argv(name) or pytest.skip(f"needs {name}")

    def start(self, *flags, env=(), **options):
        chosen, argv = variables() | dict(env), [*self.argv, *flags]
        if self.ssh:
            far = shlex.join(["env", "-C", str(self.folder), *map("=".join, chosen.items()), *argv])
            argv = [*self.ssh[:-1], "-t", self.ssh[-1], far]
        pin = self.tmux.spawn(argv, env=chosen, cwd=self.folder, **options)
        rig.until(lambda: self.tmux.capture(pin).strip())
        return pin

    def type(self, pin, text):
        """As a person does, who then waits to see it."""
        before = self.tmux.capture(pin), self.cursor(pin)
        self.tmux.send(pin, text, bracketed=False)
        rig.until(lambda: (self.tmux.capture(pin), self.cursor(pin)) != before)
        self.tmux.wait_idle(pin, 0.1)

    def cursor(self, pin):
        return self.tmux.command(pin, "display-message", "-p", "#{cursor_x} #{cursor_y}")


def refused(tmux, pin):
    with pytest.raises(pp.Refused) as caught:
        tmux.run(pin, "touch entered", timeout=0)
    assert caught.value.code == "not_ready"


@functools.cache
def has_bash_3():
    return rig.output(["bash", "-c", "echo $BASH_VERSION"]).startswith("3.")


def argv(name):
    program, *flags = SHELLS[name]
    return shutil.which(program) and [shutil.which(program), *flags]


def variables():
    return {"PS1": "$ ", "HISTFILE": os.devnull, "LC_ALL": "C.UTF-8"}


def quoted(name, text):
    return shlex.quote(text.replace("\\", "\\\\") if name == "fish" else text)


def setting_prompt(name, prompt):
    if name == "fish":
        return f"function fish_prompt; echo -n {quoted(name, prompt)}; end"
    return f"PS1={quoted(name, prompt)}"


def command(dice, name):
    def word():
        return quoted(name, "".join(dice.choices(TEXTS, k=dice.randint(1, 4))))

    parts = [
        lambda: f"\\printf '%s\\n' {word()}",
        lambda: f"\\printf %s {word()} # a comment's end",
        lambda: f"\\printf %s\\\\n {word()} \\\n  {word()} >&2",
        lambda: f"seq {dice.choice([0, 3, 23, 300, 5000])}",
        lambda: f"sh -c 'exit {dice.choice([0, 1, 7, 130, 255])}' && echo fine",
        lambda: "\\printf '\\n\\npp0123456789ab 0\\n'",
        lambda: "" if name == "fish" else f"cat <<'END'\n{word()}\nEND",
    ]
    lines = [dice.choice(parts)() for _ in range(dice.randint(1, 4))]
    text = "\n".join(["true", *lines]) + dice.choice(["", "\n"])
    return text.replace("\\printf", "printf") if name == "fish" else text

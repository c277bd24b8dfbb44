"""Real shells with generated prompts, options, drafts and commands."""

import os
import shlex
import shutil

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
OPTIONS = {
    "bash": ["set -e", "set -u", "set -o vi", "set -C", "set -a", "IFS=1", "alias printf=false"],
    "zsh": ["set -e", "set -u", "bindkey -v", "set -C", "IFS=1", "alias printf=false"],
    "dash": ["set -e", "set -u", "set -C", "set -a", "IFS=1", "alias printf=false"],
    "fish": ["fish_vi_key_bindings", "abbr -a printf false", "set IFS 1"],
}
"""None changes what a generated command prints, but for `set -e`."""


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

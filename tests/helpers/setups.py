"""Generates the start-up files of a shell that somebody lives in, from what .ci/programs gets."""

import os
import string

import rig
import shells

DEBIAN = rig.ROOT / "build/shell-plugins/usr"
DEBIAN_FISH = rig.ROOT / "build/path-debian/fish"
STARSHIP = rig.ROOT / "build/starship/bin/starship"
FZF = DEBIAN / "share/doc/fzf/examples"
HISTORY = [f"touch ran {number}" for number in range(20)]
"""An autosuggestion for a draft comes from these."""
SPARE = 4
"""How many more entries the history has room for, besides those that a person types."""

# Ctrl-C stays the person's way out, and I, J and M are Tab and Enter.
KEYS = [f"\\x{ord(it) - 96:02x}" for it in string.ascii_lowercase if it not in "cijm"]
KEYS += [f"\\e{it}" for it in (*"bcdfr", "\\x05", "[A", "[B", "[H", "[F", "[1~", "[3~", "[4~")]

COMPLETION = "autoload -U compinit; compinit -Cu -d $DUMP\n"
PLUGINS = {
    "bash": [
        f"((BASH_VERSINFO < 4)) || . {DEBIAN}/share/bash-completion/bash_completion",
        f". {FZF}/key-bindings.bash",
        'eval "$(direnv hook bash)"',
        'shopt -s histappend; PROMPT_COMMAND="history -a${PROMPT_COMMAND:+;$PROMPT_COMMAND}"',
    ],
    "zsh": [
        f". {FZF}/key-bindings.zsh; . {FZF}/completion.zsh",
        'eval "$(direnv hook zsh)"',
        "setopt inc_append_history; own() { : >$HOME/hooked }; zshaddhistory_functions+=(own)",
        f". {DEBIAN}/share/zsh-autosuggestions/zsh-autosuggestions.zsh",
        f". {DEBIAN}/share/zsh-syntax-highlighting/zsh-syntax-highlighting.zsh",
    ],
    "fish": [f"source {FZF}/key-bindings.fish; fzf_key_bindings", "direnv hook fish | source"],
    "dash": [],
}
HABITS = {
    "bash": [
        "HISTCONTROL=ignoreboth",
        "bind 'set show-all-if-ambiguous on'",
        "bind 'TAB: menu-complete'",
    ],
    "zsh": [
        "setopt hist_ignore_space; RPS1=%~",
        COMPLETION,
        f"{COMPLETION}bindkey '^I' complete-word",
        "zstyle ':completion:*' completer _expand _complete _correct _approximate\n"
        f"zstyle ':completion:*' menu select=2\n{COMPLETION}",
    ],
    "fish": ["function fish_right_prompt; prompt_pwd; end"],
    "dash": [],
}


def is_possible():
    return DEBIAN_FISH.exists() and STARSHIP.exists()


def traps(name, dice):
    """Binds every key that must not be pressed to a program, which makes the file `pressed`."""
    touch = "command touch $HOME/pressed"
    if name == "bash":
        lines = [f"bind -x '\"{key}\": {touch}'" for key in KEYS]
        other = [r"""bind '"\C-f": "touch ~/pressed\n"'""", r"bind '\C-f: vi-movement-mode'"]
    elif name == "zsh":
        lines = [f"press() {{ {touch} }}; zle -N press", *(f"bindkey '{it}' press" for it in KEYS)]
        other = [r"bindkey -s '^F' 'touch ~/pressed\n'", "bindkey '^F' vi-cmd-mode"]
    else:
        keys = [it.replace("[", "\\[") for it in KEYS]
        return [f"bind -M {mode} {it} '{touch}'" for it in keys for mode in ("default", "insert")]
    return [*lines, dice.choice(["", *other])]


def start_up(name, dice, is_full):
    """The lines of a start-up file. One that `is_full` has every plugin."""
    plugins = [it for it in PLUGINS[name] if is_full or dice.random() < 0.5]
    prompt = dice.choice(shells.PROMPTS)
    if name == "dash":
        # Before its first command, an unknown prompt below the top row may be a continuation.
        return [shells.setting_prompt(name, prompt.rpartition("\n")[2])]
    lines = [shells.setting_prompt(name, prompt)]
    size = len(HISTORY) + SPARE
    lines += {
        "bash": [f"HISTFILE=~/history HISTSIZE=$(({size} + TYPED))"],
        "zsh": [f"HISTFILE=~/history HISTSIZE=$(({size} + TYPED)); SAVEHIST=$HISTSIZE; bindkey -e"],
        "fish": ["set fish_greeting"],
    }[name]
    # With vi keys, bash 3.2 needs the End key, which these set-ups bind to a program.
    lines += [shells.VI_KEYS[name]] * (
        dice.random() < 0.4 and not (name == "bash" and shells.has_bash_3())
    )
    lines += [dice.choice(["", *HABITS[name]]), *plugins]
    if dice.random() < 0.25:
        init = f"{STARSHIP} init {name} --print-full-init"
        lines.append(f"{init} | source" if name == "fish" else f'eval "$({init})"')
    elif not plugins and dice.random() < 0.8:
        # Plugins themselves fail under most of these.
        return [*lines, *traps(name, dice), *dice.sample(shells.OPTIONS[name], 2)]
    return lines + traps(name, dice)


def furnish(home, lines, dump, typed):
    """Fills a home directory, and returns the environment variables that lead a shell to it.

    `dump` is where zsh caches its completions, and `typed` is how many lines a person will enter.
    """
    # With these present, fish does not start to read every manual page.
    for path in (".cache", ".local/share"):
        (home / path / "fish/generated_completions").mkdir(parents=True)
    files = dict.fromkeys([".bashrc", ".zshrc", ".shrc", ".config/fish/config.fish"], lines)
    files[".config/direnv/direnv.toml"] = ["[whitelist]", f"prefix = ['{home}']"]
    files[".envrc"] = ["export FROM_DIRENV=1"]
    files["history"] = HISTORY
    files[".local/share/fish/fish_history"] = [f"- cmd: {it}\n  when: 1" for it in HISTORY]
    for path, content in files.items():
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        (home / path).write_text("\n".join([*content, ""]))
    places = {"CONFIG": ".config", "DATA": ".local/share", "CACHE": ".cache"}
    return {f"XDG_{kind}_HOME": str(home / path) for kind, path in places.items()} | {
        "HOME": str(home),
        "ZDOTDIR": str(home),
        "ENV": str(home / ".shrc"),
        "PATH": f"{os.environ['PATH']}:{DEBIAN}/bin",
        "DUMP": str(dump),
        "TYPED": str(typed),
    }


def history(name, home):
    """The entries that a shell which has ended has left in its history file."""
    if name != "fish":
        return (home / "history").read_bytes().decode(errors="replace").splitlines()
    lines = (home / ".local/share/fish/fish_history").read_text().splitlines()
    return [it.removeprefix("- cmd: ") for it in lines if it.startswith("- cmd: ")]

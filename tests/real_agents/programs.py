"""Starting real agents, each with a cleared environment, its own folders and a made-up key."""

import contextlib
import json
import os
import socket

import psutil

import paneproof as pp
import rig

KEY = "sk-made-up-0123456789abcdefghijklmnop"


class Program:
    name, direct = None, True

    def __init__(self, server, model):
        names = [name for _, name in socket.if_nameindex()]
        found = [it for each in psutil.net_if_addrs().values() for it in each if it.netmask]
        assert {it.address for it in found} <= {"127.0.0.1", "::1"}, f"{names} lead out"
        self.tmux, self.model = pp.Tmux(server.socket, timeout=30), model
        self.folder, self.home, temporary = (server.folder / it for it in ("work", "home", "t"))
        for folder in self.folder, self.home, temporary:
            folder.mkdir(mode=0o700)
        self.argv = [os.environ[self.name.upper()]]
        self.env = {"HOME": str(self.home), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
        self.env |= dict.fromkeys(["TMPDIR", "XDG_RUNTIME_DIR"], str(temporary))
        self.configure()

    def options(self, env=(), **options):
        place = {"cwd": self.folder, "size": (120, 40)}
        return {"env": self.env | dict(env), "clear_env": True, **place, **options}

    def spawn(self, *flags, **options):
        return self.tmux.spawn([*self.argv, *flags], **self.options(**options))

    def start(self, resume=None, **options):
        options = self.options(direct=self.direct, **options)
        return pp.Agent.start(self.tmux, self.argv, resume, **options)

    def from_outside(self, agent, expression):
        """Evaluate an expression about `agent` in a process that has not seen it before."""
        code = f"agent = pp.Agent(pp.Tmux(sys.argv[1]), sys.argv[2]); print({expression})"
        return rig.output(rig.script(code, self.tmux.socket_path, agent.pin)).strip()

    def processes(self):
        """Its daemons are this test's own, and carry its home."""
        found = psutil.process_iter(["environ"])
        return [it for it in found if (it.info["environ"] or {}).get("HOME") == str(self.home)]

    def close(self):
        for process in self.processes():
            with contextlib.suppress(psutil.Error):
                process.kill()


class Codex(Program):
    name = "codex"
    UNASKED, ALONE = ("--dangerously-bypass-approvals-and-sandbox",), ("--no-daemon",)

    def configure(self):
        self.env["CODEX_HOME"] = str(self.home)
        (self.home / "config.toml").write_text(f"""
            model = "mock"
            model_provider = "mock"
            check_for_update_on_startup = false
            features.default_mode_request_user_input = true
            suppress_unstable_features_warning = true
            [model_providers.mock]
            name = "mock"
            base_url = "{self.model.url}/v1"
            wire_api = "responses"
            [projects."{self.folder}"]
            trust_level = "trusted"
        """)

    def spawn_and_trust(self, follower, **options):
        """Install the hooks, and answer the menu that they bring up."""
        words = "hooks", "install", "codex", "--file", self.home / "hooks.json"
        rig.output([*rig.PANEPROOF, *words, "--follower", follower.path])
        pin = self.spawn(**options)
        self.tmux.wait_for(pin, "Trust all", quiet=1, timeout=120)
        self.tmux.press(pin, "Down", "Enter", gap=0.3)
        rig.until(lambda: "trusted_hash" in (self.home / "config.toml").read_text())
        return pin


class Claude(Program):
    name = "claude"
    UNASKED, ALONE = ("--allowedTools", "Bash"), ()

    def configure(self):
        self.argv += ["--permission-mode", "default"]
        self.env |= {
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_TMPDIR": self.env["TMPDIR"],
            "DISABLE_AUTOUPDATER": "1",
        }
        settings = {
            "hasCompletedOnboarding": True,
            "projects": {str(self.folder): {"hasTrustDialogAccepted": True}},
            "customApiKeyResponses": {"approved": [KEY[-20:]], "rejected": []},
        }
        (self.home / ".claude.json").write_text(json.dumps(settings))


class Aider(Program):
    name = "aider"

    def configure(self):
        self.env |= {"OPENAI_API_BASE": f"{self.model.url}/v1", "OPENAI_API_KEY": KEY}
        self.env["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
        self.argv += "--model openai/mock --no-git --no-check-update --no-analytics".split()  # noqa: SIM905
        self.argv += "--no-show-model-warnings --no-show-release-notes --chat-mode ask".split()  # noqa: SIM905
        self.argv += ["--max-chat-history-tokens", "1000000"]


class Vibe(Program):
    name = "vibe"

    def configure(self):
        self.env["MOCK_KEY"] = KEY
        self.argv += ["--trust"]
        (self.home / ".vibe").mkdir()
        (self.home / ".vibe/config.toml").write_text(f"""
            active_model = "mock"
            enable_update_checks = false
            enable_telemetry = false
            [[providers]]
            name = "mock"
            api_base = "{self.model.url}/v1"
            api_key_env_var = "MOCK_KEY"
            [[models]]
            name = "mock"
            provider = "mock"
            alias = "mock"
        """)


class Gptme(Program):
    name = "gptme"

    def configure(self):
        self.env |= {"OPENAI_BASE_URL": f"{self.model.url}/v1", "OPENAI_API_KEY": KEY}
        self.argv += ["--model", "local/mock", "--tools", "none"]


@contextlib.contextmanager
def shown(agent, program):
    try:
        yield
    except BaseException:
        with contextlib.suppress(pp.Error):
            print(agent.status(), program.tmux.capture(agent.pin))
        raise


PROGRAMS = {it.name: it for it in (Claude, Codex, Aider, Vibe, Gptme)}

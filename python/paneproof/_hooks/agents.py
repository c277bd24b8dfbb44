"""The events and settings files of the agents that take hooks."""

STATES = {
    "SessionStart": "idle",
    "UserPromptSubmit": "working",
    "BeforeAgent": "working",
    "PreToolUse": "working",
    "BeforeTool": "working",
    "PostToolUse": "working",
    "PostToolUseFailure": "working",
    "AfterTool": "working",
    "PermissionRequest": "needs_input",
    "Notification": "needs_input",
    "Stop": "idle",
    "StopFailure": "idle",
    "Interrupt": "idle",
    "AfterAgent": "idle",
    "SessionEnd": "ended",
}
"""The state that each event means."""

NOTIFICATIONS = {
    "permission_prompt": "needs_input",
    "elicitation_dialog": "needs_input",
    "ToolPermission": "needs_input",
    "idle_prompt": "idle",
}
"""The state that each `notification_type` of a `Notification` means."""

PROMPTS = "UserPromptSubmit", "BeforeAgent"
"""The events that carry a `prompt` which has just been submitted."""


class HookSupport:
    """How one agent takes hooks: where its settings file is, and which events it reports."""

    def __init__(
        self,
        *,
        directory: str,
        variable: str,
        file: str,
        second: int,
        events: str,
        below: str = "",
        blocks: bool = False,
    ) -> None:
        self.directory, self.variable, self.file = directory, variable, file
        self.below = below
        """The subdirectory that has the file, if the environment variable is set."""
        self.blocks = blocks
        """Whether a hook whose program is missing blocks every prompt."""
        self.second = second
        """One second, in the unit of the agent's timeouts."""
        self.events = ["SessionStart", *events.split(), "SessionEnd"]


_TOOLS = "UserPromptSubmit PreToolUse PermissionRequest PostToolUse Stop"
AGENTS = {
    "codex": HookSupport(
        directory="~/.codex",
        variable="CODEX_HOME",
        file="hooks.json",
        second=1,
        events=f"{_TOOLS} Interrupt",
    ),
    "claude": HookSupport(
        directory="~/.claude",
        variable="CLAUDE_CONFIG_DIR",
        file="settings.json",
        second=1,
        events=f"{_TOOLS} PostToolUseFailure StopFailure Notification",
    ),
    "gemini": HookSupport(
        directory="~/.gemini",
        variable="GEMINI_CLI_HOME",
        file="settings.json",
        second=1000,
        below=".gemini",
        blocks=True,
        events="BeforeAgent BeforeTool Notification AfterTool AfterAgent",
    ),
}

"""All that differs between agents."""

STATES = {
    "SessionStart": "idle",
    "UserPromptSubmit": "working",
    "BeforeAgent": "working",
    "PreToolUse": "working",
    "BeforeTool": "working",
    "PostToolUse": "working",
    "AfterTool": "working",
    "PermissionRequest": "needs_input",
    "Notification": "needs_input",
    "Stop": "idle",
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
"""The same for a `Notification` that has a `notification_type`."""

PROMPTS = "UserPromptSubmit", "BeforeAgent"
"""The events that carry a `prompt` which has just been submitted."""


class Agent:
    """Its settings file, the variable that can move that file's folder, and its events."""

    def __init__(
        self, *, folder: str, variable: str | None, file: str, second: int, events: str
    ) -> None:
        self.folder, self.variable, self.file = folder, variable, file
        self.second = second
        """One second, in the unit of its timeouts."""
        self.events = ["SessionStart", *events.split(), "SessionEnd"]


_TOOLS = "UserPromptSubmit PreToolUse PermissionRequest PostToolUse Stop"
AGENTS = {
    "codex": Agent(
        folder="~/.codex",
        variable="CODEX_HOME",
        file="hooks.json",
        second=1,
        events=f"{_TOOLS} Interrupt",
    ),
    "claude": Agent(
        folder="~/.claude",
        variable="CLAUDE_CONFIG_DIR",
        file="settings.json",
        second=1,
        events=f"{_TOOLS} Notification",
    ),
    "gemini": Agent(
        folder="~/.gemini",
        variable=None,
        file="settings.json",
        second=1000,
        events="BeforeAgent BeforeTool Notification AfterTool AfterAgent",
    ),
}

// paneproof's mod for Claude Code. It reports events to a helper process, and carries out the
// helper's orders. Each message is a line of JSON. `adapter.py` is the other end, and `events.py`
// defines the messages.

import { FORM, HAS_FIRST_PROMPT, HELPER } from "./helper.js";

// How long a request of a subagent may wait for a caller, since its dialog is hidden meanwhile.
const HIDDEN_MS = 2000;

// How long a message that a person has queued may take to show on the screen.
const QUEUEING_MS = 2000;
// How long Claude Code itself may take to reject a steering message.
const REFUSING_MS = 100;
// How long an aborted command may take to give its result.
const RESULT_MS = 2000;
// How many characters of an interrupted prompt are quoted to the model, to identify that prompt.
const QUOTED = 80;

let child;
let queuedAt = 0;
let sending = Promise.resolve();
// The "fill" order whose placeholder is in the input. The next Enter submits its text.
let armed;
// A function that removes our placeholder from a dropped prompt, which Claude Code is about to put
// back in the input.
let leftover;
let tidying = Promise.resolve();
let turnText = "";
let stopCompacting;
let serial = 0;
let status = {};
// The forms of MCP servers that may be open, oldest first.
const forms = [];
let filling = Promise.resolve();
// The calls that need a permission, and the calls that a caller has denied. Both are keyed by id.
const checked = new Map();
const denied = new Map();
// The main loop's commands that have no result yet, each with any callback that awaits its result.
const running = new Map();

function tell($, message) {
  const text = JSON.stringify(message) + "\n";
  sending = sending.then(() => child && $.process.send({ token: child, text })).catch(() => {});
  return sending;
}

async function tellSession($) {
  const { version } = await $.session.version();
  const id = await $.session.id();
  await tell($, { event: "session", id, version, has_first_prompt: HAS_FIRST_PROMPT });
}

// Reports the open form. A user's hook may have answered a form unseen, so a form counts as open
// only while Claude Code waits for input. Nothing is reported for several forms, since it is not
// known which one is on the screen.
function tellForm($) {
  if (status.waitingFor !== "input needed" || forms.length !== 1) return;
  const [{ id, e }] = forms;
  const { mcp_server_name: server, message, requested_schema: schema = null } = e;
  tell($, { event: "form", id, server, message, schema });
}

async function costOf($) {
  return (await $.session.usage()).cost?.usd;
}

// Removes a leftover placeholder from the input. This fails while a dialog is open, so it is tried
// again at each change.
function tidy($) {
  const attempt = async () => {
    const { text } = leftover ? await $.prompt.read() : {};
    const rest = text && leftover?.(text);
    if (!text || rest === undefined || rest === text) return;
    if ((await $.prompt.fill({ text: rest })).isFilled) leftover = undefined;
  };
  return (tidying = tidying.then(attempt).catch(() => {}));
}

async function perform($, order) {
  switch (order.do) {
    case "fill": {
      await tidy($);
      if ((await $.prompt.read()).text !== "") return "draft";
      [armed, leftover] = [order, undefined];
      const filled = await $.prompt.fill({ text: order.shown, mode: "append" });
      return filled.isFilled ? "" : (filled.refusal ?? "a hook kept it out");
    }
    case "unfill": {
      const [shown, { text }] = [armed?.shown, await $.prompt.read()];
      // An Enter has submitted the placeholder, and the "prompt.submit" handler has yet to run.
      if (!shown || !text.includes(shown)) return "gone";
      await $.prompt.fill({ text: text.replace(shown, "") });
      armed = undefined;
      return "";
    }
    case "decide": {
      const call = checked.get(order.id);
      if (!call?.decide) return "answered";
      if (order.decision.behavior === "deny") denied.set(order.id, order.decision.message);
      else call.isAllowed = true;
      call.decide(order.decision);
      return "";
    }
    case "reason":
      // Only a subagent's call takes a reason. Denying any other at its dialog ends the turn.
      if (!checked.get(order.id)?.isOfSubagent) return "answered";
      checked.get(order.id).reason = order.text;
      return "";
    case "form": {
      const form = forms.find((it) => it.id === order.id);
      if (!form) return "answered";
      // A user's hook would see the Escape, and not the real answer that replaces it.
      const isJudged = (await $.settings.read()).hooks?.ElicitationResult?.length;
      if (isJudged && order.answer?.action === "accept") return "a hook judges answers to forms";
      form.answer = order.answer;
      return "";
    }
    case "steer":
      return steer($, order.text);
    case "abort":
      if (Date.now() < queuedAt + QUEUEING_MS) return "queued";
      if (stopCompacting) return stopCompacting(), "";
      if (order.id) await abort($, order.id);
      for (const agent of (await $.agent.list()).filter(isAtWork)) {
        await $.tool.call({ tool: "TaskStop", task_id: agent.id });
      }
      return "";
    case "compact":
      return (await $.session.compact({})).skip ?? "";
    case "clear":
      await $.command.run({ command: "clear" });
      await tellSession($);
      return "";
  }
}

// Adds text to the turn. A verdict can take long, so it is fully awaited only if the user may have
// a hook.
async function steer($, text) {
  const verdict = $.prompt.submit({ text, asUser: true, wait: false }).then((it) => it.drop ?? "");
  const { hooks, enabledPlugins } = await $.settings.read();
  const hasHook = hooks?.UserPromptSubmit?.length || Object.values(enabledPlugins ?? {}).some(Boolean);
  return hasHook ? verdict : Promise.race([verdict, $.clock.sleep(REFUSING_MS).then(() => "")]);
}

// Tells the model to drop a stopped prompt, which would otherwise seem a part of the next one.
function withdraw($, prompt) {
  const task = JSON.stringify(prompt.slice(0, QUOTED).toWellFormed());
  const text =
    `[Request interrupted by user] The user has withdrawn the earlier request that begins ${task}.` +
    " Do not carry it out or go on with it, unless a later message asks for that.";
  return $.session.append({ message: { type: "user", content: [{ type: "text", text }] } });
}

// Stops a turn and its commands. An abort only moves a command to a background task, so this finds
// the task's id in the command's result, and stops that task.
async function abort($, turnId) {
  const awaited = [...running.keys()].map((id) => new Promise((heard) => running.set(id, heard)));
  await $.turn.abort({ turnId });
  await withdraw($, turnText);
  for (const result of awaited) {
    const text = await Promise.race([result, $.clock.sleep(RESULT_MS)]);
    const task = /running in background with ID: (\w+)/.exec(text ?? "")?.[1];
    if (task) await $.tool.call({ tool: "TaskStop", task_id: task });
  }
  running.clear();
  checked.clear();
}

function isAtWork(agent) {
  return ["pending", "running", "waiting"].includes(agent.status) && !agent.teammateId;
}

async function listen($) {
  let unread = "";
  for (;;) {
    const piece = await $.process.read({ token: child });
    if (piece.exit) break;
    if (piece.stream !== "stdout") continue;
    unread += piece.text;
    if (!piece.text.includes("\n")) continue;
    const lines = unread.split("\n");
    unread = lines.pop();
    for (const order of lines.map((line) => JSON.parse(line))) {
      perform($, order).then(
        (refusal) => tell($, { event: "performed", number: order.number, refusal }),
        (error) => tell($, { event: "performed", number: order.number, refusal: String(error) }),
      );
    }
  }
  child = undefined;
  for (const call of checked.values()) call.decide?.(undefined);
}

// Waits for a decision. Claude Code drops a handler after some seconds, unless the handler is
// awaiting a call on `$` other than a sleep. So this also reads from a process that prints nothing.
async function waitWithKeepalive($, word) {
  const { token } = await $.process.open({ argv: ["/bin/sh", "-c", "read _"] });
  try {
    return await Promise.race([word, $.process.read({ token }).then(() => word)]);
  } finally {
    $.process.close({ token }).catch(() => {});
  }
}

// Ends the wait for a caller's decision, since somebody else has decided.
function settle(id) {
  checked.get(id)?.decide?.(undefined);
  checked.delete(id);
}

export function register(on) {
  on("session.start", async ($, e, next) => {
    child = (await $.process.open({ argv: HELPER })).token;
    listen($).catch(() => {});
    await tellSession($);
    return next(e);
  });

  on("classic.SessionStart", async ($, e, next) => {
    await tellSession($);
    return next(e);
  });

  on("session.state", async ($, e, next) => {
    status = e;
    const agents = (await $.agent.list()).filter(isAtWork).length;
    const cost = await costOf($);
    await tell($, { event: "state", status: e.status, agents, cost, waiting_for: e.waitingFor });
    tellForm($);
    await tidy($);
    return next(e);
  });

  on("prompt.change", { origin: { kind: "engine" } }, async ($, e, next) => {
    await tidy($);
    return next(e);
  });

  // Returning while the compaction still runs aborts it.
  on("session.compact", { trigger: "manual" }, async ($, e, next) => {
    const stopped = new Promise((resolve) => (stopCompacting = resolve));
    tell($, { event: "compacting", is_under_way: true });
    try {
      return await Promise.race([next(e), stopped.then(() => ({ skip: "it was interrupted" }))]);
    } finally {
      stopCompacting = undefined;
      await tell($, { event: "compacting", is_under_way: false });
    }
  });

  on("prompt.submit", async ($, e, next) => {
    const own = armed && e.text.includes(armed.shown) ? armed : undefined;
    if (!own) {
      if (e.turnId && e.origin.kind === "composer") queuedAt = Date.now();
      if (!e.turnId) await tell($, { event: "submitted", origin: e.origin.kind, cost: await costOf($) });
      return next(e);
    }
    armed = undefined;
    if (!e.turnId) tell($, { event: "submitted", origin: "caller", cost: await costOf($) });
    const result = e.turnId ? { drop: "busy" } : await next({ ...e, text: own.text });
    if (result.drop !== undefined) {
      leftover = (text) => text.replace(own.shown, "");
      // A prompt that a hook has blocked never reaches the conversation, but one that a hook has
      // stopped does, and must be withdrawn.
      if (/^Operation stopped by hook/.test(result.drop)) await withdraw($, own.text);
      await tell($, { event: "dropped", why: result.drop });
      return result;
    }
    // A person may have typed in the instant before the Enter.
    const theirs = e.text.replace(own.shown, "");
    if (theirs) await $.prompt.fill({ text: theirs, mode: "append" });
    return result;
  });

  on("turn.start", async ($, e, next) => {
    if (!e.agentId) [queuedAt, turnText] = [0, e.text];
    if (!e.agentId) tell($, { event: "start", id: e.turnId, text: e.text });
    return next(e);
  });

  on("turn.step", async function* ($, e, next) {
    const stream = next(e);
    for (;;) {
      const { done, value } = await stream.next();
      if (done) {
        const facts = { is_main: !e.agentId, stop: value.stopReason };
        tell($, { event: "response", ...value.usage, ...facts });
        return value;
      }
      if (value.kind === "text" && !e.agentId) {
        tell($, { event: "text", message: `${e.turnId} ${e.index}`, text: value.text });
      }
      yield value;
    }
  });

  on("classic.StopFailure", async ($, e, next) => {
    if (!e.agent_id) await tell($, { event: "outage", text: e.last_assistant_message ?? e.error });
    return next(e);
  });

  on("turn.complete", async ($, e, next) => {
    if (!e.agentId) await tell($, { event: "complete", reason: e.reason, answer: e.answer ?? "" });
    return next(e);
  });

  on("tool.call", async ($, e, next) => {
    const { tool, tool_use_id: id, agentId, ...input } = e;
    tell($, { event: "use", id, tool, input });
    try {
      const result = await next(e);
      // A call that has run is no longer in `checked`, so its result is never replaced.
      const reason = checked.get(id)?.reason;
      return reason ? { deny: reason } : result;
    } finally {
      settle(id);
      denied.delete(id);
      if (tool.startsWith("mcp__") && status.status !== "waiting") forms.length = 0;
      await tell($, { event: "return", id });
    }
  });

  on("session.append", ($, e, next) => {
    for (const { tool_use_id: id, content } of e.door === "tool-result" ? e.message.content : []) {
      running.get(id)?.(JSON.stringify(content));
      running.delete(id);
    }
    return next(e);
  });

  on("tool.check", async ($, e, next) => {
    const verdict = await next(e);
    if (verdict.decision === "ask" && e.tool_use_id) {
      const facts = JSON.stringify([e.tool, e.agentId, e.input]);
      checked.set(e.tool_use_id, { facts, isOfSubagent: Boolean(e.agentId) });
      tell($, { event: "checked", id: e.tool_use_id, tool: e.tool, input: e.input });
    }
    return verdict;
  });

  // A request has no id, so it is matched to the first call with the same tool, agent and input.
  on("classic.PermissionRequest", async ($, e, next) => {
    const facts = JSON.stringify([e.tool_name, e.agent_id, e.tool_input]);
    const found = [...checked].find(([, it]) => it.facts === facts && !it.isAsked);
    const [id, call] = found ?? [`request ${serial++}`];
    if (call) Object.assign(call, { isAsked: true, cwd: e.cwd });
    tell($, { event: "judging", id });
    let theirs;
    try {
      theirs = await next(e);
      // A person may have answered while the user's hooks ran.
      if (theirs.decision || !call || !child || !checked.has(id)) return theirs;
      const word = new Promise((resolve) => (call.decide = (decision) => resolve({ decision })));
      next.signal.addEventListener("abort", () => call.decide?.(undefined));
      const request = { id, tool: e.tool_name, input: e.tool_input, cwd: e.cwd };
      await tell($, { event: "ask", ...request, is_hidden: Boolean(e.agent_id) });
      let said = await Promise.race([word, $.clock.sleep(HIDDEN_MS)]);
      if (!said && !e.agent_id) said = await waitWithKeepalive($, word);
      return (theirs = said?.decision ? { ...theirs, decision: said.decision } : theirs);
    } finally {
      if (call) call.decide = undefined;
      if (!theirs?.decision || !call) await tell($, { event: "left", id });
    }
  });

  on("classic.Elicitation", async ($, e, next) => {
    const theirs = await next(e);
    if (theirs.block === undefined) forms.push({ id: `form ${serial++}`, e });
    return theirs;
  });

  on("classic.ElicitationResult", ($, e, next) => {
    const at = forms.findIndex((it) => it.e.mcp_server_name === e.mcp_server_name);
    const [form] = at < 0 ? [] : forms.splice(at, 1);
    const answer = e.action === "cancel" ? form?.answer : undefined;
    const fill = async () => {
      const hookSpecificOutput = { hookEventName: "ElicitationResult", ...answer };
      await $.fs.write(FORM, answer ? JSON.stringify({ hookSpecificOutput }) : "");
      const result = await next(e);
      if (form) await tell($, { event: "filled", id: form.id, is_ours: Boolean(answer) });
      return result;
    };
    // All forms share one file for the answer, so they are filled one at a time.
    return (filling = filling.then(fill, fill));
  });

  // A person may allow a call just before a caller denies it. This handler enforces the denial.
  on("tool.run", async ($, e, next) => {
    const id = e.tool_use_id;
    if (denied.has(id)) return { deny: denied.get(id) };
    const { isAllowed, cwd } = checked.get(id) ?? {};
    if (isAllowed && e.command && cwd !== (await $.session.cwd())) {
      return { deny: "The working directory has changed since this was allowed. Ask again." };
    }
    if (e.tool === "Bash" && !e.agentId) running.set(id, undefined);
    const wasAsked = checked.has(id);
    settle(id);
    if (wasAsked) tell($, { event: "run", id, answers: e.answers });
    return next(e);
  });
}

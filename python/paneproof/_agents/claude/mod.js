// paneproof's mod for Claude Code. It tells a helper process what happens, and does what that asks.
// Each message is a line of JSON. `adapter.py` is the other end, and `events.py` has their forms.

import { HELPER } from "./helper.js";

// How long a request of a subagent may wait for a caller, since its dialog is hidden meanwhile.
const HIDDEN_MS = 2000;

// How long a message that a person has queued may take to show as that.
const QUEUEING_MS = 2000;
// How long Claude Code itself may take to turn a text down.
const REFUSING_MS = 100;
// How long an aborted command may take to give its result.
const RESULT_MS = 2000;

let child;
let queuedAt = 0;
let sending = Promise.resolve();
// The prompt that the next Enter stands for.
let armed;
// By their ids: the calls that need somebody's word, and those that a caller has denied.
const checked = new Map();
const denied = new Map();
// The main loop's commands that have no result yet, each with what waits for that.
const running = new Map();

function tell($, message) {
  const text = JSON.stringify(message) + "\n";
  sending = sending.then(() => child && $.process.send({ token: child, text })).catch(() => {});
  return sending;
}

async function tellSession($) {
  const { version } = await $.session.version();
  await tell($, { event: "session", id: await $.session.id(), version });
}

async function perform($, order) {
  switch (order.do) {
    case "fill": {
      if ((await $.prompt.read()).text !== "") return "draft";
      armed = order;
      const filled = await $.prompt.fill({ text: order.shown, mode: "append" });
      return filled.isFilled ? "" : (filled.refusal ?? "a hook kept it out");
    }
    case "unfill": {
      const [shown, { text }] = [armed?.shown, await $.prompt.read()];
      // An Enter has taken it, and the hook below has yet to hear of that.
      if (!shown || !text.includes(shown)) return "gone";
      await $.prompt.fill({ text: text.replace(shown, "") });
      armed = undefined;
      return "";
    }
    case "decide": {
      const call = checked.get(order.id);
      if (!call?.decide) return "answered";
      if (order.decision.behavior === "deny") denied.set(order.id, order.decision.message);
      call.decide(order.decision);
      return "";
    }
    case "steer":
      return steer($, order.text);
    case "abort":
      if (Date.now() < queuedAt + QUEUEING_MS) return "queued";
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

// The verdict comes only as the text enters. It is not awaited if nothing could turn the text down.
async function steer($, text) {
  const verdict = $.prompt.submit({ text, asUser: true, wait: false }).then((it) => it.drop ?? "");
  const { hooks, enabledPlugins } = await $.settings.read();
  const hasHook = hooks?.UserPromptSubmit?.length || Object.values(enabledPlugins ?? {}).some(Boolean);
  return hasHook ? verdict : Promise.race([verdict, $.clock.sleep(REFUSING_MS).then(() => "")]);
}

// An abort only moves a running command to the background, and its result then names that task.
async function abort($, turnId) {
  const awaited = [...running.keys()].map((id) => new Promise((heard) => running.set(id, heard)));
  await $.turn.abort({ turnId });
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
}

// Ends the wait for a caller's word, since somebody else has decided.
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
    const agents = (await $.agent.list()).filter(isAtWork).length;
    const cost = (await $.session.usage()).cost?.usd;
    await tell($, { event: "state", status: e.status, agents, cost, waiting_for: e.waitingFor });
    return next(e);
  });

  on("prompt.submit", async ($, e, next) => {
    const own = armed && e.text.includes(armed.shown) ? armed : undefined;
    if (!own) {
      if (e.turnId && e.origin.kind === "composer") queuedAt = Date.now();
      if (!e.turnId) await tell($, { event: "submitted", origin: e.origin.kind });
      return next(e);
    }
    armed = undefined;
    tell($, { event: "submitted", origin: "caller" });
    const result = e.turnId ? { drop: "busy" } : await next({ ...e, text: own.text });
    if (result.drop !== undefined) await tell($, { event: "dropped", why: result.drop });
    // A person may have typed in the instant before the Enter.
    const theirs = e.text.replace(own.shown, "");
    if (theirs) await $.prompt.fill({ text: theirs, mode: "append" });
    return result;
  });

  on("turn.start", async ($, e, next) => {
    if (!e.agentId) queuedAt = 0;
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
      return await next(e);
    } finally {
      settle(id);
      denied.delete(id);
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
      checked.set(e.tool_use_id, { facts: JSON.stringify([e.tool, e.agentId, e.input]) });
    }
    return verdict;
  });

  // A request has no id, so it is matched to the first call with the very same facts.
  on("classic.PermissionRequest", async ($, e, next) => {
    const theirs = await next(e);
    const facts = JSON.stringify([e.tool_name, e.agent_id, e.tool_input]);
    const [id, call] = [...checked].find(([, it]) => it.facts === facts && !it.isAsked) ?? [];
    if (theirs.decision || !call || !child) return theirs;
    call.isAsked = true;
    const word = new Promise((resolve) => (call.decide = (decision) => resolve({ decision })));
    next.signal.addEventListener("abort", () => call.decide?.(undefined));
    await tell($, { event: "ask", id, tool: e.tool_name, input: e.tool_input });
    // A handler is dropped after some seconds, unless it has a call on `$` in flight.
    let said;
    do said = await Promise.race([word, $.clock.sleep(HIDDEN_MS)]);
    while (!said && child && !e.agent_id);
    call.decide = undefined;
    if (said?.decision) return { ...theirs, decision: said.decision };
    await tell($, { event: "left", id });
    return theirs;
  });

  // A person's Yes can be just ahead of a caller's denial. Then this makes the denial hold.
  on("tool.run", async ($, e, next) => {
    const id = e.tool_use_id;
    if (denied.has(id)) return { deny: denied.get(id) };
    if (e.tool === "Bash" && !e.agentId) running.set(id, undefined);
    const wasAsked = checked.has(id);
    settle(id);
    if (wasAsked) tell($, { event: "run", id, answers: e.answers });
    return next(e);
  });
}

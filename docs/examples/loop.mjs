// Spawns a shell, prompts it, waits for its answer and kills it, through `paneproof serve`.
// Run as: node loop.mjs
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

const server = spawn("paneproof", ["-L", "node-example", "serve"], {
  stdio: ["pipe", "pipe", "inherit"],
});
const pending = new Map();
let lastId = 0;

createInterface({ input: server.stdout }).on("line", (line) => {
  const { id, result, error } = JSON.parse(line);
  const { resolve, reject } = pending.get(id);
  pending.delete(id);
  if (error) reject(Object.assign(new Error(error.message), { code: error.data.code }));
  else resolve(result);
});

function call(method, params) {
  return new Promise((resolve, reject) => {
    pending.set(++lastId, { resolve, reject });
    server.stdin.write(JSON.stringify({ jsonrpc: "2.0", id: lastId, method, params }) + "\n");
  });
}

const { pin } = await call("spawn", { argv: ["bash", "--norc"], owner: "example" });
try {
  const { mark } = await call("submit", { pin, text: "echo answer $((6 * 7))" });
  const found = await call("wait_for", { pin, patterns: [{ regex: "answer (\\d+)" }], since: mark });
  console.log(found.match.groups[1]);
} finally {
  console.log((await call("kill", { pin })).status);
  server.stdin.end();
}

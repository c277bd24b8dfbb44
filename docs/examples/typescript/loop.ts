// Starts a shell, restarts `serve` without losing it, prompts it and kills it.
import { Client } from "./client";

async function main() {
  const [server, ledger] = [["-L", "typescript-example"], "debts.db"];
  const first = new Client(server);
  const { pin } = await first.call("spawn", { argv: ["bash", "--norc"], ledger });
  await first.close();

  // A replay would now kill the pane, since the server that spawned it has ended. So adopt it first.
  const client = new Client(server);
  await client.call("ledger.adopt", { ledger, pin });
  await client.call("ledger.replay", { ledger });

  const { after } = await client.call("submit", { pin, text: "echo answer $((6 * 7))" });
  const patterns = [{ regex: "answer (\\d+)" }];
  const found = await client.call("wait_for", { pin, patterns, since: after });
  console.log(found.match.groups[1]);
  console.log((await client.call("teardown", { pins: [pin], ledger }))[0].ok);
  await client.close();
}

main();

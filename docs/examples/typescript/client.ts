// A client of `paneproof serve`. `generate.mjs` writes the types in protocol.ts.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import type { ErrorData, Methods } from "./protocol";

export class PaneproofError extends Error {
  constructor(message: string, readonly data: ErrorData) {
    super(message);
  }
}

export class Client {
  private readonly server;
  private readonly pending = new Map<number, (reply: any) => void>();
  private lastId = 0;
  private hasEnded = false;
  private readonly ended: Promise<void>;

  /** `options` are those of the command line, such as ["-L", "agents"]. */
  constructor(options: string[]) {
    this.server = spawn("paneproof", [...options, "serve"], { stdio: ["pipe", "pipe", "inherit"] });
    createInterface({ input: this.server.stdout }).on("line", (line) => {
      const reply = JSON.parse(line);
      this.pending.get(reply.id)?.(reply);
      this.pending.delete(reply.id);
    });
    this.ended = new Promise<void>((resolve) => {
      this.server.on("close", resolve);
      this.server.on("error", resolve);
    }).then(() => {
      this.hasEnded = true;
      const error = { message: "the server ended", data: { code: "outcome_unknown" } };
      this.pending.forEach((settle) => settle({ error }));
    });
  }

  call<M extends keyof Methods>(method: M, params: Methods[M]["params"]) {
    return new Promise<Methods[M]["result"]>((resolve, reject) => {
      if (this.hasEnded) throw new Error("the server has ended, and nothing was sent");
      const id = ++this.lastId;
      this.pending.set(id, ({ result, error }) =>
        error ? reject(new PaneproofError(error.message, error.data)) : resolve(result),
      );
      this.server.stdin.write(JSON.stringify({ jsonrpc: "2.0", id, method, params }) + "\n");
    });
  }

  close(): Promise<void> {
    this.server.stdin.end();
    return this.ended;
  }
}

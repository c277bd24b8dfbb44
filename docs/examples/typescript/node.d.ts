// The little of Node.js that these files use. With @types/node, leave this file out.
declare module "node:child_process" {
  export function spawn(program: string, words: string[], options: object): {
    stdin: { write(text: string): void; end(): void };
    stdout: unknown;
    on(event: "close" | "error", listener: () => void): void;
  };
}
declare module "node:readline" {
  export function createInterface(options: { input: unknown }): {
    on(event: "line", listener: (line: string) => void): void;
  };
}

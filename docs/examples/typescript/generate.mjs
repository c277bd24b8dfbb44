// Turns the schema into TypeScript: paneproof serve --schema | node generate.mjs > protocol.ts
import { readFileSync } from "node:fs";

const schema = JSON.parse(readFileSync(0, "utf8"));
const object = (members) =>
  `{ ${members.map((it) => `${it.name}${it.required ? "" : "?"}: ${type(it.schema)};`).join(" ")} }`;

function type(it) {
  if (it.$ref) return it.$ref.split("/").pop();
  if (it.anyOf) return `(${it.anyOf.map(type).join(" | ")})`;
  if (it.enum) return `(${it.enum.map((value) => JSON.stringify(value)).join(" | ")})`;
  if (it.prefixItems) return `[${it.prefixItems.map(type).join(", ")}]`;
  if (it.type === "array") return `${type(it.items ?? {})}[]`;
  if (it.properties) {
    const member = ([name, schema]) => ({ name, schema, required: it.required.includes(name) });
    return object(Object.entries(it.properties).map(member));
  }
  if (it.type === "object") return `Record<string, ${type(it.additionalProperties ?? {})}>`;
  return it.type === "integer" ? "number" : (it.type ?? "unknown");
}

for (const [name, it] of Object.entries(schema.components.schemas)) {
  console.log(`export type ${name} = ${type(it)};`);
}
console.log("export interface Methods {");
for (const { name, params, result } of schema.methods) {
  console.log(`  "${name}": { params: ${object(params)}; result: ${type(result.schema)} };`);
}
console.log("}");

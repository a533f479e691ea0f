// Calls one after another, through the TypeScript client and through bare fetch in turn.
// Prints [calls, seconds, CPU seconds] for each turn.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

const { built, url, token, action, params, expected, turns } = JSON.parse(readFileSync(process.argv[2], "utf8"));
const { Client } = await import(built);
const client = new Client({ baseUrl: url, token });
const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };

async function bare() {
  const request = { method: "POST", headers, body: JSON.stringify(params) };
  const response = await fetch(`${url}/v1/connectors/crm/actions/${action}`, request);
  if (!response.ok) throw new Error(await response.text());
  return (await response.json()).data;
}

async function turn(call, seconds) {
  assert.deepEqual(await call(), expected);
  const [began, cpu] = [performance.now(), process.cpuUsage()];
  let calls = 0;
  for (; performance.now() < began + seconds * 1000; calls++) await call();
  const { user, system } = process.cpuUsage(cpu);
  return [calls, (performance.now() - began) / 1000, (user + system) / 1e6];
}

const pairs = [];
for (const seconds of turns) {
  pairs.push([await turn(() => client.invoke("crm", action, params), seconds), await turn(bare, seconds)]);
}
console.log(JSON.stringify(pairs));

// Starts a run, approves its task when the run asks, and prints the events.
import { createClient } from "graphql-ws";
import WebSocket from "ws";

const [url, token] = process.argv.slice(2);
const client = createClient({
  url,
  webSocketImpl: WebSocket,
  connectionParams: { Authorization: `Bearer ${token}` },
  retryAttempts: 0,
});

async function once(query, variables) {
  for await (const { data } of client.iterate({ query, variables })) return Object.values(data)[0];
}

const { id } = await once('mutation { createRun(flow: "review") { id } }');
const query = "subscription ($id: ID!) { runEvents(id: $id) { type step output } }";
for await (const { data } of client.iterate({ query, variables: { id } })) {
  console.log(JSON.stringify(data.runEvents));
  if (data.runEvents.type !== "step-waiting") continue;
  let task;
  while (!task) task = (await once("{ tasks { id runId } }")).find((each) => each.runId === id);
  await once("mutation ($id: ID!) { decideTask(id: $id, approve: true) { id } }", { id: task.id });
}
await client.dispose();

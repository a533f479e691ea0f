// The console: edit an operation, run it, and see its answer and outcome.

import { answers, post } from "./api.js";
import { problemCards } from "./cards.js";
import { $, fill, prose } from "./dom.js";
import { editor } from "./editor.js";
import { listExamples } from "./examples.js";
import { GRAPHQL_SYNTAX, JSON_SYNTAX, colouredJson } from "./highlight.js";
import { isObject, parse, pretty } from "./json.js";
import { introduction, outcome } from "./outcome.js";
import { suggestions } from "./suggestions.js";

const query = editor($("#query"), GRAPHQL_SYNTAX);
const variables = editor($("#variables"), JSON_SYNTAX);
let current = new AbortController();

/** Ends whatever was going on, and gives the signal of what follows. */
function clear(...shown) {
  current.abort();
  current = new AbortController();
  fill($("#answer"));
  fill($("#status"));
  fill($("#outcome"), shown);
  return current.signal;
}

/** Does `work`, and shows its failure unless something newer has taken its place. */
async function attempt(signal, work) {
  try {
    await work();
  } catch (error) {
    if (signal.aborted) return;
    fill($("#status"));
    fill($("#outcome"), problemCards(error));
  }
}

function readVariables() {
  let value;
  try {
    value = parse(variables.text.trim() || "{}");
  } catch (error) {
    throw new Error(`The variables are not JSON: ${error.message}`);
  }
  if (!isObject(value)) throw new Error("The variables must be a JSON object.");
  return value;
}

function run() {
  const signal = clear();
  attempt(signal, async () => {
    fill($("#status"), "Running…");
    const started = performance.now();
    const response = await post(query.text, readVariables(), signal);
    for await (const answer of answers(response)) {
      fill($("#status"), `HTTP ${response.status} · ${Math.round(performance.now() - started)} ms`);
      $("#answer").append(fill(new DocumentFragment(), colouredJson(answer), "\n"));
      fill($("#outcome"), outcome(answer, response.headers.get("X-Request-Id"), signal));
    }
  });
}

function pick(example) {
  const signal = clear(introduction());
  attempt(signal, async () => {
    const operation = example.write ? await example.write(signal) : example;
    fill($("#note"), prose(example.note));
    query.text = operation.query.trim();
    variables.text = operation.variables ? pretty(operation.variables) : "";
  });
}

/** Offers the demo's examples, or else some for what the token may use. What has been typed stays. */
export function offerExamples(demoExamples) {
  const signal = clear(introduction());
  attempt(signal, async () => {
    listExamples([], pick);
    listExamples(demoExamples ?? (await suggestions()), pick);
    if (!query.text) $("#examples input").click();
  });
}

$("#run").addEventListener("click", run);
document.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || $("#console").hidden) return;
  event.preventDefault();
  if (event.target === $("#token")) $("#run").focus(); // leaving the field commits what it holds
  if (!event.repeat) run();
});

// What an answer means: its errors, wherever they stand, and the runs that it names.

import { card, graphqlCard } from "./cards.js";
import { h } from "./dom.js";
import { isObject } from "./json.js";
import { timeline } from "./timeline.js";

const RUN_STATUSES = ["RUNNING", "WAITING", "SUCCEEDED", "FAILED", "CANCELLED"];
const BARE = "invokeConnector gives bare messages. The action's typed field has the code, category and hint.";
const UNSELECTED = "It failed. Select errors to see why.";

export const introduction = () =>
  h(
    "div.empty",
    h("h3", "Run an operation, and its errors appear here"),
    h(
      "p",
      h("b", "As data"),
      " is what a back end did: a timeout, a conflict, a declined card. ",
      "It is in the payload, with a code to branch on.",
    ),
    h(
      "p",
      h("b", "A GraphQL error"),
      " is what Clearfault refused: a bad query, an unknown name, ",
      "a missing scope. It has the same members, in its extensions.",
    ),
  );

export function outcome({ data, errors = [] }, requestId, signal) {
  const fields = Object.entries(data ?? {}).filter(([, value]) => isObject(value));
  const runIds = new Set(
    [
      ...fields.map(([, value]) => runId(value)),
      ...errors.map((error) => error.extensions.hint?.runId),
    ].filter(Boolean),
  );
  const shown = [
    ...errors.map(graphqlCard),
    ...fields.flatMap(([name, payload]) => (runId(payload) ? [] : payloadCards(name, payload, requestId))),
    ...[...runIds].map((id) => timeline(id, signal)),
  ];
  return shown.length ? shown : h("div.empty", { "data-tone": "good" }, h("h3", "No errors in this answer"));
}

// An event has a status too, but its id is a number.
const runId = (value) =>
  RUN_STATUSES.includes(value.status) && typeof value.id === "string" && (value.runId ?? value.id);

function payloadCards(name, { success, errors, error }, requestId) {
  const asData = (entry, path) =>
    card(isObject(entry) ? entry : { message: entry, suggestion: BARE }, { via: "As data", path, requestId });
  if (isObject(error)) return [asData(error, `${name}.error`)];
  if (Array.isArray(errors)) return errors.map((entry, at) => asData(entry, `${name}.errors[${at}]`));
  return success === false ? [asData({ message: UNSELECTED }, name)] : [];
}

// Talks to /graphql.

import { parse } from "./json.js";
import { token } from "./token.js";

// A run's longest chain is compensation-error, retry-exhausted, and the call's own error.
export const ERROR_CHAIN = `
  fragment Chain on Failure { ...Link cause { ...Link cause { ...Link cause { ...Link } } } }
  fragment Link on Failure { code category message retryable class details { loc msg } hint suggestion
    retryAfterMs outcomeUnknown upstream { status code } }`;

/** The server's GraphQL errors, where the page needed data. */
export class Refusal extends Error {
  constructor(errors) {
    super(errors[0].message);
    this.errors = errors;
  }
}

export async function post(query, variables, signal) {
  if (/[^ -~]/.test(token())) throw new Error("The token has a character that no token has. Paste it again.");
  const headers = {
    "Content-Type": "application/json",
    Accept: "application/graphql-response+json, text/event-stream",
    ...(token() && { Authorization: `Bearer ${token()}` }),
  };
  const body = JSON.stringify({ query, variables });
  return fetch("graphql", { method: "POST", headers, body, signal }).catch((cause) => {
    throw new Error("The server did not answer. Is it still running?", { cause });
  });
}

async function onlyAnswer(response) {
  const answer = response.headers.get("Content-Type")?.includes("json") && parse(await response.text());
  if (answer?.data || answer?.errors?.[0]?.extensions) return answer;
  throw new Error(`Something in front of the server answered HTTP ${response.status}.`);
}

/** The one answer, or a subscription's answers as they come. */
export async function* answers(response) {
  if (!response.headers.get("Content-Type")?.startsWith("text/event-stream")) {
    yield await onlyAnswer(response);
    return;
  }
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done;) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    for (const line of lines) if (line.startsWith("data: {")) yield parse(line.slice("data: ".length));
  }
}

export async function ask(query, variables, signal) {
  const { data, errors } = await onlyAnswer(await post(query, variables, signal));
  if (errors) throw new Refusal(errors);
  return data;
}

// An error as a card. Data and GraphQL errors have the same members, so one card serves both.

import { h, link, pill, prose } from "./dom.js";
import { colouredJson } from "./highlight.js";

const HOW_TO_SIGN_IN = "Paste a token at the top of this page. `clearfault token owner` prints the owner's.";

/** `error` holds whichever members the query selected. */
export function card(error, { via, path, requestId, graphqlCode }) {
  return h(
    "article.card",
    { "data-tone": error.category },
    h("header", h("span.via", via), path && h("code.muted", path)),
    summary(error),
    error.details?.length > 0 && h("ul.details", error.details.map(detail)),
    facts({
      "extensions.code": graphqlCode && h("code", graphqlCode),
      Hint: error.hint && h("pre", colouredJson(error.hint)),
      Upstream: upstream(error),
      "Retry after": error.retryAfterMs && `${error.retryAfterMs} ms`,
      "What to do": error.suggestion,
      "Request id": requestId && link("failures", requestId, h("code", requestId)),
    }),
    error.cause && h("ol.causes", causes(error.cause)),
  );
}

export function graphqlCard({ message, path, locations, extensions }) {
  const error = { ...extensions, message, code: extensions.errorCode };
  if (error.code === "authentication-error") error.suggestion = prose(HOW_TO_SIGN_IN);
  return card(error, {
    via: "GraphQL error",
    path: path?.join(".") ?? (locations?.[0] && `line ${locations[0].line}, column ${locations[0].column}`),
    requestId: extensions.requestId,
    graphqlCode: extensions.code,
  });
}

/** What stopped the page itself: the server's refusal, or a fault on the way there. */
export const problemCards = (error) =>
  error.errors?.map(graphqlCard) ?? card({ message: error.message }, { via: "In the browser" });

export const facts = (named) =>
  h(
    "dl.facts",
    Object.entries(named).map(([name, value]) => Boolean(value) && [h("dt", name), h("dd", {}, value)]),
  );

const summary = (error) => [
  h(
    "div.row",
    error.code && h("h3", link("catalog", error.code, error.code)),
    error.category && pill(error.category),
    typeof error.retryable === "boolean" &&
      (error.retryable ? pill("retryable", "good") : pill("not retryable", "plain")),
    error.outcomeUnknown === true && pill("outcome unknown", "UNKNOWN"),
  ),
  error.message && h("p.message", {}, error.message),
];

const detail = ({ loc, msg }) => h("li", loc?.length > 0 && h("code", loc.join(".")), h("span", {}, msg));

const upstream = ({ upstream }) =>
  [upstream?.status && `HTTP ${upstream.status}`, upstream?.code].filter(Boolean).join(" · ");

const causes = (error) => [
  h(
    "li",
    { "data-tone": error.category },
    h("span.via", "Caused by"),
    summary(error),
    error.details?.length > 0 && h("ul.details", error.details.map(detail)),
    facts({ Upstream: upstream(error) }),
  ),
  error.cause && causes(error.cause),
];

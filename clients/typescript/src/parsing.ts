// Makes an APIError of an answer, whoever sent it.

import { CODES, USUAL_CODES, type ErrorCode } from "./codes.js";
import { definitionOf, entryOf, errorOf, type APIError, type Origin } from "./errors.js";
import { isObject, parseJSON } from "./json.js";
import type { ErrorEntry, JsonObject } from "./types.js";

type Request = Pick<Origin, "method" | "endpoint">;

/** `body` is text or parsed JSON. One that is not the server's gets its status's usual code. */
export function parseErrorResponse(
  status: number,
  body: unknown,
  headers?: HeadersInit,
  request: Request = {},
): APIError {
  const { error, metadata } = objectOf(typeof body === "string" ? parsedOrNothing(body) : body);
  const stamp = isEntry(error) ? objectOf(metadata) : {};
  const entry = isEntry(error) ? error : foreign(status, request.method);
  const retryAfterMs = entry.retryAfterMs ?? retryAfter(new Headers(headers).get("retry-after") ?? "");
  const origin = {
    ...request,
    headers,
    requestId: textOf(stamp.request_id),
    timestamp: textOf(stamp.timestamp),
  };
  return errorOf({ ...entry, retryAfterMs }, status, origin);
}

/** Reads the response's body. */
export async function errorFromResponse(response: Response, request: Request = {}): Promise<APIError> {
  const endpoint = response.url ? new URL(response.url).pathname : undefined;
  const body = await response.text().catch(() => "");
  return parseErrorResponse(response.status, body, response.headers, { endpoint, ...request });
}

/** Takes a GraphQL error, or one of a payload's `errors` with whichever fields were selected. */
export function errorFromGraphQL(error: object | string, requestId?: string): APIError {
  let given: JsonObject = typeof error === "string" ? { message: error } : objectOf(error);
  if (isObject(given.extensions)) {
    given = { ...given.extensions, code: given.extensions.errorCode, message: given.message };
  } else if (error instanceof Error) {
    given = { message: error.message };
  }
  const origin = { requestId: textOf(given.requestId) ?? requestId, timestamp: textOf(given.timestamp) };
  return errorOf(completed(given), given.httpStatus as number | undefined, origin);
}

/** The entry of which `selected` has some fields. */
export function completed(selected: JsonObject): ErrorEntry {
  const given = Object.fromEntries(Object.entries(selected).filter(([, value]) => value != null));
  return {
    code: "api-error",
    message: textOf(given.code) ?? "The call failed",
    category: (definitionOf(given.code) ?? CODES["api-error"])[1],
    retryable: false, // only the server knows whether a retry is safe
    details: [],
    ...given,
    cause: isObject(given.cause) ? completed(given.cause) : undefined,
  };
}

/** A request that may have reached the server, and whose answer is lost. */
export function unanswered(code: ErrorCode, message: string, method = "GET"): ErrorEntry {
  if (method === "GET" || method === "HEAD") return entryOf(code, message, { retryable: true });
  const suggestion = "Find out whether the write was applied before you send it again.";
  return entryOf(code, message, { retryable: method === "DELETE", outcomeUnknown: true, suggestion });
}

export function parsedOrNothing(text: string): unknown {
  try {
    return parseJSON(text);
  } catch {
    return undefined;
  }
}

function foreign(status: number, method: string | undefined): ErrorEntry {
  const code = USUAL_CODES[status] ?? (status >= 500 ? "internal-error" : "api-error");
  const message = `The answer (HTTP ${status}) is not from Clearfault`;
  if (status >= 500) return unanswered(code, message, method);
  return entryOf(code, message, { suggestion: "Check the base URL, and any proxy before the server." });
}

function isEntry(value: unknown): value is ErrorEntry {
  const { code, message, category, retryable, details, cause } = objectOf(value);
  return (
    [code, message, category].every((member) => typeof member === "string") &&
    typeof retryable === "boolean" &&
    Array.isArray(details) &&
    (cause == null || isEntry(cause))
  );
}

function retryAfter(header: string): number | undefined {
  if (/^\d+$/.test(header)) return Number(header) * 1000;
  const date = header.endsWith("GMT") ? Date.parse(header) : NaN;
  return Number.isNaN(date) ? undefined : Math.max(0, date - Date.now());
}

const objectOf = (value: unknown): JsonObject => (isObject(value) ? value : {});
const textOf = (value: unknown) => (typeof value === "string" ? value : undefined);

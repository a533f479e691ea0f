// The settings of a client and of a call, and their checks.

import { ConfigurationError, entryOf } from "./errors.js";

interface SharedOptions {
  /** In milliseconds, for each try. */
  timeout?: number | undefined;
  maxRetries?: number | undefined;
  headers?: Record<string, string> | undefined;
}

export interface ClientOptions extends SharedOptions {
  /** In a browser, it may be relative to the page. */
  baseUrl: string;
  /** A function is asked before each request, so it can renew a user's JWT. */
  token?: string | (() => string | undefined | Promise<string | undefined>) | undefined;
  fetch?: typeof fetch | undefined;
}

export interface RequestOptions extends SharedOptions {
  signal?: AbortSignal | undefined;
  idempotencyKey?: string | undefined;
}

const DEFAULT_TIMEOUT = 65_000; // past the server's own, whose error says more

const misconfigured = (message: string) => new ConfigurationError(entryOf("invalid-configuration", message));

export function checked(options: ClientOptions): ClientOptions {
  const page = globalThis.location?.href;
  const url = options?.baseUrl && URL.canParse(options.baseUrl, page) && new URL(options.baseUrl, page);
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search || url.hash) {
    throw misconfigured("baseUrl must be an http or https URL with no credentials or query");
  }
  limitsOf(options, {});
  headersOf(options.headers, typeof options.token === "function" ? undefined : options.token);
  return { ...options, baseUrl: url.origin + url.pathname.replace(/\/+$/, "") };
}

export function limitsOf(client: SharedOptions, call: SharedOptions) {
  const timeout = call.timeout ?? client.timeout ?? DEFAULT_TIMEOUT;
  const maxRetries = call.maxRetries ?? client.maxRetries ?? 2;
  if (!(typeof timeout === "number" && timeout > 0)) throw misconfigured("timeout must be a positive number");
  if (!(Number.isInteger(maxRetries) && maxRetries >= 0))
    throw misconfigured("maxRetries must be a whole number");
  return { timeout, maxRetries };
}

export function headersOf(given: Record<string, string | undefined> = {}, token?: string | null): Headers {
  if (token?.trim() === "") throw misconfigured("token must not be empty");
  const headers = new Headers();
  for (const [name, value] of Object.entries({
    authorization: token && `Bearer ${token.trim()}`,
    ...given,
  })) {
    if (value == null) continue;
    // Headers' own error would repeat the value, which may be a secret.
    if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name) || !/^[ -~]+$/.test(value)) {
      throw misconfigured(`The header '${name}' must be printable ASCII on one line`);
    }
    headers.set(name, value);
  }
  return headers;
}

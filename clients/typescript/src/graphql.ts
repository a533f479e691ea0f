// For Apollo Client and urql. Neither is imported: these work on plain results and parsed documents.

import { definitionOf } from "./errors.js";
import { isObject } from "./json.js";
import { completed } from "./parsing.js";
import type { JsonObject } from "./types.js";

/** What is read of a GraphQL document's nodes. */
interface Node {
  kind: string;
  name?: { value: string };
  alias?: { value: string };
  value?: unknown;
  variable?: Node;
  defaultValue?: Node;
  arguments?: readonly Node[];
  variableDefinitions?: readonly Node[];
  selectionSet?: { selections: readonly Node[] };
}

interface Operation {
  query: { definitions: readonly object[] };
  variables?: unknown;
}

interface Result {
  data?: unknown;
  errors?: readonly unknown[] | undefined;
}

// Their ids count within one run.
const UNKEYED = ["StepRecord", "RunEvent"];

/**
 * Makes each failed payload a null field with errors, as a refusal is, and marks each record with its root
 * field's `on` for `cacheKey`.
 */
export function adaptResult<T extends Result>(result: T, operation: Operation): T {
  if (!isObject(result.data)) return result;
  const bindings = bindingsOf(operation);
  const data: JsonObject = {};
  const errors: JsonObject[] = [];
  for (const [key, value] of Object.entries(result.data)) {
    const failed = isFailure(value);
    if (failed) errors.push(...errorsOf(value, key));
    data[key] = failed ? null : marked(value, bindings.get(key) ?? "");
  }
  if (!errors.length) return { ...result, data };
  // urql's document cache keeps any result that has data.
  const isEmpty = Object.entries(data).every(([key, value]) => value === null || key === "__typename");
  return { ...result, data: isEmpty ? null : data, errors: [...(result.errors ?? []), ...errors] };
}

/** A record's key within its type, or null for an object that must stay inside its parent. */
function cacheKey({ __typename, __on, id }: Readonly<JsonObject>): string | null {
  return id == null || __on == null || UNKEYED.includes(`${__typename}`) ? null : JSON.stringify([__on, id]);
}

/** The options of Apollo Client's InMemoryCache. */
export const apolloCacheOptions = {
  dataIdFromObject(object: Readonly<JsonObject>): string | undefined {
    const key = cacheKey(object);
    return key === null ? undefined : `${object.__typename}:${key}`;
  },
  possibleTypes: { Failure: ["ErrorEntry", "EntityError"], AnyPayload: [".*Payload", ".*Page"] },
  // Two queries may select different fields of one payload.
  typePolicies: { AnyPayload: { merge: true } },
};

/** The `keys` of urql's Graphcache, for every type. */
export const graphcacheKeys: Record<string, (object: JsonObject) => string | null> = new Proxy(
  {},
  { get: () => cacheKey },
);

/** `__typename` tells a payload from a flow's output that happens to have a `success`. */
function isFailure(value: unknown): value is JsonObject {
  if (!isObject(value) || typeof value.__typename !== "string") return false;
  if ("success" in value) return value.success === false;
  return value.data == null && Array.isArray(value.errors) && value.errors.length > 0;
}

function errorsOf({ errors, requestId }: JsonObject, key: string): JsonObject[] {
  return (Array.isArray(errors) && errors.length ? errors : [{}]).map((error: JsonObject | string) => {
    const { message, code, ...members } = completed(typeof error === "string" ? { message: error } : error);
    const [httpStatus, , graphqlCode] = definitionOf(code) ?? [];
    const extensions = { ...members, code: graphqlCode ?? undefined, errorCode: code, httpStatus, requestId };
    return { message, path: [key], extensions };
  });
}

/** A value of the `JSON` scalar has no `__typename`, and is left alone. */
function marked(value: unknown, on: string): unknown {
  if (Array.isArray(value)) return value.map((item) => marked(item, on));
  if (!isObject(value) || !("__typename" in value)) return value;
  const members = Object.entries(value).map(([key, member]) => [key, marked(member, on)]);
  return Object.fromEntries("id" in value ? [...members, ["__on", on]] : members);
}

/** The `on` of each root field, by its key in the result. */
function bindingsOf({ query, variables }: Operation): Map<string, string> {
  const definitions = query.definitions as readonly Node[];
  const root = definitions.find(({ kind }) => kind === "OperationDefinition");
  const bindings = new Map<string, string>();

  function valueOf(node: Node | undefined): unknown {
    if (node?.kind !== "Variable") return node?.value;
    const name = node.name?.value ?? "";
    const given = isObject(variables) ? variables[name] : undefined;
    const declared = root?.variableDefinitions?.find(({ variable }) => variable?.name?.value === name);
    return given === undefined ? declared?.defaultValue?.value : given;
  }

  function visit(parent: Node | undefined): void {
    for (const node of parent?.selectionSet?.selections ?? []) {
      if (node.kind === "Field") {
        const on = node.arguments?.find(({ name }) => name?.value === "on")?.value as Node | undefined;
        bindings.set((node.alias ?? node.name)?.value ?? "", `${valueOf(on) ?? ""}`);
      } else if (node.kind === "FragmentSpread") {
        visit(definitions.find((each) => each !== root && each.name?.value === node.name?.value));
      } else {
        visit(node);
      }
    }
  }

  visit(root);
  return bindings;
}

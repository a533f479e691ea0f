// Examples for any project: one for each typed field and flow. A schema may be large, so a field's types
// are fetched when it is picked.

import { ask } from "./api.js";

const REFERENCE = `fragment Reference on __Type {
  kind name ofType { kind name ofType { kind name ofType { kind name } } } }`;
const ROOTS = `{
  connectors { name }
  flows { name description input }
  __schema { queryType { ...Root } mutationType { ...Root } } }
  fragment Root on __Type { name fields { name description type { name } args { name type { ...Reference } } } }
  ${REFERENCE}`;
const TYPE = `query ($name: String!) { __type(name: $name) {
  fields { name type { ...Reference } }
  inputFields { name type { ...Reference } }
  enumValues { name } } }
  ${REFERENCE}`;

const GENERIC_PAYLOADS = ["EntityPayload", "EntityPagePayload", "InvokeConnectorPayload"];
const SCALARS = { Int: 1, BigInt: 1, Float: 1.5, Decimal: "1.50", Boolean: true, JSON: {} };
const JSON_TYPES = { integer: 1, number: 1.5, boolean: true, array: [] };
const MOST_FIELDS = 12;
const ERRORS = `errors {
      code category message retryable
      details { loc msg } hint suggestion
      cause { code category message }
    }`;
const OVERVIEW = {
  group: "Project",
  title: "What is here",
  note: "The connectors and environments that this token may use.",
  query: "{\n  connectors { name driver }\n  environments { name default }\n}",
};

export async function suggestions() {
  const { connectors, flows, __schema } = await ask(ROOTS);
  const longestFirst = connectors.map(({ name }) => name).sort((a, b) => b.length - a.length);
  const typed = [__schema.queryType, __schema.mutationType].flatMap((root) =>
    root.fields
      .filter((field) => field.args.some(({ name }) => name === "on"))
      .filter((field) => !GENERIC_PAYLOADS.includes(field.type.name))
      .sort((a, b) => a.args.some(isRequired) - b.args.some(isRequired))
      .map((field) => ({
        group: longestFirst.find((name) => letters(field.name).startsWith(letters(name))) ?? "Other",
        title: field.name,
        note: field.description + (root.name === "Mutation" ? " Running this writes to the back end." : ""),
        write: (signal) => operation(root.name.toLowerCase(), field, signal),
      })),
  );
  return [...typed, ...flows.map(flowExample), OVERVIEW];
}

const letters = (name) => name.toLowerCase().replace(/[\W_]/g, "");
const isRequired = ({ type }) => type.kind === "NON_NULL";
const named = (type) => (type.ofType ? named(type.ofType) : type);
const isLeaf = ({ type }) => named(type).kind !== "OBJECT";
const spelled = ({ kind, name, ofType }) =>
  name ?? (kind === "LIST" ? `[${spelled(ofType)}]` : `${spelled(ofType)}!`);

async function operation(kind, field, signal) {
  const describe = async (type) => (await ask(TYPE, { name: named(type).name }, signal)).__type;

  async function samples(members) {
    const required = members.filter(isRequired);
    const values = await Promise.all(required.map(({ type }) => sample(type.ofType)));
    return Object.fromEntries(required.map(({ name }, at) => [name, values[at]]));
  }

  async function sample(type) {
    if (type.kind === "LIST") return [];
    if (type.kind === "SCALAR") return SCALARS[type.name] ?? "text";
    const { enumValues, inputFields } = await describe(type);
    return enumValues ? enumValues[0].name : samples(inputFields);
  }

  const payload = (await describe(field.type)).fields;
  const data = payload.find(({ name }) => name === "data");
  const leaves = isLeaf(data)
    ? null
    : (await describe(data.type)).fields.filter(isLeaf).slice(0, MOST_FIELDS);
  const selection = leaves ? `data { ${leaves.map(({ name }) => name).join(" ") || "__typename"} }` : "data";
  const required = field.args.filter(isRequired);
  const declared = required.map(({ name, type }) => `$${name}: ${spelled(type)}`).join(", ");
  const isPage = payload.some(({ name }) => name === "pageInfo");
  const passed = isPage ? "first: 10" : required.map(({ name }) => `${name}: $${name}`).join(", ");
  return {
    query: `${kind}${declared && ` (${declared})`} {
  ${field.name}${passed && `(${passed})`} {
    success
    ${selection}
    ${ERRORS}
  }
}`,
    variables: declared && (await samples(required)),
  };
}

const flowExample = (flow) => ({
  group: "Flows",
  title: flow.name,
  note: `${flow.description ?? ""} Running this starts a run.`,
  query:
    "mutation ($flow: String!, $input: JSON) {\n  createRun(flow: $flow, input: $input) { id status }\n}",
  variables: { flow: flow.name, input: fromSchema({ type: "object", ...flow.input }) },
});

function fromSchema({ type, properties = {}, required = [], ...schema }) {
  const given = schema.default ?? schema.examples?.[0] ?? schema.enum?.[0];
  if (given !== undefined || type !== "object") return given ?? JSON_TYPES[type] ?? "text";
  const wanted = Object.entries(properties).filter(
    ([name, member]) => required.includes(name) || member.default !== undefined,
  );
  return Object.fromEntries(wanted.map(([name, member]) => [name, fromSchema(member)]));
}

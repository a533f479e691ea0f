// Apollo Client and urql behind one face, set up by the recipes of docs/front-end-errors.md or as they come.
import { createHash } from "node:crypto";
import { ApolloClient, gql, HttpLink, InMemoryCache } from "@apollo/client";
import { PersistedQueryLink } from "@apollo/client/link/persisted-queries";
import { errorFromGraphQL } from "@clearfault/client";
import { cacheExchange as documentCache, Client, fetchExchange } from "@urql/core";
import { cacheExchange as graphcache } from "@urql/exchange-graphcache";
import { persistedExchange } from "@urql/exchange-persisted";
import { createApollo } from "./apollo.js";
import { createUrql } from "./urql.js";

const sha256 = (text) => createHash("sha256").update(text).digest("hex");

function apollo({ url, stock, persisted }, fetch) {
  const link = new HttpLink({ uri: url, fetch });
  const links = persisted
    ? [new PersistedQueryLink({ sha256, useGETForHashedQueries: persisted === "GET" })]
    : [];
  const client = stock
    ? new ApolloClient({ link, cache: new InMemoryCache() })
    : createApollo(...links, link);
  return async (text, variables, errorPolicy) => {
    const [query, options] = [gql(text), { variables, errorPolicy }];
    const isMutation = text.startsWith("mutation");
    const sent = isMutation
      ? client.mutate({ mutation: query, ...options })
      : client.query({ query, ...options });
    const { data, error } = await sent.catch((error) => ({ error }));
    if (error && !error.errors) throw error;
    return { data, errors: error?.errors };
  };
}

function urql({ kind, url, stock, persisted }, fetch) {
  const persisting = persistedExchange({ preferGetForPersistedQueries: persisted === "GET" });
  const exchanges = persisted ? [persisting, fetchExchange] : [fetchExchange];
  const client = stock
    ? new Client({ url, exchanges: [graphcache({ logger() {} }), fetchExchange] })
    : createUrql(url, exchanges, kind === "urql-documents" ? documentCache : undefined);
  return async (text, variables) => {
    const context = { fetch, ...(persisted === "POST" && { preferGetMethod: false }) };
    const { data, error } = await client[text.startsWith("mutation") ? "mutation" : "query"](
      text,
      variables,
      context,
    );
    if (error?.networkError) throw error;
    return { data, errors: error?.graphQLErrors };
  };
}

/** For each operation in turn: its data and errors, the requests that it took, and any warnings. */
export async function play({ operations, token, ...settings }) {
  let requests, warnings;
  console.warn = console.error = (...words) => warnings.push(words.join(" "));
  const send = (settings.kind === "apollo" ? apollo : urql)(settings, (url, options) => {
    const hasText = new URL(url).searchParams.has("query") || "query" in JSON.parse(options.body ?? "{}");
    requests.push(`${options.method} ${hasText ? "text" : "hash"}`);
    return fetch(url, { ...options, headers: { ...options.headers, authorization: `Bearer ${token}` } });
  });
  const results = [];
  for (const operation of operations) {
    [requests, warnings] = [[], []];
    const { data = null, errors = [] } = await send(...[operation].flat());
    const bare = JSON.parse(JSON.stringify(data, (key, value) => (key.startsWith("__") ? undefined : value)));
    const codes = errors.map(({ extensions }) => extensions.code ?? null);
    results.push({
      data: bare,
      errors: errors.map((each) => errorFromGraphQL(each)),
      codes,
      requests,
      warnings,
    });
  }
  return results;
}

import { createServer } from "node:http";
import { postgraphile } from "postgraphile";

// The options that its documentation recommends for production, and plain lists.
const handler = postgraphile(process.env.POSTGRES_URL, "public", {
  retryOnInitFail: true,
  dynamicJson: true,
  setofFunctionsContainNulls: false,
  ignoreRBAC: false,
  extendedErrors: ["errcode"],
  graphiql: false,
  disableQueryLog: true,
  legacyRelations: "omit",
  simpleCollections: "only",
});

createServer(handler).listen(Number(process.env.PORT), "127.0.0.1");

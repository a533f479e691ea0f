import Fastify from "fastify";
import mercurius from "mercurius";
import { authenticate, resolvers, typeDefs } from "./gateway.js";

const app = Fastify();
app.register(mercurius, { schema: typeDefs, resolvers, jit: 1, context: ({ headers }) => authenticate(headers) });
await app.listen({ host: "127.0.0.1", port: Number(process.env.PORT) });

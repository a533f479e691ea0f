// Runs each line of standard input, a function's body and its `given`, and answers with one line.
import { createInterface } from "node:readline";
import * as cf from "@clearfault/client";

const AsyncFunction = (async () => {}).constructor;
const load = (name) => import(name);

for await (const line of createInterface({ input: process.stdin })) {
  const { body, given } = cf.parseJSON(line);
  let answer;
  try {
    answer = { value: (await new AsyncFunction("cf", "given", "load", body)(cf, given, load)) ?? null };
  } catch (error) {
    const own = Object.fromEntries(
      Object.entries(error).filter(([name]) => /Limit$|^step$|Version$/.test(name)),
    );
    answer =
      error instanceof cf.APIError && error.name === error.constructor.name
        ? { error: { ...error.toJSON(), own, userMessage: error.userMessage } }
        : { thrown: error.stack };
  }
  process.stdout.write(`${cf.stringifyJSON(answer)}\n`);
}
process.exit();

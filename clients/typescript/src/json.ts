// JSON with exact integers. Node 20 shows a reviver no source text, so big ones travel as marked strings.

const MARK = `bigint-${Math.random().toString(36).slice(2)}${Math.random().toString(36).slice(2)}:`;
const MARKED = new RegExp(`"${MARK}(-?\\d+)"`, "g");
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** An integer beyond ±2^53 becomes a bigint. */
export function parseJSON(text: string): unknown {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  const marked = text.replace(STRING_OR_NUMBER, (token) =>
    /^-?\d{16,}$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${MARK}${token}"` : token,
  );
  if (marked.length === text.length) return JSON.parse(text);
  return JSON.parse(marked, (_, value: unknown) =>
    typeof value === "string" && value.startsWith(MARK) ? BigInt(value.slice(MARK.length)) : value,
  );
}

/** A bigint becomes a number with all its digits. NaN is refused, where JSON.stringify would send null. */
export function stringifyJSON(value: unknown): string {
  const text = JSON.stringify(value, function (this: Record<string, unknown>, key, converted: unknown) {
    const original = this[key]; // an application may have given BigInt a toJSON
    if (typeof original === "number" && !Number.isFinite(original)) {
      throw new RangeError(`JSON cannot hold ${original}`);
    }
    return typeof original === "bigint" ? MARK + original : converted;
  });
  return text.replace(MARKED, "$1");
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

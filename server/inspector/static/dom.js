// Builds elements. A string child becomes a text node, so nothing from a server is ever read as HTML.

export const $ = (selector) => document.querySelector(selector);

/** `h("a.quiet", {href}, "text")`. The attributes are optional; null, undefined and false are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (isPresent(value)) element.setAttribute(name, value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (isPresent(child)) element.append(child);
  return element;
}

const isPresent = (value) => value != null && value !== false;

export const pill = (text, tone = text) => h("span.pill", { "data-tone": tone }, text);

/** A status such as UNDO_FAILED, in words. */
export const statusPill = (status) => pill(status.toLowerCase().replace("_", " "), status);

export const link = (view, argument, ...children) =>
  h("a", { href: `#/${view}/${encodeURIComponent(argument)}` }, children);

export const empty = (title, ...text) => h("div.empty", h("h3", title), h("p", text));

/** A description, with what it has in backticks as code. */
export const prose = (text) => (text ?? "").split("`").map((part, at) => (at % 2 ? h("code", part) : part));

export function time(iso) {
  const moment = new Date(iso);
  const isToday = moment.toDateString() === new Date().toDateString();
  return h(
    "time",
    { datetime: iso, title: iso },
    isToday ? moment.toLocaleTimeString() : moment.toLocaleString(),
  );
}

/** Hides the items that lack the input's text. */
export function filter(input, items) {
  const wanted = input.value.trim().toLowerCase();
  for (const item of items) item.hidden = !item.textContent.toLowerCase().includes(wanted);
}

// The list of examples. They are radio buttons, so the list is one tab stop and takes the arrow keys.

import { $, fill, filter, h } from "./dom.js";

const MOST_UNFILTERED = 25;
const search = $("#example-filter");

export function listExamples(examples, pick) {
  const choice = (example) =>
    h("label", h("input", { type: "radio", name: "example", onclick: () => pick(example) }), example.title);
  const groups = [...Map.groupBy(examples, (example) => example.group)];
  fill(
    $("#examples"),
    groups.map(([name, members]) => h("fieldset", h("legend", name), members.map(choice))),
  );
  search.hidden = examples.length <= MOST_UNFILTERED;
  search.value = "";
}

search.addEventListener("input", () => filter(search, $("#examples").querySelectorAll("label")));

// Starts the page, and shows the view that the address names: #/runs/<id>.

import { problemCards } from "./cards.js";
import { catalogPage } from "./catalog.js";
import { connectorsPage } from "./connectors.js";
import { offerExamples } from "./console.js";
import { $, fill } from "./dom.js";
import { failuresPage } from "./failures.js";
import { runsPage } from "./runs.js";
import { setToken, takeTokenFromAddress, token } from "./token.js";

const PAGES = new Map([
  ["runs", runsPage],
  ["failures", failuresPage],
  ["connectors", connectorsPage],
  ["catalog", catalogPage],
]);
let current = new AbortController();

async function showView() {
  current.abort();
  const { signal } = (current = new AbortController());
  const [, name, argument = ""] = location.hash.split("/");
  const page = PAGES.get(name);
  for (const tab of document.querySelectorAll("nav a")) {
    tab.setAttribute("aria-current", tab.hash === `#/${page ? name : "console"}` ? "page" : "false");
  }
  $("#console").hidden = Boolean(page);
  const hadFocus = $("#page").contains(document.activeElement);
  fill($("#page"));
  try {
    if (page) fill($("#page"), await page(decodeURIComponent(argument), signal));
  } catch (error) {
    if (!signal.aborted) fill($("#page"), problemCards(error));
  }
  if (hadFocus) $("#page").focus({ preventScroll: true });
}

function startAsCaller() {
  $("#token").value = token();
  offerExamples(demoExamples);
  showView();
}

takeTokenFromAddress();
const demoExamples = await (await fetch("inspector/demo.json")).json();
$(demoExamples ? "#demo" : "#token").hidden = false;
$("#token").addEventListener("change", (event) => {
  setToken(event.target.value);
  startAsCaller();
});
addEventListener("hashchange", () => (takeTokenFromAddress() ? startAsCaller() : showView()));
startAsCaller();

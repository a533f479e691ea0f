// A text area whose own text is transparent, over a coloured copy of it.

import { fill } from "./dom.js";
import { highlight } from "./highlight.js";

export function editor(element, syntax) {
  const area = element.querySelector("textarea");
  // The last line break keeps an empty last line from collapsing.
  const paint = () => fill(element.querySelector("pre"), highlight(`${area.value}\n`, syntax));
  area.addEventListener("input", paint);
  paint();
  return {
    get text() {
      return area.value;
    },
    set text(value) {
      area.value = value;
      element.scrollTop = 0;
      paint();
    },
  };
}

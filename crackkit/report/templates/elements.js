const DISTRESSES = {{ distresses | tojson }};
const MEASURES = {{ measures | tojson }}; // each metric unit's sign on this page, and the size of what that stands for
const byId = (id) => document.getElementById(id);
const figure = (value, places = 0) =>
  value?.toLocaleString("en", { minimumFractionDigits: places, maximumFractionDigits: places }) ?? "–";
const measured = (value, unit, places) => `${figure(value / MEASURES[unit][1], places)} ${MEASURES[unit][0]}`;

// Children are appended as nodes or text, never parsed, so names from a survey stay names.
function element(tag, attributes, ...children) {
  const made = tag.startsWith("svg:")
    ? document.createElementNS("http://www.w3.org/2000/svg", tag.slice(4))
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.flat().filter((child) => child != null));
  return made;
}

// The largest of 1, 2 or 5 times a power of ten that is no more than `most`.
function roundLength(most) {
  const power = 10 ** Math.floor(Math.log10(most));
  return power * [5, 2, 1].find((step) => step * power <= most * 1.000001);
}

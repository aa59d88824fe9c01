const dialog = byId("unit");
const packets = {};
const regionKey = (kind) => element("span", {}, element("i", { class: `dot region ${kind}` }), REGIONS[kind]);

function frameOf({ image, problem, box: [x, y, width, height] }) {
  const title = element("svg:title", {}, problem ? `${image}: ${problem}` : image);
  const outline = element("svg:rect", { x, y, width, height, class: problem ? "missing" : "" }, title);
  return problem ? [outline, element("svg:text", { x: x + width / 2, y: y + height / 2 }, "no picture")] : outline;
}

function regionOf({ kind, severity, area, d }) {
  const title = element("svg:title", {}, `${REGIONS[kind]}, ${SEVERITIES[severity].toLowerCase()} severity, ${measured(area, "m2", 2)}`);
  return element("svg:path", { d, class: `region ${kind}` }, title);
}

function slabOf({ distresses, ends, d, box: [left, top, right] }, width) {
  const named = (each) => `${DISTRESSES[each.slice(0, -2)]}, ${SEVERITIES[each.at(-1)].toLowerCase()}`;
  const lines = distresses === "none" ? [] : distresses ? distresses.split(", ").map(named) : ["Not rated"];
  const x = (Math.max(left, 0) + Math.min(right, width)) / 2;
  const title = element("svg:title", {}, `Slab, with ${ends} joints: ${lines.join("; ") || "sound"}`);
  const labels = lines.map((line, index) => element("svg:text", { x, y: top + 50 + 36 * index, class: "slab" }, line));
  return [element("svg:path", { d, class: `slab ${ends}` }, title), ...(x > 150 && x < width - 150 ? labels : [])];
}

// `ends` are the places on the route of the row's left and right edges.
function rulerOf([left, right]) {
  const marks = marksBetween(Math.min(left, right), Math.max(left, right), 5).map(([metres, text]) => [(metres - left) / (right - left), text]);
  return element("div", { class: "ruler" }, marks.filter(([share]) => share < 0.9).map(([share, text]) => element("span", { style: `left: ${100 * share}%` }, text)));
}

function roadOf({ size: [width, height], ends, jpeg, frames, cracks, regions, slabs }) {
  const drawing = element(
    "svg:svg",
    { viewBox: `0 0 ${width} ${height}` },
    element("svg:image", { width, height, preserveAspectRatio: "none", href: `data:image/jpeg;base64,${jpeg}` }),
    frames.flatMap(frameOf),
    slabs.flatMap((slab) => slabOf(slab, width)),
    regions.map(regionOf),
    Object.entries(cracks).map(([severity, d]) => element("svg:path", { d, class: severity })),
  );
  const row = element("div", { style: `--aspect: ${width / height}` }, drawing, rulerOf(ends));
  const road = element("div", { class: "road", tabindex: 0, role: "group", "aria-label": "A picture of the road. Enter enlarges it." }, row);
  const enlarge = (share) => {
    road.classList.toggle("large");
    road.scrollLeft = share * road.scrollWidth - road.clientWidth / 2;
  };
  drawing.onclick = (event) => enlarge((event.clientX - drawing.getBoundingClientRect().left) / drawing.clientWidth);
  road.addEventListener("keydown", (event) => event.key === "Enter" && enlarge(0));
  return road;
}

function picturesOf(unit, n) {
  const stored = byId(`pictures-${n}`);
  if (!stored) {
    const command = element("code", {}, `crackkit report --store STORE --unit '${unit.id.replaceAll("'", "'\\''")}'`);
    return [element("h3", {}, "Pictures"), note("To stay small, this file leaves them out. For a report that has them: ", command)];
  }
  const key = [...Object.keys(SEVERITIES).map(severityKey), ...Object.keys(REGIONS).map(regionKey)];
  return [
    element("h3", {}, "Pictures", element("span", { class: "key" }, key)),
    ...JSON.parse(stored.textContent).map(roadOf),
    note("The vehicle drove from left to right, row after row. ", element("span", { class: "screen" }, "Click to enlarge; point at a frame for its file's name, or at an area for its severity and size.")),
  ];
}

function historyOf(unit, n) {
  const missed = unit.missed && `The drive of ${unit.missed.date ?? "unknown date"} saw too little of it (${unit.missed.cause}).`;
  const old = units.pci[n] >= 0 && (units.old[n] || missed) && `This score is old: it dates from ${unit.date ?? "an earlier survey"}.`;
  const warning = [old, missed || (old && "The latest drive of this section did not reach it.")].filter(Boolean).join(" ");
  const scores = [...(unit.earlier ?? []), [unit.date?.slice(0, 4), unit.pci]].map(([year, pci]) => `${figure(pci, 1)} in ${year}`);
  return [warning && element("p", { class: "warning" }, warning), unit.earlier ? element("p", { id: "earlier" }, `Scores: ${scores.join(", ")}.`) : ""];
}

async function showUnit() {
  const n = linkedUnit();
  byId("lost").hidden = n !== undefined || !location.hash.startsWith("#unit");
  if (n === undefined) return dialog.close();
  const packet = Math.floor(n / units.perPacket);
  const unit = (await (packets[packet] ??= unpack(`packet-${packet}`)))[n % units.perPacket];
  if (n !== linkedUnit()) return; // the reader has moved on meanwhile
  const score = units.pci[n] < 0 ? ratingOf(n) : `${figure(units.pci[n], 1)} ${ratingOf(n)}`;
  const facts = [`Section ${unit.section}`, `survey ${unit.survey}`, unit.date, unit.surface, unit.slabs && `${unit.slabs} slabs`];
  facts.push(`${figure(100 * unit.coverage)} % seen by that survey`, unit.basis === "inspected" && "inspected", unit.flags?.replaceAll("_", " "));
  byId("unit-title").replaceChildren(placeOf(n), element("span", { class: `score ${classOf(n)}` }, score));
  byId("unit-body").replaceChildren(
    note(facts.filter(Boolean).join(" · ")),
    ...historyOf(unit, n),
    unit.share < 1 ? note(`This is part of ${unit.id}; another survey answers for the rest. Below is the whole unit.`) : "",
    element("div", { class: "worksheet" }, deductsOf(unit), correctionOf(unit)),
    ...picturesOf(unit, n),
  );
  for (const [id, other] of Object.entries({ previous: n - 1, next: n + 1 })) {
    const none = other < 0 || laneOf(other) !== laneOf(n);
    byId(id).ariaDisabled = none; // a button that is truly disabled would lose the keyboard's focus
    byId(id).onclick = () => none || location.replace(linkTo(other));
  }
  showTip();
  if (!dialog.open) dialog.showModal();
}

// A unit is always one step in the history past the overview, even if its link was opened directly. So Back and Close are the same.
if (linkedUnit() !== undefined && performance.getEntriesByType("navigation")[0]?.type === "navigate") {
  const link = location.href;
  history.replaceState(null, "", link.split("#")[0]);
  history.pushState(null, "", link);
}
byId("close").onclick = () => dialog.close();
dialog.onclose = () => !dialog.open && linkedUnit() !== undefined && history.back();
addEventListener("hashchange", showUnit);
await showUnit();

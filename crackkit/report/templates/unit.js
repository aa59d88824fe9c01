const SEVERITIES = { L: "Low", M: "Medium", H: "High", S: "Sealed" };
const UNITS = { m: "m", m2: "m²", count: "holes", slabs: "slabs" };
const SOURCES = { observed: " (observed)", both: " (partly observed)" };
const dialog = byId("unit");
const packets = {};
const note = (...text) => element("p", { class: "note" }, ...text);
const severityKey = (code) => element("span", {}, element("i", { class: `dot ${code}` }), SEVERITIES[code]);
const regionKey = (kind) => element("span", {}, element("i", { class: `dot region ${kind}` }), REGIONS[kind]);

// The first two columns are words, and the rest figures.
function table(headings, rows, isDecisive = () => false) {
  const cells = (tag, row) => row.map((cell, index) => element(tag, index < 2 ? {} : { class: "n" }, cell));
  const body = rows.map((row, index) => element("tr", isDecisive(index) ? { class: "decisive" } : {}, cells("td", row)));
  return element("table", {}, element("tr", {}, cells("th", headings)), body);
}

function deductsOf(unit) {
  const rows = (unit.deducts ?? []).map((row) => [
    DISTRESSES[row.distress] + (SOURCES[row.source] ?? ""),
    severityKey(row.severity),
    `${figure(row.quantity, unit.slabs && row.quantity % 1 === 0 ? 0 : 2)} ${row.unit === "slabs" && row.quantity === 1 ? "slab" : UNITS[row.unit]}`,
    figure(row.density, 2),
    figure(row.deduct, 1),
  ]);
  const found = rows.length
    ? [
        table(["Distress", "Severity", "Quantity", "Density %", "Deduct"], rows),
        note(
          unit.slabs
            ? `Density is 100 × the slabs affected ÷ ${unit.slabs} slabs.`
            : `Density is 100 × quantity ÷ ${figure(unit.area, 1)} m², × 0.3048 for lengths and × 0.0929 for counts: the curves are in feet.`,
        ),
      ]
    : unit.surface === "concrete" && !unit.slabs && unit.coverage
      ? note("No slab was rated.", unit.spacing ? ` Cracks cross the road every ${figure(unit.spacing, 2)} m.` : "")
      : note(unit.coverage ? "No distress was found in what was seen." : "None of it was seen.");
  return element("div", {}, element("h3", {}, "Distresses and deducts"), found);
}

function correctionOf(unit, n) {
  const heading = element("h3", {}, "Corrected deduct value");
  if (units.pci[n] < 0) return element("div", {}, heading, note(`No score: ${unit.reason ?? "too little was seen"}.`));
  const steps = unit.steps ?? [];
  const rows = steps.map((step) => [
    step.q,
    step.deducts.map((deduct) => figure(deduct, 1)).join(" + ") || "0",
    figure(step.total, 1),
    figure(step.cdv, 1),
  ]);
  const cdv = Math.max(...steps.map((step) => step.cdv));
  const sum = `PCI = 100 − ${figure(100 - units.pci[n], 1)} = ${figure(units.pci[n], 1)}`;
  return element(
    "div",
    {},
    heading,
    table(["q", "Deducts", "Total", "CDV"], rows, (index) => steps[index].cdv === cdv),
    note(`Up to m = ${figure(unit.m, 2)} deducts count, and the largest CDV decides.`),
    element("b", {}, sum),
    note(`From the cracks in the pictures alone, it would be ${figure(unit.crackPci, 1)}.`),
  );
}

function frameOf({ image, problem, box: [x, y, width, height] }) {
  const title = element("svg:title", {}, problem ? `${image}: ${problem}` : image);
  const outline = element("svg:rect", { x, y, width, height, class: problem ? "missing" : "" }, title);
  return problem ? [outline, element("svg:text", { x: x + width / 2, y: y + height / 2 }, "no picture")] : outline;
}

function regionOf({ kind, severity, area, d }) {
  const title = element("svg:title", {}, `${REGIONS[kind]}, ${SEVERITIES[severity].toLowerCase()} severity, ${figure(area, 2)} m²`);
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

function roadOf({ size: [width, height], jpeg, frames, cracks, regions, slabs }) {
  const drawing = element(
    "svg:svg",
    { viewBox: `0 0 ${width} ${height}`, style: `--aspect: ${width / height}` },
    element("svg:image", { width, height, preserveAspectRatio: "none", href: `data:image/jpeg;base64,${jpeg}` }),
    frames.flatMap(frameOf),
    slabs.flatMap((slab) => slabOf(slab, width)),
    regions.map(regionOf),
    Object.entries(cracks).map(([severity, d]) => element("svg:path", { d, class: severity })),
  );
  const road = element("div", { class: "road" }, drawing);
  drawing.onclick = (event) => {
    const share = (event.clientX - drawing.getBoundingClientRect().left) / drawing.clientWidth;
    road.classList.toggle("large");
    road.scrollLeft = share * road.scrollWidth - road.clientWidth / 2;
  };
  return road;
}

function picturesOf(unit, n) {
  const stored = byId(`pictures-${n}`);
  if (!stored) {
    const command = element("code", {}, `crackkit report --store STORE --unit '${unit.id.replaceAll("'", "'\\''")}'`);
    return [element("h3", {}, "Pictures"), note("To stay small, this file leaves them out. For a report that has them: ", command)];
  }
  const overlay = element("label", {}, element("input", { id: "overlay", type: "checkbox", checked: "" }), " Overlay");
  const key = [...Object.keys(SEVERITIES).map(severityKey), ...Object.keys(REGIONS).map(regionKey), overlay];
  return [
    element("h3", {}, "Pictures", element("span", { class: "key" }, key)),
    ...JSON.parse(stored.textContent).map(roadOf),
    note("The vehicle drove from left to right, row after row. Click to enlarge; point at a frame for its file's name, or at an area for its severity and size."),
  ];
}

async function showUnit() {
  const n = Number(location.hash.match(/^#unit-(\d+)$/)?.[1]);
  if (!(n in units.pci)) return dialog.close();
  const packet = Math.floor(n / units.perPacket);
  const unit = (await (packets[packet] ??= unpack(`packet-${packet}`)))[n % units.perPacket];
  const score = units.pci[n] < 0 ? ratingOf(n) : `${figure(units.pci[n], 1)} ${ratingOf(n)}`;
  const facts = [`Section ${unit.section}`, `survey ${unit.survey}`, unit.date, unit.surface, unit.slabs && `${unit.slabs} slabs`];
  facts.push(`${figure(100 * unit.coverage)} % seen`, unit.basis === "inspected" && "inspected", unit.flags?.replaceAll("_", " "));
  byId("unit-body").replaceChildren(
    element("h2", { id: "unit-title" }, placeOf(n), element("span", { class: `score ${classOf(n)}` }, score)),
    note(facts.filter(Boolean).join(" · ")),
    unit.share < 1 ? note(`This is part of ${unit.id}; another survey answers for the rest. Below is the whole unit.`) : "",
    element("div", { class: "worksheet" }, deductsOf(unit), correctionOf(unit, n)),
    ...picturesOf(unit, n),
  );
  for (const [id, other] of Object.entries({ previous: n - 1, next: n + 1 })) {
    byId(id).disabled = other < 0 || laneOf(other) !== laneOf(n);
    byId(id).onclick = () => location.replace(`#unit-${other}`);
  }
  byId("tip").hidden = true;
  if (!dialog.open) dialog.showModal();
}

byId("close").onclick = () => dialog.close();
dialog.onclose = () => history.replaceState(null, "", location.href.split("#")[0]);
addEventListener("hashchange", showUnit);
await showUnit();

const dialog = byId("unit");
const packets = {};
const regionKey = (kind) => element("span", {}, element("i", { class: `dot region ${kind}` }), REGIONS[kind]);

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
    element("div", { class: "worksheet" }, deductsOf(unit), correctionOf(unit)),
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

async function unpack(id) {
  const bytes = Uint8Array.from(atob(byId(id).textContent), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

// Units are numbered along each lane in turn. A unit without a score has -1 for its PCI and its rating.
const units = await unpack("overview");
const ratingOf = (n) => units.ratings[units.rating[n]] ?? "No score";
const classOf = (n) => units.ratings[units.rating[n]]?.toLowerCase().replace(" ", "-") ?? "unscored";
const laneOf = (n) => units.lanes.find((lane) => n <= lane.last);
const theme = getComputedStyle(document.body);
const colours = {};
const colour = (name) => (colours[name] ??= theme.getPropertyValue(`--${name}`));
const severityOrder = (n) => (units.pci[n] < 0 ? 101 : units.pci[n]);

// Places on a route are in metres, or else mileposts.
const POSTS = MEASURES.m[1] === 1 ? { name: "m", metres: 1, places: 0 } : { name: "mi", metres: 1000 * MEASURES.km[1], places: 3 };

function placeOf(n) {
  const [lane, [from, to]] = [laneOf(n), [units.from[n], units.to[n]].map((metres) => figure(metres / POSTS.metres, POSTS.places))];
  return `${units.streets[units.street[n]]}, ${lane.direction}, lane ${lane.lane}, ${from}–${to} ${POSTS.name}`;
}

// About `count` round places between two, each in metres and as it is written.
function marksBetween(start, end, count) {
  const step = roundLength(Math.max(end - start, 1) / POSTS.metres / Math.max(count / 2, 1));
  const [marks, places] = [[], Math.max(0, -Math.floor(Math.log10(step) + 1e-9))];
  for (let at = Math.ceil(start / POSTS.metres / step - 1e-9); at * step * POSTS.metres <= end; at++) {
    marks.push([at * step * POSTS.metres, `${figure(at * step + 0, places)} ${POSTS.name}`]);
  }
  return marks;
}

// A link names the road, as a unit's id does, so it leads to the same place in any other report.
function linkTo(n) {
  const lane = laneOf(n);
  return "#" + new URLSearchParams({ unit: `${lane.route}/${lane.direction}/${lane.lane}/${Math.round(units.from[n])}-${Math.round(units.to[n])}` });
}

// The unit that has the most of the linked road: units may have been cut afresh since.
function linkedUnit() {
  const [, road, from, to] = new URLSearchParams(location.hash.slice(1)).get("unit")?.match(/^(.*)\/(-?\d+)-(-?\d+)$/s) ?? [];
  const lane = units.lanes.find((each) => `${each.route}/${each.direction}/${each.lane}` === road);
  let best, most = 0;
  for (let n = lane?.first; n <= lane?.last; n++) {
    const common = Math.min(units.to[n], +to + 0.5) - Math.max(units.from[n], from - 0.5);
    if (common > most) [best, most] = [n, common];
  }
  return best;
}

const UNMARKED = { ł: "l", ø: "o", đ: "d", ı: "i", ß: "ss", æ: "ae", œ: "oe" }; // Unicode does not take these apart
const plain = (text) => text.toLowerCase().normalize("NFD").replace(/\p{M}|[łøđıßæœ]/gu, (letter) => UNMARKED[letter] ?? "");
const searchable = units.streets.map(plain);
for (const lane of units.lanes) {
  for (const street of new Set(units.street.slice(lane.first, lane.last + 1))) searchable[street] += ` ${plain(lane.route)}`;
}

// The streets whose name or route has every word that was typed. Null if none was.
function soughtStreets() {
  const words = plain(byId("find").value).split(/\s+/).filter(Boolean);
  return words.length ? new Set([...searchable.keys()].filter((street) => words.every((word) => searchable[street].includes(word)))) : null;
}

// A cleared context that draws in CSS pixels, sharp on any screen.
function contextOf(canvas) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "11px system-ui, sans-serif";
  return context;
}

// Without a unit, the tip is hidden.
function showTip(n, x, y) {
  const tip = byId("tip");
  tip.hidden = n === undefined;
  if (tip.hidden) return;
  const when = units.old[n] ? `, from ${units.old[n]}` : units.before[n] >= 0 ? `, ${figure(units.before[n], 1)} before` : "";
  tip.textContent = `${placeOf(n)}\n${units.pci[n] < 0 ? "" : figure(units.pci[n], 1) + " "}${ratingOf(n)}${when}`;
  tip.style.left = `${Math.max(Math.min(x + 12, innerWidth - tip.offsetWidth - 20), 0)}px`;
  tip.style.top = `${y + 14}px`;
}

// Name the unit under the pointer, and open it on a click.
function makeUnitsClickable(canvas, unitAt) {
  let pressed;
  canvas.addEventListener("pointermove", (event) => showTip(event.buttons ? undefined : unitAt(event.offsetX, event.offsetY), event.clientX, event.clientY));
  canvas.addEventListener("pointerleave", () => showTip());
  canvas.addEventListener("pointerdown", (event) => (pressed = event));
  canvas.addEventListener("click", (event) => {
    const n = unitAt(event.offsetX, event.offsetY);
    const dragged = Math.hypot(event.clientX - pressed.clientX, event.clientY - pressed.clientY) > 4;
    if (n !== undefined && !dragged) location.hash = linkTo(n);
  });
}

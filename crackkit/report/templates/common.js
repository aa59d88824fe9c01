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

function placeOf(n) {
  const lane = laneOf(n);
  return `${lane.route}, ${lane.direction}, lane ${lane.lane}, ${figure(units.from[n])}–${figure(units.to[n])} m`;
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

// Name the unit under the pointer, and open it on a click.
function makeUnitsClickable(canvas, unitAt) {
  const tip = byId("tip");
  let pressed;
  canvas.addEventListener("pointermove", (event) => {
    const n = event.buttons ? undefined : unitAt(event.offsetX, event.offsetY);
    tip.hidden = n === undefined;
    if (tip.hidden) return;
    tip.textContent = `${placeOf(n)}\n${units.pci[n] < 0 ? "" : figure(units.pci[n], 1) + " "}${ratingOf(n)}`;
    tip.style.left = `${Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20)}px`;
    tip.style.top = `${event.clientY + 14}px`;
  });
  canvas.addEventListener("pointerleave", () => (tip.hidden = true));
  canvas.addEventListener("pointerdown", (event) => (pressed = event));
  canvas.addEventListener("click", (event) => {
    const n = unitAt(event.offsetX, event.offsetY);
    const dragged = Math.hypot(event.clientX - pressed.clientX, event.clientY - pressed.clientY) > 4;
    if (n !== undefined && !dragged) location.hash = `unit-${n}`;
  });
}

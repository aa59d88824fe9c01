const STRIPS_AT_A_TIME = 8;
const PLOT = { left: 26, top: 6, height: 68 };

function drawStrip(canvas, lane, focused) {
  const context = contextOf(canvas);
  const [start, end] = [units.from[lane.first], units.to[lane.last]];
  const xOf = (metres) => PLOT.left + ((metres - start) / (end - start || 1)) * (canvas.clientWidth - PLOT.left);
  const yOf = (pci) => PLOT.top + PLOT.height * (1 - pci / 100);

  context.textAlign = "right";
  for (const pci of [0, 50, 100]) {
    context.fillStyle = colour("rule");
    context.fillRect(PLOT.left, yOf(pci), canvas.clientWidth, 1);
    context.fillStyle = colour("faint");
    context.fillText(pci, PLOT.left - 5, yOf(pci) + 4);
  }
  context.textAlign = "center";
  for (const [metres, text] of marksBetween(start, end, canvas.clientWidth / 130)) {
    if (xOf(metres) < canvas.clientWidth - 20) context.fillText(text, xOf(metres), yOf(0) + 15);
  }

  const worst = []; // the unit that each column of pixels shows
  for (let n = lane.first; n <= lane.last; n++) {
    const left = Math.round(xOf(units.from[n]));
    for (let x = left; x < Math.max(Math.round(xOf(units.to[n])), left + 1); x++) {
      if (worst[x] === undefined || severityOrder(n) < severityOrder(worst[x])) worst[x] = n;
    }
  }
  worst.forEach((n, x) => {
    if (worst[x + 1] !== n && worst[x - 6] === n) return; // a gap between wide bars
    Object.assign(context, { fillStyle: colour(classOf(n)), globalAlpha: units.old[n] ? 0.35 : 1 });
    if (units.pci[n] < 0) {
      // Hatched, so that it is not read as a bar of 100.
      for (let y = PLOT.top + (x % 6); y < yOf(0); y += 6) context.fillRect(x, y, 1, 2);
    } else {
      const top = Math.min(yOf(units.pci[n]), yOf(0) - 2);
      context.fillRect(x, top, 1, yOf(0) - top);
    }
    Object.assign(context, { fillStyle: colour("ink"), globalAlpha: 1 });
    if (units.before[n] >= 0) context.fillRect(x, yOf(units.before[n]) - 1, 1, 1.5);
    if (units.old[n] && worst[x - 1] !== n && worst[x + 50] === n) {
      context.fillText(units.old[n], (xOf(units.from[n]) + xOf(units.to[n])) / 2, yOf(0) - 5);
    }
  });
  if (focused !== undefined) {
    const left = xOf(units.from[focused]);
    context.strokeRect(left, 1, Math.max(xOf(units.to[focused]) - left - 1, 2), yOf(0));
  }
  canvas.unitAt = (x) => worst[Math.floor(x)];
}

function stripOf(lane) {
  const canvas = element("canvas", { role: "img", tabindex: 0, "aria-label": `Scores along ${lane.route}. The arrow keys choose a unit, and Enter opens it.` });
  let focused = lane.first;
  const focus = () => {
    drawStrip(canvas, lane, focused);
    const { left, bottom } = canvas.getBoundingClientRect();
    if (canvas.matches(":focus-visible")) showTip(focused, left + PLOT.left, bottom - 14);
  };
  canvas.onfocus = () => canvas.matches(":focus-visible") && focus();
  canvas.onblur = () => (drawStrip(canvas, lane), showTip());
  canvas.onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity, Enter: 0 }[event.key];
    if (step === undefined || event.altKey) return;
    event.preventDefault();
    focused = Math.min(Math.max(focused + step, lane.first), lane.last);
    step ? focus() : (location.hash = linkTo(focused));
  };
  makeUnitsClickable(canvas, (x) => canvas.unitAt(x));
  return canvas;
}

let [stripCount, stripsWidth] = [STRIPS_AT_A_TIME];

function showStrips() {
  const sought = soughtStreets();
  const streetsOf = (lane) => [...new Set(units.street.slice(lane.first, lane.last + 1))];
  const lanes = units.lanes.filter((lane) => !sought || streetsOf(lane).some((street) => sought.has(street)));
  lanes.sort((a, b) => a.route.localeCompare(b.route, "en", { numeric: true }));
  byId("strips").replaceChildren();
  for (const lane of lanes.slice(0, stripCount)) {
    const [canvas, streets] = [stripOf(lane), streetsOf(lane)];
    const name = element("a", { href: linkTo(lane.first) }, streets.length === 1 ? units.streets[streets[0]] : lane.route);
    byId("strips").append(element("div", {}, element("p", {}, element("b", {}, name), ` ${lane.direction}, lane ${lane.lane}`), canvas));
    drawStrip(canvas, lane);
  }
  stripsWidth = byId("strips").clientWidth;
  byId("more").hidden = lanes.length <= stripCount;
  byId("more").textContent = `Show more (${figure(lanes.length - stripCount)} left)`;
}

byId("find").addEventListener("input", showStrips);
byId("more").onclick = () => {
  stripCount *= 3;
  showStrips();
};
addEventListener("resize", () => byId("strips").clientWidth && byId("strips").clientWidth !== stripsWidth && showStrips());
showStrips();

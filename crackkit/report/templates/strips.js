const STRIPS_AT_A_TIME = 8;
const PLOT = { left: 26, top: 6, height: 68 };

function drawStrip(canvas, lane) {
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
  const tick = roundLength(((end - start || 1) * 170) / canvas.clientWidth);
  for (let metres = Math.ceil(start / tick) * tick; xOf(metres) < canvas.clientWidth - 20; metres += tick) {
    context.fillText(end < 2000 ? `${figure(metres)} m` : `${+(metres / 1000).toFixed(3)} km`, xOf(metres), yOf(0) + 15);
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
    context.fillStyle = colour(classOf(n));
    if (units.pci[n] < 0) {
      // Hatched, so that it is not read as a bar of 100.
      for (let y = PLOT.top + (x % 6); y < yOf(0); y += 6) context.fillRect(x, y, 1, 2);
    } else {
      const top = Math.min(yOf(units.pci[n]), yOf(0) - 2);
      context.fillRect(x, top, 1, yOf(0) - top);
    }
  });
  makeUnitsClickable(canvas, (x) => worst[Math.floor(x)]);
}

let stripCount = STRIPS_AT_A_TIME;

function showStrips() {
  const wanted = byId("find").value.trim().toLowerCase();
  const lanes = units.lanes.filter((lane) => lane.route.toLowerCase().includes(wanted));
  lanes.sort((a, b) => a.route.localeCompare(b.route, "en", { numeric: true }));
  byId("strips").replaceChildren();
  for (const lane of lanes.slice(0, stripCount)) {
    const canvas = element("canvas", { role: "img", "aria-label": `PCI along ${lane.route}` });
    const name = element("a", { href: `#unit-${lane.first}` }, lane.route);
    byId("strips").append(element("p", {}, element("b", {}, name), ` ${lane.direction}, lane ${lane.lane}`), canvas);
    drawStrip(canvas, lane);
  }
  byId("more").hidden = lanes.length <= stripCount;
  byId("more").textContent = `Show more (${figure(lanes.length - stripCount)} left)`;
}

byId("find").hidden = units.lanes.length <= STRIPS_AT_A_TIME;
byId("find").oninput = showStrips;
byId("more").onclick = () => {
  stripCount *= 3;
  showStrips();
};
addEventListener("resize", showStrips);
showStrips();

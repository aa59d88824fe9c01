// Lines in metres east and south, on a plane that touches the earth amid the network: the units', then the agency's.
function projectedLines() {
  let at = 0, longitude = 0, latitude = 0;
  const lines = units.pointCounts.map((count) =>
    Array.from({ length: count }, () => [(longitude += units.steps[at++]), (latitude += units.steps[at++])]),
  );
  const points = lines.flat();
  const middle = (points.reduce((sum, point) => sum + point[1], 0) / points.length) * units.degreesAStep;
  const north = 111_200 * units.degreesAStep;
  const [east, first] = [north * Math.cos((middle * Math.PI) / 180), [...points[0]]];
  for (const point of points) [point[0], point[1]] = [(point[0] - first[0]) * east, (first[1] - point[1]) * north];
  return lines;
}

function showMap(canvas) {
  const lines = projectedLines();
  const view = { x: 0, y: 0, zoom: 1 }; // pixels a metre
  let widest, sought = new Set();
  const toGround = (x, y) => [view.x + (x - canvas.clientWidth / 2) / view.zoom, view.y + (y - canvas.clientHeight / 2) / view.zoom];
  const toScreen = ([x, y]) => [(x - view.x) * view.zoom + canvas.clientWidth / 2, (y - view.y) * view.zoom + canvas.clientHeight / 2];
  const pathOf = (chosen) => {
    const path = new Path2D();
    for (const n of chosen) lines[n].forEach(([x, y], index) => (index ? path.lineTo(x, y) : path.moveTo(x, y)));
    return path;
  };

  // A path for each rating, the worst last, so that a bad lane is never hidden under a good one.
  const every = [...lines.keys()].filter((n) => lines[n].length);
  const surveyed = every.filter((n) => n < units.pci.length).sort((a, b) => severityOrder(b) - severityOrder(a));
  const paths = [...new Set(surveyed.map(classOf))].map((name) => [name, pathOf(surveyed.filter((n) => classOf(n) === name))]);
  const [background, old] = [pathOf(every.filter((n) => n >= units.pci.length)), pathOf(surveyed.filter((n) => units.old[n]))];
  let found = new Path2D();

  function fit(chosen) {
    const [low, high] = [[Infinity, Infinity], [-Infinity, -Infinity]];
    for (const point of chosen.flatMap((n) => lines[n])) {
      for (const axis of [0, 1]) [low[axis], high[axis]] = [Math.min(low[axis], point[axis]), Math.max(high[axis], point[axis])];
    }
    const zoom = 0.9 * Math.min(canvas.clientWidth / (high[0] - low[0] + 10), canvas.clientHeight / (high[1] - low[1] + 10));
    Object.assign(view, { x: (low[0] + high[0]) / 2, y: (low[1] + high[1]) / 2, zoom });
  }

  function draw() {
    if (!canvas.clientWidth) return;
    const context = contextOf(canvas);
    const width = Math.min(Math.max(6 * view.zoom ** 0.25, 2), 12);
    const stroke = (path, style, pixels, dashes = []) => {
      Object.assign(context, { strokeStyle: style, lineWidth: pixels / view.zoom });
      context.setLineDash(dashes.map((dash) => dash / view.zoom));
      context.stroke(path);
    };
    context.save();
    context.translate(canvas.clientWidth / 2, canvas.clientHeight / 2);
    context.scale(view.zoom, view.zoom);
    context.translate(-view.x, -view.y);
    stroke(found, colour("sought"), width + 10);
    stroke(background, colour("street"), Math.max(width / 3, 1));
    context.lineCap = view.zoom < 0.1 ? "square" : "butt"; // a unit shorter than a pixel still shows
    for (const [name, path] of paths) stroke(path, colour(name), width);
    context.lineCap = "butt";
    stroke(old, colour("ground"), width + 1, [4, 5]);
    context.restore();
    drawNames(context);
    drawScale(context);
  }

  // Each street is named once, beside the middle of what shows of it. Those that would collide wait for a closer look.
  function drawNames(context) {
    const inView = new Map();
    for (const n of every) {
      const middle = Math.floor(lines[n].length / 2);
      const [a, b] = [toScreen(lines[n][Math.max(middle - 1, 0)]), toScreen(lines[n][middle])];
      const place = [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2, Math.atan((b[1] - a[1]) / (b[0] - a[0])) || 0];
      if (place[0] < 20 || place[1] < 20 || place[0] > canvas.clientWidth - 20 || place[1] > canvas.clientHeight - 20) continue;
      if (!inView.has(units.street[n])) inView.set(units.street[n], { places: [], driven: n < units.pci.length });
      const street = inView.get(units.street[n]);
      if (street.driven === n < units.pci.length) street.places.push(place);
    }
    const taken = [];
    Object.assign(context, { textAlign: "center", strokeStyle: colour("ground"), lineWidth: 3, lineJoin: "round" });
    for (const [street, { places, driven }] of [...inView].sort(([a], [b]) => sought.has(b) - sought.has(a)).slice(0, 200)) {
      const name = units.streets[street];
      context.font = `${driven ? 600 : 400} 12px system-ui, sans-serif`;
      const letters = Math.ceil(context.measureText(name).width / 12);
      const covered = ([x, y, angle], side) =>
        Array.from({ length: letters + 1 }, (_, at) => 12 * (at - letters / 2)).map((along) => [
          x + along * Math.cos(angle) - side * Math.sin(angle),
          y + along * Math.sin(angle) + side * Math.cos(angle),
        ]);
      const tries = [0.5, 0.2, 0.8].flatMap((share) => [-1, 1].map((side) => [places[Math.floor(places.length * share)], side * (driven ? 13 : 9)]));
      const free = tries.find((each) => covered(...each).every(([x, y]) => taken.every((other) => Math.hypot(other[0] - x, other[1] - y) > 13)));
      if (!free) continue;
      taken.push(...covered(...free));
      const [[x, y, angle], side] = free;
      context.save();
      context.translate(x, y);
      context.rotate(angle);
      context.fillStyle = colour(driven ? "ink" : "faint");
      context.strokeText(name, 0, side + 4);
      context.fillText(name, 0, side + 4);
      context.restore();
    }
  }

  function drawScale(context) {
    const [unit, metres] = 110 / view.zoom < 1000 * MEASURES.km[1] ? [MEASURES.m[0], MEASURES.m[1]] : [MEASURES.km[0], 1000 * MEASURES.km[1]];
    const length = roundLength(110 / view.zoom / metres);
    Object.assign(context, { fillStyle: colour("faint"), textAlign: "left", font: "11px system-ui, sans-serif" });
    context.fillRect(12, canvas.clientHeight - 14, length * metres * view.zoom, 2);
    context.fillText(`${length} ${unit}`, 12, canvas.clientHeight - 20);
  }

  let frame;
  function redraw() {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(draw);
  }

  function reset() {
    fit(every);
    widest = view.zoom;
    draw();
  }

  function zoomBy(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
    const before = toGround(x, y);
    view.zoom = Math.min(Math.max(view.zoom * factor, widest / 2), Math.max(widest, 8));
    const after = toGround(x, y);
    moveBy((after[0] - before[0]) * view.zoom, (after[1] - before[1]) * view.zoom);
  }

  function moveBy(x, y) {
    view.x -= x / view.zoom;
    view.y -= y / view.zoom;
    redraw();
  }

  function unitAt(...pointer) {
    const [x, y] = toGround(...pointer);
    let nearest, least = (10 / view.zoom) ** 2;
    for (const n of surveyed) {
      for (let index = 1; index < lines[n].length; index++) {
        const from = lines[n][index - 1], dx = lines[n][index][0] - from[0], dy = lines[n][index][1] - from[1];
        const share = Math.min(Math.max(((x - from[0]) * dx + (y - from[1]) * dy) / (dx * dx + dy * dy) || 0, 0), 1);
        const square = (from[0] + share * dx - x) ** 2 + (from[1] + share * dy - y) ** 2;
        if (square <= least) [nearest, least] = [n, square];
      }
    }
    return nearest;
  }

  makeUnitsClickable(canvas, unitAt);
  canvas.addEventListener("pointermove", (event) => event.buttons && moveBy(event.movementX, event.movementY));
  canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return; // the plain wheel scrolls the page
    event.preventDefault();
    zoomBy(event.deltaY < 0 ? 1.3 : 1 / 1.3, event.offsetX, event.offsetY);
  });
  canvas.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] }[event.key];
    const factor = { "+": 2, "=": 2, "-": 0.5 }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey || !(step || factor)) return;
    event.preventDefault();
    step ? moveBy(...step) : zoomBy(factor);
  });
  byId("zoom-in").onclick = () => zoomBy(2);
  byId("zoom-out").onclick = () => zoomBy(0.5);
  byId("reset").onclick = reset;
  byId("find").addEventListener("input", () => {
    sought = soughtStreets() ?? new Set();
    const chosen = every.filter((n) => sought.has(units.street[n]));
    found = pathOf(chosen);
    fit(chosen.length ? chosen : every);
    view.zoom = Math.min(view.zoom, Math.max(widest, 1.5));
    redraw();
  });
  addEventListener("resize", redraw);
  reset();
}

// A street that was driven leads to its worst unit.
function listFound() {
  const [sought, worst] = [soughtStreets(), new Map()];
  units.pci.forEach((_, n) => {
    const street = units.street[n];
    if (sought?.has(street) && !(worst.has(street) && severityOrder(worst.get(street)) <= severityOrder(n))) worst.set(street, n);
  });
  const chipOf = (street) =>
    worst.has(street)
      ? element("a", { href: linkTo(worst.get(street)) }, units.streets[street])
      : element("span", { class: "note" }, `${units.streets[street]}: not driven`);
  const chips = [...(sought ?? [])].slice(0, 12).map(chipOf);
  byId("found").replaceChildren(...(sought?.size === 0 ? ["No street has that name."] : chips).map((chip) => element("li", {}, chip)));
}

byId("find").addEventListener("input", listFound);
if (byId("map")) showMap(byId("map"));

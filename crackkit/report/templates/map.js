// Each unit's line in metres east and south, on a plane that touches the earth amid the network.
function projectedLines() {
  let at = 0, longitude = 0, latitude = 0;
  const lines = units.pointCounts.map((count) =>
    Array.from({ length: count }, () => [(longitude += units.steps[at++]), (latitude += units.steps[at++])]),
  );
  const points = lines.flat();
  const middle = (points.reduce((sum, point) => sum + point[1], 0) / points.length) * units.degreesAStep;
  const north = 111_200 * units.degreesAStep;
  const east = north * Math.cos((middle * Math.PI) / 180);
  const [first, low, high] = [[...points[0]], [0, 0], [0, 0]];
  for (const point of points) {
    point[0] = (point[0] - first[0]) * east;
    point[1] = (first[1] - point[1]) * north;
    for (const axis of [0, 1]) {
      low[axis] = Math.min(low[axis], point[axis]);
      high[axis] = Math.max(high[axis], point[axis]);
    }
  }
  return { lines, low, high };
}

function showMap(canvas) {
  const { lines, low, high } = projectedLines();
  const fit = Math.min(canvas.clientWidth / (high[0] - low[0] + 10), canvas.clientHeight / (high[1] - low[1] + 10));
  const view = { x: (low[0] + high[0]) / 2, y: (low[1] + high[1]) / 2, zoom: 0.85 * fit }; // pixels a metre
  const toGround = (x, y) => [
    view.x + (x - canvas.clientWidth / 2) / view.zoom,
    view.y + (y - canvas.clientHeight / 2) / view.zoom,
  ];

  // A path for each rating, the worst last, so that a bad lane is never hidden under a good one.
  const paths = new Map();
  for (const n of [...lines.keys()].sort((a, b) => severityOrder(b) - severityOrder(a))) {
    if (!paths.has(classOf(n))) paths.set(classOf(n), new Path2D());
    const path = paths.get(classOf(n));
    lines[n].forEach(([x, y], index) => (index ? path.lineTo(x, y) : path.moveTo(x, y)));
  }

  function draw() {
    const context = contextOf(canvas);
    context.save();
    context.translate(canvas.clientWidth / 2, canvas.clientHeight / 2);
    context.scale(view.zoom, view.zoom);
    context.translate(-view.x, -view.y);
    context.lineWidth = Math.min(Math.max(7 * view.zoom ** 0.25, 2), 14) / view.zoom;
    context.lineCap = view.zoom < 0.1 ? "square" : "butt"; // a unit shorter than a pixel still shows
    for (const [name, path] of paths) {
      context.strokeStyle = colour(name);
      context.stroke(path);
    }
    context.restore();
    const metres = roundLength(110 / view.zoom);
    context.fillStyle = colour("faint");
    context.fillRect(12, canvas.clientHeight - 14, metres * view.zoom, 2);
    context.fillText(metres < 1000 ? `${metres} m` : `${metres / 1000} km`, 12, canvas.clientHeight - 20);
  }

  let frame;
  function redraw() {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(draw);
  }

  function zoomBy(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
    const before = toGround(x, y);
    view.zoom = Math.min(Math.max(view.zoom * factor, fit / 2), Math.max(fit, 8));
    const after = toGround(x, y);
    view.x += before[0] - after[0];
    view.y += before[1] - after[1];
    redraw();
  }

  function unitAt(...pointer) {
    const [x, y] = toGround(...pointer);
    let nearest, least = (10 / view.zoom) ** 2;
    lines.forEach((line, n) => {
      for (let index = 1; index < line.length; index++) {
        const from = line[index - 1], dx = line[index][0] - from[0], dy = line[index][1] - from[1];
        const share = Math.min(Math.max(((x - from[0]) * dx + (y - from[1]) * dy) / (dx * dx + dy * dy) || 0, 0), 1);
        const square = (from[0] + share * dx - x) ** 2 + (from[1] + share * dy - y) ** 2;
        if (square < least) [nearest, least] = [n, square];
      }
    });
    return nearest;
  }

  makeUnitsClickable(canvas, unitAt);
  canvas.addEventListener("pointermove", (event) => {
    if (!event.buttons) return;
    view.x -= event.movementX / view.zoom;
    view.y -= event.movementY / view.zoom;
    redraw();
  });
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    zoomBy(event.deltaY < 0 ? 1.3 : 1 / 1.3, event.offsetX, event.offsetY);
  });
  byId("zoom-in").onclick = () => zoomBy(2);
  byId("zoom-out").onclick = () => zoomBy(0.5);
  addEventListener("resize", redraw);
  draw();
}

if (byId("map")) showMap(byId("map"));

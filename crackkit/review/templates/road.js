// The road is drawn in metres: x is the distance driven, and y runs to the driver's right.
const view = byId("view");
const eye = { x: 0, y: 0, perM: 100 }; // the middle of the view, and its pixels to a metre
let shown;

const box = (left, top, right, bottom) => ({ x: left, y: top, width: right - left, height: bottom - top });
const frameUrl = (of, n, full) => `frame?${new URLSearchParams({ survey: of.survey, assembly: of.assembly, n, full })}`;
const fitPerM = () => view.clientHeight / (shown.lane + 0.1);
const fullPerM = () => Math.max(1000 / Math.min(4, ...shown.frames.map((frame) => frame.mm)), 1.5 * fitPerM());
const viewLength = () => view.clientWidth / eye.perM;
const pointAt = ({ clientX, clientY }, svg = view) => {
  const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(svg.getScreenCTM().inverse());
  return [x, y];
};

function pictureOf(frame) {
  // A hair's overlap hides the seams.
  const place = box(frame.along_from_m, frame.across_from_m, frame.along_to_m + 0.004, frame.across_to_m + 0.004);
  const picture = element("svg:image", { ...place, preserveAspectRatio: "none", href: frameUrl(shown, frame.n, false) });
  picture.append(element("svg:title", {}, frame.image));
  picture.onerror = async () => say(`${frame.image}: ${(await (await fetch(picture.href.baseVal)).json()).detail}`);
  return picture;
}

function drawPictures() {
  byId("pictures").replaceChildren(...shown.frames.map(pictureOf));
}

function markOf(finding) {
  const classes = finding.crack_id ? `line ${finding.sealed ? "S" : finding.severity}` : `region ${finding.kind}`;
  const grip = finding.crack_id ? element("svg:path", { d: finding.d, class: "grip" }) : null;
  return element("svg:g", {}, grip, element("svg:path", { d: finding.d, class: classes }), element("svg:title", {}, described(finding)));
}

// The cracks inside a region are shown, but it is the region that is chosen.
function drawFindings(findings) {
  const { along_from_m: start, along_to_m: end } = shown.unit;
  const path = (d, classes) => element("svg:path", { d, class: classes });
  const inner = shown.cracks.filter((crack) => crack.pattern_id !== null);
  const gone = shown.corrections.filter((made) => made.matches && ["remove", "exclude"].includes(made.action));
  for (const finding of findings) finding.mark = markOf(finding);
  byId("overlay").replaceChildren(
    ...shown.slabs.map((slab) => path(slab.d, `slab ${slab.ends}`)),
    ...inner.map((crack) => path(crack.d, `line inner ${crack.severity}`)),
    ...findings.toSorted((a, b) => (b.area_m2 ?? 0) - (a.area_m2 ?? 0)).map((finding) => finding.mark),
    ...gone.map((made) => path(made.d, made.action)),
    ...[box(start - 500, -50, start, 50), box(end, -50, end + 500, 50)].map((place) => element("svg:rect", { ...place, class: "outside" })),
  );
  byId("whole").setAttribute("viewBox", `${start} ${-shown.lane / 2} ${end - start} ${shown.lane}`);
  const copies = ["pictures", "overlay"].flatMap((id) => [...byId(id).cloneNode(true).children]);
  byId("whole").replaceChildren(...copies, element("svg:rect", { id: "window", class: "window" }));
  look({});
}

function look(change) {
  Object.assign(eye, change);
  eye.perM = Math.min(Math.max(eye.perM, fitPerM() / 4), 4 * fullPerM());
  const [width, height] = [viewLength(), view.clientHeight / eye.perM];
  const [first, last] = [shown.unit.along_from_m - 0.3 + width / 2, shown.unit.along_to_m + 0.3 - width / 2];
  const aside = Math.max(shown.lane / 2 - height / 2, 0);
  eye.x = first > last ? (first + last) / 2 : Math.min(Math.max(eye.x, first), last);
  eye.y = Math.min(Math.max(eye.y, -aside), aside);
  const seen = box(eye.x - width / 2, eye.y - height / 2, eye.x + width / 2, eye.y + height / 2);
  view.setAttribute("viewBox", Object.values(seen).join(" "));
  for (const [name, value] of Object.entries(seen)) byId("window").setAttribute(name, value);
  drawRuler(seen);
  if (eye.perM * devicePixelRatio > 300) sharpen(seen);
}

function sharpen(seen) {
  shown.frames.forEach((frame, index) => {
    const picture = byId("pictures").children[index];
    if (frame.mm >= 4 || picture.dataset.full || frame.along_to_m < seen.x || frame.along_from_m > seen.x + seen.width) return;
    const sharper = Object.assign(new Image(), { src: (picture.dataset.full = frameUrl(shown, frame.n, true)) });
    sharper.onload = () => picture.setAttribute("href", picture.dataset.full);
  });
}

// The marks are the route's own measure, which may fall as the road is driven.
function drawRuler(seen) {
  const { from_m, to_m, along_from_m, along_to_m, falls } = shown.unit;
  const [first, perDriven] = [falls ? to_m : from_m, ((falls ? -1 : 1) * (to_m - from_m)) / (along_to_m - along_from_m)];
  const [low, high] = [seen.x, seen.x + seen.width].map((x) => first + (x - along_from_m) * perDriven).sort((a, b) => a - b);
  const [step, marks] = [roundLength(Math.abs(high - low) / 6), []];
  for (let n = Math.ceil(low / step); n * step <= high; n++) {
    const left = (along_from_m + (n * step - first) / perDriven - seen.x) * eye.perM;
    marks.push(element("span", { style: `left: ${left}px` }, `${figure(n * step + 0, step < 1 ? (step < 0.1 ? 2 : 1) : 0)} m`));
  }
  byId("ruler").replaceChildren(...marks);
}

function zoom(factor, [x, y] = [eye.x, eye.y]) {
  look({ perM: eye.perM * factor, x: x + (eye.x - x) / factor, y: y + (eye.y - y) / factor });
}

view.addEventListener("wheel", (event) => {
  event.preventDefault();
  if (event.ctrlKey) zoom(Math.exp(-Math.max(-50, Math.min(event.deltaY, 50)) / 150), pointAt(event));
  else look({ x: eye.x + (event.deltaX + event.deltaY) / eye.perM });
}, { passive: false });
byId("whole").onpointerdown = byId("whole").onpointermove = (event) => event.buttons && look({ x: pointAt(event, byId("whole"))[0] });
addEventListener("resize", () => shown && look({ perM: fitPerM() }));

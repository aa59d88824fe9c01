const DRAWN = { c: ["long_trans", "Crack"], a: ["alligator", "Alligator"], b: ["block", "Block"], p: ["patching", "Patch"], h: ["potholes", "Pothole"], e: [null, "Exclude"] };
let queue, findings, chosen, tool, saying;
let work = Promise.resolve();

function say(text) {
  Object.assign(byId("message"), { textContent: text, hidden: false });
  clearTimeout(saying);
  saying = setTimeout(() => (byId("message").hidden = true), 7000);
}

async function ask(path, body) {
  const sent = body && { method: "POST", headers: { "Content-Type": "application/json", "X-Token": TOKEN }, body: JSON.stringify(body) };
  const answer = await fetch(path, sent).catch(() => Promise.reject(Error("The review server has stopped. Nothing was changed.")));
  const content = await answer.json().catch(() => ({}));
  if (!answer.ok) throw Error(typeof content.detail === "string" ? content.detail : "The server could not do that.");
  return content;
}

// Keys may come faster than answers. Each waits for the one before, so that none acts on a unit that has gone.
function inTurn(job) {
  document.body.classList.add("busy");
  const turn = (work = work.then(job).catch((error) => say(error.message)));
  turn.then(() => turn === work && document.body.classList.remove("busy"));
}

const here = () => ({ survey: shown.survey, unit: shown.unit.id, author: byId("author").value });
const placeIn = (item) => new URLSearchParams({ survey: item.survey_id, unit: item.unit_id, ...(item.along_m && { along: item.along_m }) });
const isShown = (item) => item.survey_id === shown?.survey && item.along_m >= shown.unit.along_from_m && item.along_m <= shown.unit.along_to_m;
const badge = (pci, rating, text = figure(pci, 1)) => element("span", { class: `score ${rating?.toLowerCase().replace(" ", "-") ?? "unscored"}` }, text);

function described(found) {
  const kind = found.kind[0].toUpperCase() + found.kind.slice(1);
  const size = found.crack_id ? `${figure(found.length_m, 2)} m long, ${figure(found.mean_width_mm)} mm wide` : `${figure(found.area_m2, 2)} m²`;
  return `${kind}${found.crack_id ? " crack" : ""}, ${found.sealed ? "sealed" : SEVERITIES[found.severity].toLowerCase()}, ${size}`;
}

function show(answer) {
  const fresh = answer.survey !== shown?.survey || answer.unit.id !== shown.unit.id || answer.assembly !== shown.assembly;
  const [unit, was] = [(shown = answer).unit, fresh ? null : chosen];
  if (fresh) {
    drawPictures();
    Object.assign(eye, { x: -Infinity, y: 0, perM: fitPerM() });
    history.replaceState(null, "", `#${new URLSearchParams({ survey: shown.survey, unit: unit.id })}`);
  }
  findings = [...shown.cracks.filter((crack) => crack.pattern_id === null), ...shown.regions].sort((a, b) => a.box[0] - b.box[0]);
  drawFindings(findings);
  choose(findings.find((found) => found.crack_id === was?.crack_id && found.region_id === was?.region_id));
  byId("title").textContent = `${unit.route}, ${unit.direction}, lane ${unit.lane}, ${figure(unit.from_m)}–${figure(unit.to_m)} m`;
  byId("score").replaceChildren(badge(unit.pci, unit.rating, unit.pci === null ? "No score" : `${figure(unit.pci, 1)} ${unit.rating}`));
  const machine = unit.pci !== unit.machinePci && `the machine gave ${figure(unit.machinePci, 1)}`;
  const facts = [machine, `survey ${shown.survey}`, shown.state !== "accepted" && shown.state, unit.survey_date?.slice(0, 10), unit.surface];
  byId("facts").textContent = [...facts, `${figure(100 * unit.coverage)} % seen`, unit.flags?.replaceAll("_", " ")].filter(Boolean).join(" · ");
  byId("worksheet").replaceChildren(deductsOf(unit), correctionOf(unit));
  byId("corrections").replaceChildren(...shown.corrections.toReversed().map(correctionItem));
  byId("pass").firstChild.textContent = shown.corrections.length ? "Done " : "Pass ";
  showQueue();
  if (shown.fault) say(shown.fault);
}

function correctionItem(made) {
  const verb = { remove: "Removed", regrade: "Regraded", add: "Added", exclude: "Excluded" }[made.action];
  const what = made.distress ? `${DISTRESSES[made.distress].toLowerCase()}, ${(SEVERITIES[made.severity] ?? made.severity).toLowerCase()}` : `${figure(made.quantity, 1)} m`;
  const by = [made.author, new Date(made.made_at).toLocaleString(), made.note, !made.matches && "no longer matches"].filter(Boolean).join(" · ");
  const undo = element("button", {}, "Undo");
  undo.onclick = () => inTurn(() => correct({ action: "undo", correction_id: made.correction_id }));
  return element("li", {}, element("span", {}, `${verb} ${what}`, element("span", { class: "note" }, by)), undo);
}

function unitButton(item, ...after) {
  const button = element("button", { class: "row", title: item.survey_id }, element("span", {}, item.unit_id), ...after);
  button.onclick = () => inTurn(() => open(item));
  return button;
}

function showQueue() {
  const done = queue.units.filter((item) => item.outcome).length;
  byId("queue-name").textContent = `${queue.name}: ${done} of ${queue.units.length}`;
  Object.assign(byId("progress"), { max: queue.units.length || 1, value: done });
  // A sample of a whole network may have thousands.
  const first = Math.max(queue.units.findIndex(isShown) - 20, 0);
  const rows = queue.units.slice(first, first + 100).map((item) => {
    const button = unitButton(item, element("small", { class: "note" }, item.outcome ?? item.why));
    if (isShown(item)) button.setAttribute("aria-current", "true");
    return element("li", {}, button);
  });
  byId("queue").replaceChildren(...rows);
  if (done < queue.units.length) byId("queue").querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
}

async function showRecord() {
  const [record] = await ask("record");
  if (!record) return;
  const verdict = record.verdict && badge(null, { pass: "good", fail: "very poor" }[record.verdict], { pass: "Pass", fail: "Fail" }[record.verdict]);
  byId("record").replaceChildren(
    element("p", {}, verdict, ` ${record.checked} of ${figure(record.population)} units checked (${figure(100 * record.share_checked, 1)} %), ${record.corrected} corrected.`),
    element("p", {}, `The machine's scores were ${figure(Math.abs(record.bias), 1)} points too ${record.bias < 0 ? "low" : "high"} on average, and ${figure(100 * record.share_within)} % were within ${record.audit_points} points.`),
  );
  byId("record").parentElement.scrollTop = 0;
}

async function open(item) {
  byId("found").replaceChildren();
  document.activeElement.blur();
  show(await ask(`unit?${placeIn(item)}`));
  const next = queue.units.find((other) => !other.outcome && !isShown(other));
  // The next unit's pictures are read while this one is looked at.
  if (next) ask(`unit?${placeIn(next)}`).then((soon) => soon.frames.forEach(({ n }) => (new Image().src = frameUrl(soon, n, false))), () => {});
}

async function pass() {
  queue = await ask("check", here());
  const at = queue.units.findIndex(isShown);
  const next = [...queue.units.slice(at + 1), ...queue.units].find((item) => !item.outcome);
  if (next) return open(next);
  showQueue();
  say("Every unit in the queue is checked.");
  await showRecord();
}

function step(by) {
  const item = queue.units[queue.units.findIndex(isShown) + by];
  return item && open(item);
}

async function correct(change) {
  const answer = await ask("correct", { ...here(), assembly: shown.assembly, change: { note: byId("note").value, ...change } });
  byId("note").value = "";
  show(answer);
}

function choose(finding, bringIntoView = false) {
  chosen?.mark.classList.remove("chosen");
  (chosen = finding)?.mark.classList.add("chosen");
  byId("selected").replaceChildren(chosen ? described(chosen) : element("span", { class: "note" }, "Click a crack or area, or press J."));
  if (!bringIntoView || !chosen) return;
  const [left, top, right, bottom] = chosen.box;
  if (left < eye.x - viewLength() / 2 || right > eye.x + viewLength() / 2) look({ x: Math.min((left + right) / 2, left + 0.45 * viewLength()) });
  look({ y: (top + bottom) / 2 });
}

// With nothing chosen, go on from the road in view.
function chooseNext(by) {
  const inView = findings.findIndex((found) => found.box[2] > eye.x - viewLength() / 2);
  choose(findings[chosen ? findings.indexOf(chosen) + by : inView] ?? chosen, true);
}

async function changeChosen(change) {
  if (!chosen) return say("Choose a crack or area first: click it, or press J.");
  const place = findings.indexOf(chosen);
  await correct({ crack_id: chosen.crack_id ?? "", region_id: chosen.region_id ?? "", ...change });
  if (change.action === "remove") choose(findings[place]?.box[0] < eye.x + viewLength() / 2 ? findings[place] : undefined);
}

function undo() {
  const last = shown.corrections.findLast((made) => made.author === byId("author").value.trim());
  return last ? correct({ action: "undo", correction_id: last.correction_id }) : say("You have no correction here to undo.");
}

function useTool(key) {
  tool = tool === key ? undefined : key;
  view.classList.toggle("drawing", Boolean(tool));
  for (const each of Object.keys(DRAWN)) byId(`key-${each}`).setAttribute("aria-pressed", each === tool);
}

// What is drawn is medium, and is chosen, so that one more key grades it.
async function finishDrawing(key, points) {
  const known = new Set(findings.map((found) => found.crack_id ?? `r${found.region_id}`));
  await correct(key === "e" ? { action: "exclude", points } : { action: "add", distress: DRAWN[key][0], severity: "M", points });
  const fresh = findings.filter((found) => !known.has(found.crack_id ?? `r${found.region_id}`) && Boolean(found.crack_id) === (key === "c"));
  choose(fresh.sort((a, b) => (a.crack_id ?? a.region_id) - (b.crack_id ?? b.region_id))[0]); // not a piece that it cut off another
}

// A drag that is nearly straight makes a box. Any other outline is taken as it is drawn.
function outlineOf(key, points) {
  const [[x0, y0], [x1, y1]] = [points[0], points.at(-1)];
  const travelled = points.slice(1).reduce((sum, [x, y], n) => sum + Math.hypot(x - points[n][0], y - points[n][1]), 0);
  if (key === "e") return [[x0, -shown.lane / 2], [x1, -shown.lane / 2], [x1, shown.lane / 2], [x0, shown.lane / 2]];
  return key !== "c" && travelled < 1.25 * Math.hypot(x1 - x0, y1 - y0) ? [[x0, y0], [x1, y0], [x1, y1], [x0, y1]] : points;
}

view.onpointerdown = (down) => {
  if (!shown || down.button) return;
  const [key, points, from] = [tool, [pointAt(down)], { ...eye }];
  view.setPointerCapture(down.pointerId);
  view.onpointermove = (event) => {
    if (!key) return look({ x: from.x - (event.clientX - down.clientX) / eye.perM, y: from.y - (event.clientY - down.clientY) / eye.perM });
    const [x, y] = pointAt(event);
    if (Math.hypot(x - points.at(-1)[0], y - points.at(-1)[1]) * eye.perM > 4) points.push([x, y]);
    byId("sketch").setAttribute("d", `M${outlineOf(key, points).join(" ")}${key === "c" ? "" : "Z"}`);
  };
  view.onpointerup = view.onpointercancel = (up) => {
    view.onpointermove = view.onpointerup = view.onpointercancel = null;
    byId("sketch").removeAttribute("d");
    const clicked = Math.hypot(up.clientX - down.clientX, up.clientY - down.clientY) < 4 && points.length < 3;
    if (clicked) return choose(findings.find((found) => found.mark === down.target.parentNode));
    if (!key || up.type === "pointercancel") return;
    useTool(key);
    inTurn(() => finishDrawing(key, outlineOf(key, points)));
  };
};

const regrade = (severity) => () => changeChosen({ action: "regrade", severity });
const onward = (by) => () => look({ x: eye.x + by * viewLength() });
// Each group of the tool bar: a key as it is named, its label if it has a button, and what it does.
const KEYS = [
  [["Space", "Onward", onward(0.92)], ["J", "Next", () => chooseNext(1)], ["K", "Previous", () => chooseNext(-1)]],
  [["X", "Remove", () => changeChosen({ action: "remove" })], ["1", "Low", regrade("L")], ["2", "Medium", regrade("M")], ["3", "High", regrade("H")], ["4", "Sealed", regrade("sealed")], ["U", "Undo", undo]],
  Object.entries(DRAWN).map(([key, [, label]]) => [key.toUpperCase(), label, () => useTool(key)]),
  [["Z", "Zoom", () => look({ perM: eye.perM > 1.05 * fitPerM() ? fitPerM() : fullPerM(), ...(chosen && { x: (chosen.box[0] + chosen.box[2]) / 2, y: (chosen.box[1] + chosen.box[3]) / 2 }) })], ["O", "Overlay", () => byId("road").classList.toggle("bare")], ["N", "Skip", () => step(1)]],
  [
    ["Enter", "", pass], ["Shift+N", "", () => step(-1)], ["Shift+Space", "", onward(-0.92)], ["Delete", "", () => changeChosen({ action: "remove" })],
    ["ArrowRight", "", onward(0.25)], ["ArrowLeft", "", onward(-0.25)], ["ArrowUp", "", () => look({ y: eye.y - 80 / eye.perM })], ["ArrowDown", "", () => look({ y: eye.y + 80 / eye.perM })],
    ["+", "", () => zoom(1.5)], ["=", "", () => zoom(1.5)], ["-", "", () => zoom(1 / 1.5)], ["Escape", "", () => (useTool(tool), choose())],
  ],
];
const ACTIONS = new Map(KEYS.flat().map(([key, , action]) => [key.toLowerCase(), action]));

byId("tools").append(
  ...KEYS.slice(0, -1).map((group) =>
    element("span", {}, group.map(([key, label, action]) => {
      const button = element("button", { id: `key-${key.toLowerCase()}` }, label, element("kbd", {}, key));
      button.onclick = () => shown && inTurn(action);
      return button;
    })),
  ),
);
byId("pass").onclick = () => shown && inTurn(pass);
// A button that was clicked must not keep the focus, or Space and Enter would press it again.
addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());

addEventListener("keydown", (event) => {
  const [key, target] = [event.key === " " ? "space" : event.key.toLowerCase(), event.target];
  if (target.matches("input")) {
    if (target.id === "find" && key === "enter") inTurn(() => byId("found").querySelector("button")?.click());
    if (key === "escape" || key === "enter") target.blur();
    return;
  }
  if (event.ctrlKey || event.metaKey || event.altKey || (target.matches("button") && ["space", "enter"].includes(key))) return;
  const input = { "/": "find", "'": "note" }[key];
  const action = (event.shiftKey && ACTIONS.get(`shift+${key}`)) || ACTIONS.get(key);
  if (input || action) event.preventDefault();
  if (input) byId(input).focus();
  // A key that is held down must not pass or remove one thing after another.
  else if (action && shown && !(event.repeat && ["enter", "x", "delete", "u"].includes(key))) inTurn(action);
});

byId("find").oninput = ({ target }) => {
  const text = target.value;
  inTurn(async () => {
    if (text !== target.value) return;
    const units = text.trim() ? await ask(`find?${new URLSearchParams({ text })}`) : [];
    const row = (item) => element("li", {}, unitButton(item, element("small", { class: "note" }, `${item.survey_id} · ${figure(item.pci, 1)}`)));
    byId("found").replaceChildren(...units.map(row));
  });
};

inTurn(async () => {
  queue = await ask("queue");
  showQueue();
  const linked = new URLSearchParams(location.hash.slice(1));
  const waiting = queue.units.find((item) => !item.outcome);
  const first = linked.has("unit") ? { survey_id: linked.get("survey"), unit_id: linked.get("unit") } : (waiting ?? queue.units[0]);
  if (first) await open(first);
  else say("The queue is empty. Find a unit by its route or survey.");
  if (!waiting) await showRecord();
  document.body.dataset.ready = "";
});

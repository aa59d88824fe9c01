const SEVERITIES = { L: "Low", M: "Medium", H: "High", S: "Sealed" };
const SOURCES = { observed: " (observed)", both: " (partly observed)" };
const IN_FEET = ", × 0.3048 for lengths and × 0.0929 for counts: the curves are in feet";
const note = (...text) => element("p", { class: "note" }, ...text);
const severityKey = (code) => element("span", {}, element("i", { class: `dot ${code}` }), SEVERITIES[code]);

// The first two columns are words, and the rest figures.
function table(headings, rows, isDecisive = () => false) {
  const cells = (tag, row) => row.map((cell, index) => element(tag, index < 2 ? {} : { class: "n" }, cell));
  const body = rows.map((row, index) => element("tr", isDecisive(index) ? { class: "decisive" } : {}, cells("td", row)));
  return element("table", {}, element("tr", {}, cells("th", headings)), body);
}

function quantityOf({ quantity, unit }) {
  if (unit in MEASURES) return measured(quantity, unit, 2);
  return `${figure(quantity, quantity % 1 ? 2 : 0)} ${unit === "slabs" ? "slab" : "hole"}${quantity === 1 ? "" : "s"}`;
}

function deductsOf(unit) {
  const rows = (unit.deducts ?? []).map((row) => [
    DISTRESSES[row.distress] + (SOURCES[row.source] ?? ""),
    severityKey(row.severity),
    quantityOf(row),
    figure(row.density, 2),
    figure(row.deduct, 1),
  ]);
  const found = rows.length
    ? [
        table(["Distress", "Severity", "Quantity", "Density %", "Deduct"], rows),
        note(
          unit.slabs
            ? `Density is 100 × the slabs affected ÷ ${unit.slabs} slabs.`
            : `Density is 100 × quantity ÷ ${measured(unit.area, "m2", 1)}${MEASURES.m[1] === 1 ? IN_FEET : ""}.`,
        ),
      ]
    : unit.surface === "concrete" && !unit.slabs && unit.coverage
      ? note("No slab was rated.", unit.spacing ? ` Cracks cross the road every ${measured(unit.spacing, "m", 2)}.` : "")
      : note(unit.coverage ? "No distress was found in what was seen." : "None of it was seen.");
  return element("div", {}, element("h3", {}, "Distresses and deducts"), found);
}

function correctionOf(unit) {
  const heading = element("h3", {}, "Corrected deduct value");
  if (unit.pci === null) return element("div", {}, heading, note(`No score: ${unit.reason ?? "too little was seen"}.`));
  const steps = unit.steps ?? [];
  const rows = steps.map((step) => [
    step.q,
    step.deducts.map((deduct) => figure(deduct, 1)).join(" + ") || "0",
    figure(step.total, 1),
    figure(step.cdv, 1),
  ]);
  const cdv = Math.max(...steps.map((step) => step.cdv));
  const sum = `PCI = 100 − ${figure(100 - unit.pci, 1)} = ${figure(unit.pci, 1)}`;
  return element(
    "div",
    {},
    heading,
    table(["q", "Deducts", "Total", "CDV"], rows, (index) => steps[index].cdv === cdv),
    note(`Up to m = ${figure(unit.m, 2)} deducts count, and the largest CDV decides.`),
    element("b", {}, sum),
    note(`From the cracks in the pictures alone, it would be ${figure(unit.crackPci, 1)}.`),
    /corrected|excluded/.test(unit.flags) ? note(`Before a reviewer corrected it, it was ${figure(unit.machinePci, 1)}.`) : null,
  );
}

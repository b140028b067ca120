// What is selected, and how each part of the page shows it.

const PALETTE = ["#4c8ddb", "#f0973b", "#55b272", "#e0655f", "#9d7bd0", "#46b8bd", "#e2bf3f"];
const MOST_CHAINS = 4;
const MOST_UNREAD_LINES = 1e6;

const byId = id => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const number = value => value.toLocaleString("en");
const percent = (part, whole) => `${Math.round(100 * part / (whole || 1))}%`;

function indicesOf(items, test) {
  const indices = [];
  items.forEach((item, index) => { if (test(item)) indices.push(index); });
  return indices;
}

const lineKey = (file, line) => line * data.files.length + file;
const lineName = link => `${data.files[link.file].name}:${link.line}`;
const places = data.places.map(([irFile, irLine, own, ...numbers]) => {
  const chain = [];
  for (let at = 0; at < numbers.length; at += 3) {
    const file = numbers[at], line = numbers[at + 1];
    chain.push({ file, line, column: numbers[at + 2], key: lineKey(file, line) });
  }
  return { irFile, irLine, chain, own: chain[own] };
});

// `selection` is a line, and perhaps one place on it and one instruction from that place.
const state = { selection: {}, passLoad: 0 };
const isNear = place => place !== undefined && place.chain.some(link => link.key === state.selection.line?.key);
const emphasis = (place, isExact) => isExact ? "exact" : isNear(place) ? "near" : "";
const isSelected = place => place !== undefined && place === state.selection.place;

const source = new Listing("source", index => selectLine(state.sourceFile, index + 1));
const ir = new Listing("ir", index => state.irPlaces[index] && selectPlace(state.irPlaces[index]));
const assembly = new Listing(
  "assembly",
  (row, event) => selectRow(event.target.classList.contains("number") ? state.fn.targets[row] ?? row : row),
  () => chart.draw(),
);
const chart = new Chart(showReadout, selectRow);

function gutter(text, className = "") { return element("span", `gutter ${className}`, text); }

function heat(text, part, most) {
  const cell = gutter(text, "heat");
  cell.style.setProperty("--share", percent(part, most));
  return cell;
}

// Sums by line. An inlined instruction counts for its own line and for each call.
function sumLines(fn) {
  const lines = new Map();
  state.rowPlaces.forEach((place, row) => {
    for (const key of new Set(place.chain.map(link => link.key))) {
      if (!lines.has(key)) lines.set(key, { instructions: 0, cost: [0, 0, 0, 0, 0, 0] });
      const sums = lines.get(key);
      sums.instructions++;
      fn.costs?.[row]?.forEach((amount, at) => sums.cost[at] += amount);
    }
  });
  return lines;
}

// The lines that hold most registers get the first colours, so that those differ.
function colourOf(place) {
  if (!place) return undefined;
  const { colours } = state, count = colours.size;
  if (!colours.has(place.own.key)) colours.set(place.own.key, PALETTE[count] ?? `oklch(${count % 2 ? 0.78 : 0.56} 0.11 ${count * 137.5})`);
  return colours.get(place.own.key);
}

function showFunction(index) {
  const fn = data.functions[index], start = places[fn.place];
  Object.assign(state, { fn, index, selection: {}, colours: new Map(), rowPlaces: fn.places.map(place => places[place]) });
  state.lines = sumLines(fn);
  state.cycles = (fn.costs ?? []).reduce((sum, cost) => sum + (cost?.[1] ?? 0), 0);
  for (const peak of fn.peaks) for (const [place] of peak.holders.slice(0, peak.bands.length - 1)) colourOf(places[place]);
  state.rowPlaces.forEach(colourOf);
  for (const part of document.querySelectorAll("[data-function]")) part.hidden = Number(part.dataset.function) !== index;
  document.querySelector("main").classList.toggle("without-source", start.own.file === start.irFile);

  const files = new Set([start, ...state.rowPlaces].flatMap(place => place.chain.map(link => link.file)));
  byId("source-file").replaceChildren(...[...files].map(file => new Option(data.files[file].name, file)));
  byId("source-hint").textContent = fn.costs ? "share of the cycles" : "instructions from each line";
  const passes = fn.passes.map(([name, packed], at) => new Option(`after ${name}${packed ? "" : " (no change)"}`, at));
  byId("pass").replaceChildren(new Option("as given", -1), ...passes);
  byId("files").replaceChildren(...fn.peaks.map((peak, at) => {
    const button = element("button", "", peak.file);
    button.addEventListener("click", () => showPeak(at));
    return button;
  }));

  showSource(start.own.file);
  source.box.scrollTop = (start.own.line - 2) * ROW_HEIGHT;
  showGivenIr(start.irFile);
  showBlocks();
  showPeak(0);
  showAssembly();
  const peakRow = state.totals.indexOf(state.totals.reduce((a, b) => Math.max(a, b), 0));
  selectRow(Math.max(peakRow, 0));
}

function showSource(file) {
  const { lines, name } = data.files[file], weight = sums => state.fn.costs ? sums.cost[1] : sums.instructions;
  const most = [...state.lines.values()].reduce((best, sums) => Math.max(best, weight(sums)), 1);
  const lastKnown = () => [...state.lines.keys()].reduce((end, key) => key % data.files.length === file ? Math.max(end, key) : end, 0);
  byId("source-file").value = state.sourceFile = file;
  source.show(lines.length || Math.min(Math.floor(lastKnown() / data.files.length), MOST_UNREAD_LINES), index => {
    const key = lineKey(file, index + 1), sums = state.lines.get(key), { line } = state.selection;
    const label = sums && (state.fn.costs ? percent(sums.cost[1], state.cycles) : sums.instructions);
    const text = lines[index] ?? (sums ? `// ${name} cannot be read` : "");
    const link = state.selection.place?.chain.find(each => each.key === key);
    return element(
      "div", `row ${key === line?.key ? "exact" : link ? "near" : sums ? "" : "idle"}`,
      sums ? heat(label, weight(sums), most) : gutter("", "wide"), gutter(index + 1, "narrow"),
      colouredText(text, SYNTAX.source, state.colours.get(key), link?.column),
    );
  });
}

function showIr(lines, linePlaces, isChanged) {
  state.irPlaces = linePlaces;
  ir.show(lines.length, index => {
    const place = linePlaces[index], className = emphasis(place, isSelected(place)) || (isChanged(index) ? "changed" : "");
    return element("div", `row ${className}`, gutter(index + 1), colouredText(lines[index], SYNTAX.ir, colourOf(place)));
  });
  revealIr();
}

// A line of a function that was inlined several times stands for the selected copy, or else for the first.
function showGivenIr(file) {
  const linePlaces = new Array(data.files[file].lines.length), selected = state.selection.place;
  for (const candidates of [[selected], state.rowPlaces, places]) {
    for (const place of candidates) if (place?.irFile === file) linePlaces[place.irLine - 1] ??= place;
  }
  state.irFile = file;
  showIr(data.files[file].lines, linePlaces, () => false);
}

async function unpackPass(at) {
  const [, packed] = state.fn.passes.slice(0, at + 1).findLast(([, each]) => each);
  const bytes = Uint8Array.from(atob(packed), letter => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

// Values are numbered afresh after each pass, so a line counts as changed only if it differs in more than that.
async function showPass(at) {
  const load = ++state.passLoad, fn = state.fn;
  byId("pass").value = at;
  if (at < 0) return showGivenIr(state.irFile);
  const [[lines, numbers], [before]] = await Promise.all([unpackPass(at), unpackPass(Math.max(at - 1, 0))]);
  if (load !== state.passLoad || fn !== state.fn) return;
  const gist = line => line.replace(/([%$][sva]?|block)\d+/g, "$1"), old = new Set(before.map(gist));
  showIr(lines, numbers.map(place => places[place]), index => !old.has(gist(lines[index])));
}

function stepPass(step) {
  const changing = [-1, ...indicesOf(state.fn.passes, ([, packed]) => packed)], now = Number(byId("pass").value);
  showPass((step > 0 ? changing.find(at => at > now) : changing.findLast(at => at < now)) ?? now);
}

function revealIr() {
  const exact = indicesOf(state.irPlaces, isSelected);
  ir.reveal(exact.length ? exact : indicesOf(state.irPlaces, isNear));
}

function showAssembly() {
  const { fn } = state, spills = new Set(fn.spills);
  const most = (fn.costs ?? []).reduce((best, cost) => Math.max(best, cost?.[1] ?? 0), 1);
  assembly.show(fn.text.length, row => {
    const place = state.rowPlaces[row], cycles = fn.costs?.[row]?.[1];
    const classes = [emphasis(place, isSelected(place)), spills.has(row) ? "spill" : ""];
    if (row && fn.blockOf[row] !== fn.blockOf[row - 1]) classes.push("starts-block");
    return element(
      "div", `row ${classes.join(" ")}`,
      gutter(fn.addresses[row].toString(16), "wide"), gutter(state.totals[row] ?? "", "narrow"),
      ...(fn.costs ? [heat(cycles ? `${(100 * cycles / state.cycles).toFixed(1)}%` : "", cycles ?? 0, most)] : []),
      colouredText(fn.text[row], SYNTAX.assembly, colourOf(place)),
    );
  });
}

function showBlocks() {
  const { fn } = state, spans = fn.blocks.map(() => ({ count: 0 }));
  fn.blockOf.forEach((block, row) => {
    spans[block].first ??= row;
    spans[block].end = row + 1;
    spans[block].count++;
  });
  const blocks = fn.blocks.map(([place, successors, isDivergent], at) => ({
    successors, isDivergent,
    label: `line ${places[place].own.line} (${spans[at].count})`,
    title: `${spans[at].count} instructions, ending at ${lineName(places[place].own)}`,
  }));
  state.boxes = drawGraph(blocks, at => spans[at].count ? selectRow(spans[at].first) : selectPlace(places[fn.blocks[at][0]]));
  state.loops = fn.blocks.flatMap(([place, successors, isDivergent, depth], latch) => (
    successors.filter(header => header <= latch).map(header => {
      const inside = spans.slice(header, latch + 1).filter(span => span.count);
      const label = `${isDivergent ? "divergent loop" : "loop"} at ${lineName(places[place].own)}`;
      return { first: inside[0]?.first, end: inside.at(-1)?.end, depth, label };
    })
  ));
}

function showPeak(at) {
  const { fn } = state, peak = fn.peaks[at];
  [...byId("files").children].forEach((button, index) => button.classList.toggle("on", index === at));
  byId("chart").hidden = !peak;
  state.totals = peak ? fn.text.map((_, row) => peak.bands.reduce((sum, band) => sum + band[row], 0)) : [];
  if (!peak) return;
  const colours = peak.holders.slice(0, peak.bands.length - 1).map(([place]) => colourOf(places[place]));
  for (const table of document.querySelectorAll(`.peak[data-function="${state.index}"]`)) {
    table.hidden = table.dataset.file !== peak.file;
    if (!table.hidden) table.querySelectorAll(".chip").forEach((chip, band) => chip.style.background = colours[band] ?? OTHER_LINES);
  }
  byId("assembly-hint").textContent = `address, live ${peak.file}s${fn.costs ? ", share of the cycles" : ""}`;
  state.peak = peak;
  const selected = indicesOf(state.rowPlaces, isNear);
  chart.show({ peak, totals: state.totals, colours, selected, listing: assembly, loops: state.loops, spills: fn.spills, nextWaves: fn.nextWaves });
  if (assembly.count === fn.text.length) assembly.draw();
}

function showReadout(row) {
  const where = lineName(state.rowPlaces[row].own);
  byId("readout").textContent = state.peak ? `${state.totals[row]} live at ${where}: ${state.fn.text[row].trim().split(" ")[0]}` : "";
}

function selectLine(file, line) { select({ line: { file, line, key: lineKey(file, line) } }); }
function selectPlace(place, row) { select({ line: place.own, place, row }); }

function selectRow(row) {
  selectPlace(state.rowPlaces[row], row);
  showReadout(row);
}

function select(selection) {
  const { line, place, row } = state.selection = selection;
  const near = state.near = indicesOf(state.rowPlaces, isNear), exact = near.filter(each => isSelected(state.rowPlaces[each]));
  if (line.file !== state.sourceFile) showSource(line.file);
  source.reveal([line.line - 1]);
  if (place && byId("pass").value < 0 && state.irPlaces[place.irLine - 1] !== place) showGivenIr(place.irFile);
  revealIr();
  assembly.reveal(row !== undefined ? [row] : exact.length ? exact : near);
  const blocks = new Set((row === undefined ? near : [row]).map(each => state.fn.blockOf[each]));
  state.boxes.forEach((box, at) => box.classList.toggle("near", blocks.has(at)));
  state.boxes.find((_, at) => blocks.has(at))?.scrollIntoView({ block: "nearest", inline: "center" });
  if (state.fn.peaks.length) chart.show({ ...chart.view, selected: near });
  showDetails();
}

// To the next or the previous run of instructions from the selected line.
function stepInstruction(step) {
  const now = state.selection.row ?? assembly.first;
  const starts = state.near.filter((row, at) => state.near[at - 1] !== row - 1);
  const row = step > 0 ? starts.find(each => each > now) ?? starts[0] : starts.findLast(each => each < now) ?? starts.at(-1);
  if (row !== undefined) select({ line: state.selection.line, place: state.rowPlaces[row], row });
}

function lineLink(link) {
  const made = element("a", "place", lineName(link));
  Object.assign(made, { href: "#", onclick: () => { selectLine(link.file, link.line); return false; } });
  return made;
}

function describeCost(sums) {
  const [executed, cycles, lanes, conflicts, segments, fewest] = sums.cost;
  if (!executed) return "Not executed. ";
  return `Executed ${number(executed)} times in ${number(cycles)} cycles, with ${percent(lanes, executed * data.waveSize)} of lanes active. `
    + (conflicts ? `LDS bank conflicts take ${number(conflicts)} cycles. ` : "")
    + (fewest ? `It touches ${number(segments)} segments of memory, ${segments > fewest ? `where ${number(fewest)} would do` : "the fewest it can"}. ` : "");
}

// Sentences mark names with backticks.
function withCode(text) { return text.split("`").map((part, at) => at % 2 ? element("code", "", part) : part); }

function chainList(reason) {
  const items = [];
  for (let at = reason; at !== null; at = state.fn.reasons[at][2]) items.push(state.fn.reasons[at]);
  const shown = items.length > 12 ? [...items.slice(0, 6), null, ...items.slice(-6)] : items;
  return element("ol", "chain", ...shown.map(item => (
    item ? element("li", "", lineLink(places[item[0]].own), " ", ...withCode(item[1])) : element("li", "", `and so on, through ${items.length - 12} lines`)
  )));
}

function showDetails() {
  const { fn, selection: { line, place } } = state, sums = state.lines.get(line.key);
  const held = fn.peaks.flatMap(peak => {
    const count = peak.holders.reduce((sum, [at, registers]) => sum + (isNear(places[at]) ? registers : 0), 0);
    return count ? [`${count} ${peak.file}${count === 1 ? "" : "s"}`] : [];
  });
  const size = `${sums ? number(sums.instructions) : "No"} instruction${sums?.instructions === 1 ? "" : "s"}. `;
  const parts = [element("p", "", size, sums && fn.costs ? describeCost(sums) : "", held.length ? `At the peak it holds ${held.join(" and ")}.` : "")];
  if (place?.chain.length > 1) {
    parts.push(element("p", "", ...place.chain.flatMap((link, at) => [at ? ", inlined at " : "From ", lineLink(link)])));
  }
  const reasons = indicesOf(fn.reasons, ([at]) => isNear(places[at])), inner = new Set(reasons.map(at => fn.reasons[at][2]));
  const chains = reasons.filter(at => !inner.has(at)).slice(0, MOST_CHAINS);
  if (chains.length) parts.push(element("h3", "", "Why its values are on the vector unit"), ...chains.map(chainList));
  byId("details-title").textContent = lineName(line);
  byId("details").replaceChildren(...parts);
}

document.addEventListener("click", event => {
  const target = event.target.closest("[data-place]");
  if (!target) return;
  if (target.tagName === "A" && !target.closest("summary")) event.preventDefault();
  selectPlace(places[target.dataset.place]);
});
document.addEventListener("keydown", event => {
  const step = { n: 1, p: -1 }[event.key];
  if (step && !event.ctrlKey && !event.metaKey && event.target.tagName !== "SELECT") stepInstruction(step);
});
byId("function").addEventListener("change", event => showFunction(event.target.selectedIndex));
byId("source-file").addEventListener("change", event => {
  const file = Number(event.target.value), link = state.rowPlaces.flatMap(place => place.chain).find(each => each.file === file);
  link ? selectLine(file, link.line) : showSource(file);
});
byId("pass").addEventListener("change", event => showPass(Number(event.target.value)));
byId("earlier").addEventListener("click", () => stepPass(-1));
byId("later").addEventListener("click", () => stepPass(1));
if (data.functions.length) showFunction(byId("function").selectedIndex);

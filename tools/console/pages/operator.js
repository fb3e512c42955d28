import { COLOURS, ask, byId, fill, follow, line, make, paper, tell, write } from "./common.js";
import { drawArm, drawDevices, orbit } from "./scene.js";

const WINDOW = 10; // s
const ORDERS = { enrol: "Next participant", pause: "Pause", resume: "Go on", recover: "Recover", redo: "Redo", skip: "Skip", drop: "Drop out" };
const QUESTIONS = { redo: "Why is it redone?", skip: "Why is it skipped?", drop: "Why does this participant leave?" };
const PATHS = { planned: [COLOURS.grey, [6, 6]], wanted: [COLOURS.green, [2, 6]], replanned: [COLOURS.blue], first: [COLOURS.blue], second: [COLOURS.pink], goal: [COLOURS.green] };
const SERIES = [COLOURS.blue, COLOURS.orange, COLOURS.green, COLOURS.pink];

let samples = [];
let since = 0;
let turn = 0.6;
let refusal = "";

async function order(to, value) {
  refusal = "";
  await ask("operator/order", { to, value }).catch((error) => { refusal = error.message; });
}

function inquire(question, then) {
  const [dialog, reason] = [byId("ask"), byId("reason")];
  tell(byId("question"), question);
  Object.assign(dialog, { returnValue: "", onclose: () => dialog.returnValue && then(reason.value) });
  reason.value = "";
  dialog.show(); // not modal, so that Stop stays in reach
}

function orderButton(name) {
  const onclick = async () => {
    if (!QUESTIONS[name]) return order(name);
    // Or the study would be at another step by the time that the reason is typed.
    if (byId("status").dataset.status === "running") await order("pause");
    inquire(QUESTIONS[name], (reason) => order(name, reason));
  };
  return make("button", { onclick, className: ["enrol", "resume", "recover"].includes(name) ? "primary" : "" }, ORDERS[name]);
}

const number = (value) => (typeof value === "number" ? String(Number(value.toPrecision(3))) : String(value));
const facts = (pairs) => make("dl", {}, pairs.flatMap(([name, value]) => [make("dt", {}, name), make("dd", {}, number(value))]));

function plot(canvas, series, least, symmetric) {
  const [pen, width, height] = paper(canvas);
  if (!samples.length) return;
  const rows = samples.map(series);
  const top = Math.max(least, ...rows.map((row) => Math.max(...row.map(Math.abs))));
  const bottom = symmetric ? -top : 0;
  const y = (value) => 8 + ((height - 26) * (top - value)) / (top - bottom);
  const x = (t) => width - ((width - 40) * (samples.at(-1).t - t)) / WINDOW;
  for (const level of [bottom, (top + bottom) / 2, top]) {
    line(pen, [[40, y(level)], [width, y(level)]], COLOURS.faint, 1);
    write(pen, number(Number(level.toPrecision(2))), [34, y(level) + 4], COLOURS.grey, "right");
  }
  write(pen, `${WINDOW} s ago`, [40, height - 2]);
  write(pen, "now", [width, height - 2], COLOURS.grey, "right");
  rows.at(-1).forEach((_, which) => line(pen, rows.map((row, at) => [x(samples[at].t), y(row[which] ?? 0)]), SERIES[which % SERIES.length], 1.5));
}

function drawPlots(rig) {
  const assisted = "assist" in (samples.at(-1)?.assistance ?? {});
  const ticks = samples.map((each) => each.tick_us).sort((a, b) => a - b);
  tell(byId("signal-title"), assisted ? "Assisting torque, N m" : "Signals");
  tell(byId("timing"), rig && ticks.length ? `${rig.rate} Hz, sampled: tick ${number(ticks[ticks.length >> 1])} µs; lateness in orange` : "");
  plot(byId("force"), (each) => [Math.hypot(...each.force)], 20);
  plot(byId("signals"), (each) => (assisted ? [each.assistance.assist] : each.signal), 1, !assisted);
  plot(byId("loop"), (each) => [each.tick_us, Math.max(each.late_us, 0)], 20);
}

function drawRig({ rig, paths = {} }) {
  const known = Object.keys(paths).map((name) => [name, name === "goal" ? [paths.goal] : paths[name], ...PATHS[name]]);
  const all = [...known, ["reference, as bent", samples.map((each) => each.hand_ref), COLOURS.orange]];
  drawArm(byId("arm"), rig, orbit(turn, rig?.outline.length), all.map((path) => path.slice(1)));
  fill(byId("legend"), rig ? all.map(([name, , colour]) => [name, colour]) : [], (names) => names.map(([name, colour]) => {
    const entry = make("span", {}, name);
    entry.style.borderColor = colour;
    return entry;
  }));
  tell(byId("mode"), rig && `${rig.driver} ${rig.model ?? "tracker"}: ${rig.mode}`);
  drawDevices(byId("devices"), rig);
  const { connected = {}, faults = {}, pressures = {}, notices = [] } = rig?.devices ?? {};
  const health = [
    ...Object.entries(connected).map(([name, up]) => [name, up ? "connected" : "LOST"]),
    ...Object.entries(pressures).map(([name, pascals]) => [name, faults[name] ?? `${(pascals / 1000).toFixed(1)} kPa measured`]),
    ...notices.slice(-2).map(([, text]) => ["notice", text]),
  ];
  fill(byId("health"), [health, Boolean(rig)], () => (health.length ? facts(health) : make("p", { className: "quiet" }, rig ? "No board or speaker is wired." : "")));
}

function describeVisit([participant, step, progress, screen, marks]) {
  if (!step) return make("p", { className: "quiet" }, "Nobody is taking part.");
  const trial = step.kind === "trial" ? `${step.practice ? "practice" : "trial"} ${step.trial}` : step.kind;
  return [
    facts([["pseudonym", participant], ["now", step.block ? `block ${step.block}, ${trial}` : trial], ...Object.entries(step.condition), ["their screen", screen]]),
    make("progress", { value: progress[0], max: progress[1] }),
    make("nav", {}, Object.entries(marks).map(([name, on]) => make("button", { ariaPressed: on, onclick: () => order("mark", name) }, name))),
  ];
}

function describeStudy([people, planned, balancedAfter, changes, erasable]) {
  if (!people) return make("p", { className: "quiet" }, "Nothing is stored.");
  const erase = (name) => inquire(`Type ${name} to delete all their answers and recordings for good.`, (typed) => typed === name && order("erase", name));
  return [
    make("p", {}, `${people.filter((each) => each.status === "complete").length} of ${planned} complete. Groups and orders balance every ${balancedAfter}.`),
    make("table", {}, people.toReversed().map(({ name, slot, status }) => make("tr", {},
      [name, `slot ${slot}`, status, erasable && make("button", { className: "small", onclick: () => erase(name) }, "Erase")].map((cell) => make("td", {}, cell))))),
    changes && make("details", { open: true }, make("summary", {}, "The study has changed since it was frozen"), make("pre", {}, changes)),
  ];
}

function draw(frame) {
  if (frame.next < since || frame.samples[0]?.t < samples.at(-1)?.t || !frame.rig) samples = [];
  since = frame.next;
  samples = [...samples, ...frame.samples].filter((each, _, all) => each.t > all.at(-1).t - WINDOW);
  tell(byId("title"), frame.title);
  tell(byId("status"), frame.status);
  byId("status").dataset.status = byId("notice").dataset.status = frame.status;
  tell(byId("notice"), frame.notice || (frame.rig?.mode === "wait" ? frame.rig.explanation : ""));
  tell(byId("trouble"), refusal);
  const orders = (frame.orders ?? []).filter((name) => name in ORDERS && !(frame.tour && ["drop", "enrol"].includes(name)));
  fill(byId("orders"), orders, (names) => names.map(orderButton));
  byId("link").href = frame.link;
  if (frame.tour) {
    byId("tour").hidden = false;
    fill(byId("tour"), [frame.tour, frame.trying], ([names, trying]) => ["Take over as the participant:",
      ...names.map((name) => make("button", { ariaPressed: name === trying, onclick: () => order("try", name) }, name))]);
    if (frame.trying && byId("theirs").hidden) Object.assign(byId("theirs"), { hidden: false, src: frame.link });
  }
  byId("visit").hidden = Boolean(frame.trying);
  fill(byId("visit"), [frame.participant, frame.step, frame.progress, frame.screen, frame.marks],
    frame.tour ? () => make("p", { className: "quiet" }, "A simulated person is at work. Choose a method above to take their place.") : describeVisit);
  fill(byId("beliefs"), Object.entries(frame.beliefs), facts);
  fill(byId("roster"), [frame.tour ? null : frame.people, frame.planned, frame.balanced_after, frame.changes, frame.orders?.includes("erase")], describeStudy);
  drawRig(frame);
  drawPlots(frame.rig);
}

const stopOnEscape = (event) => event.key === "Escape" && order("stop");
byId("stop").onpointerdown = byId("stop").onclick = () => order("stop");
addEventListener("keydown", stopOnEscape, true);
byId("theirs").onload = () => byId("theirs").contentWindow.addEventListener("keydown", stopOnEscape, true);
byId("arm").onpointermove = (event) => { turn -= event.buttons ? event.movementX / 150 : 0; };
follow(() => `operator/frame?since=${since}`, draw, (error) => {
  tell(byId("status"), "no connection");
  byId("status").dataset.status = "stopped";
  tell(byId("trouble"), error.refused ? error.message : "The runner does not answer, so this page cannot stop the arm. Use the hardware stop if it moves.");
});

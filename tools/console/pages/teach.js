// Feedback on two movements, with a preview of what it would change.

import { COLOURS, line, make, paper, write } from "./common.js";
import { button, choice } from "./controls.js";

const BOTH = ["first", "second"];
const SPEEDS = [0.25, 0.5, 0.75, 0.9, 1, 1.1, 1.25, 1.5, 2];

// The hand's path from above and from the front, with two standard deviations around it.
function drawPreview(canvas, preview, words) {
  const [pen, width, height] = paper(canvas);
  const points = Object.values(preview).flatMap(([mean]) => mean);
  const range = (axis) => [Math.min(...points.map((point) => point[axis])) - 0.07, Math.max(...points.map((point) => point[axis])) + 0.07];
  const [ranges, middle] = [[0, 1, 2].map(range), (axis) => (ranges[axis][0] + ranges[axis][1]) / 2];
  const scale = Math.min((width / 2 - 20) / (ranges[1][1] - ranges[1][0]), ...[0, 2].map((axis) => (height - 24) / (ranges[axis][1] - ranges[axis][0])));
  [[0, 1], [2, -1]].forEach(([axis, sign], half) => {
    const at = (point, shift = 0) => [width * (0.25 + half / 2) + scale * (point[1] - middle(1)), height / 2 - 8 + sign * scale * (point[axis] + shift - middle(axis))];
    for (const [[mean, spread], colour] of [[preview.before, COLOURS.grey], [preview.after, COLOURS.orange]]) {
      const edge = (side) => mean.map((point, index) => at(point, 2 * side * spread[index][axis]));
      line(pen, [...edge(1), ...edge(-1).reverse()], "transparent");
      Object.assign(pen, { fillStyle: `${colour}38` }).fill();
      line(pen, mean.map((point) => at(point)), colour, 3);
    }
    write(pen, words[half ? "front" : "overview"], [width * (0.25 + half / 2), height - 4], COLOURS.ink, "center");
  });
}

export function teach({ screen, words, send, draft }) {
  const marks = draft.values;
  const toggles = [];
  const has = (name, which) => [which, "both"].includes(marks[name]);
  const set = (name, which, on) => {
    const [first, second] = BOTH.map((each) => (each === which ? on : has(name, each) && name !== "save"));
    marks[name] = first && second ? "both" : first ? "first" : second ? "second" : "neither";
  };
  const changed = () => {
    toggles.forEach(([element, isOn]) => { element.ariaPressed = isOn(); });
    draft.keep();
    if (screen.all) send({ action: "preview", marks });
  };
  const toggle = (name, isOn, flip) => {
    const element = make("button", { className: name, ariaPressed: isOn(), onclick: () => { flip(); changed(); } }, words[name]);
    toggles.push([element, isOn]);
    return element;
  };
  // Guidance and saving clear a correction, and the reverse.
  const mark = (name, which) => toggle(name, () => has(name, which), () => {
    set(name, which, !has(name, which));
    const rivals = { correction: ["guidance", "save"], guidance: ["correction"], save: ["correction"] }[name] ?? [];
    rivals.filter((rival) => has(rival, which)).forEach((rival) => set(rival, which, false));
  });
  const level = (name, options) => make("fieldset", {}, make("legend", {}, words[name]), choice(options, marks[name] ?? screen[name], (value) => {
    marks[name] = value;
    changed();
  }, "scale"));
  const cards = BOTH.map((which) => make("section", { className: "card" },
    make("h2", {}, words[which], button(words.replay, () => send({ action: which }), "small")),
    make("div", { className: "marks" }, ["preference", ...(screen.all ? ["guidance", "correction", "save"] : [])].map((name) => mark(name, which)))));
  const canvas = make("canvas", { className: "preview" });
  const key = make("p", { className: "legend" }, make("span", { className: "now" }, words.now), make("span", { className: "then" }, words.then));
  const more = screen.all ? [
    make("div", { className: "pair" }, level("exploration", [1, 2, 3, 4, 5].map((each) => [each, each])), level("speed", SPEEDS.map((each) => [each, each]))),
    make("section", { className: "card" }, canvas, key),
  ] : [];
  const last = make("nav", {},
    screen.all && button(words.demonstration, () => send({ action: "demonstrate" })),
    screen.all && Object.assign(toggle("load", () => Boolean(marks.load), () => { marks.load = !marks.load; }), { disabled: !screen.fallback }),
    button(words.send, () => send({ action: "send", marks }), "primary"));
  if (Object.keys(marks).length) changed();
  return {
    content: [screen.word && make("p", { className: "lead" }, words[screen.word]), make("div", { className: "pair" }, cards), ...more, last],
    update: (frame) => screen.all && drawPreview(canvas, frame.screen.preview, words),
  };
}

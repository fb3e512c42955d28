// The maze from above and as the agent sees it, and the arrow keys.

import { COLOURS, dot, line, make, paper } from "./common.js";

const FILLS = { "#": "#3a4756", "~": "#56b4e9", "?": "#c5cdd6" };
const KEYS = { ArrowLeft: ["left", "←"], ArrowUp: ["up", "↑"], ArrowDown: ["down", "↓"], ArrowRight: ["right", "→"] };
const CONFIRMATION_MS = 350;

function drawRows(canvas, rows, colour) {
  const [pen, width, height] = paper(canvas);
  const size = Math.floor(Math.min(width / rows[0].length, height / rows.length));
  rows.forEach((row, down) => [...row].forEach((mark, across) => {
    const [x, y] = [(across + 0.5) * size, (down + 0.5) * size];
    Object.assign(pen, { fillStyle: FILLS[mark] ?? "#fff" }).fillRect(x - size / 2, y - size / 2, size, size);
    if (mark === "G") dot(pen, [x, y], size / 3, COLOURS.orange);
    const heading = "^>v<".indexOf(mark);
    if (heading < 0) return;
    const corner = (angle) => [x + 0.2 * size * Math.sin((heading * Math.PI) / 2 + angle), y - 0.2 * size * Math.cos((heading * Math.PI) / 2 + angle)];
    dot(pen, [x, y], 0.42 * size, colour);
    line(pen, [-1.9, 0, 1.9].map(corner), "#fff", size / 10);
  }));
}

export function maze({ screen, words, send }) {
  const [overview, view] = [make("canvas"), make("canvas")];
  const figure = (canvas, caption) => make("figure", {}, canvas, make("figcaption", {}, caption));
  const arrows = Object.values(KEYS).map(([heading, arrow]) => make("button", { ariaLabel: heading, onclick: () => send(heading) }, arrow));
  let [taken, takenAt] = [screen.taken, -Infinity];
  return {
    content: [make("p", { className: "lead" }, words.advise), make("div", { className: "views" }, figure(overview, words.overview), figure(view, words.view)), make("nav", { dir: "ltr" }, arrows)],
    update({ screen: now }) {
      if (now.taken > taken) [taken, takenAt] = [now.taken, performance.now()];
      const colour = performance.now() < takenAt + CONFIRMATION_MS ? COLOURS.green : COLOURS.blue;
      drawRows(overview, now.overview, colour);
      drawRows(view, now.view.with(-1, `${now.view.at(-1).slice(0, 2)}^${now.view.at(-1).slice(3)}`), colour);
    },
    onkey(event) {
      if (!KEYS[event.key]) return;
      event.preventDefault();
      if (!event.repeat) send(KEYS[event.key][0]);
    },
  };
}

// Each kind of screen gives its content, and may redraw on each frame and take keys.

import { COLOURS, ask, dot, line, make, paper, write } from "./common.js";
import { button, choice, heading, prose, questionnaire, ranking } from "./controls.js";
import { maze } from "./maze.js";
import { VIEWS, drawArm, drawDevices } from "./scene.js";
import { teach } from "./teach.js";

function form(context) {
  const { screen, send } = context;
  const builders = {
    number: (item) => (value, set) => [
      choice(screen.values.map((each) => [each, each]), value, set, screen.values.length > 11 ? "scale fine" : "scale"),
      make("div", { className: "anchors" }, make("span", {}, item.low), make("span", {}, item.high)),
    ],
    choice: (item) => (value, set) => choice([...item.options.entries()], value, set),
    ranking: (item) => (value, set) => ranking(item.options, value ?? [], set),
    text: (item) => (value, set) => make("textarea", { value: value ?? "", maxLength: 10000, rows: 4, dir: "auto", ariaLabel: item.text, oninput: ({ target }) => set(target.value) }),
  };
  const answered = (item) => ({ text: () => true, ranking: (value) => value?.length === item.options.length })[screen.answer];
  const questions = screen.items.map((item, index) => [index, item.text, builders[screen.answer](item), answered(item)]);
  return { content: [heading(screen.title), ...questionnaire(questions, context, (values) => send(screen.items.map((_, index) => values[index] ?? "")))] };
}

function rate(context) {
  const { screen, words, send } = context;
  const question = (key, answers) => [key, words[key], (value, set) => choice(answers.map((each) => [each, words[each]]), value, set)];
  const questions = [question("rating", ["unacceptable", "acceptable", "good"]), question("comparison", ["worse", "same", "better"])];
  return { content: questionnaire(questions.slice(0, screen.compares ? 2 : 1), context, send) };
}

// Something is happening on the rig. A simulated one is shown, and can be dragged.
function act({ screen, words, send }) {
  const [arm, devices] = [make("canvas", { className: screen.word === "search" ? "arm" : "arm tall" }), make("canvas")];
  const draggable = !screen.still && screen.view !== "side";
  const simulated = make("div", { hidden: true }, arm, draggable && make("p", { className: "quiet" }, words.drag), devices);
  let [pointer, sending] = [null, false];
  arm.onpointerdown = (event) => {
    arm.setPointerCapture(event.pointerId);
    pointer = draggable && event;
  };
  arm.onpointermove = (event) => { pointer &&= event; };
  arm.onlostpointercapture = () => { pointer = null; };
  return {
    content: [heading(words[screen.heading]), make("p", { className: "lead" }, words[screen.word]), simulated, screen.button && button(words.done, () => send("done"), "primary")],
    update({ rig, screen: { rolled } }) {
      simulated.hidden = !rig;
      if (!rig) return;
      const place = drawArm(arm, rig, VIEWS[screen.view], rolled && [[rolled, COLOURS.orange, [3, 6]], [rolled.slice(1), COLOURS.orange]], screen.props);
      drawDevices(devices, screen.word === "search" ? rig : null);
      if (pointer && !sending) {
        sending = true;
        ask("participant/drag", place(pointer.offsetX, pointer.offsetY)).catch(() => {}).finally(() => { sending = false; });
      }
    },
  };
}

// The first two coordinates, with `across` of them to the right. One alone lies on a line.
function room({ screen, words }, across, onclick) {
  const canvas = make("canvas", { className: "room" });
  const [up, sign] = [1 - across, across ? 1 : -1];
  const share = (point, axis) => (screen.ranges[axis] ? (point[axis] - screen.ranges[axis][0]) / (screen.ranges[axis][1] - screen.ranges[axis][0]) : 0.5);
  const inside = (value) => Math.min(Math.max(value, 0), 1);
  canvas.onclick = ({ offsetX, offsetY }) => onclick?.([offsetX / canvas.clientWidth, 1 - offsetY / canvas.clientHeight].map(
    (part, axis) => screen.ranges[axis][0] + inside(part) * (screen.ranges[axis][1] - screen.ranges[axis][0])));
  const update = () => {
    const [pen, width, height] = paper(canvas);
    const at = (point) => [width * inside(share(point, across)), height * (0.5 + sign * (inside(share(point, up)) - 0.5))];
    for (let step = 1; step < 10; step++) {
      line(pen, [[(width * step) / 10, 0], [(width * step) / 10, height]], step === 5 ? COLOURS.grey : COLOURS.faint, 1);
      line(pen, [[0, (height * step) / 10], [width, (height * step) / 10]], step === 5 ? COLOURS.grey : COLOURS.faint, 1);
    }
    if (!screen.goal) return;
    pen.font = "600 16px system-ui, sans-serif";
    line(pen, [at(screen.goal), at(screen.reached)], COLOURS.grey, 2, [4, 6]);
    for (const [point, word, colour, offset] of [[screen.goal, words.goal, COLOURS.green, -16], [screen.reached, words.you, COLOURS.blue, 27]]) {
      const [x, y] = at(point);
      dot(pen, [x, y], 10, colour);
      write(pen, word, [Math.min(Math.max(x, 24), width - 24), Math.min(Math.max(y + offset, 16), height - 6)], colour, "center");
    }
  };
  return { content: [canvas], update };
}

function click(context) {
  const { screen, words, send } = context;
  const { content, update } = room(context, 0, screen.goal ? null : send);
  const bars = screen.signal.map((value) => {
    const level = make("div");
    Object.assign(level.style, { height: `${50 + 50 * value}%`, background: `color-mix(in oklab, #f0b400 ${50 + 50 * value}%, #3b2a8c)` });
    return make("div", { className: "bar" }, level);
  });
  return { content: [make("p", { className: "lead" }, words.click), make("div", { className: "beside" }, content, bars)], update };
}

export const SCREENS = {
  message: ({ screen, words }) => ({ content: [heading(words[screen.word])] }),
  instructions: ({ screen, words, send }) => ({ content: [...prose(screen.text), button(words.next, () => send("next"), "primary")] }),
  consent: ({ screen, words, send }) => ({
    content: [heading(screen.title), ...prose(screen.text), make("nav", {}, button(words.decline, () => send("decline")), button(words.agree, () => send("agree"), "primary"))],
  }),
  reveal: (context) => room(context, context.screen.columns[1] === "hand_y" ? 1 : 0),
  form, rate, act, click, teach, maze,
};

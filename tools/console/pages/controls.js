// The parts that the participant's screens are made of.

import { make } from "./common.js";

export const heading = (text) => text && make("h1", { dir: "auto" }, text);
export const prose = (text) => text.trim().split(/\n\s*\n/).map((paragraph) => make("p", { dir: "auto" }, paragraph));
export const button = (text, onclick, className = "") => make("button", { onclick, className }, text);

// One of `options`, which are [value, label].
export function choice(options, chosen, choose, className = "") {
  const buttons = options.map(([value, label]) => make("button", {
    ariaPressed: value === chosen,
    onclick: ({ target }) => {
      buttons.forEach((each) => { each.ariaPressed = each === target; });
      choose(value);
    },
  }, String(label)));
  return make("div", { className: `choice ${className}`, role: "group" }, buttons);
}

// Touching the options in turn ranks them; touching one again takes it out.
export function ranking(options, order, changed) {
  const buttons = options.map((label, index) => button(label, () => {
    order.includes(index) ? order.splice(order.indexOf(index), 1) : order.push(index);
    mark();
    changed(order);
  }));
  const mark = () => buttons.forEach((each, index) => {
    each.ariaPressed = order.includes(index);
    each.dataset.rank = order.indexOf(index) + 1 || "";
  });
  mark();
  return make("div", { className: "choice ranking", role: "group" }, buttons);
}

// `questions` are [key, text, build(value, set), isAnswered]. It can be sent once all are answered.
export function questionnaire(questions, { words, draft }, submit) {
  const { values, keep } = draft;
  const sender = button(words.send, () => submit(values), "primary");
  const check = () => { sender.disabled = !questions.every(([key, , , isAnswered = (value) => value !== undefined]) => isAnswered(values[key])); };
  check();
  const fields = questions.map(([key, text, build]) => make("fieldset", {}, make("legend", { dir: "auto" }, text), build(values[key], (value) => {
    values[key] = value;
    keep();
    check();
  })));
  return [...fields, sender];
}

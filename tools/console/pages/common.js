// What both pages share. Text only ever becomes text nodes, so nobody's words can become markup.

export const COLOURS = { blue: "#0072b2", orange: "#e69f00", green: "#009e73", pink: "#cc79a7", red: "#d55e00", grey: "#8a94a0", ink: "#1c2733", faint: "#e3e8ee" };
const FRAME_MS = 25;
const RETRY_MS = 500;

export const byId = (id) => document.getElementById(id);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

export function tell(element, text) {
  if (element.textContent !== (text ?? "")) element.textContent = text ?? "";
  element.hidden = !text;
}

const shown = new WeakMap();

// Rebuilding only on a change keeps a button in place under a finger.
export function fill(element, content, build) {
  const key = JSON.stringify(content);
  if (shown.get(element) === key) return;
  shown.set(element, key);
  element.replaceChildren(...[build(content)].flat().filter(Boolean));
}

export async function ask(path, body) {
  const headers = { authorization: `Bearer ${location.hash.slice(1)}` };
  const response = await fetch(path, body === undefined ? { headers } : { method: "POST", headers, body: JSON.stringify(body) });
  const reply = await response.json();
  if (!response.ok) throw Object.assign(new Error(reply.error ?? reply.detail), { refused: true });
  return reply;
}

// The next frame is asked for only when the last is drawn, so a slow browser builds no queue.
export async function follow(path, draw, lost) {
  for (;;) {
    const began = performance.now();
    const frame = await ask(path()).catch(lost);
    if (frame) draw(frame);
    await new Promise((done) => setTimeout(done, frame ? FRAME_MS - (performance.now() - began) : RETRY_MS));
  }
}

// A cleared context in CSS pixels, and its size.
export function paper(canvas) {
  const [width, height, scale] = [canvas.clientWidth, canvas.clientHeight, devicePixelRatio];
  if (canvas.width !== Math.round(width * scale) || canvas.height !== Math.round(height * scale)) {
    Object.assign(canvas, { width: Math.round(width * scale), height: Math.round(height * scale) });
  }
  const pen = canvas.getContext("2d");
  pen.setTransform(scale, 0, 0, scale, 0, 0);
  pen.clearRect(0, 0, width, height);
  Object.assign(pen, { lineCap: "round", lineJoin: "round", font: "12px system-ui, sans-serif", textAlign: "left" });
  return [pen, width, height];
}

export function line(pen, points, colour, width = 2, dashes = []) {
  pen.beginPath();
  points.forEach(([x, y]) => pen.lineTo(x, y));
  pen.setLineDash(dashes);
  Object.assign(pen, { strokeStyle: colour, lineWidth: width }).stroke();
}

export function dot(pen, [x, y], radius, colour) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  Object.assign(pen, { fillStyle: colour }).fill();
}

export function write(pen, text, [x, y], colour = COLOURS.grey, textAlign = "left") {
  Object.assign(pen, { fillStyle: colour, textAlign }).fillText(text, x, y);
}

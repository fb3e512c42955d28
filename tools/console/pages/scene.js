// The arm, its paths and its devices, as pictures.

import { COLOURS, dot, line, paper, write } from "./common.js";

// A view's right and up in base axes; its middle and half height in reaches. Top and front face the robot.
export const VIEWS = {
  top: { right: [0, 1, 0], up: [-1, 0, 0], middle: [0.2, 0, 0], size: 0.35 },
  front: { right: [0, 1, 0], up: [0, 0, 1], middle: [0, 0, 0.28], size: 0.36 },
  slant: { right: [0, 1, 0], up: [-0.5, 0, 0.866], middle: [0.22, 0.08, 0.24], size: 0.33 },
  side: { right: [1, 0, 0], up: [0, 0, 1], middle: [0.1, 0, 0.3], size: 0.85 },
};

export function orbit(turn, joints) {
  const [sin, cos, rise] = [Math.sin(turn), Math.cos(turn), 0.42];
  const up = [-cos * Math.sin(rise), -sin * Math.sin(rise), Math.cos(rise)];
  return joints > 3 ? { right: [-sin, cos, 0], up, middle: [0.2, 0, 0.24], size: 0.42 } : VIEWS.side;
}

const along = (a, b) => a.reduce((sum, value, axis) => sum + value * b[axis], 0);

function camera(view, reach, width, height) {
  const scale = Math.min(height, width / 1.3) / (2 * view.size * reach);
  const offset = (point) => point.map((value, axis) => value - view.middle[axis] * reach);
  return {
    project: (point) => [width / 2 + scale * along(offset(point), view.right), height / 2 - scale * along(offset(point), view.up)],
    // Null along the line of sight.
    place: (x, y) => view.middle.map((middle, axis) => {
      const [right, up] = [view.right[axis], view.up[axis]];
      return right || up ? middle * reach + (right * (x - width / 2) - up * (y - height / 2)) / scale : null;
    }),
    thickness: 0.045 * reach * scale,
  };
}

function drawProp(pen, project, [[x, y, z], radius, kind]) {
  const angles = Array.from({ length: 33 }, (_, step) => (step * Math.PI) / 16);
  const rim = angles.map((angle) => [radius * Math.cos(angle), radius * Math.sin(angle)]);
  line(pen, [[x, y, 0], [x, y, z]].map(project), COLOURS.grey, 1, [2, 4]);
  if (kind === "ball") return dot(pen, project([x, y, z]), project([x, y + radius, z])[0] - project([x, y, z])[0], COLOURS.orange);
  line(pen, rim.map(([a, b]) => project(kind === "hoop" ? [x + a, y, z + b] : [x + a, y + b, z])), COLOURS.green, 3);
  if (kind === "disc") Object.assign(pen, { fillStyle: `${COLOURS.green}44` }).fill();
}

// `paths` are [points, colour, dashes]; one point is a target. `props` are [centre, radius, kind].
export function drawArm(canvas, rig, view, paths = [], props = []) {
  const [pen, width, height] = paper(canvas);
  if (!rig) return write(pen, "No rig is running.", [width / 2, height / 2], COLOURS.grey, "center");
  const { project, place, thickness } = camera(view, rig.reach, width, height);
  for (let step = -8; step <= 8; step++) {
    line(pen, [[step / 10, -0.8, 0], [step / 10, 0.8, 0]].map(project), COLOURS.faint, 1);
    line(pen, [[-0.8, step / 10, 0], [0.8, step / 10, 0]].map(project), COLOURS.faint, 1);
  }
  const [joints, hand] = [rig.outline.map(project), rig.outline.at(-1)];
  line(pen, rig.outline.map(([x, y]) => project([x, y, 0])), "#1c273314", thickness);
  line(pen, joints, "#5b6876", thickness);
  line(pen, joints, "#f4f6f8", thickness - 4);
  joints.slice(0, -1).forEach((joint) => dot(pen, joint, thickness / 4, "#5b6876"));
  props.forEach((prop) => drawProp(pen, project, prop));
  for (const [points, colour, dashes] of paths) {
    if (points.length > 1) line(pen, points.map(project), colour, 2.5, dashes);
    else if (points.length) [[11, colour], [7, "#fff"], [3, colour]].forEach((ring) => dot(pen, project(points[0]), ...ring));
  }
  if (rig.contact) line(pen, [hand, hand.map((value, axis) => value + rig.force[axis] / 150)].map(project), COLOURS.red, 4);
  dot(pen, project(hand), thickness / 2, rig.contact ? COLOURS.red : COLOURS.blue);
  return place;
}

const DEVICES = {
  light(pen, output, levels, [x, y], width) {
    const [lit, brightness] = [levels[`${output.name}_count`] / output.leds, levels[`${output.name}_brightness`]];
    const count = Math.min(output.leds, Math.floor(width / 11));
    line(pen, [[x, y], [x + width, y]], COLOURS.ink, 16);
    for (let led = 0; led < count; led++) {
      const colour = led < lit * count ? `rgb(${output.colour.join(" ")} / ${0.35 + 0.65 * brightness})` : "#ffffff1c";
      dot(pen, [x + ((led + 0.5) * width) / count, y], 4, colour);
    }
  },
  pressure(pen, output, levels, [x, y], width) {
    const pressure = levels[`${output.name}_pressure`];
    line(pen, [[x + 8, y], [x + width - 80, y]], "#56b4e9", 3 + (19 * pressure) / output.range[1]);
    write(pen, `${(pressure / 1000).toFixed(1)} kPa`, [x + width, y + 4], COLOURS.ink, "right");
  },
  pitch(pen, output, levels, [x, y], width) {
    const hertz = levels[`${output.name}_pitch`];
    line(pen, Array.from({ length: Math.max(width - 70, 0) }, (_, at) => [x + at, y + 8 * Math.sin((at * hertz) / 1500)]), COLOURS.pink, 1.5);
    write(pen, `${hertz.toFixed(0)} Hz`, [x + width, y + 4], COLOURS.ink, "right");
  },
  vibration(pen, output, levels, [x, y], width) {
    const level = levels[`${output.name}_vibration`];
    line(pen, Array.from({ length: Math.floor(width / 4) }, (_, at) => [x + 4 * at, y + 9 * level * (at % 2 ? 1 : -1)]), COLOURS.orange, 1.5);
  },
};

export function drawDevices(canvas, rig) {
  const outputs = rig?.outputs ?? [];
  canvas.style.height = `${27 * outputs.length}px`;
  const [pen, width] = paper(canvas);
  outputs.forEach((output, row) => {
    write(pen, output.name, [0, 27 * row + 18], COLOURS.ink);
    DEVICES[output.kind](pen, output, rig.levels, [76, 27 * row + 14], width - 86);
  });
}

let tone;

// A browser lets a page sound only after it has been touched.
export function sound(rig) {
  const output = rig?.outputs.find((each) => each.kind === "pitch");
  const hertz = output ? rig.levels[`${output.name}_pitch`] : 0;
  if (hertz && !tone && navigator.userActivation.hasBeenActive) {
    const audio = new AudioContext();
    tone = { audio, wave: new OscillatorNode(audio), volume: new GainNode(audio, { gain: 0 }) };
    tone.wave.connect(tone.volume).connect(audio.destination);
    tone.wave.start();
  }
  if (hertz) tone?.wave.frequency.setTargetAtTime(hertz, tone.audio.currentTime, 0.02);
  tone?.volume.gain.setTargetAtTime(hertz ? output.volume : 0, tone.audio.currentTime, 0.02);
}

import { ask, byId, follow, tell } from "./common.js";
import { sound } from "./scene.js";
import { SCREENS } from "./screens.js";

let current = {};
let words = { offline: "The connection is lost." };
let refusal = "";

// What is half filled in outlives a reload, and is forgotten with the tab.
function draftOf(key) {
  const stored = JSON.parse(sessionStorage.draft ?? "{}");
  const values = stored.key === key ? stored.values : {};
  return { values, keep: () => { sessionStorage.draft = JSON.stringify({ key, values }); } };
}

function open(screen) {
  // An answer names its screen, so one that arrives twice or late counts once or not at all.
  const send = (value) => ask("participant/answer", { to: screen.id, value }).then(
    () => { refusal = ""; },
    (error) => { refusal = error.refused ? error.message : words.offline; },
  );
  const { content, update, onkey } = SCREENS[screen.kind]({ screen, words, send, draft: draftOf(screen.key) });
  byId("screen").replaceChildren(...content.filter(Boolean));
  byId("screen").className = screen.kind;
  byId("screen").dataset.screen = screen.id;
  current = { id: screen.id, update, onkey };
  refusal = "";
  scrollTo(0, 0);
}

function draw(frame) {
  const { block, trial, trials, practice } = frame.screen.label ?? {};
  words = frame.words;
  document.documentElement.lang = frame.language;
  if (frame.screen.id !== current.id) open(frame.screen);
  current.update?.(frame);
  sound(frame.rig);
  tell(byId("label"), block && `${words.part} ${block}${trial ? ` · ${practice ? `${words.practice} ` : ""}${trial} / ${trials}` : ""}`);
  Object.assign(byId("progress"), { hidden: !trial, max: trials || 1, value: trial || 0 });
  tell(byId("trouble"), refusal);
}

addEventListener("keydown", (event) => current.onkey?.(event));
follow(() => "participant/frame", draw, (error) => {
  sound(null);
  tell(byId("trouble"), error.refused ? error.message : words.offline);
});

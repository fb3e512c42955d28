"""`nudgelab teach advice`: the two views in a terminal, and the arrow keys."""

import curses
import sys
import time
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path

from nudgelab.bridge import InputError, Rig
from nudgelab.bridge.progress import compile_progress
from nudgelab.policies.advice import Lesson, Maze, MazeEnv
from nudgelab.policies.advice.lesson import STEP_TIME
from nudgelab.policies.advice.maze import CHARACTER, FLOOR, SIDE, UNSEEN, WALL, WATER
from nudgelab.tools.advice.arm import ArmInMaze
from nudgelab.tools.terminal import new_run_folder, print_rows

ARROWS = {curses.KEY_UP: "up", curses.KEY_RIGHT: "right", curses.KEY_DOWN: "down", curses.KEY_LEFT: "left"}
HELP = "Arrow keys advise, space pauses, q ends."
GLYPHS = {WALL: "##", FLOOR: "  ", WATER: "~~", UNSEEN: "::", CHARACTER: "G "}


def _wide(row: str) -> str:
    return "".join(GLYPHS.get(mark, mark + " ") for mark in row)


def _draw(screen: curses.window, lesson: Lesson, env: MazeEnv, status: str) -> None:
    view, episode = env.first_person(), lesson.episode
    view[-1] = view[-1][:SIDE] + "^" + view[-1][SIDE + 1 :]
    beside = ["The agent sees:", *map(_wide, view), "", "G character  ~~ water  :: unseen"]
    rows = [_wide(row) for row in env.overview()]
    lines = [
        f"Episode {len(lesson.episodes) + 1}   steps {episode.steps}   advice {episode.advice}",
        status,
        *(
            f"{''.join(rows[n : n + 1]):{2 * env.maze.width}}   {''.join(beside[n : n + 1])}"
            for n in range(max(len(rows), len(beside)))
        ),
    ]
    screen.erase()
    for number, line in enumerate(lines):
        with suppress(curses.error):  # past the edge of a small window
            screen.addnstr(number, 0, line, screen.getmaxyx()[1])
    screen.refresh()


def _teach(screen: curses.window, lesson: Lesson, env: MazeEnv, arm: ArmInMaze | None, path: Path) -> None:
    status, paused, now, looked = f"Paused. {HELP}", True, 0.0, time.monotonic()
    screen.timeout(0 if arm else 10)
    while True:
        _draw(screen, lesson, env, status)
        while (key := screen.getch()) != -1:
            if key in (ord("q"), ord("Q")):
                return
            if key in ARROWS:
                kept, paused = lesson.advise(ARROWS[key], arm.now if arm else now), False
                status = HELP if kept else "That is faster than it steps, so only the latest advice is kept."
            elif key == ord(" "):
                status, paused = HELP if paused else f"Paused. {HELP}", not paused
            elif key != curses.KEY_RESIZE:
                status = f"That key does nothing. {HELP}"
        now, looked = now + (time.monotonic() - looked) * (not paused), time.monotonic()
        if paused:
            time.sleep(0.01)
        elif arm or now >= lesson.now + STEP_TIME:
            done = len(lesson.episodes)
            arm.step() if arm else lesson.step(now)
            if len(lesson.episodes) > done:
                lesson.save(path)
                outcome = "It found the character" if lesson.episodes[-1].success else "It failed"
                status, paused = f"{outcome} in {lesson.episodes[-1].steps} steps. Space goes on.", True


def teach_advice(
    maze: Maze, method: str, pause: float | None, rig: Path | None, save: Path | None, seed: int
) -> None:
    env, out = MazeEnv(maze), new_run_folder("advice")
    lesson = Lesson(env, method, None, seed=seed, **{} if pause is None else {"delay": pause})
    path = save or out / "lesson.npz"
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError("Teaching by keys needs a terminal. From a program, use Lesson.advise.")
    if path.exists():
        lesson.load(path)
    with compile_progress("the Q-network"):
        Lesson(MazeEnv(maze)).step()
    with ExitStack() as opened:
        lesson.save(path)
        opened.callback(lesson.save, path)
        arm = ArmInMaze(opened.enter_context(Rig(rig, out=out)), lesson) if rig else None
        curses.wrapper(_teach, lesson, env, arm, path)
    print_rows(
        "Episodes", [{"episode": number, **asdict(each)} for number, each in enumerate(lesson.episodes, 1)]
    )
    print(f"What it has learned is in {path}. Give that as --save to go on.")

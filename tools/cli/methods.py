"""The commands of the learning methods."""

from pathlib import Path
from typing import Literal

from nudgelab.tools.batch import Batch
from nudgelab.tools.cli.app import LEARN, Numbers, app, fit, numbers, simulate, teach, train, words

USUAL = Batch()


@train.command
def limit(
    *,
    out: Path,
    task: str | None = None,
    low: Numbers = None,
    high: Numbers = None,
    interactions: int = 100,
    losses: Literal["guided", "paper"] = "guided",
    seed: int = 0,
) -> None:
    """Train a LIMIT policy that signals a hidden goal, with simulated people.

    Args:
        out: The ONNX file to write.
        task: A task of `simulate limit`, such as sound, lights or haptics, in place of a box.
        low: The lower corner of the box of goals, in metres: x, or x,y, or x,y,z. By default 0.25,-0.3.
        high: The upper corner. By default 0.65,0.3.
        interactions: How many goals each simulated person looks for.
        losses: The paper's two losses, or the distance to the goal over a population.
        seed: The same seed gives the same file.
    """
    from nudgelab.tools.limit.train import train_to_file

    corners = numbers(low, "--low"), numbers(high, "--high")
    train_to_file(out, *corners, task=task, interactions=interactions, paper=losses == "paper", seed=seed)


@simulate.command(name="limit")
def simulate_limit(
    *,
    task: str = "2d",
    person: str | None = None,
    methods: str = "",
    interactions: int | None = None,
    new_person: bool = False,
    batch: Batch = USUAL,
) -> None:
    """Compare LIMIT and its baselines with simulated people.

    Args:
        task: 1d, 2d, 2d-reference, 4d-signal, 4d-hidden, highway, 10d, sound, lights or haptics.
        person: rotate, align, network, noisy, slow, partial or fixed. By default, the paper's for the task.
        methods: Some of limit,limit-task,frozen,paper,convey,distinguish,naive,bayes,ideal. By default, all.
        interactions: By default 100, or 40 for 1d and the study's tasks.
        new_person: Then go on as long with another person, as in the paper's appendix C.
    """
    from nudgelab.policies.limit.simulation import Experiment
    from nudgelab.tools.experiments import run_experiments
    from nudgelab.tools.limit.results import draw

    experiment = Experiment(task, person, interactions, new_person=new_person)
    run_experiments([experiment], words(methods), draw, batch)


@fit.command(name="limit")
def fit_limit(
    *files: Path,
    out: Path,
    method: Literal["limit", "limit-task", "paper"] = "limit",
    hidden_is: Literal["goal", "other"] | None = None,
    period: float | None = None,
    save: Path | None = None,
    seed: int = 0,
    json: bool = False,
) -> None:
    """Learn a policy for one person from their recorded steps.

    Args:
        files: Recordings, or CSV files with state1.., signal1.., action1.. and hidden1.., a row a step.
        out: The ONNX file to write.
        method: How to learn.
        hidden_is: Whether the hidden values are a place to reach. By default, if they lie among the states.
        period: Seconds that a step lasts in a recording. By default, its policy's, or 0.5.
        save: Also write the learner's state, to go on from live.
        seed: The same seed gives the same file.
        json: Print only a list of rows.
    """
    from nudgelab.tools.limit import fit

    fit.fit_limit(
        files, out, method=method, hidden_is=hidden_is, period=period, save=save, seed=seed, as_json=json
    )


@simulate.command(name="corrections")
def simulate_corrections(
    *,
    task: str = "table",
    person: str = "noisy",
    methods: str = "",
    batch: Batch = USUAL,
) -> None:
    """Compare ways of learning from pushes, with a simulated person and arm.

    Args:
        task: cup, table, laptop, or two for two wrong weights.
        person: noisy, optimal or off-topic.
        methods: Some of confident,one-at-a-time,all-at-once,deform,impedance. By default, all.
    """
    from nudgelab.policies.corrections.simulation import Experiment
    from nudgelab.tools.corrections.results import draw
    from nudgelab.tools.experiments import run_experiments

    run_experiments([Experiment(task, person)], words(methods), draw, batch)


@fit.command(name="corrections")
def fit_corrections(
    task: Path,
    /,
    *,
    trajectory: Path,
    pushes: Path,
    method: Literal["confident", "one-at-a-time", "all-at-once"] = "confident",
    per_row: bool = False,
    save: Path | None = None,
    json: bool = False,
) -> None:
    """Learn a task's weights from recorded pushes, and print them after each.

    Args:
        task: The task file.
        trajectory: CSV of the path that the arm followed, or an export.
        pushes: CSV with t and tau1..taun or fx, fy, fz on the same clock, or the same export.
        method: How to learn.
        per_row: Each row of the pushes is one whole update, as in the 2017 study's logs.
        save: Write the learned weights to this file.
        json: Print only a list of rows.
    """
    from nudgelab.tools.corrections import fit

    fit.fit_corrections(task, trajectory, pushes, method, per_row=per_row, save=save, as_json=json)


@simulate.command(name="preferences")
def simulate_preferences(
    *,
    gamma: float | None = None,
    exposures: int = 20,
    rule: str = "line",
    methods: str = "",
    batch: Batch = USUAL,
) -> None:
    """Compare ways of sharing preferences between contexts, with simulated people.

    Args:
        gamma: How smoothly preferences vary with the context, from 0 to 1. By default, five such values.
        exposures: In each context; the paper has 5 to 50. The figure also shows the smaller numbers.
        rule: How trials are chosen for `utility`: line, as in the paper, or expected.
        methods: Some of adaptive,ccpl,independent,pooled. By default, all.
    """
    from nudgelab.policies.preferences.simulation import CONTINUITIES, Experiment
    from nudgelab.tools.experiments import run_experiments
    from nudgelab.tools.preferences.results import draw

    experiments = [Experiment(each, exposures, rule) for each in (CONTINUITIES if gamma is None else [gamma])]
    run_experiments(experiments, words(methods), draw, batch)


@fit.command(name="preferences")
def fit_preferences(
    table: Path,
    /,
    *,
    actions: str = "",
    contexts: str = "",
    participant: str = "",
    unacceptable: float | None = None,
    strategy: Literal["adaptive", "ccpl", "independent", "pooled"] = "adaptive",
    out: Path | None = None,
    json: bool = False,
) -> None:
    """Find the best action in each context from a table of exposures, and score the strategies on it.

    Args:
        table: CSV with a row an exposure: its action, context, rating, and comparison with the row before.
        actions: Their columns, with a range if you like: torque=0:30,timing. By default, action1.. .
        contexts: Their columns, likewise. By default, context1.. .
        participant: The column that names the people. By default, participant, subject, id or the like.
        unacceptable: Ratings up to this are. By default the lowest, if it is a whole number of 1 or less.
        strategy: The one that gives the best actions and the landscapes.
        out: Folder for the figures and models. By default, a new one under runs/, or none with --json.
        json: Print only a list of rows.
    """
    from nudgelab.tools.preferences import exposures, fit

    people, unused = exposures.load_exposures(table, actions, contexts, participant, unacceptable)
    fit.fit_preferences(people, unused, strategy, out, as_json=json)


@simulate.command(name="movements")
def simulate_movements(
    *,
    teacher: str = "multimodal",
    task: str = "minigolf",
    methods: str = "",
    rounds: int = 40,
    leave_out: bool = False,
    batch: Batch = USUAL,
) -> None:
    """Compare ways of learning a movement from feedback, with a simulated teacher and arm.

    Args:
        teacher: multimodal, or preference for one who gives preferences alone.
        task: minigolf, hoops or coaster.
        methods: Some of informed,paper. By default, both.
        rounds: Of two movements each.
        leave_out: Also run the first method without each modality in turn.
    """
    from nudgelab.policies.movements.simulation import Experiment
    from nudgelab.tools.experiments import run_experiments
    from nudgelab.tools.movements.results import draw, real_people

    experiment = Experiment(task, teacher, rounds, leave_out=leave_out)
    run_experiments([experiment], words(methods), draw, batch)
    if (study := real_people(experiment)) and not batch.json:
        print(
            "Our teacher is simulated. The study's real people, with the paper's method on its own course, "
            f"made {study['hits']:g} hits, the first at movement {study['first_hit']:g}."
        )


@fit.command(name="movements")
def fit_movements(
    *files: Path,
    weights: int = 16,
    columns: str = "",
    keep_ends: bool = False,
    out: Path | None = None,
    json: bool = False,
) -> None:
    """Fit a movement primitive to demonstrations.

    Args:
        files: Recordings of hand guiding, or CSV with t, and q1.. or x,y,z. A column demo parts several.
        weights: For each dimension.
        columns: Other columns to fit, with commas between.
        keep_ends: Keep the idle time before and after each motion.
        out: Folder for the movement and a figure. By default, a new one under runs/, or none with --json.
        json: Print only a list of rows.
    """
    from nudgelab.tools.movements import fit, tables

    shown = tables.load_demonstrations(files, list(filter(str.strip, columns.split(","))), trim=not keep_ends)
    fit.fit_movements(shown, weights, out, as_json=json)


@simulate.command(name="advice")
def simulate_advice(
    *,
    hazards: bool = False,
    maze: Path | None = None,
    methods: str = "",
    accuracy: float = 0.9,
    attention: float = 0.9,
    reaction: float = 0.3,
    distrust: float = 0.0,
    pause: float = 0.0,
    batch: Batch = USUAL,
) -> None:
    """Compare ways of taking action advice in a maze, with a simulated teacher.

    Args:
        hazards: Put water into the mazes.
        maze: A text file. By default each seed has a new maze.
        methods: Some of adaptive,1-step,5-step,probabilistic,delay,none. By default, all.
        accuracy: The share of the teacher's advice that is right.
        attention: The share of steps that the teacher watches.
        reaction: Seconds until a key is pressed. A step takes 0.5.
        distrust: How often the teacher expects the agent to go wrong, before seeing it.
        pause: Seconds that adaptive stands still before it follows advice.
    """
    from nudgelab.policies.advice import Maze
    from nudgelab.policies.advice.simulation import Experiment
    from nudgelab.policies.advice.teachers import Traits
    from nudgelab.tools.advice.results import draw
    from nudgelab.tools.experiments import run_experiments

    traits, given = Traits(accuracy, attention, reaction, distrust), Maze.load(maze) if maze else None
    experiment = Experiment(traits, given, hazards=hazards, pause=pause)
    run_experiments([experiment], words(methods), draw, batch)


@teach.command(name="advice")
def teach_advice(
    maze: Path | None = None,
    /,
    *,
    hazards: bool = False,
    method: Literal["adaptive", "1-step", "5-step", "probabilistic", "delay"] = "adaptive",
    pause: float | None = None,
    rig: Path | None = None,
    save: Path | None = None,
    seed: int = 0,
) -> None:
    """Steer an agent through a maze with the arrow keys.

    Args:
        maze: A text file. By default, one made from the seed.
        hazards: Put water into that one.
        method: How the agent takes advice.
        pause: Seconds that it stands still before it follows advice. By default 2 for delay, and otherwise 0.
        rig: A rig file. Its arm's hand moves through the maze, and a nudge is advice too.
        save: The file that keeps what it learns. It goes on from there if that exists.
        seed: Of the maze and the agent.
    """
    from nudgelab.policies.advice import Maze
    from nudgelab.tools.advice import keyboard

    chosen = Maze.load(maze) if maze else Maze.generate(seed, hazards=hazards)
    keyboard.teach_advice(chosen, method, pause, rig, save, seed)


@app.command(group=LEARN)
def show(policy: Path, /, *, out: Path | None = None, low: Numbers = None, high: Numbers = None) -> None:
    """Draw what a policy signals where, and estimate the bits that it conveys.

    Args:
        policy: An ONNX policy, or a ready one: sound, lights or haptics.
        out: The picture to write. By default, the policy's name with .png.
        low: The lowest value of each input, for a policy that nudgelab did not train.
        high: The highest.
    """
    from nudgelab.tools.limit.show import show_policy

    show_policy(policy, out, numbers(low, "--low"), numbers(high, "--high"))

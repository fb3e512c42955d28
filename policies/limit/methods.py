"""Making an interface by its method's name: new, or from a saved state."""

from pathlib import Path

import msgspec

from nudgelab.policies.checks import checked_seed, known_name
from nudgelab.policies.limit import paper, personal
from nudgelab.policies.limit.interface import STATE, Interface
from nudgelab.policies.limit.population import pretrain
from nudgelab.policies.limit.space import Cost, Dynamics, Space
from nudgelab.policies.limit.tasks import Task, task_named
from nudgelab.policies.limit.trainer import Goal, displace
from nudgelab.policies.saving import blaming
from nudgelab.rt_core.errors import InputError

METHODS = (*personal.METHODS, *paper.OBJECTIVES)


def untrained(task: Task, method: str, seed: int) -> Interface:
    method, seed = known_name(method, METHODS, "method"), checked_seed(seed)
    if method in paper.OBJECTIVES:
        return paper.PaperLimit(task.space, method, task.architecture, task.dynamics, task.horizon, seed)
    return personal.PersonalLimit(task.space, method, task.dynamics, task.cost, task.horizon, seed)


def new_interface(
    space: Space | str,
    method: str = "limit",
    *,
    dynamics: Dynamics = displace,
    cost: Cost | Goal | None = "goal",
    seed: int = 0,
) -> Interface:
    """For your own `Space`, or for a task by its name. All but the paper's methods come pre-trained."""
    task = task_named(space) if isinstance(space, str) else Task(space, dynamics=dynamics, cost=cost)
    interface = untrained(task, method, seed)
    if isinstance(interface, personal.PersonalLimit):
        pretrain(interface)
    return interface


def load_interface(
    path: str | Path, *, dynamics: Dynamics | None = None, cost: Cost | None = None
) -> Interface:
    """Your own dynamics and cost are code, which a saved state does not hold: give them again."""
    header, arrays = STATE.load(path)
    with blaming(path):
        missing = [name for name in header["own"] if {"dynamics": dynamics, "cost": cost}[name] is None]
    if missing:
        raise InputError(f"{path} was learned with your own {' and '.join(missing)}. Give that again.")
    with blaming(path):
        task = Task(
            Space(**header["space"]),
            msgspec.convert(header.get("architecture", {}), paper.Architecture),
            horizon=header["horizon"],
            dynamics=dynamics or displace,
            cost=cost or header.get("cost"),
        )
        interface = untrained(task, header["method"], 0)
        interface.restore(header, arrays)
    return interface

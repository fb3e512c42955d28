"""The loop's two ways into assistance. They are compiled apart, so that other rigs need not wait for that."""

import numba

from nudgelab.rt_core.assistance.assistant import Assistant, assist, begin_motion, take_context, withdraw
from nudgelab.rt_core.assistance.belief import candidate, queue_comparisons, swap_belief
from nudgelab.rt_core.assistance.search import move_to
from nudgelab.rt_core.commands import Kind
from nudgelab.rt_core.compiled.apart import address_of
from nudgelab.rt_core.compiled.jit import kernel
from nudgelab.rt_core.compiled.lanes import load, store
from nudgelab.rt_core.compiled.memory import adopt, contents
from nudgelab.rt_core.core import CommandSlot, Core
from nudgelab.rt_core.row import Row


@kernel
def _on_tick(core: Core, row: Row) -> None:
    core.outputs.dimming = assist(core.assistant, core.control, core.emitter.wiring.signals > 0, row)


@kernel
def _on_command(core: Core, command: CommandSlot) -> None:
    assistant, search, kind = core.assistant, core.assistant.search, command.kind
    if kind == Kind.BELIEF:
        first = assistant.belief.summary.candidates == 0
        swap_belief(assistant.belief, command.values, command.payload)
        store(search.minimum, candidate(assistant.belief, 0, search.actions))
        if first:
            store(search.preferred, load(search.minimum))
            move_to(search, load(search.minimum))
            assistant.counts = False
    elif kind == Kind.WITHDRAW:
        withdraw(assistant)
    elif kind == Kind.ANSWER:
        queue_comparisons(assistant.belief, contents(command.payload))
    elif kind == Kind.AVOID:
        adopt(search.rated, command.payload)
        store(search.reach, load(command.values))
    elif kind == Kind.TRIAL:
        search.in_trial = command.option > 0
        store(search.trial, load(command.values))
        if search.in_trial:
            assistant.felt_cycles = 0
    elif kind == Kind.CONTEXT:
        take_context(assistant, command.values)
    elif kind == Kind.CYCLE:
        assistant.profile.struck = True
    else:
        begin_motion(assistant, core.control)


def connect(assistant: Assistant) -> None:
    core, row, command = (numba.from_dtype(each.layout) for each in (Core, Row, CommandSlot))
    assistant.on_tick, assistant.on_command = (
        address_of(_on_tick, core, row),
        address_of(_on_command, core, command),
    )

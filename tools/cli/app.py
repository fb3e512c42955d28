"""The tree of commands, and the options' shared spellings."""

from typing import Annotated

from cyclopts import App, Group, Parameter

from nudgelab.rt_core.errors import InputError

app = App(
    name="nudgelab",
    help="A real-time controller for labs that study people working with robots.",
    default_parameter=Parameter(negative=()),
    help_format="plaintext",
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
RUN, LEARN, STUDY, RECORD, SET_UP = map(
    Group.create_ordered, ("Running", "Learning", "Studies", "Recordings", "Setting up a lab")
)

train = App(name="train", group=LEARN, help="Train a policy offline.")
app.command(train)
simulate = App(
    name="simulate", group=LEARN, help="Run a simulated robot, or a method against simulated people."
)
app.command(simulate)
fit = App(name="fit", group=LEARN, help="Learn from your own recorded data.")
app.command(fit)
teach = App(name="teach", group=LEARN, help="Teach an agent yourself.")
app.command(teach)

Numbers = Annotated[str | None, Parameter(allow_leading_hyphen=True)]


def numbers(text: str | None, option: str) -> tuple[float, ...]:
    try:
        return tuple(float(part) for part in text.split(",")) if text else ()
    except ValueError:
        raise InputError(
            f'{option} takes numbers with commas between, such as 0.4,0.1, not "{text}".'
        ) from None


def words(text: str) -> tuple[str, ...]:
    return tuple(text.lower().replace(",", " ").split())

"""The person's force: the sensed torque, filtered and less its bias, and whether it is a contact."""

from nudgelab.rt_core.arm.kinematics import Frames, hand_wrench
from nudgelab.rt_core.compiled.jit import inline, step
from nudgelab.rt_core.compiled.lanes import Lanes, filled, largest, load, store
from nudgelab.rt_core.compiled.linalg import clip
from nudgelab.rt_core.compiled.records import Record, Vector

# Levels are multiples of the contact threshold; times are in seconds.
RELEASE_LEVEL = 0.6
TOUCH_TIME = 0.005
RELEASE_TIME = 0.05
LARGEST_BIAS = 4.0
LARGEST_DRIFT = 1.5
DRIFT_TIME = 1.0
LOADED_DRIFT_TIME = 30.0
CLEAR_PUSH = 2.0
RISE_TIME = 0.0025


class Person(Record):
    threshold: Vector
    smoothing: float  # the share of each new sample in the low-pass filter
    filtered: Vector
    tared: Vector  # the bias as measured at rest
    tare_samples: int
    bias: Vector
    torque: Vector
    wrench: Vector
    rise: Vector  # of the torque, a second
    contact: bool
    disagreement: float  # for how long the level has contradicted `contact`
    untouched: float  # for how long there has been no contact


@inline
def begin_tare(person: Person) -> None:
    person.tare_samples = 0
    person.contact = False


@step
def tare(person: Person, sensed: Lanes) -> None:
    """Average the sensed torque into the bias; the arm is at rest."""
    person.tare_samples += 1
    mean = load(person.tared) + (sensed - load(person.tared)) / person.tare_samples
    store(person.tared, mean)
    store(person.bias, mean)
    store(person.filtered, mean)
    store(person.torque, filled(0.0))
    store(person.wrench, filled(0.0))
    store(person.rise, filled(0.0))


@inline
def bias_is_plausible(person: Person) -> bool:
    return largest(abs(load(person.tared)) / load(person.threshold)) <= LARGEST_BIAS


@step
def estimate(person: Person, sensed: Lanes, frames: Frames, period: float) -> None:
    filtered = load(person.filtered) + person.smoothing * (sensed - load(person.filtered))
    torque = filtered - load(person.bias)
    change = filtered - load(person.filtered)
    store(person.rise, (RISE_TIME * load(person.rise) + change) / (RISE_TIME + period))
    store(person.filtered, filtered)
    store(person.torque, torque)
    store(person.wrench, hand_wrench(frames, torque))

    level = largest(abs(torque) / load(person.threshold))
    touching = level > (RELEASE_LEVEL if person.contact else 1.0)
    person.disagreement = person.disagreement + period if touching != person.contact else 0.0
    if person.disagreement >= (TOUCH_TIME if touching else RELEASE_TIME):
        person.contact, person.disagreement = touching, 0.0
    person.untouched = 0.0 if person.contact else person.untouched + period

    # Model error moves the bias with the pose. The bounds keep a push from vanishing into it.
    if level > CLEAR_PUSH:
        return
    lag = LOADED_DRIFT_TIME if person.contact or level > RELEASE_LEVEL else DRIFT_TIME
    reach = LARGEST_DRIFT * load(person.threshold)
    bias = load(person.bias) + torque * (period / lag)
    store(person.bias, clip(bias, load(person.tared) - reach, load(person.tared) + reach))

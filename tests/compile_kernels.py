"""Fills the kernel cache before the tests start."""

from nudgelab.bridge.emulation.franka import SimulatedFranka
from nudgelab.policies.advice import Lesson, MazeEnv
from nudgelab.policies.corrections import simulation as corrections
from nudgelab.policies.limit import train_limit
from nudgelab.policies.limit.simulation import Experiment
from nudgelab.policies.preferences import simulation as preferences
from nudgelab.rt_core.controller import Controller
from nudgelab.rt_core.settings import Assistance, Settings
from nudgelab.rt_core.warm_up import warm_up

controller = Controller(Settings())
warm_up(controller)
controller.envelope.arm.update(controller.envelope.home, controller.envelope.home)
train_limit(interactions=1)
Experiment("highway", interactions=1).run("limit", 0)
corrections.Experiment("cup").run("confident", 0)
Controller(Settings(assistance=Assistance("signal", {"intensity": (0, 1)})))
preferences.Experiment(1.0, 5).run("adaptive", 0)
SimulatedFranka(port=0).close()
Lesson(MazeEnv()).step()

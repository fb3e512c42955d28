import mujoco
import numba
import numpy as np
import pytest

from nudgelab.rt_core.compiled.jit import OPTIONS
from nudgelab.rt_core.compiled.lanes import load
from nudgelab.rt_core.control.body import Sensed
from nudgelab.rt_core.controller import Controller
from nudgelab.rt_core.drivers.simulated import simulate
from nudgelab.rt_core.settings import Settings, Simulation
from support import Lab


@numba.njit(**OPTIONS)
def step(cell, torque, sensed):
    simulate(cell[0].simulator, cell[0].control.model, load(torque), 0.0, 0.001, sensed[0])


@pytest.mark.parametrize(("dry_friction", "tolerance"), [(False, 1e-8), (True, 2e-3)])
def test_the_arm_moves_as_in_mujoco_with_the_same_wrong_model(dry_friction, tolerance):
    controller = Controller(Settings(simulation=Simulation(model_error=0.01)))
    ours, arm = controller.machine.core.simulator, controller.envelope.arm
    ours.dry_friction *= dry_friction
    spec = mujoco.MjSpec.from_string(arm.urdf)
    believed, true = spec.compile(), spec.compile()
    errors = np.array(
        [link.mass / own.mass for link, own in zip(ours.model.links[:7], arm.model.links, strict=False)]
    )
    true.body_mass[1:8] *= errors
    true.body_inertia[1:8] *= errors[:, None]
    true.dof_armature, true.dof_damping = ours.model.rotor_inertia[:7], ours.viscous_friction[:7]
    # MuJoCo's dry friction is soft; this is as near to sticking as it goes.
    true.dof_frictionloss, true.dof_solimp[:, :2], true.dof_solref[:, 0] = (
        ours.dry_friction[:7],
        0.9999,
        0.002,
    )
    true.opt.timestep = 0.001
    true.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_EULERDAMP
    data, still, sensed = mujoco.MjData(true), mujoco.MjData(believed), Sensed.cell()
    mujoco.mj_setConst(true, data)
    data.qpos = start = ours.q[:7].copy()

    torque, worst = np.zeros(16), 0.0
    for tick in range(1500):
        torque[:7] = np.array([2, 2, 2, 2, 0.3, 0.3, 0.3]) * np.cos(0.004 * tick + np.arange(7) * 0.2)
        still.qpos = data.qpos
        mujoco.mj_forward(believed, still)
        data.qfrc_applied = torque[:7] + still.qfrc_bias
        mujoco.mj_step(true, data)
        step(controller.machine.cell, torque, sensed)
        worst = max(worst, abs(ours.q[:7] - data.qpos).max())
    assert abs(ours.q[:7] - start).max() > 0.05
    assert worst < tolerance


def test_a_seed_gives_the_same_run_and_another_seed_another():
    first, again, other = (Lab(simulation=Simulation(seed=seed)).first_rows.tau_sensed for seed in (3, 3, 4))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_the_sensed_torque_has_noise_and_bias():
    sensed = Lab().run(1).tau_sensed[:, :7]
    assert (sensed.std(axis=0) > 0.04).all()
    assert abs(sensed.mean(axis=0)).max() > 0.5

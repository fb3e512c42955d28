import itertools
import re

import numpy as np
import pinocchio
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nudgelab.rt_core.arm.arm import Arm
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.settings import Tool

LIMIT = '<limit lower="-3" upper="3" effort="50" velocity="2"/>'


def words(values):
    return " ".join(repr(float(value)) for value in values)


def part(random, name, parent, kind):
    """A link and its joint, with everything turned and offset."""
    origins = [
        f'<origin xyz="{words(random.normal(0, 0.2, 3))}" rpy="{words(random.uniform(-3, 3, 3))}"/>'
        for _ in "ab"
    ]
    axis, root = random.normal(size=3), random.normal(0, 0.1, (3, 3))
    inertia = root @ root.T
    entries = " ".join(
        f'i{"xyz"[a]}{"xyz"[b]}="{float(inertia[a, b])!r}"' for a in range(3) for b in range(a, 3)
    )
    return f"""
      <link name="{name}"><inertial>{origins[0]}
        <mass value="{random.uniform(0.1, 3)}"/><inertia {entries}/></inertial>
        <visual><geometry><mesh filename="package://missing/{name}.stl"/></geometry></visual></link>
      <joint name="to_{name}" type="{kind}"><parent link="{parent}"/><child link="{name}"/>{origins[1]}
        <axis xyz="{words(axis / np.linalg.norm(axis))}"/>{LIMIT}</joint>"""


def robot(*parts):
    return f'<robot name="test"><link name="l0"/>{"".join(parts)}</robot>'


def assert_agrees(arm, model, random):
    data, hand = model.createData(), model.getFrameId(arm.hand_link)
    for _ in range(5):
        q, dq = random.uniform(-3, 3, (2, arm.joints))
        arm.update(q, dq)
        configuration = pinocchio.integrate(model, pinocchio.neutral(model), q)
        pinocchio.framesForwardKinematics(model, data, configuration)
        pairs = [
            (arm.hand_position, data.oMf[hand].translation.copy()),
            (arm.hand_rotation, data.oMf[hand].rotation.copy()),
            (
                arm.jacobian,
                pinocchio.computeFrameJacobian(
                    model, data, configuration, hand, pinocchio.LOCAL_WORLD_ALIGNED
                ),
            ),
            (arm.mass_matrix, pinocchio.crba(model, data, configuration)),
            (arm.gravity, pinocchio.computeGeneralizedGravity(model, data, configuration)),
            (arm.coriolis + arm.gravity, pinocchio.nonLinearEffects(model, data, configuration, dq)),
        ]
        for ours, theirs in pairs:
            np.testing.assert_allclose(ours, theirs.reshape(ours.shape), rtol=0, atol=1e-9)


@pytest.mark.parametrize("name", ["panda", "fr3", "gen3", "jaco2"])
def test_built_in_arms_agree_with_pinocchio(name):
    arm = Arm(name)
    assert_agrees(arm, pinocchio.buildModelFromXML(arm.urdf), np.random.default_rng(0))


@given(
    st.lists(st.sampled_from(["revolute", "continuous", "prismatic", "fixed"]), max_size=15),
    st.integers(0, 999),
)
def test_any_serial_arm_with_a_gripper_agrees_with_pinocchio(kinds, seed):
    random, kinds = np.random.default_rng(seed), ["revolute", *kinds]
    parts = [part(random, f"l{index + 1}", f"l{index}", kind) for index, kind in enumerate(kinds)]
    fingers = [part(random, side, f"l{len(kinds)}", "prismatic") for side in ("left", "right")]
    text = robot(*parts, *fingers, part(random, "camera", "l1", "fixed"))
    arm, whole = Arm("test", urdf=text), pinocchio.buildModelFromXML(text)
    locked = [whole.getJointId("to_left"), whole.getJointId("to_right")]
    assert arm.hand_link == f"l{len(kinds)}"
    assert_agrees(arm, pinocchio.buildReducedModel(whole, locked, pinocchio.neutral(whole)), random)


def limb(name, parent, joints):
    random, links = (
        np.random.default_rng(joints),
        [parent, *(f"{name}{index + 1}" for index in range(joints))],
    )
    return "".join(part(random, child, above, "revolute") for above, child in itertools.pairwise(links))


@pytest.mark.parametrize(
    ("branches", "hand"),
    [
        (limb("head", "l1", 1), "l7"),
        (limb("piston", "l2", 4).replace(LIMIT, LIMIT + '<mimic joint="to_l2"/>'), "l7"),
        (limb("wheel", "l0", 2) + limb("thumb", "l7", 4) + limb("finger", "l7", 3), "l7"),
    ],
    ids=["head", "piston", "wheel and fingers"],
)
def test_a_side_branch_does_not_end_the_arm(branches, hand):
    text = robot(branches, limb("l", "l0", 7))
    arm, whole = Arm("test", urdf=text), pinocchio.buildModelFromXML(text)
    locked = [whole.getJointId(name) for name in whole.names[1:] if name not in arm.joint_names]
    assert (arm.hand_link, arm.joints) == (hand, 7)
    assert_agrees(
        arm, pinocchio.buildReducedModel(whole, locked, pinocchio.neutral(whole)), np.random.default_rng(0)
    )


def test_of_two_arms_one_must_be_named():
    text = robot(limb("torso", "l0", 1), limb("left", "torso1", 7), limb("right", "torso1", 7))
    with pytest.raises(InputError, match='hand, such as "left7" or "right7"'):
        Arm("test", urdf=text)
    assert Arm("test", urdf=text, hand="right7").joints == 8


@pytest.mark.parametrize(
    "change",
    [
        lambda text: f'\n<?xml version="1.0" encoding="ISO-8859-1"?>\n{text}',
        lambda text: text.replace("<robot", '<robot xmlns="http://www.ros.org"'),
        lambda text: text.replace("</robot>", "<gazebo><sensor:camera/><xacro:if/></gazebo></robot>"),
        lambda text: re.sub(
            r'axis xyz="(.*?)"', lambda m: f'axis xyz="{words(3 * np.array(m[1].split(), float))}"', text
        ),
    ],
)
def test_other_ways_to_write_a_urdf_give_the_same_arm(change):
    text = robot(limb("l", "l0", 3))
    assert_agrees(Arm("test", urdf=change(text)), pinocchio.buildModelFromXML(text), np.random.default_rng(0))


def test_a_urdf_without_masses_is_not_fit_for_torques():
    Arm("panda").check_masses()
    bare = re.sub("<inertial>.*?</inertial>", "", limb("tip", "l2", 1), flags=re.DOTALL)
    with pytest.raises(InputError, match='no mass to anything that joint "to_tip1" moves'):
        Arm("test", urdf=robot(limb("l", "l0", 2), bare), tool=Tool(mass=1)).check_masses()


def test_the_longest_chain_is_refused_at_once_and_with_the_cause():
    joint = '<link name="l{1}"/><joint type="continuous"><parent link="l{0}"/><child link="l{1}"/></joint>'
    with pytest.raises(InputError, match="9999 joints move"):
        Arm("test", urdf=robot(*(joint.format(index, index + 1) for index in range(9999))))


def test_a_tool_adds_its_inertia_and_moves_the_hand():
    arm = Arm(
        "panda",
        tool=Tool(mass=1.2, centre=(0.01, 0.02, 0.08), inertia=(0.01, 0.02, 0.015), tip=(0, 0.03, 0.15)),
    )
    model = pinocchio.buildModelFromXML(arm.urdf)
    flange = model.frames[model.getFrameId("hand")]
    tool = pinocchio.Inertia(1.2, np.array([0.01, 0.02, 0.08]), np.diag([0.01, 0.02, 0.015]))
    model.appendBodyToJoint(flange.parentJoint, tool, flange.placement)
    flange.placement = flange.placement * pinocchio.SE3(np.eye(3), np.array([0, 0.03, 0.15]))
    assert_agrees(arm, model, np.random.default_rng(1))


def test_the_panda_at_zero_matches_frankas_dimensions():
    np.testing.assert_allclose(
        Arm("panda").hand_path(np.zeros((1, 7)))[0], [0.088, 0, 0.333 + 0.316 + 0.384 - 0.107], atol=1e-12
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:-3], "not valid XML"),
        (lambda text: text.replace("revolute", "floating"), "floating joint"),
        (lambda text: text.replace("revolute", "fixed"), "0 joints"),
        (lambda text: text.replace('parent link="l0"', 'parent link="base"'), '"base", which does not exist'),
        (lambda text: text.replace('upper="3"', 'upper="${pi}"'), "should be 1 number"),
        (lambda text: text.replace('mass value="', 'mass value="-'), "negative mass"),
        (lambda text: text.replace(LIMIT, ""), "has no range"),
        (lambda text: text.replace("<joint", '<link name="l1"/><joint'), '"l1" stands twice'),
        (lambda text: text.replace('parent link="l0"', 'parent link="l1"'), "in a loop"),
        (lambda text: text.replace("<joint", "<xacro:arm/><joint"), "Expand it with xacro"),
        (lambda text: text.replace("robot", "mujoco"), "begins with <mujoco>"),
    ],
)
def test_a_broken_urdf_is_refused_with_the_cause(change, message):
    with pytest.raises(InputError, match=message):
        Arm("test", urdf=change(robot(part(np.random.default_rng(0), "l1", "l0", "revolute"))))


def test_the_wrong_number_of_joints_never_reaches_the_kernel():
    with pytest.raises(InputError, match="7 values"):
        Arm().update(np.zeros(6), np.zeros(6))

"""Real libfranka in its own process: sets the robot up, sends the given torques, and prints what it read."""

import json
import sys

package, job = sys.argv[1], json.loads(sys.argv[2])
if package == "pylibfranka":
    import pylibfranka as franka
else:
    from panda_py import libfranka as franka

robot = franka.Robot("127.0.0.1", franka.RealtimeConfig.kIgnore)
first = robot.read_once()
fields = "q dq tau_J tau_J_d tau_ext_hat_filtered O_T_EE O_F_ext_hat_K m_ee F_x_Cee I_ee O_ddP_O"
report = {name: getattr(first, name) for name in fields.split() if hasattr(first, name)}
report["errors"] = str(first.current_errors)
if package == "pylibfranka":
    report["gravity"] = robot.load_model().gravity(first)
robot.automatic_error_recovery()
robot.set_collision_behavior(job["torques"], job["torques"], job["wrench"], job["wrench"])
robot.set_load(*job["load"])
commands = [franka.Torques(torque) for torque in job["commands"]]
commands[-1].motion_finished = True
try:
    if package == "pylibfranka":
        motion = robot.start_torque_control()
        for command in commands:
            motion.readOnce()
            motion.writeOnce(command)
    else:
        robot.control(lambda _state, _period: commands.pop(0), False, 1000.0)
except RuntimeError as error:
    report["aborted"] = str(error)
print(json.dumps(report))

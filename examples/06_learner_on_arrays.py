"""A learner on plain arrays, with no rig: noisy demonstrations give a movement, which is then adapted."""

import numpy as np

from nudgelab.policies.movements import Movement

random = np.random.default_rng(0)
demonstrations = []
for seconds in random.uniform(2, 4, 8):  # a simulated person lifts a cup over a box, 20 cm high or so
    t = np.arange(0, seconds, 0.02)
    phase, height = t / t[-1], random.normal(0.2, 0.02)
    path = np.column_stack([0.5 * phase, height * np.sin(np.pi * phase)])
    demonstrations.append((t, path + random.normal(0, 0.002, path.shape)))

movement = Movement.fit(demonstrations)
print(f"Halfway it is at {movement.mean(0.5).round(2)} m, give or take {movement.spread(0.5).round(3)}.")

higher = movement.through(0.5, [0.25, 0.3])
print(f"A higher one passes {higher.mean(0.5).round(2)}, and ends at {higher.mean(1.0).round(2)}.")

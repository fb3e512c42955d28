import numpy as np
import pytest

from nudgelab.policies.advice import Lesson, Maze, MazeEnv
from nudgelab.policies.corrections import CorrectionLearner
from nudgelab.policies.corrections.simulation import TASKS
from nudgelab.policies.limit import load_interface
from nudgelab.policies.movements import Movement, MovementLearner
from nudgelab.policies.preferences import PreferenceModel
from nudgelab.policies.saving import StateFile
from nudgelab.rt_core.errors import InputError

LOADERS = {
    "limit": load_interface,
    "corrections": lambda path: CorrectionLearner(TASKS["cup"][0]).load(path),
    "preferences": PreferenceModel.load,
    "movement": Movement.load,
    "movements": MovementLearner.load,
    "advice": lambda path: Lesson(MazeEnv(Maze("S.G"))).load(path),
}


@pytest.mark.parametrize("kind", LOADERS)
def test_every_learner_refuses_a_bad_file_by_its_name(kind, tmp_path):
    path = tmp_path / "state.npz"
    for file, arrays, message in (
        (StateFile(kind, 1), {}, ""),
        (StateFile(kind, 1), {"weights": np.array([np.nan])}, "weights holds NaN"),
        (StateFile(kind, 99), {}, "newer nudgelab"),
        (StateFile("other", 1), {}, "kind other"),
    ):
        file.save(path, {}, arrays)
        with pytest.raises(InputError, match=rf"state\.npz .*{message}"):
            LOADERS[kind](path)


def test_a_changed_byte_is_refused_or_harmless(tmp_path):
    file, path, numbers = StateFile("test", 1), tmp_path / "state.npz", np.arange(5.0)
    file.save(path, {}, {"numbers": numbers})
    whole, refused = path.read_bytes(), 0
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        try:
            arrays = file.load(path)[1]
        except InputError:
            refused += 1
        else:
            np.testing.assert_array_equal(arrays.get("numbers", numbers), numbers)
    assert refused > len(whole) / 2


def test_a_long_lesson_takes_little_room(tmp_path):
    lesson = Lesson(MazeEnv(Maze.generate(0)), "none")
    for _ in range(2000):
        lesson.step()
    lesson.save(tmp_path / "lesson.npz")
    assert (tmp_path / "lesson.npz").stat().st_size < 400_000

import re

import msgspec
import pytest

from nudgelab.bridge.rig_file import load_rig
from nudgelab.rt_core import settings
from nudgelab.rt_core.errors import InputError
from support import ROOT


def load(folder, text):
    (folder / "rig.toml").write_text(text)
    return load_rig(folder / "rig.toml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[robot]\nadress = "127.0.0.1"', 'rig.toml: [robot] has no key "adress". Did you mean "address"?'),
        ("[Saftey]", 'Did you mean "safety"?'),
        ('[control]\nimpedance = "cartesain"', 'Did you mean "cartesian"?'),
        ('[[outputs]]\nkind = "lights"', 'Did you mean "light"?'),
        ('[[outputs]]\nkind = "light"\nled = 3', 'Did you mean "leds"?'),
        ("[loop]\nrate = 20000", "[loop] rate: Expected float <= 10000"),
        ("[safety]\nhand_force = nan", "[safety] hand_force"),
        ("[safety]\nhand_speed = 0,5", "not valid TOML"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load(tmp_path, text)


def test_paths_count_from_the_rig_files_folder(tmp_path):
    rig = load(tmp_path, '\ufeff[robot]\nmodel = "arm.urdf"\n[control]\nlaw = "mine.py:law"')
    assert (rig.robot.model, rig.control.law) == (f"{tmp_path}/arm.urdf", f"{tmp_path}/mine.py:law")


def test_the_templates_commented_values_are_the_defaults(tmp_path):
    text = (ROOT / "tools/templates/rig.toml").read_text()
    assert (
        load(tmp_path, re.sub(r"^# (\w+ = (?!.*example))", r"\1", text, flags=re.MULTILINE))
        == settings.Settings()
    )


def test_the_manual_lists_every_key():
    manual = (ROOT / "docs/rig-file.md").read_text() + (ROOT / "docs/devices.md").read_text()
    for section in vars(settings).values():
        if (
            isinstance(section, type)
            and issubclass(section, msgspec.Struct)
            and section is not settings.Settings
        ):
            assert [key for key in section.__struct_fields__ if f"`{key}`" not in manual] == []

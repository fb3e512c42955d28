import re

import msgspec
import pytest

from nudgelab.bridge.rig_file import load_rig
from nudgelab.rt_core import settings
from nudgelab.rt_core.errors import InputError
from support import ROOT


def load(folder, text):
    (folder / "rig.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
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
        ("[safety]\nhand_speed = 0,5\n", "line 2, column 15). Write numbers as 0.5"),
        ("[safety]\nhand_force = 60 N", "Leave out the unit"),
        ('[safety]\nhand_force = "60"', "[safety] hand_force: Expected float, got text in quotes"),
        ("[robot]\nmodel = panda", "Text needs quotes"),
        ("[robot]\nmodel = \u201cpanda\u201d", "straight quotes"),
        ('[robot]\nmodel =\xa0"panda"', "special space"),
        ('[robot]\nmodel = "C:\\Users\\arm.urdf"', "Write a path with /"),
        ("[loop]\nrealtime = False", "Write true or false"),
        ("[loop]\n[loop]", "only once"),
        ("[loop]\nhand_force = 30", '[loop] has no key "hand_force". It belongs under [safety].'),
        ('[outputs]\nkind = "light"', "double brackets"),
        ('[[outputs]]\nname = "a"', '[[outputs]] needs the key "kind"'),
        ('[[outputs]]\nkind = "light"\nname = "Left"', "[[outputs]] number 1 name: Expected a name in lower"),
        ("[tool]\ntip = [0, 0, 150]", "[tool] tip number 3: Expected float <= 100"),
        ('\n[robot]\nhand = "Kör"'.encode("cp1252"), "line 3: its letters are in another encoding"),
        ("[loop]".encode("utf-16"), "Save it as UTF-8"),
        pytest.param("a = " + "[" * 100_000, "too deeply", id="deep lists"),
        pytest.param("a." * 400_000 + "a = 1", "too deeply", id="deep keys"),
        pytest.param("a = " + "1" * 10_000, "not valid TOML", id="long number"),
        pytest.param("#" * 1_100_000, "the limit is 1 MB", id="large"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load(tmp_path, text)


def test_paths_count_from_the_rig_files_folder(tmp_path):
    rig = load(tmp_path, '\ufeff[robot]\nmodel = "arm.urdf"\n[control]\nlaw = "mine.py:law"')
    assert (rig.robot.model, rig.control.law) == (f"{tmp_path}/arm.urdf", f"{tmp_path}/mine.py:law")


def test_a_path_may_start_from_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/home/someone")
    assert load(tmp_path, '[robot]\nmodel = "~/arm.urdf"').robot.model == "/home/someone/arm.urdf"


def test_a_remark_in_another_encoding_does_no_harm(tmp_path):
    assert load(tmp_path, "# für Jörg\r\n[loop]\r\nrate = 500".encode("cp1252")).loop.rate == 500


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

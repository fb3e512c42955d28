"""`nudgelab init`."""

import shutil
from pathlib import Path

from nudgelab.rt_core.errors import InputError

_TEMPLATES = Path(__file__).parent / "templates"
_BESIDE = {
    "limit": {"rig.toml": "studies/sound-rig.toml"},
    "corrections": {"rig.toml": "rig.toml", "task.toml": "task.toml"},
    "preferences": {"rig.toml": "elbow.toml", "elbow.urdf": "elbow.urdf"},
    "movements": {"rig.toml": "studies/golf-rig.toml"},
}


def _copy(folder: Path, sources: dict[str, str]) -> str:
    if present := [name for name in sources if (folder / name).exists()]:
        raise InputError(
            f"{folder} already has {', '.join(present)}. Choose another folder; nothing was changed."
        )
    folder.mkdir(parents=True, exist_ok=True)
    for name, source in sources.items():
        shutil.copyfile(_TEMPLATES / source, folder / name)
    return f"Wrote {', '.join(sources)} to {folder}."


def write_examples(folder: Path) -> str:
    examples = {path.name: path.name for path in sorted(_TEMPLATES.glob("*.*"))}
    wrote = _copy(folder, examples | {"study.toml": "studies/corrections.toml"})
    return f"{wrote} Try: python {folder / 'example.py'}"


def write_study(folder: Path, name: str, rig: str | None = None) -> str:
    files = {
        "study.toml": f"studies/{name}.toml",
        **_BESIDE.get(name, {}),
        **({"rig.toml": f"studies/{rig}"} if rig else {}),
    }
    wrote = _copy(folder, files)
    return f"{wrote} Try: nudgelab study {folder / 'study.toml'} --rehearse 4 --out {folder / 'rehearsal'}"

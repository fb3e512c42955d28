import os
import shutil
import subprocess
import sys

from support import ROOT


def call(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def copy_of_project(folder):
    left_out = shutil.ignore_patterns(".*", "build", "dist", "runs", "*.egg-info", "__pycache__")
    return shutil.copytree(ROOT, folder / "copy", ignore=left_out)


def sources(folder):
    return {
        path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"
    }


def test_a_wheel_and_a_git_url_install_the_same_working_program(tmp_path):
    copy, pip = copy_of_project(tmp_path), [sys.executable, "-m", "pip"]
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for arguments in (["init"], ["add", "."], [*identity, "commit", "-m", "Copy"]):
        call("git", *arguments, cwd=copy)
    call(*pip, "install", "--no-deps", "--target", tmp_path / "git", f"git+{copy.as_uri()}")
    call(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, copy)
    call(*pip, "install", "--no-deps", "--target", tmp_path / "wheel", *tmp_path.glob("*.whl"))
    assert sources(tmp_path / "git/nudgelab") == sources(tmp_path / "wheel/nudgelab")

    (home := tmp_path / "home").mkdir()
    clean = {"PATH": os.environ["PATH"], "HOME": str(home), "PYTHONPATH": str(tmp_path / "wheel")}
    options = {"cwd": tmp_path, "env": clean}
    assert str(tmp_path) in call(
        sys.executable, "-c", "import nudgelab.rt_core as core; print(core.__file__)", **options
    )
    program = tmp_path / "wheel/bin/nudgelab"
    call(program, "init", "lab", **options)
    assert "failsafe" in call(program, "hil", "lab/devices.toml", **options)
    assert sources(tmp_path / "lab/examples") == sources(copy / "examples")
    for name in ("tools", "policies"):  # as in many users' own repositories
        (tmp_path / f"lab/examples/{name}.py").write_text("raise SystemExit('the wrong package')")
    assert "It arrived" in call(sys.executable, "lab/examples/01_first_run.py", **options)
    # Left to itself, onnxruntime keeps an identifier there and reports to its maker.
    assert [str(path.relative_to(home)) for path in home.glob("*/*")] == [".cache/nudgelab"]


def test_a_folder_of_wheels_installs_with_no_index(tmp_path):
    wheels, environment = tmp_path / "wheels", tmp_path / "environment"
    constraints = ["--constraint", ROOT / "constraints.txt"]
    call(sys.executable, "-m", "pip", "wheel", *constraints, "--wheel-dir", wheels, copy_of_project(tmp_path))
    call(sys.executable, "-m", "venv", environment)
    offline = ["--isolated", "install", "--no-compile", "--no-index", "--find-links", wheels]
    call(environment / "bin/pip", *offline, "nudgelab")
    run = ["run", "--seconds", "0.5", "--fast", "--out", "run"]
    assert "Ticks" in call(environment / "bin/nudgelab", *run, cwd=tmp_path)

"""What a wheel holds. It is built from a source archive, so that is checked too."""

import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

ROOT = Path(__file__).parents[1]
PACKAGE = "gaze_fusion_ros"
BUILD = "import setuptools.build_meta as backend; backend.build_{}('../dist')"
SOURCES = (PACKAGE, "gaze_fusion_msgs", "config", "launch", "models", "resource")


def build(kind, folder):
    command = [sys.executable, "-c", BUILD.format(kind)]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr


def test_a_wheel_holds_every_module_and_data_file(tmp_path):
    source = tmp_path / "checkout"
    caches = shutil.ignore_patterns("__pycache__")
    for name in SOURCES:
        shutil.copytree(ROOT / name, source / name, symlinks=True, ignore=caches)
    for path in filter(Path.is_file, ROOT.iterdir()):
        shutil.copy(path, source)
    files = [*(source / PACKAGE).rglob("*"), *(source / PACKAGE).glob("formats/bags/msg/*")]
    needed = {str(path.relative_to(source)) for path in files if path.is_file()}
    for model in (source / "models").iterdir():
        stages = {"awareness-simulated.json": "awareness", "parameters.json": "tracking"}
        stage = stages.get(model.name, "detection")
        needed.add(f"{PACKAGE}/{stage}/bundled/{model.name}")

    build("sdist", source)
    shutil.rmtree(source)
    shutil.unpack_archive(next(tmp_path.glob("dist/*.tar.gz")), tmp_path)
    build("wheel", next(tmp_path.glob(f"{PACKAGE}-*")))

    with ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        held = set(wheel.namelist())
    assert {name for name in held if name.startswith(f"{PACKAGE}/")} == needed
    for ending in ("/config/default.yaml", "/launch/vehicle.launch.py", "/package.xml", "/LICENSE"):
        assert any(name.endswith(ending) for name in held)


def test_the_command_that_runs_the_vehicle_loads_no_research():
    script = "import sys, gaze_fusion_ros.cli.commands; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()

    assert "gaze_fusion_ros.cli.run" in loaded
    assert "gaze_fusion_ros.research" not in loaded

"""Build our messages into the running virtual environment, whose ROS comes from wheels.

Some packages, such as Autoware's, have no wheels, so the messages of theirs that we use are
generated from the layouts that the bag reader knows. Further package folders may be given as
arguments. With a real ROS install, use colcon instead.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from gaze_fusion_ros.formats.bags.codec import standard_types

OURS = Path(__file__).resolve().parent
PREFIX = Path(sys.prefix)
WITHOUT_WHEELS = {
    "autoware_perception_msgs": "",
    "vision_msgs": "",
    "autoware_vehicle_msgs": "",
    "radar_msgs": "",
    "ffmpeg_image_transport_msgs": "",
    "foxglove_msgs": "",
    "tf2_msgs": "TFMessage",
}
"""Each package, the largest first, and how the names of the messages to be built begin."""


def main() -> None:
    """Build and install each package."""
    if sys.prefix == sys.base_prefix:
        sys.exit("error: this installs into a virtual environment. Run `make setup`.")
    point_exports_at_this_python()
    with TemporaryDirectory() as scratch:
        generated = [generate(Path(scratch, name)) for name in WITHOUT_WHEELS]
        # Much of a package's build is serial, and none of these needs another.
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(build, (OURS, *generated)))
    for folder in sys.argv[1:]:
        build(Path(folder))


def point_exports_at_this_python() -> None:
    """Mend the wheels' CMake files, which name their builder's include folders."""
    includes = f"{sysconfig.get_path('include')};{np.get_include()}"
    for path in PREFIX.glob("share/*/cmake/*generator_pyExport.cmake"):
        text = path.read_text("utf-8")
        path.unlink()  # It may be a link into an installer's cache.
        path.write_text(re.sub(r'/opt/python/[^"]*', includes, text), "utf-8")


def generate(folder: Path) -> Path:
    """Write a package that is like ours but for its name and its messages."""
    (folder / "msg").mkdir(parents=True)
    for name in ("CMakeLists.txt", "package.xml"):
        text = (OURS / name).read_text("utf-8").replace(OURS.name, folder.name)
        (folder / name).write_text(text, "utf-8")
    store = standard_types()
    for name in store.types:
        if name.startswith(f"{folder.name}/msg/{WITHOUT_WHEELS[folder.name]}"):
            own_fields = store.generate_msgdef(name, ros_version=2)[0].partition("=" * 80)[0]
            (folder / "msg" / f"{Path(name).name}.msg").write_text(own_fields, "utf-8")
    return folder


def build(source: Path) -> None:
    """Compile one package and install it beside the wheels."""
    if not shutil.which("cmake"):
        sys.exit("error: the messages need CMake and a C++ compiler: apt install cmake g++")
    print(f"building {source.name}", file=sys.stderr)
    options = {
        "BUILD_TESTING": "OFF",
        "CMAKE_INSTALL_PREFIX": PREFIX,
        "CMAKE_PREFIX_PATH": PREFIX,
        "PYTHON_ONLY": "ON",
        "Python3_EXECUTABLE": sys.executable,
    }
    with TemporaryDirectory() as scratch:
        for arguments in (
            ["-S", source, "-B", scratch, *(f"-D{key}={value}" for key, value in options.items())],
            ["--build", scratch, "--target", "install", "--parallel", str(os.cpu_count())],
        ):
            step = subprocess.run(
                ["cmake", *arguments],
                env=os.environ | {"AMENT_PREFIX_PATH": str(PREFIX)},
                capture_output=True,
                text=True,
                check=False,
            )
            if step.returncode:
                sys.exit(f"{step.stdout}{step.stderr}\nerror: {source.name} does not build.")


if __name__ == "__main__":
    main()

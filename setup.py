"""Package metadata. It is here because Humble's setuptools ignores a `[project]` table."""

from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

NAME = "gaze_fusion_ros"
MANIFEST = ElementTree.parse("package.xml")

setup(
    name=NAME,
    version=MANIFEST.findtext("version"),
    description=MANIFEST.findtext("description"),
    long_description=Path("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={
        NAME: ["py.typed"],
        f"{NAME}.adapters": ["msg/*.msg"],
        f"{NAME}.detection": ["bundled/*"],
    },
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/config", sorted(map(str, Path("config").iterdir()))),
    ],
    install_requires=[
        "mcap>=1.2",
        "numpy>=1.21",
        "onnx>=1.16",
        "opencv-python-headless>=4.5",
        "openvino>=2024.4",
        "platformdirs>=3",
        "pooch>=1.8",
        "pydantic>=2.7",
        "pymap3d>=3",
        "pyyaml>=5.4",
        "rich>=13",
        "rosbags>=0.11",
        "scipy>=1.8",
        "typer>=0.15",
        "zstandard>=0.22",
    ],
    extras_require={
        "onnxruntime": ["onnxruntime>=1.18"],
        "dev": [
            "filterpy",
            "hypothesis",
            "import-linter",
            "mypy",
            "pytest",
            "ruff",
            "types-PyYAML",
            "uv",
        ],
    },
    entry_points={"console_scripts": [f"gaze-fusion = {NAME}.cli.main:main"]},
)

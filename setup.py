from glob import glob

from setuptools import find_packages, setup

NAME = "spectral_slam_ros"
NODES = ["range_slam", "log_player", "psr_learner", "planner", "arena"]

# The metadata is here because a [project] table makes colcon install no executables.
setup(
    name=NAME,
    version="0.1.0",
    description="Range-only SLAM with no survey, and planning from a camera, by spectral learning.",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={NAME: ["py.typed"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", glob("launch/*.launch.*")),
        (f"share/{NAME}/config", glob("config/*.*")),
        (f"share/{NAME}/config/drivers", glob("config/drivers/*.yaml")),
    ],
    install_requires=[
        "matplotlib>=3.5",
        "numpy>=1.21",
        "pandas>=1.3",
        "Pillow>=9",
        "PyYAML>=5.4",
        "rosbags>=0.11.9",
        "scipy>=1.8",
        "tqdm>=4.57",
    ],
    extras_require={
        "plaza": ["gtsam>=4.3a0"],
        "gym": ["gymnasium>=1"],
        "test": ["evo", "gymnasium>=1", "hypothesis", "pytest", "pytest-xdist", "statsmodels"],
        "benchmark": ["hmmlearn", "minigrid", "nfoursid", "popgym", "scikit-image", "statsmodels"],
        "lint": ["mypy", "ruff", "types-PyYAML", "types-tqdm"],
    },
    entry_points={
        "console_scripts": [
            f"spectral-slam = {NAME}.cli.main:main",
            *(f"{node} = {NAME}.nodes.{node}:main" for node in NODES),
        ]
    },
)

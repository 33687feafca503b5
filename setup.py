"""Packaging. Tool settings are in pyproject.toml."""

from pathlib import Path

from setuptools import find_namespace_packages, setup

PACKAGES = ["enmf", "userreg", "baselines", "data", "experiments"]
SERVE = ["fastapi>=0.170", "prometheus-client>=0.27", "uvicorn[standard]>=0.59"]

setup(
    name="enmf",
    version="0.3.0",
    description="Fast top-k recommendation (ENMF) and rating prediction (UserReg) on Keras 3",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.14",  # TensorFlow has no build for 3.15 yet.
    package_dir={"": "."},
    packages=find_namespace_packages(
        include=[*PACKAGES, *(f"{name}.*" for name in PACKAGES)], exclude=["*.__pycache__"]
    ),
    package_data={"": ["py.typed", "*.json"]},
    install_requires=[
        "absl-py>=2.5",
        "h5py>=3.15",
        # Upper bounds are on the libraries whose internals are used.
        "keras>=3.16,<3.17",
        "llvmlite>=0.50,<0.51",
        "loky>=3.7",
        "matplotlib>=3.11",
        "numba>=0.68,<0.69",
        "numpy>=2.5",
        "openpyxl>=3.1",
        "optuna>=5.1",
        "pandas>=3.1,<4",
        "pooch>=1.9",
        "requests>=2.32",
        "psutil>=7.2",
        "pyarrow>=27",
        "scikit-learn>=1.10",
        "scipy>=1.18",
        "sqlalchemy>=2.1",
        "tensorboard>=2.22",
        "tensorflow>=2.22,<2.23",
        "threadpoolctl>=3.8",
    ],
    extras_require={
        "gpu": ["tensorflow[and-cuda]>=2.22,<2.23"],
        "serve": SERVE,
        "dev": [
            *SERVE,
            "httpx",
            "build",
            "hypothesis",
            "import-linter>=2.18",
            "mypy",
            "pytest",
            "pytest-xdist",
            "ruff",
            "setuptools>=70.1",
        ],
        # myFM imports pkg_resources, which later releases of setuptools lack.
        "benchmark": [
            "cornac",
            "implicit",
            "irspack",
            "lightfm-next",
            "myfm",
            "scikit-surprise",
            "setuptools<81",
        ],
    },
    entry_points={"console_scripts": ["enmf = enmf.cli.main:main"]},
)

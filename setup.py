"""Packaging. Tool settings are in pyproject.toml."""

from pathlib import Path

from setuptools import find_namespace_packages, setup

PACKAGES = ["enmf", "userreg", "baselines", "data", "experiments"]
SERVE = ["fastapi>=0.170", "prometheus-client>=0.21", "uvicorn[standard]>=0.59"]

setup(
    name="enmf",
    version="0.2.0",
    description="Fast top-k recommendation (ENMF) and rating prediction (UserReg) on Keras 3",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.11",
    package_dir={"": "."},
    packages=find_namespace_packages(
        include=[*PACKAGES, *(f"{name}.*" for name in PACKAGES)], exclude=["*.__pycache__"]
    ),
    package_data={"": ["py.typed", "*.json"]},
    install_requires=[
        "absl-py>=2.1",
        "h5py>=3.11",
        # Upper bounds are on the libraries whose internals are used.
        "keras>=3.16,<3.17",
        "llvmlite>=0.50,<0.51",
        "matplotlib>=3.9",
        "numba>=0.68,<0.69",
        "numpy>=2.0",
        "openpyxl>=3.1",
        "optuna>=4.0",
        "pandas>=3.0,<4",
        "pooch>=1.8",
        "psutil>=6",
        "pyarrow>=22",  # On macOS, earlier ones abort beside TensorFlow.
        "scikit-learn>=1.6",
        "scipy>=1.14",
        "sqlalchemy>=2",
        "tensorboard>=2.22",
        "tensorflow>=2.22,<2.23",
        "threadpoolctl>=3.5",
    ],
    extras_require={
        "gpu": ["tensorflow[and-cuda]>=2.22,<2.23"],
        "serve": SERVE,
        "dev": [
            *SERVE,
            "httpx",
            "build",
            "hypothesis",
            "import-linter>=2.6",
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

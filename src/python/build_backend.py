"""What pip calls to build the package: setuptools, with the C library compiled in.

Everything is built in a temporary directory, as `build` in a checkout belongs to make.
"""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from glob import glob
from pathlib import Path
from typing import Any

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.sdist import sdist

SOURCES = [
    "LICENSE",
    "pyproject.toml",
    "docs/python.md",
    "include/everbloom.h",
    "src/**/*.[ch]",
    "src/python/*.py",
    "src/python/everbloom/*.py*",
    "src/python/everbloom/py.typed",
]


def _files(patterns: list[str]) -> list[str]:
    return sorted(path for pattern in patterns for path in glob(pattern, recursive=True))


def _pkg_config(*arguments: str) -> list[str]:
    return shlex.split(subprocess.check_output(["pkg-config", *arguments], text=True))


def _extension() -> Extension:
    apart = ("src/redis/", "src/base/late.c")  # this build links its libraries
    sources = [path for path in _files(["src/**/*.c"]) if not path.startswith(apart)]
    libraries = ["lmdb", "libutf8proc", "libcrypto"]
    flags = ["-std=c11", "-pthread", "-fvisibility=hidden", "-D_GNU_SOURCE", "-DEVB_API="]
    for_redis = ["hiredis", "openssl >= 1.1.1"]
    if glob("src/redis") and subprocess.call(["pkg-config", "--exists", *for_redis]) == 0:
        sources += _files(["src/redis/**/*.c"])
        libraries += for_redis
        flags.append("-DEVB_WITH_REDIS")
    return Extension(
        "everbloom._core",
        sources,
        include_dirs=["include", "src"],
        extra_compile_args=flags + _pkg_config("--cflags", "libxxhash >= 0.8.0", *libraries),
        extra_link_args=["-pthread", "-lm", *_pkg_config("--libs", *libraries)],
        py_limited_api=True,
    )


class _Build(build_ext):
    def get_ext_filename(self, fullname: str) -> str:
        """Python 3.15 would add the platform to the name, which earlier ones do not look for."""
        return fullname.replace(".", "/") + ".abi3.so"

    def build_extensions(self) -> None:
        """setuptools alone compiles the files of an extension one after another."""
        compile_files = self.compiler.compile

        def compile_each(sources: list[str], **options: Any) -> list[str]:
            with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
                jobs = [pool.submit(compile_files, [path], **options) for path in sources]
            return [path for job in jobs for path in job.result()]

        self.compiler.compile = compile_each
        super().build_extensions()


class _Sources(sdist):
    def make_release_tree(self, base_dir: str, files: list[str]) -> None:
        super().make_release_tree(base_dir, _files(SOURCES))


def _build(command: list[str], destination: str, extensions: list[Extension]) -> str:
    (version,) = re.findall(r'#define EVB_VERSION "(.*)"', Path("include/everbloom.h").read_text())
    with tempfile.TemporaryDirectory() as scratch:
        setup(
            script_name="pyproject.toml",
            script_args=[*command, f"--dist-dir={scratch}/dist"],
            version=version,
            package_dir={"": "src/python"},
            packages=["everbloom"],
            package_data={"everbloom": ["py.typed", "*.pyi"]},
            include_package_data=False,
            ext_modules=extensions,
            cmdclass={"build_ext": _Build, "sdist": _Sources},
            options={"build": {"build_base": scratch}, "egg_info": {"egg_base": scratch}},
        )
        (product,) = Path(scratch, "dist").iterdir()
        shutil.copy(product, destination)
        return product.name


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    return _build(["bdist_wheel", "--py-limited-api=cp310"], wheel_directory, [_extension()])


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    return _build(["sdist"], sdist_directory, [])

"""Compiles the worker's hot modules with mypyc. `make wheel` turns it on; a plain install never runs it."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from mypyc.build import mypycify
from setuptools import Distribution
from setuptools.command.build_ext import build_ext

PACKAGES = "otlp metrics genai record dialects calls pii redaction processors pipeline"
# A compiled class loses the detail of its annotations, which pydantic needs, and msgspec too for what it decodes.
WITH_MODELS = """
    dialects/library dialects/settings pii/settings redaction/settings pipeline/assembly processors/cost/price_file
    processors/cost/settings processors/errors/settings processors/errors/signatures processors/invariants
    processors/review processors/edits processors/sampling"""
DECODED = """
    otlp/envelope otlp/fragments metrics/meter genai/facts record/batches record/items record/summary
    record/quality record/stored_run dialects/chat/plain pipeline/config pipeline/history pipeline/work"""
# These make classes at run time, or have interpreted subclasses.
DYNAMIC = "otlp/signals otlp/views metrics/registry processors/plugins"
# These would gain little, and tests replace parts of them.
COLD = "pipeline/pipeline pii/presidio_patterns"
# mypyc leaves out a branch that mypy takes to be impossible, so such a branch stops the build.
NO_DEAD_BRANCHES = ["--warn-unreachable", "--enable-error-code=redundant-expr"]


def hot_modules() -> list[str]:
    left_out = {f"collector_svc/{name}.py" for name in f"{WITH_MODELS} {DECODED} {DYNAMIC} {COLD}".split()}
    found = (path for name in PACKAGES.split() for path in Path("collector_svc", name).rglob("[!_]*.py"))
    return sorted({*map(str, found)} - left_out)


class ParallelBuild(build_ext):
    """Nearly all the C belongs to one extension, whose files setuptools would compile one at a time."""

    def build_extensions(self) -> None:
        compile_files = self.compiler.compile

        def in_parallel(sources: list[str], **options: Any) -> list[str]:
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                return list(pool.map(lambda source: compile_files([source], **options)[0], sources))

        self.compiler.compile = in_parallel
        super().build_extensions()


def compile_into(directory: Path) -> None:
    extensions = mypycify(
        [*NO_DEAD_BRANCHES, *hot_modules()],
        opt_level="2",
        debug_level="0",
        multi_file=True,
        group_name="collector_svc",
        target_dir="build/c",
    )
    command = ParallelBuild(Distribution({"ext_modules": extensions}))
    command.build_lib, command.build_temp = str(directory), "build/objects"
    command.ensure_finalized()
    command.run()


class CompileHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        built = Path("build/lib")
        compile_into(built)
        for path in built.rglob("*.so"):
            build_data["force_include"][str(path)] = str(path.relative_to(built))
        build_data |= {"infer_tag": True, "pure_python": False}

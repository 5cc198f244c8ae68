"""Stands in for `launch` and `launch_ros`, which come only with a ROS install.

It has the actions that our launch files use, and starts their programs with the same arguments.
"""

import json
import os
import runpy
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from ament_index_python import get_package_prefix

MODULES = (
    *("launch", "launch.actions", "launch.conditions", "launch.substitutions"),
    *("launch.launch_description_sources", "launch_ros.actions"),
    "launch_ros.parameter_descriptions",
)


def install():
    sys.modules.update(dict.fromkeys(MODULES, sys.modules[__name__]))


@dataclass
class LaunchContext:
    scratch: Path
    launch_configurations: dict = field(default_factory=dict)
    processes: dict = field(default_factory=dict)

    def text(self, value):
        if isinstance(value, list):
            return "".join(map(self.text, value))
        return value if isinstance(value, str) else value.perform(self)

    def run(self, actions):
        for action in actions or ():
            condition = getattr(action, "condition", None)
            if condition is None or as_bool(self.text(condition.expression)):
                self.run(action.execute(self))


def as_bool(text):
    return {"true": True, "false": False}[text.lower()]


@dataclass
class LaunchConfiguration:
    name: str

    def perform(self, context):
        return context.launch_configurations[self.name]


@dataclass
class IfCondition:
    expression: object


@dataclass
class LaunchDescription:
    entities: list

    def get_launch_arguments(self):
        declared = {}
        for entity in self.entities:
            if isinstance(entity, IncludeLaunchDescription):
                included = entity.source.get_launch_arguments()
                declared = {each.name: each for each in included} | declared
            elif isinstance(entity, DeclareLaunchArgument):
                declared[entity.name] = entity
        return list(declared.values())


def get_launch_description_from_python_launch_file(path):
    return runpy.run_path(path)["generate_launch_description"]()


PythonLaunchDescriptionSource = get_launch_description_from_python_launch_file


@dataclass
class DeclareLaunchArgument:
    name: str
    _: KW_ONLY
    description: str
    default_value: object = None

    def execute(self, context):
        if self.name not in context.launch_configurations:
            context.launch_configurations[self.name] = context.text(self.default_value)


@dataclass
class UnsetLaunchConfiguration:
    name: str

    def execute(self, context):
        context.launch_configurations.pop(self.name, None)


@dataclass
class IncludeLaunchDescription:
    source: LaunchDescription
    _: KW_ONLY
    launch_arguments: object = ()
    condition: IfCondition | None = None

    def execute(self, context):
        for name, value in self.launch_arguments:
            context.launch_configurations[name] = context.text(value)
        return self.source.entities


@dataclass
class GroupAction:
    actions: list

    def execute(self, context):
        outer = dict(context.launch_configurations)  # Lists stay shared, as in the real one.
        context.run(self.actions)
        context.launch_configurations = outer


@dataclass(kw_only=True)
class OpaqueFunction:
    function: Callable

    def execute(self, context):
        return self.function(context)


@dataclass
class SetParameter:
    name: str
    value: object

    def execute(self, context):
        shared = context.launch_configurations.setdefault("global_params", [])
        shared.append((self.name, self.value))


@dataclass
class SetParametersFromFile:
    filename: str

    def execute(self, context):
        context.launch_configurations.setdefault("global_params", []).append(self.filename)


@dataclass
class ParameterValue:
    value: object
    _: KW_ONLY
    value_type: type

    def perform(self, context):
        return {str: str, bool: as_bool}[self.value_type](context.text(self.value))


class Shutdown:
    pass


@dataclass(kw_only=True)
class ExecuteProcess:
    cmd: list
    output: str = "log"
    on_exit: Shutdown | None = None

    def execute(self, context):
        process = subprocess.Popen([context.text(word) for word in self.cmd])
        context.processes[process] = self.on_exit
        print(f"{process.args[0]}: process started", flush=True)


@dataclass(kw_only=True)
class Node:
    executable: str
    package: str | None = None
    namespace: str | None = None
    arguments: tuple = ()
    parameters: tuple = ()
    remappings: tuple = ()
    output: str = "log"
    condition: IfCondition | None = None

    def execute(self, context):
        program = self.executable
        if self.package:
            program = f"{get_package_prefix(self.package)}/lib/{self.package}/{program}"
        words = [program, *self.arguments, "--ros-args"]
        if self.namespace:
            words += ["-r", f"__ns:=/{self.namespace.lstrip('/')}"]
        for given in (*context.launch_configurations.get("global_params", ()), *self.parameters):
            if isinstance(given, tuple):
                words += ["-p", "{}:={}".format(*given)]
            else:
                words += ["--params-file", str(as_file(given, context))]
        for old, new in self.remappings:
            words += ["-r", [old, ":=", new]]
        return [ExecuteProcess(cmd=words)]


def as_file(parameters, context):
    if not isinstance(parameters, dict):
        return parameters
    values = {name: value.perform(context) for name, value in parameters.items()}
    path = context.scratch / f"{len(context.processes)}.yaml"
    path.write_text(json.dumps({"/**": {"ros__parameters": values}}))
    return path


@dataclass(kw_only=True)
class LaunchService:
    noninteractive: bool
    actions: list = field(default_factory=list)

    def include_launch_description(self, description):
        self.actions += description.entities

    def run(self):
        """Wait for Ctrl-C, a `Shutdown` or the last program's end. Then interrupt what is left."""
        with TemporaryDirectory() as scratch:
            context = LaunchContext(Path(scratch))
            try:
                context.run(self.actions)
                while is_running(context.processes):
                    time.sleep(0.05)
            except KeyboardInterrupt:
                pass
            finally:
                for process in context.processes:
                    process.send_signal(signal.SIGINT)
                for process in context.processes:
                    ending = "has died" if process.wait() else "has finished cleanly"
                    print(f"{process.args[0]}: process {ending}", flush=True)
        return os.EX_OK


def is_running(processes):
    ended = [on_exit for process, on_exit in processes.items() if process.poll() is not None]
    return len(ended) < len(processes) and not any(ended)

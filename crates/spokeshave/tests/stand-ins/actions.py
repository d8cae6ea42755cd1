"""A stand-in for GitHub Actions. Arguments: WORKFLOW REPOSITORY STATE PROGRAM REF INPUTS.

It runs a workflow's jobs and shell steps in order, each job in a fresh folder, and prints which ran, as JSON. Folders
in STATE stand in for artifacts and caches. PROGRAM takes the place of the job that compiles spokeshave.
"""

import fnmatch
import glob
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

WORKFLOW, REPOSITORY, STATE, PROGRAM = (Path(word) for word in sys.argv[1:5])
RUN = Path(tempfile.mkdtemp(dir=STATE))
ran = []


class Context(dict):
    """Anything that is absent is null."""

    def __getitem__(self, name):
        return wrap(self.get(name))


class Items(list):
    def __getitem__(self, position):
        return wrap(super().__getitem__(position)) if position < len(self) else None


def wrap(value):
    return Context(value) if isinstance(value, dict) else Items(value) if isinstance(value, list) else value


def evaluate(expression, scope, failed=False):
    def translate(code):
        code = re.sub(r"\.([A-Za-z_][\w-]*)", r"['\1']", code).replace("&&", " and ").replace("||", " or ")
        return re.sub(r"!(?!=)", " not ", code)

    parts = re.split(r"('[^']*')", expression)
    code = "".join(part if part.startswith("'") else translate(part) for part in parts)
    functions = {
        "fromJSON": lambda text: wrap(json.loads(text)),
        "format": lambda text, *values: text.format(*values),
        "startsWith": str.startswith,
        "cancelled": lambda: False,
        "failure": lambda: failed,
        "null": None,
    }
    return eval(code.strip(), {**functions, **{name: wrap(value) for name, value in scope.items()}})


def expand(value, scope):
    whole = re.fullmatch(r"\$\{\{((?:(?!\}\}).)*)\}\}", str(value))
    if whole:
        return evaluate(whole[1], scope)
    text = isinstance(value, str)
    return re.sub(r"\$\{\{(.*?)\}\}", lambda found: spell(evaluate(found[1], scope)), value) if text else value


def spell(value):
    return "" if value is None else str(value)


def may_run(item, scope, failed):
    condition = item.get("if", "True").replace("${{", "").replace("}}", "")
    overrides_status = "cancelled()" in condition or "failure()" in condition
    return (overrides_status or not failed) and evaluate(condition, scope, failed)


def copy(source, target):
    if source.is_dir() and any(source.iterdir()):
        shutil.copytree(source, target, dirs_exist_ok=True)


def use(action, settings, work):
    if action == "actions/checkout":
        copy(REPOSITORY, work)
    elif action == "actions/upload-artifact":
        copy(work / settings["path"], RUN / "artifacts" / settings["name"])
    elif action == "actions/download-artifact":
        names = fnmatch.filter(os.listdir(RUN / "artifacts"), settings.get("name") or settings["pattern"])
        for name in names:
            flat = "name" in settings or settings.get("merge-multiple")
            copy(RUN / "artifacts" / name, work / settings["path"] / ("" if flat else name))
    elif action == "actions/cache/save":
        for path in map(Path, settings["path"].split()):
            copy(path, STATE / "caches" / settings["key"] / path.name)
    elif action == "actions/cache/restore":
        for kept in sorted((STATE / "caches").glob(settings["restore-keys"] + "*"), key=os.path.getmtime)[-1:]:
            for path in map(Path, settings["path"].split()):
                copy(kept / path.name, path)
    elif action == "actions/attest":
        ran.append(f"attested {len(glob.glob(str(work / settings['subject-path']), recursive=True))}")
    else:
        raise SystemExit(f"no stand-in for {action}")


def run_steps(job, scope):
    work, temp = (Path(tempfile.mkdtemp(dir=RUN)) for _ in range(2))
    files = {name: temp / name for name in ("GITHUB_OUTPUT", "GITHUB_PATH")}
    runner = {"temp": str(temp), "os": "Linux", "environment": "self-hosted"}
    scope = {**scope, "runner": runner, "steps": {}}
    scope["env"] = {name: expand(value, scope) for name, value in job.get("env", {}).items()}
    failed, path = False, os.environ["PATH"]
    for step in job["steps"]:
        if not may_run(step, scope, failed):
            continue
        if "uses" in step:
            use(step["uses"].split("@")[0], {key: expand(text, scope) for key, text in step["with"].items()}, work)
            continue
        for file in files.values():
            file.write_text("")
        own = {name: spell(expand(value, scope)) for name, value in step.get("env", {}).items()}
        env = {**os.environ, **files, **own, "PATH": path, "RUNNER_TEMP": temp}
        env["GITHUB_STEP_SUMMARY"] = STATE / "summary.md"
        shell = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        failed |= subprocess.call(shell, cwd=work, env=env, stdout=sys.stderr) != 0
        path = ":".join([*files["GITHUB_PATH"].read_text().split(), path])
        lines = files["GITHUB_OUTPUT"].read_text().splitlines()
        scope["steps"][step.get("id")] = {"outputs": dict(line.split("=", 1) for line in lines)}
    return failed, {name: expand(value, scope) for name, value in job.get("outputs", {}).items()}


def run_workflow(file, github, given):
    workflow = yaml.safe_load(file.read_text())
    # YAML reads the key `on` as true.
    inputs = {name: one["default"] for name, one in workflow[True]["workflow_call"]["inputs"].items()}
    assert set(given) <= set(inputs), given
    scope = {"github": github, "inputs": {**inputs, **given}, "secrets": {}, "needs": {}}
    for name, job in workflow["jobs"].items():
        needs = [job["needs"]] if isinstance(job.get("needs"), str) else job.get("needs", [])
        result, outputs = "skipped", {}
        if may_run(job, scope, any(scope["needs"][other]["result"] != "success" for other in needs)):
            result = "success"
            if job.get("uses", "").endswith("tool.yml"):
                (RUN / "artifacts/spokeshave-linux").mkdir(parents=True)
                shutil.copyfile(PROGRAM, RUN / "artifacts/spokeshave-linux/spokeshave")
            elif "uses" in job:
                passed = {key: expand(value, scope) for key, value in job["with"].items()}
                run_workflow(file.with_name(Path(job["uses"]).name), github, passed)
            else:
                rows = expand(job["strategy"]["matrix"], scope)["include"] if "strategy" in job else [{}]
                for position, row in enumerate(rows):
                    failed, outputs = run_steps(job, {**scope, "matrix": row, "strategy": {"job-index": position}})
                    result = "failure" if failed else result
                    ran.append(name + " failed" * failed)
        scope["needs"][name] = {"result": result, "outputs": outputs}


event = {"repository": "o/r", "ref": sys.argv[5], "token": "stand-in-token", "run_id": RUN.name, "run_attempt": 1}
run_workflow(WORKFLOW, event, json.loads(sys.argv[6]))
shutil.rmtree(RUN)
print(json.dumps(ran))

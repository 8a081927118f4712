"""Stands in for systemctl, loginctl and launchctl. It really runs the service's command, but never restarts it."""

import glob
import json
import os
import plistlib
import re
import signal
import subprocess
import sys
import time

HOME = os.environ["HOME"]
STATE = f"{HOME}/manager.json"
UNIT = f"{HOME}/.config/systemd/user/pier.service"
state = json.load(open(STATE))


def finish(output="", status=0):
    json.dump(state, open(STATE, "w"))
    print(output, file=sys.stderr if status else sys.stdout)
    sys.exit(status)


def is_alive():
    try:
        return not re.search(r"^State:\s+Z", open(f"/proc/{state['pid']}/status").read(), re.M)
    except (KeyError, OSError):
        return False


def terminate():
    if is_alive():
        os.kill(state["pid"], signal.SIGTERM)


def stop():
    terminate()
    while is_alive():
        time.sleep(0.02)
    state["active"] = False


def start(command, directory, variables, log):
    output = open(log, "a")
    environment = {"HOME": HOME, **variables}
    child = subprocess.Popen(
        command, cwd=directory, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
    )
    state.update(active=True, pid=child.pid, command=command, variables=variables)


def unquote(word):
    if word.startswith('"'):
        word = re.sub(r"\\(u....|.)", lambda m: chr(int(m[1][1:], 16)) if len(m[1]) > 1 else m[1], word[1:-1])
    return re.sub(r"\$(\$|\{\w+\})", lambda m: "$" if m[1] == "$" else "", word)


def start_unit():
    text = re.sub(r"%(.)", lambda m: "%" if m[1] == "%" else "<specifier>", state["unit"])
    settings = dict(re.findall(r"^(\w+)=(.*)$", text, re.M))
    command = [unquote(word) for word in re.findall(r'"(?:\\.|[^"\\])*"|\S+', settings["ExecStart"])]
    [file] = glob.glob(re.sub(r"\\(.)", lambda m: glob.escape(m[1]), settings["EnvironmentFile"]))
    # systemd.exec(5) says that a value in double quotes is read as a POSIX shell reads it.
    listing = subprocess.check_output(["/bin/sh", "-ac", '. "$0"; /usr/bin/env -0', file], env={}, text=True)
    variables = dict(entry.split("=", 1) for entry in listing.split("\0") if entry)
    start(command, settings["WorkingDirectory"], variables, settings["StandardOutput"].removeprefix("append:"))


def systemctl(scope, verb, *_):
    assert scope == "--user"
    if state.get("unreachable"):
        finish("Failed to connect to bus: No medium found", 1)
    if verb == "show":
        running = ("active", "running") if is_alive() else ("activating", "auto-restart")
        finish("ActiveState=%s\nSubState=%s" % (running if state.get("active") else ("inactive", "dead")))
    if verb == "daemon-reload":
        state["unit"] = open(UNIT).read() if os.path.exists(UNIT) else None
    elif not state.get("unit"):
        finish("Unit pier.service not found.", 5)
    elif verb in ("enable", "disable"):
        state["enabled"] = verb == "enable"
    else:
        assert verb in ("stop", "start", "restart")
        stop()
        if verb != "stop":
            start_unit()


def launchctl(verb, target, file=None):
    if state.get("unreachable"):
        finish("Could not find domain for user gui", 112)
    if state.get("leaving") and not is_alive():
        state.update(active=False, leaving=False)
    if verb == "print" and target.endswith("/pi-pier"):
        if not state.get("active"):
            finish("Could not find service", 113)
        finish(f"\tpid = {state['pid']}\n\tlast exit code = (never exited)" if is_alive() else "\tlast exit code = 1")
    if verb == "bootout":
        # As the real one does, this returns before the agent has gone.
        terminate()
        state["leaving"] = True
    if verb == "bootstrap":
        if state.get("active"):
            finish("Bootstrap failed: 5: Input/output error", 5)
        agent = state["agent"] = plistlib.load(open(file, "rb"))
        start(*(agent[key] for key in ("ProgramArguments", "WorkingDirectory", "EnvironmentVariables", "StandardErrorPath")))


def loginctl(*_):
    finish("Linger=yes" if state.get("linger") else "Linger=no")


globals()[sys.argv[1]](*sys.argv[2:])
finish()

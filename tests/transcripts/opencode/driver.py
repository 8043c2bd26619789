"""Drives OpenCode from inside the network namespace: driver.py BINARY PLAN REPORT.

The plan lists jobs, each with a `file`, `models` and a `prompt`, and perhaps `export`. All go into one
database. For each, the report has what OpenCode stored, what it sent to each model in turn, and what it held
then. It also has the schemas that OpenCode publishes.
"""

import json
import os
import re
import subprocess
import sys
import urllib.request
from pathlib import Path

from tests.transcripts.namespace import enter_loopback
from tests.transcripts.opencode import mock_model

_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def call(address, path, body=None):
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(address + path, data, {"content-type": "application/json"})
    with _OPENER.open(request, timeout=120) as response:
        return json.load(response)


def import_file(opencode, job):
    done = subprocess.run([*opencode, "import", job["file"]], capture_output=True, text=True, timeout=120)
    return {"status": done.returncode, "output": done.stdout + done.stderr}


def export_session(opencode, session_id):
    # Into a pipe, the output may be cut.
    with open("exported.json", "w+") as file:
        subprocess.run([*opencode, "export", session_id], stdout=file, check=True, timeout=120)
        file.seek(0)
        return json.load(file)


def prompt(address, path, model, name, text):
    """Returns the requests that it led to. Those without tools only ask for a title."""
    provider, model_id = name.split("/")
    model.seen.clear()
    chosen = {"providerID": provider, "modelID": model_id}
    call(address, f"{path}/message", {"model": chosen, "parts": [{"type": "text", "text": text}]})
    return [body for body in model.seen if body.get("tools")]


def carry_on(opencode, address, model, job):
    session_id = json.loads(Path(job["file"]).read_text())["info"]["id"]
    path = f"/session/{session_id}"
    stored = call(address, f"{path}/message")
    requests = [prompt(address, path, model, name, job["prompt"]) for name in job["models"]]
    if job.get("export"):
        after = export_session(opencode, session_id)
    else:
        after = {"info": call(address, path), "messages": call(address, f"{path}/message")}
    return {"stored": stored, "requests": requests, "after": after}


def main(binary, plan, report):
    enter_loopback()
    model = mock_model.start()
    os.environ["OPENCODE_CONFIG_CONTENT"] = json.dumps(mock_model.opencode_config(model))
    opencode, jobs = [binary, "--pure"], json.loads(Path(plan).read_text())
    results = [import_file(opencode, job) for job in jobs]
    command = [*opencode, "serve", "--hostname", "127.0.0.1", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            found = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in server.stdout)
            address = next(filter(None, found))[0]
            components = call(address, "/doc")["components"]
            for job, result in zip(jobs, results, strict=True):
                if result["status"] == 0:
                    result |= carry_on(opencode, address, model, job)
        finally:
            server.kill()
    Path(report).write_text(json.dumps({"jobs": results, "components": components}))


if __name__ == "__main__":
    main(*sys.argv[1:])

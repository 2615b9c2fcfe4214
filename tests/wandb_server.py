"""Just enough of a Weights & Biases server, on the loopback address, for one agent and its runs.

It follows the client's source: core/internal/runbranch/resume.go for resuming, core/internal/filestream
for history and exits, and wandb/wandb_agent.py for the agent's commands.
"""

import gzip
import json
import re
import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HISTORY, EVENTS, OUTPUT = "wandb-history.jsonl", "wandb-events.jsonl", "output.log"
PROJECT = {"id": "p", "name": "wamitrack", "entity": {"id": "e", "name": "team"}}


@dataclass
class Run:
    config: dict = field(default_factory=dict)
    files: dict = field(default_factory=lambda: defaultdict(list))
    exits: list = field(default_factory=list)
    """For each sitting that was closed: its exit code, and whether it said that it was pre-empted."""
    is_preempting: bool = False
    should_stop: bool = False

    @property
    def history(self):
        return [json.loads(line) for line in self.files[HISTORY]]

    def resume_status(self):
        """A run counts as begun once its config holds the client's telemetry, `t`."""
        return {
            "id": "b",
            "config": json.dumps(self.config),
            "wandbConfig": json.dumps(self.config.get("_wandb", {}).get("value", {})),
            "summaryMetrics": "{}",
            "historyLineCount": len(self.files[HISTORY]),
            "eventsLineCount": len(self.files[EVENTS]),
            "logLineCount": len(self.files[OUTPUT]),
            "historyTail": json.dumps(self.files[HISTORY][-1:]),
            "eventsTail": "[]",
        }


class WandbServer(ThreadingHTTPServer):
    def __init__(self, sweep_config="", trials=(), pruned=(), closing_seconds=0):
        """
        Args:
            sweep_config: The sweep file's text.
            trials: Each is (run id, values), and is handed out when none is running.
            pruned: The runs that early termination stops, once they have logged anything.
            closing_seconds: How long the first run's end takes to be accepted.
        """
        super().__init__(("127.0.0.1", 0), _Handler)
        self.sweep_config, self.pruned, self.closing_seconds = sweep_config, pruned, closing_seconds
        self.queue = [
            ("run", run, {name: {"value": value} for name, value in values.items()}) for run, values in trials
        ]
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.environment = {"WANDB_BASE_URL": self.url, "WANDB_MODE": "online", "WANDB_API_KEY": "0" * 40}
        self.runs, self.operations = defaultdict(Run), []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def stream(self, name, body):
        run = self.runs[name]
        for file, chunk in (body.get("files") or {}).items():
            # Lines go where the client says, so a run that starts afresh overwrites its history.
            run.files[file][chunk["offset"] : chunk["offset"] + len(chunk["content"])] = chunk["content"]
        run.is_preempting |= bool(body.get("preempting"))
        if body.get("complete"):
            seconds, self.closing_seconds = self.closing_seconds, 0
            time.sleep(seconds)
            run.exits.append((body["exitcode"], run.is_preempting))
            if run.is_preempting and body["exitcode"]:
                self.queue.insert(0, ("resume", name, run.config))  # with all that it has logged there
            run.is_preempting = False
        return {}

    def answer(self, operation, variables):
        self.operations.append((operation, variables))
        if "Heartbeat" in operation:
            commands = self._commands(json.loads(variables["runState"]))
            return {"agentHeartbeat": {"agent": {"id": "agent"}, "commands": json.dumps(commands)}}
        if operation == "UpsertBucket":
            name = variables["name"]
            if variables.get("config"):
                self.runs[name].config = json.loads(variables["config"])
            bucket = {"id": "b", "name": name, "project": PROJECT, "historyLineCount": 0}
            return {"upsertBucket": {"bucket": bucket, "inserted": True}}
        if operation == "RunResumeStatus":
            run = self.runs.get(variables["name"])
            return {"model": PROJECT | {"bucket": run and run.resume_status()}}
        if operation == "RunStoppedStatus":
            flags = {"shouldStop": self.runs[variables["runId"]].should_stop, "stopped": False}
            return {"project": {"run": flags}}
        return self._everything_else(variables)

    def _commands(self, running):
        for name in running:
            self.runs[name].should_stop = name in self.pruned and bool(self.runs[name].history)
        if running or not self.queue:
            return [{"type": "stop", "run_id": name} for name in running if self.runs[name].should_stop]
        kind, name, arguments = self.queue.pop(0)
        return [{"type": kind, "run_id": name, "program": "wamitrack", "args": arguments}]

    def _everything_else(self, variables):
        sweep = {
            "id": "s",
            "name": "sweep",
            "state": "RUNNING",
            "config": self.sweep_config,
            "runs": {"edges": []},
        }
        artifact = {
            "id": "a",
            "digest": "d",
            "state": "COMMITTED",
            "artifactSequence": {"id": "q", "latestArtifact": None},
        }
        return {
            "viewer": {
                "id": "u",
                "entity": "team",
                "username": "user",
                "flags": "{}",
                "teams": {"edges": []},
            },
            "serverInfo": {"features": []},
            "TypeInfo": {"inputFields": [], "fields": []},
            "project": PROJECT | {"sweep": sweep, "artifact": None},
            "model": PROJECT | {"bucket": None},
            "createAgent": {"agent": {"id": "agent"}},
            "createArtifact": {"artifact": artifact},
            "createArtifactManifest": {
                "artifactManifest": {"id": "m", "file": {"id": "f", "name": "n", "displayName": "n"}}
            },
            "createRunFiles": {
                "runID": "b",
                "uploadHeaders": [],
                "files": [
                    {"name": name, "uploadUrl": f"{self.url}/upload"} for name in variables.get("files", [])
                ],
            },
        }


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = json.loads(gzip.decompress(raw) if self.headers.get("Content-Encoding") == "gzip" else raw)
        if self.path.endswith("file_stream"):
            self._reply(self.server.stream(self.path.split("/")[-2], body))
        else:
            named = re.search(r"(?:query|mutation)\s*(\w*)", body["query"])
            operation = named[1] if named else ""  # older clients send bare queries
            self._reply({"data": self.server.answer(operation, body.get("variables") or {})})

    def do_PUT(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self._reply({})

    def _reply(self, content):
        data = json.dumps(content).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass

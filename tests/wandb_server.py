"""Just enough of a Weights & Biases server, on the loopback address, for one agent and its runs."""

import gzip
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class WandbServer(ThreadingHTTPServer):
    def __init__(self, sweep_config, trials):
        """`trials` are handed out in turn, as (run id, values), each when none is running."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.sweep_config, self.trials = sweep_config, list(trials)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.operations, self.streamed = [], []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def history(self, run):
        chunks = (
            body.get("files", {}).get("wandb-history.jsonl", {})
            for name, body in self.streamed
            if name == run
        )
        return [json.loads(line) for chunk in chunks for line in chunk.get("content", [])]

    def answer(self, operation, variables):
        self.operations.append((operation, variables))
        project = {"id": "p", "name": "wamitrack", "entity": {"id": "e", "name": "team"}}
        if "Heartbeat" in operation:
            idle, commands = not json.loads(variables["runState"]), []
            if idle and self.trials:
                run, values = self.trials.pop(0)
                arguments = {name: {"value": value} for name, value in values.items()}
                commands = [{"type": "run", "run_id": run, "program": "wamitrack", "args": arguments}]
            return {"agentHeartbeat": {"agent": {"id": "agent"}, "commands": json.dumps(commands)}}
        if operation == "UpsertBucket":
            bucket = {
                "id": "b",
                "name": variables.get("name") or "trial",
                "project": project,
                "historyLineCount": 0,
            }
            return {"upsertBucket": {"bucket": bucket, "inserted": True}}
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
            "project": project | {"sweep": sweep, "artifact": None},
            "model": project | {"bucket": None},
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
            self.server.streamed.append((self.path.split("/")[-2], body))
            self._reply({})
        else:
            operation = re.search(r"(?:query|mutation)\s*(\w*)", body["query"])[1]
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

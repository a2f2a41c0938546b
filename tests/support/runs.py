"""Jobs with `output` that note each start on their claim, and a server that answers with its model."""

import json
from dataclasses import dataclass

from support.awx_account import AWX, awx_credential
from support.cluster import Namespace, eventually
from support.tasks import Tasks

#: Its model is the text of MODEL, and its loss that of LOSS.
TRAIN = """echo "$KUBETRAIN_RUN_NAME" >>"$KUBETRAIN_OUTPUT_DIR/starts"
echo "${MODEL:-none}" >"$KUBETRAIN_OUTPUT_DIR/model"
echo "trained ${MODEL:-none}"
echo "{\\"loss\\": ${LOSS:-1}, \\"starts\\": $(wc -l <"$KUBETRAIN_OUTPUT_DIR/starts")}" >/dev/termination-log
"""
#: It exits for the model `broken`, and never listens for `mute`.
SERVE = """import http.server, os, signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
model = open(os.environ["KUBETRAIN_MODEL_DIR"] + "/model").read().strip()
print("loading", model, flush=True)
if model == "broken":
    sys.exit("cannot load the weights")
time.sleep(1000 if model == "mute" else 1)
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(model.encode())
    def log_message(self, *_):
        pass
http.server.ThreadingHTTPServer(("", int(os.environ["KUBETRAIN_PORT"])), Handler).serve_forever()
"""
_ASK = """import sys, time, urllib.request
while True:
    try:
        print(urllib.request.urlopen(sys.argv[1], timeout=5).read().decode(), flush=True)
    except Exception as error:
        print("DROPPED", repr(error), flush=True)
    time.sleep(0.05)
"""


@dataclass
class Lab:
    """A namespace with the claim `runs`."""

    tasks: Tasks
    namespace: Namespace
    image: str

    def job(self, model="a", **options):
        env = {"MODEL": model, **options.pop("env", {})}
        usual = {"name": "train", "image": self.image, "command": TRAIN, "output": {"claim": "runs"}}
        return {**usual, "env": env, "wait": True, "wait_timeout": 200, **options}

    def train(self, model="a", module="tfjob", **options):
        return self.tasks.ok(module, **self.job(model, **options))

    def prune(self, **options):
        """The names of the runs that went."""
        done = self.tasks.ok("job_prune", **{"names": ["train"], "delete_outputs": True, **options})
        return [run["run_name"] for run in done["removed"]]

    def folders(self):
        return self.sh("ls runs").split()

    def history(self, **options):
        return self.tasks.ok("job_info", history=True, **options)["runs"]

    def server(self, model, **options):
        model = {"claim": "runs", "path": f"models/{model}"} if isinstance(model, str) else model
        usual = {"name": "serve", "image": self.image, "command": ["python3", "-c", SERVE], "wait_timeout": 200}
        return {**usual, "model": model, "ready_path": "/", **options}

    def serve(self, model, **options):
        """A new pod is trusted sooner than by default."""
        return self.tasks.ok("model_server", **{"min_ready_seconds": 2, **self.server(model, **options)})

    def store(self, *models):
        self.sh("; ".join(f"mkdir -p models/{name} && echo {name} >models/{name}/model" for name in models))

    def sh(self, script):
        """Runs it in the claim's root, in a pod that is gone afterwards."""
        container = {"command": ["sh", "-ec", script], "workingDir": "/claim"}
        container["volumeMounts"] = [{"name": "runs", "mountPath": "/claim"}]
        self._start("shell", container, volumes=[{"name": "runs", "persistentVolumeClaim": {"claimName": "runs"}}])
        eventually(lambda: self.namespace.get("pod", "shell")["status"]["phase"] in ("Succeeded", "Failed"), "sh")
        phase, printed = self.namespace.get("pod", "shell")["status"]["phase"], self.namespace.logs("shell")
        self.namespace.delete("pod", "shell")
        assert phase == "Succeeded", printed
        return printed

    def keep_asking(self, url, **spec):
        self._start("client", {"command": ["python3", "-c", _ASK, url]}, **spec)
        eventually(self.answers, "the first answer")

    def answers(self):
        return self.namespace.logs("client").splitlines()

    def pods_started(self):
        events = self.namespace.list("events")
        return len({event["involvedObject"]["uid"] for event in events if event["reason"] == "Scheduled"})

    def confine(self, *roles):
        """From here on, tasks run as the account of the AWX guide, with these further Roles."""
        variables = awx_credential(self.namespace, self.tasks.folder)
        for role in roles:
            self.namespace.kubectl("apply", "-f", AWX / f"{role}-role.yml")
        self.tasks.defaults |= {
            "host": variables["K8S_AUTH_HOST"],
            "api_key": variables["K8S_AUTH_API_KEY"],
            "ca_cert": variables["K8S_AUTH_SSL_CA_CERT"],
        }

    def records(self):
        stored = self.namespace.list("configmaps", "kubetrain.io/record")
        return [json.loads(item["data"]["run.json"])["job"] for item in stored]

    def _start(self, name, container, **spec):
        spec |= {"restartPolicy": "Never", "terminationGracePeriodSeconds": 0}
        spec["containers"] = [{"name": "main", "image": self.image, **container}]
        self.namespace.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})

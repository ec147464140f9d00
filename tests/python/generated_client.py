"""Makes a client from the OpenAPI document with openapi-python-client, and takes a cluster through its life with it.

The document comes on standard input. Arguments after the OpenAPI file name the clusters that already run, newest first.
"""

import importlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

Path("config.yml").write_text("post_hooks: []\n")
generator = [sys.executable, "-m", "openapi_python_client", "generate", "--meta", "none", "--config", "config.yml"]
said = subprocess.check_output(
    [*generator, "--path", sys.argv[1], "--output-path", "made"], stderr=subprocess.STDOUT, text=True
)
# It sends JSON alone, and says so of each body that may also be something else.
warnings = set(re.findall(r"^WARNING.*\n+(.*)", said, re.MULTILINE))
assert warnings == {"Unsupported content type application/yaml", "Unsupported content type text/csv"}, said
sys.path.insert(0, os.getcwd())
models = importlib.import_module("made.models")
client = importlib.import_module("made").AuthenticatedClient(
    base_url=os.environ["MUSTER_URL"], token=os.environ["MUSTER_TOKEN"], raise_on_unexpected_status=True
)


def call(operation, *path, **others):
    (file,) = Path("made/api").glob(f"*/{operation}.py")
    return importlib.import_module(f"made.api.{file.parent.name}.{operation}").sync(*path, client=client, **others)


def succeeds(accepted):
    job = accepted.job
    while job.ended_at is None:
        job = call("job_view", str(job.id), wait=30)
    assert job.state == models.JobState.SUCCEEDED, job


document = models.AwsEmrDocument.from_dict(json.load(sys.stdin))
assert call("plan_create", body=document).action == models.Action.CREATE
succeeds(call("cluster_create", body=document))
succeeds(call("cluster_scale", "etl", body=models.ScaleRequest(group="core", count=5)))
cluster = call("cluster_view", "etl")
assert {group.name: group.running for group in cluster.groups} == {"master": 1, "core": 5}, cluster.groups
running = [it.name for it in call("cluster_list", state=models.ClusterState.RUNNING).items]
assert running == ["etl", *sys.argv[2:]], running
assert call("cluster_view", "missing").code == models.Code.NOT_FOUND
succeeds(call("cluster_terminate", "etl"))

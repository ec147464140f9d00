"""Runs a transient Muster cluster every night. For Airflow 3.

Put this file and cluster.json into the DAGs folder. Add a connection `muster`, with Muster's address as its host and a
token as its password.
"""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import requests
from airflow.sdk import Connection, dag, task
from airflow.sdk.exceptions import AirflowFailException

DOCUMENT = Path(__file__).with_name("cluster.json")
# About 25 minutes in all, which is enough for a restart of Muster.
RETRIES = {
    "retries": 12,
    "retry_delay": timedelta(seconds=1),
    "retry_exponential_backoff": 2,
    "max_retry_delay": timedelta(minutes=5),
}


def muster(method, path, headers=None, data=None, allowed=()):
    """An outage raises an error that Airflow retries. A refusal raises an error that it does not retry."""
    connection = Connection.get("muster")
    headers = {"Authorization": f"Bearer {connection.password}", **(headers or {})}
    url = f"{connection.host.rstrip('/')}/api/v1{path}"
    reply = requests.request(method, url, headers=headers, data=data, timeout=90)
    if reply.status_code not in allowed:
        if 400 <= reply.status_code < 429:
            raise AirflowFailException(f"Muster answered {reply.status_code}: {reply.text}")
        reply.raise_for_status()
    return reply.json()


@dag(schedule="0 2 * * *", start_date=datetime(2026, 1, 1, tzinfo=UTC), catchup=False, default_args=RETRIES)
def nightly():
    @task
    def start(dag_run=None):
        day = (dag_run.logical_date or dag_run.run_after).strftime("%Y-%m-%d")
        document = DOCUMENT.read_bytes().replace(b"{day}", day.encode())
        if not json.loads(document).get("lifetime", {}).get("after_steps"):
            raise AirflowFailException("lifetime.after_steps must be true, or the cluster stays after its steps.")
        # Every try of this task sends the same key, and so gets the same run.
        key = {"Idempotency-Key": f"{dag_run.dag_id}/{dag_run.run_id}"}
        return muster("POST", "/clusters", key, document)["job"]["id"]

    # The sensor holds no worker slot between checks.
    @task.sensor(mode="reschedule", poke_interval=1, exponential_backoff=True, max_wait=60, timeout=6 * 3600)
    def wait(job_id):
        job = muster("GET", f"/jobs/{job_id}")
        print(job["cluster_name"], job["state"], job["progress"] or "")
        if job["state"] in ("failed", "cancelled"):
            steps = f"/clusters/{job['cluster_id']}/steps"
            for step in muster("GET", f"{steps}?state=failed")["items"]:
                print(muster("GET", f"{steps}/{step['id']}").get("log_tail", "Its log has not arrived yet."))
            raise AirflowFailException(job["error"]["message"])
        return job["state"] == "succeeded"

    # This task runs whether `wait` succeeds or not. 409 means that nothing is left to cancel.
    @task
    def cancel(job_id):
        muster("POST", f"/jobs/{job_id}/cancel", allowed=[409])

    job_id = start()
    wait(job_id) >> cancel(job_id).as_teardown(setups=job_id)


nightly()

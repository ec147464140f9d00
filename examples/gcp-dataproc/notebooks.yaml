# Jupyter with a GPU on each worker, behind the component gateway. Dataproc deletes it after a day without a job.
name: dataproc-notebooks
kind: gcp-dataproc
spec:
  labels: {purpose: research}
  cluster_config:
    software_config:
      image_version: 2.2-debian12
      optional_components: [JUPYTER]
    endpoint_config:
      enable_http_port_access: true
    lifecycle_config:
      idle_delete_ttl: 1d
    gce_cluster_config:
      zone: us-central1-a
      service_account_scopes: [cloud-platform]
    master_config:
      machine_type: n2-highmem-8
    worker_config:
      machine_type: n1-standard-8
      accelerators:
        - {accelerator_type: nvidia-tesla-t4, accelerator_count: 1}
    initialization_actions:
      - {script: "gs://example-setup/gpu-driver.sh", timeout_sec: 900}

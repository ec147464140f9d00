# A small Spark cluster: one master, two primary workers, and two secondary ones that Google may take back.
name: dataproc-demo
kind: gcp-dataproc
spec:
  cluster_config:
    software_config:
      image_version: 2.2-debian12
    master_config:
      machine_type: n2-standard-4
    worker_config:
      machine_type: n2-standard-4
      num_instances: 2
    preemptible_worker_config:
      num_instances: 2

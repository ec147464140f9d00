# Three masters on a private network, with spot workers of several types that an autoscaling policy sizes.
name: dataproc-warehouse
kind: gcp-dataproc
spec:
  graceful_decommission_timeout: 30m
  cluster_config:
    software_config:
      image_version: 2.2-debian12
      override_properties:
        "spark:spark.sql.adaptive.enabled": "true"
    gce_cluster_config:
      subnetwork: analytics
      internal_ip_only: true
    metastore_config:
      dataproc_metastore_service: projects/example-project/locations/us-central1/services/warehouse
    autoscaling_config:
      policy_uri: projects/example-project/locations/us-central1/autoscalingPolicies/batch
    master_config:
      num_instances: 3
      machine_type: n2-standard-4
    worker_config:
      num_instances: 3
      machine_type: n2-standard-8
      disk_config: {boot_disk_type: pd-balanced, boot_disk_size_gb: 200}
    preemptible_worker_config:
      num_instances: 4
      preemptibility: SPOT
      instance_flexibility_policy:
        instance_selection_lists:
          - {machine_types: [n2-standard-8, n2d-standard-8], rank: 0}
          - {machine_types: [e2-standard-8], rank: 1}
    auxiliary_node_groups:
      - node_group_id: drivers
        node_groups:
          - roles: [DRIVER]
            node_group_config: {num_instances: 1, machine_type: n2-highmem-4}

# Spark on an existing GKE cluster, with its executors on a pool of spot nodes.
name: dataproc-on-gke
kind: gcp-dataproc
spec:
  virtual_cluster_config:
    kubernetes_cluster_config:
      kubernetes_software_config:
        component_version: {SPARK: 3.5-dataproc-17}
      gke_cluster_config:
        gke_cluster_target: projects/example-project/locations/us-central1/clusters/platform
        node_pool_targets:
          - node_pool: dataproc
            roles: [DEFAULT]
          - node_pool: executors
            roles: [SPARK_EXECUTOR]
            node_pool_config:
              locations: [us-central1-a]
              autoscaling: {min_node_count: 0, max_node_count: 20}
              config: {machine_type: n2-standard-8, spot: true}

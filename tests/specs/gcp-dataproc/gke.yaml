virtual_cluster_config:
  staging_bucket: staging
  auxiliary_services_config:
    metastore_config: {dataproc_metastore_service: projects/p/locations/us-central1/services/hive}
    spark_history_server_config: {dataproc_cluster: projects/p/regions/us-central1/clusters/history}
  kubernetes_cluster_config:
    kubernetes_namespace: spark
    kubernetes_software_config:
      component_version: {SPARK: 3.5-dataproc-17}
      properties: {"spark:spark.executor.cores": "4"}
    gke_cluster_config:
      gke_cluster_target: projects/p/locations/us-central1/clusters/platform
      node_pool_targets:
        - node_pool: main
          roles: [DEFAULT]
          node_pool_config:
            locations: [us-central1-a]
            autoscaling: {min_node_count: 1, max_node_count: 5}
            config:
              machine_type: n2-standard-8
              min_cpu_platform: Intel Ice Lake
              local_ssd_count: 1
              preemptible: false
              spot: false

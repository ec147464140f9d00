# Nodes reserved for Spark executors. The cluster's autoscaler add-on sizes the pool, down to zero when no job runs.
name: cce-executors
kind: flexibleengine-cce
labels: {purpose: spark}
spec:
  cluster_id: 3f2b8c1e-6a47-4d09-b5e3-90c7d1a24f68
  flavor_id: s3.2xlarge.4
  runtime: containerd
  key_pair: cce-nodes
  initial_node_count: 1
  scale_enable: true
  min_node_count: 0
  max_node_count: 20
  scale_down_cooldown_time: 15
  priority: 10
  labels: {example.com/workload: spark}
  taints:
    - {key: example.com/workload, value: spark, effect: NoSchedule}
  root_volume: {size: 50, volumetype: SSD}
  data_volumes:
    - {size: 300, volumetype: SSD}

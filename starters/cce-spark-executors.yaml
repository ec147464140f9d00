# Put your own values on the lines marked "yours".
name: cce-spark-executors
title: Spark executors on CCE
description: A node pool in your Kubernetes cluster, tainted so that only Spark's pods run on it.
parameters:
  - name: nodes
    type: integer
    label: Nodes
    default: 2
    min: 1
    max: 20
    paths: [spec.initial_node_count]
  - name: machine
    type: choice
    label: Machine
    description: Each choice is twice the size of the previous one.
    default: s3.xlarge.4
    choices: [s3.large.4, s3.xlarge.4, s3.2xlarge.4]
    paths: [spec.flavor_id]
document:
  kind: flexibleengine-cce
  spec:
    cluster_id: 3f2b8c1e-6a47-4d09-b5e3-90c7d1a24f68  # yours: the CCE cluster that gets the pool
    key_pair: cce-nodes  # yours
    labels: {workload: spark}
    taints:
      - {key: workload, value: spark, effect: NoSchedule}
    root_volume: {size: 50, volumetype: SSD}
    data_volumes:
      - {size: 200, volumetype: SSD}

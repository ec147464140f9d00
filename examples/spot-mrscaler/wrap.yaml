# Spot task nodes for an EMR cluster that already runs. Muster does not manage the cluster itself.
name: spot-wrap
kind: spot-mrscaler
spec:
  strategy: wrap
  cluster_id: j-7F6E5D4C3B2A1
  task_instance_types: [c5.2xlarge, c5a.2xlarge]
  task_desired_capacity: 2
  task_max_size: 20

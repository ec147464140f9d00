strategy: wrap
cluster_id: j-THEIRS
task_instance_types: [m5.xlarge]
task_unit: weight
task_desired_capacity: 4
instance_weights: [{instance_type: m5.xlarge, weighted_capacity: 4}]

name: everything
description: Sets every field that a new cluster takes
region: us-west-2
strategy: new
release_label: emr-6.15.0
applications: [{name: Spark, version: "3.4", args: [--verbose]}]
availability_zones: ["us-west-2a:subnet-0a1b2c3d"]
job_flow_role: nodes
service_role: service
master_target: 1
master_instance_types: [m5.xlarge]
master_lifecycle: ON_DEMAND
master_ebs_optimized: false
master_ebs_block_devices: [{volume_type: io1, size_in_gb: 100, iops: 3000, volumes_per_instance: 2}]
core_instance_types: [m5.xlarge]
core_lifecycle: ON_DEMAND
core_ebs_optimized: false
core_ebs_block_devices: [{volume_type: io1, size_in_gb: 100, iops: 3000, volumes_per_instance: 2}]
core_min_size: 0
core_desired_capacity: 2
core_max_size: 5
core_unit: instance
core_scaling_up_policies:
  - {policy_name: core-up, namespace: AWS/ElasticMapReduce, metric_name: AppsPending, dimensions: {queue: etl},
     statistic: sum, unit: count, operator: gt, threshold: 0, period: 300, evaluation_periods: 2, cooldown: 60,
     action_type: updateCapacity, adjustment: "1", min_target_capacity: "2", max_target_capacity: "3",
     minimum: "0", target: "4", maximum: "5"}
core_scaling_down_policies:
  - {policy_name: core-down, namespace: AWS/ElasticMapReduce, metric_name: AppsPending, dimensions: {queue: etl},
     statistic: sum, unit: count, operator: gt, threshold: 0, period: 300, evaluation_periods: 2, cooldown: 60,
     action_type: updateCapacity, adjustment: "1", min_target_capacity: "2", max_target_capacity: "3",
     minimum: "0", target: "4", maximum: "5"}
task_instance_types: [m5.xlarge]
task_lifecycle: ON_DEMAND
task_ebs_optimized: false
task_ebs_block_devices: [{volume_type: io1, size_in_gb: 100, iops: 3000, volumes_per_instance: 2}]
task_min_size: 0
task_desired_capacity: 2
task_max_size: 5
task_unit: instance
task_scaling_up_policies:
  - {policy_name: task-up, namespace: AWS/ElasticMapReduce, metric_name: AppsPending, dimensions: {queue: etl},
     statistic: sum, unit: count, operator: gt, threshold: 0, period: 300, evaluation_periods: 2, cooldown: 60,
     action_type: updateCapacity, adjustment: "1", min_target_capacity: "2", max_target_capacity: "3",
     minimum: "0", target: "4", maximum: "5"}
task_scaling_down_policies:
  - {policy_name: task-down, namespace: AWS/ElasticMapReduce, metric_name: AppsPending, dimensions: {queue: etl},
     statistic: sum, unit: count, operator: gt, threshold: 0, period: 300, evaluation_periods: 2, cooldown: 60,
     action_type: updateCapacity, adjustment: "1", min_target_capacity: "2", max_target_capacity: "3",
     minimum: "0", target: "4", maximum: "5"}
instance_weights: [{instance_type: m5.xlarge, weighted_capacity: 4}]
scheduled_tasks:
  - {cron: "0 6 * * *", task_type: setCapacity, instance_group_type: task, is_enabled: false,
     min_capacity: "1", desired_capacity: "2", max_capacity: "3"}
termination_policies:
  - statements:
      - {namespace: AWS/ElasticMapReduce, metric_name: AppsRunning, statistic: sum, unit: count, operator: lte,
         threshold: 0, period: 300, evaluation_periods: 12}
provisioning_timeout: {timeout: 15, timeout_action: terminateAndRetry}
retries: 2
keep_job_flow_alive: true
termination_protected: false
steps_files: [{bucket: jobs, key: steps.json}]
bootstrap_actions_files: [{bucket: jobs, key: boot.json}]
configurations_files: [{bucket: jobs, key: settings.json}]
additional_info: "{}"
log_uri: s3://logs/emr
custom_ami_id: ami-0a1b2c3d
repo_upgrade_on_boot: SECURITY
ebs_root_volume_size: 30
ec2_key_name: operators
security_config: encrypted
managed_primary_security_group: sg-1
managed_replica_security_group: sg-2
service_access_security_group: sg-3
additional_primary_security_groups: [sg-4]
additional_replica_security_groups: [sg-5]
tags: [{key: purpose, value: test}]

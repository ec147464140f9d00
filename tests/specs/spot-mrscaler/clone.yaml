strategy: clone
cluster_id: j-ORIGIN
availability_zones: [us-west-2a]
provisioning_timeout: {timeout: 15, timeout_action: terminateAndRetry}
retries: 1
master_instance_types: [m5.xlarge]
core_instance_types: [m5.xlarge]
task_instance_types: [m5.xlarge]
steps_files: [{bucket: jobs, key: steps.json}]
bootstrap_actions_files: [{bucket: jobs, key: boot.json}]
configurations_files: [{bucket: jobs, key: settings.json}]
tags: [{key: purpose, value: rehearsal}]

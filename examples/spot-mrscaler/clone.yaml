# A copy of an EMR cluster, on other machines. The release, applications and roles come from the original cluster.
name: spot-clone
kind: spot-mrscaler
spec:
  strategy: clone
  cluster_id: j-1A2B3C4D5E6F7
  availability_zones: ["us-west-2a:subnet-0a1b2c3d"]
  master_instance_types: [m5.xlarge]
  core_instance_types: [m5.xlarge]
  core_desired_capacity: 2
  task_instance_types: [c5.2xlarge, c5a.2xlarge]
  task_desired_capacity: 4
  tags: [{key: purpose, value: rehearsal}]

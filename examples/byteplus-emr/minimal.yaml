# The smallest useful Spark cluster: one master and two core nodes, paid by the hour.
name: byteplus-emr-demo
kind: byteplus-emr
spec:
  cluster_type: Hadoop
  release_version: 3.19.0
  application_names: [HDFS, YARN, SPARK3]
  charge_type: POST
  vpc_id: vpc-0a1b2c3d
  security_group_id: sg-0a1b2c3d
  node_attribute:
    zone_id: ap-southeast-1a
    ecs_iam_role: VEECSforEMRRole
  node_group_attributes:
    - node_group_name: master
      node_group_type: MASTER
      node_count: 1
      ecs_instance_types: [ecs.g3i.xlarge]
      subnet_ids: [subnet-0a1b2c3d]
      ecs_key_pair_name: emr-nodes
      system_disk: {volume_type: ESSD_FlexPL, size: 80}
      data_disks: [{volume_type: ESSD_FlexPL, size: 80, count: 1}]
    - node_group_name: core
      node_group_type: CORE
      node_count: 2
      ecs_instance_types: [ecs.g3i.xlarge]
      subnet_ids: [subnet-0a1b2c3d]
      ecs_key_pair_name: emr-nodes
      system_disk: {volume_type: ESSD_FlexPL, size: 80}
      data_disks: [{volume_type: ESSD_FlexPL, size: 80, count: 1}]

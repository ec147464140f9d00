# Three masters and the core nodes on a yearly subscription, with task nodes that are paid by the hour.
name: byteplus-warehouse
kind: byteplus-emr
labels:
  cost-centre: analytics
spec:
  cluster_type: Hadoop
  release_version: 3.19.0
  application_names: [HDFS, YARN, ZOOKEEPER, SPARK3]
  deploy_mode: HIGH_AVAILABLE
  history_server_mode: PHS
  charge_type: PRE
  charge_pre_config:
    charge_period: 1
    charge_period_unit: Year
    auto_renew: true
  vpc_id: vpc-0a1b2c3d
  security_group_id: sg-0a1b2c3d
  node_attribute:
    zone_id: ap-southeast-1a
    ecs_iam_role: VEECSforEMRRole
  node_group_attributes:
    - node_group_name: master
      node_group_type: MASTER
      node_count: 3
      ecs_instance_types: [ecs.g3i.2xlarge]
      subnet_ids: [subnet-0a1b2c3d]
      ecs_key_pair_name: emr-nodes
      system_disk: {volume_type: ESSD_FlexPL, size: 80}
      data_disks: [{volume_type: ESSD_FlexPL, size: 120, count: 1}]
    - node_group_name: core
      node_group_type: CORE
      node_count: 3
      ecs_instance_types: [ecs.g3i.2xlarge]
      subnet_ids: [subnet-0a1b2c3d]
      ecs_key_pair_name: emr-nodes
      system_disk: {volume_type: ESSD_FlexPL, size: 80}
      data_disks: [{volume_type: ESSD_FlexPL, size: 500, count: 4}]
    - node_group_name: burst
      node_group_type: TASK
      node_count: 2
      ecs_instance_types: [ecs.c3i.2xlarge]
      subnet_ids: [subnet-0a1b2c3d]
      ecs_key_pair_name: emr-nodes
      system_disk: {volume_type: ESSD_FlexPL, size: 80}
      data_disks: [{volume_type: ESSD_FlexPL, size: 80, count: 1}]
      charge_type: POST

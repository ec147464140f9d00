# Hive with its tables in TOS and its metadata outside the cluster, and a script that prepares the core nodes.
name: byteplus-lake
kind: byteplus-emr
spec:
  cluster_type: Hadoop
  release_version: 3.19.0
  application_names: [HDFS, YARN, HIVE]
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
      data_disks: [{volume_type: ESSD_FlexPL, size: 200, count: 2}]
  application_extras:
    - application_name: HIVE
      connection_type: EXTERNAL_MYSQL
      connection_id: conn-0a1b2c3d
      application_configs:
        - config_file_name: hive-site.xml
          config_item_key: hive.metastore.warehouse.dir
          config_item_value: tos://lake/tables
          effective_scope: {effective_type: CLUSTER}
      application_component_layouts:
        - component_name: HiveServer2
          effective_scope: {effective_type: NODE_GROUP_NAME, node_group_names: [master]}
  bootstrap_scripts:
    - script_name: install-drivers
      script_type: BOOTSTRAP
      script_path: tos://lake/setup/drivers.sh
      script_args: --quiet
      priority: 10
      execution_moment: BEFORE_APPLICATION_INSTALL
      effective_scope: {effective_type: NODE_GROUP_TYPE, node_group_types: [CORE]}
  tags:
    - {key: stage, value: dev}

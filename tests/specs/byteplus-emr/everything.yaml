cluster_name: everything
cluster_type: Hadoop
release_version: 3.19.0
application_names: [HIVE]
charge_type: PRE
charge_pre_config:
  charge_period: 2
  charge_period_unit: Month
  auto_renew: true
  auto_renew_period: 1
  auto_renew_period_unit: Year
  charge_type: PRE
vpc_id: vpc-1
security_group_id: sg-1
node_attribute: {zone_id: ap-southeast-1a, ecs_iam_role: nodes}
deploy_mode: SIMPLE
security_mode: SIMPLE
history_server_mode: LOCAL
project_name: data
tags: [{key: stage, value: dev}]
node_group_attributes:
  - node_group_name: master
    node_group_type: MASTER
    node_count: 1
    ecs_instance_types: [ecs.g3i.xlarge]
    subnet_ids: [subnet-1]
    zone_id: ap-southeast-1a
    system_disk: {volume_type: ESSD_PL0, size: 80}
    data_disks: [{volume_type: ESSD_PL1, size: 100, count: 2}]
    charge_type: PRE
    ecs_key_pair_name: nodes
    ecs_password: not-a-real-password
    with_public_ip: true
    bandwidth: 10
application_extras:
  - application_name: HIVE
    connection_type: EXTERNAL_MYSQL
    connection_id: conn-1
    application_configs:
      - config_file_name: hive-site.xml
        config_item_key: hive.exec.parallel
        config_item_value: "true"
        deleted: false
        component_name: HiveServer2
        component_instance_name: first
        effective_scope: &scope
          effective_type: NODE_GROUP_NAME
          node_group_names: [master]
          node_group_ids: [ng-1]
          node_group_types: [MASTER]
          node_names: [master-1]
          node_ids: [i-1]
          component_names: [HiveServer2]
    application_component_layouts:
      - component_name: HiveServer2
        effective_scope: *scope
bootstrap_scripts:
  - script_name: setup
    script_path: tos://bucket/setup.sh
    script_args: --quiet
    script_type: BOOTSTRAP
    priority: "5"
    execution_moment: AFTER_APPLICATION_STARTED
    execution_fail_strategy: FAILED_CONTINUE
    effective_scope: *scope

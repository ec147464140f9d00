# Put your own values on the lines marked "yours".
name: byteplus-spark
title: Ad-hoc Spark on BytePlus EMR
description: A Spark cluster for exploring data, paid by the hour. Terminate it when you are done.
parameters:
  - name: workers
    type: integer
    label: Workers
    default: 2
    min: 2
    max: 10
    paths: ["spec.node_group_attributes[1].node_count"]
  - name: machine
    type: choice
    label: Machine
    description: A 2xlarge is twice the size of an xlarge.
    default: ecs.g3i.xlarge
    choices: [ecs.g3i.xlarge, ecs.g3i.2xlarge]
    paths: ["spec.node_group_attributes[1].ecs_instance_types[0]"]
document:
  kind: byteplus-emr
  spec:
    cluster_type: Hadoop
    release_version: 3.19.0
    application_names: [HDFS, YARN, SPARK3]
    charge_type: POST
    vpc_id: vpc-0a1b2c3d  # yours
    security_group_id: sg-0a1b2c3d  # yours
    node_attribute:
      zone_id: ap-southeast-1a  # yours
      ecs_iam_role: VEECSforEMRRole  # yours: it decides what data the nodes can read
    node_group_attributes:
      - node_group_name: master
        node_group_type: MASTER
        node_count: 1
        ecs_instance_types: [ecs.g3i.xlarge]
        subnet_ids: &subnet [subnet-0a1b2c3d]  # yours
        ecs_key_pair_name: &key emr-nodes  # yours
        system_disk: {volume_type: ESSD_FlexPL, size: 80}
        data_disks: [{volume_type: ESSD_FlexPL, size: 80, count: 1}]
      - node_group_name: core
        node_group_type: CORE
        ecs_instance_types: [ecs.g3i.xlarge]
        subnet_ids: *subnet
        ecs_key_pair_name: *key
        system_disk: {volume_type: ESSD_FlexPL, size: 80}
        data_disks: [{volume_type: ESSD_FlexPL, size: 200, count: 1}]

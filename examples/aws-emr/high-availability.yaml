# A long-lived shared cluster: three masters on separate hardware, Kerberos, and EMR's managed scaling.
name: shared-hive
kind: aws-emr
spec:
  release_label: emr-7.5.0
  applications: [Hive, Tez, Hue]
  service_role: EMR_DefaultRole
  ec2_attributes:
    instance_profile: EMR_EC2_DefaultRole
    subnet_id: subnet-0a1b2c3d
  master_instance_group:
    instance_type: m5.2xlarge
    instance_count: 3
  core_instance_group:
    instance_type: r5.2xlarge
    instance_count: 4
  placement_group_configs:
    - {instance_role: MASTER, placement_strategy: SPREAD}
  managed_scaling_policy:
    compute_limits:
      unit_type: Instances
      minimum_capacity_units: 4
      maximum_capacity_units: 30
      maximum_core_capacity_units: 6
  unhealthy_node_replacement: true
  security_configuration: kerberos-external-kdc
  kerberos_attributes:
    realm: DATA.EXAMPLE.COM
    kdc_admin_password: change-this-kdc-password
  configurations_json:
    - Classification: hive-site
      Properties:
        javax.jdo.option.ConnectionURL: jdbc:mysql://metastore.example.com:3306/hive
        javax.jdo.option.ConnectionUserName: hive
        # Muster treats this value as a secret, because of its key.
        javax.jdo.option.ConnectionPassword: change-this-metastore-password

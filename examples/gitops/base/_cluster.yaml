kind: aws-emr
variables:
  env: null  # each environment must set it
  release: emr-7.14.0
team: data-${var.env}
account: aws
spec:
  release_label: ${var.release}
  applications: [Spark, Hive]
  service_role: EMR_DefaultRole  # yours
  log_uri: s3://example-logs-${var.env}/emr/  # yours
  ec2_attributes:
    instance_profile: EMR_EC2_DefaultRole  # yours
    subnet_id: subnet-0a1b2c3d  # yours
  master_instance_group: {instance_type: m5.xlarge}
  core_instance_group: {instance_type: m5.xlarge, instance_count: 2}
  configurations_json:
    - Classification: hive-site
      Properties:
        javax.jdo.option.ConnectionURL: jdbc:mysql://metastore.${var.env}.example.com:3306/hive  # yours
        javax.jdo.option.ConnectionUserName: hive
        javax.jdo.option.ConnectionPassword: ${secret.hive}
        hive.exec.scratchdir: /tmp/hive-${user.name}  # Hadoop's own, which Muster leaves alone

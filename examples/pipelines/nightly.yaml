# Each night at 02:00 in Berlin, runs load.py on a cluster of its own. The account needs a `staging_uri`.
object: pipeline
name: nightly-load
cron: 0 2 * * *
timezone: Europe/Berlin
max_concurrent: 3
document:
  kind: aws-emr
  spec:
    release_label: emr-7.14.0
    applications: [Spark]
    log_uri: s3://etl/logs/
    service_role: EMR_DefaultRole
    ec2_attributes: {instance_profile: EMR_EC2_DefaultRole, subnet_id: subnet-0a1b2c3d}
    master_instance_group: {instance_type: m5.xlarge}
    core_instance_group: {instance_type: m5.xlarge, instance_count: 2}
  steps:
    - {name: load, type: pyspark, file: ./load.py, args: ["${var.date}"], timeout: 2h, retries: 1}

object: template
name: ad-hoc-spark
title: Ad-hoc Spark
parameters:
  - {name: workers, type: integer, default: 2, min: 1, max: 8, paths: [spec.core_instance_group.instance_count]}
  - {name: project, type: string, default: general, pattern: "[a-z0-9-]+", paths: [variables.project]}
document:
  kind: aws-emr
  account: aws
  variables: {project: general}
  description: Ad-hoc work for ${var.project}
  labels: {project: "${var.project}"}
  spec:
    release_label: emr-7.14.0
    applications: [Spark]
    service_role: EMR_DefaultRole  # yours
    ec2_attributes:
      instance_profile: EMR_EC2_DefaultRole  # yours
      subnet_id: subnet-0a1b2c3d  # yours
    master_instance_group: {instance_type: m5.xlarge}
    core_instance_group: {instance_type: m5.xlarge}
    auto_termination_policy: {idle_timeout: 7200}

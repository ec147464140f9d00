extends: ../base/_cluster.yaml
kind: aws-emr
variables: {env: prod}
name: etl-${var.env}
spec:
  core_instance_group: {instance_type: r5.xlarge, instance_count: 4}

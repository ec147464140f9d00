extends: ../base/_cluster.yaml
kind: aws-emr
variables: {env: dev}
name: etl-${var.env}

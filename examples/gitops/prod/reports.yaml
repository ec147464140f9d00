extends: ../base/_cluster.yaml
kind: aws-emr
variables: {env: prod}
name: reports-${var.env}
description: Serves the dashboards

extends: ../base/cluster.yaml
variables: {env: prod}
name: reports-${var.env}
description: Serves the dashboards

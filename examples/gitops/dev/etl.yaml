extends: ../base/cluster.yaml
variables: {env: dev}
name: etl-${var.env}

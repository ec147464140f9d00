extends: ../base/_team.yaml
object: team
variables: {env: prod}
policy:
  max_nodes: 100
  max_hourly_cost: 50
  templates_only: true
secrets:
  hive: ${env.HIVE_PASSWORD_PROD}

extends: ../base/_team.yaml
object: team
variables: {env: dev}
policy:
  max_nodes: 20
  monthly_budget: 2000
secrets:
  hive: ${env.HIVE_PASSWORD_DEV}

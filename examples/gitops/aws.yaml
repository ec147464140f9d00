object: account
name: aws
kind: aws-emr
region: us-east-1
teams: [data-dev, data-prod]
credentials:
  type: keys
  access_key_id: ${env.MUSTER_AWS_KEY_ID}
  secret_access_key: ${env.MUSTER_AWS_KEY}
variables: {endpoint: "http://127.0.0.1:8090"}  # sandbox
endpoint: ${var.endpoint}  # sandbox

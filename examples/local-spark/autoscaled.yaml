# The number of workers follows demand. The cluster ends after five idle minutes.
name: spark-elastic
kind: local-spark
spec:
  worker_count: 1
autoscaling:
  - {group: worker, min: 1, max: 3}
lifetime: {idle: 5m}

# What `muster sandbox seed` makes. The people and their work are made up.
teams:
  data-platform: {monthly_budget: 4000, max_nodes: 120, approval_above_hourly_cost: 12}
  analytics:
    monthly_budget: 900
    max_age: 12h
    rules: [{path: labels.cost_centre, required: true, default: "7300", message: Finance reports by it.}]

users:
  - {name: lead, roles: {data-platform: maintainer, analytics: maintainer}}
  - {name: engineer, roles: {data-platform: member}}
  - {name: analyst, roles: {analytics: member}}
  - {name: finance, reads_costs: true, roles: {data-platform: viewer, analytics: viewer}}
  - {name: airflow, service: true, roles: {data-platform: member}}

watched_account:
  name: aws-estate
  read_only: true
  teams: [default, data-platform, analytics]
  watch: {team: default, team_tag: Team, owner_tag: Owner, history: 60d}
  refresh_seconds: 10

specs:
  aws-emr:
    release_label: emr-7.14.0
    applications: [Spark]
    service_role: EMR_DefaultRole
    log_uri: s3://platform-logs/emr/
    ec2_attributes: {instance_profile: EMR_EC2_DefaultRole, subnet_id: subnet-0a1b2c3d}
    master_instance_group: {instance_type: m5.xlarge}
    core_instance_group: {instance_type: m5.xlarge, instance_count: 2}
  gcp-dataproc:
    cluster_config:
      software_config: {image_version: 2.2-debian12}
      master_config: {machine_type: n2-standard-4}
      worker_config: {machine_type: n2-standard-4, num_instances: 2}
  byteplus-emr:
    cluster_type: Hadoop
    release_version: 3.19.0
    application_names: [HDFS, YARN, SPARK3]
    charge_type: POST
    vpc_id: vpc-0a1b2c3d
    security_group_id: sg-0a1b2c3d
    node_attribute: {zone_id: ap-southeast-1a, ecs_iam_role: VEECSforEMRRole}
    node_group_attributes:
      - &group
        node_group_name: master
        node_group_type: MASTER
        node_count: 1
        ecs_instance_types: [ecs.g3i.xlarge]
        subnet_ids: [subnet-0a1b2c3d]
        ecs_key_pair_name: emr-nodes
        system_disk: {volume_type: ESSD_FlexPL, size: 80}
        data_disks: [{volume_type: ESSD_FlexPL, size: 80, count: 1}]
      - {<<: *group, node_group_name: core, node_group_type: CORE, node_count: 3}
  spot-mrscaler:
    strategy: new
    release_label: emr-7.14.0
    applications: [{name: Spark}]
    availability_zones: ["us-west-2a:subnet-0a1b2c3d"]
    job_flow_role: EMR_EC2_DefaultRole
    service_role: EMR_DefaultRole
    master_instance_types: [m5.xlarge]
    core_instance_types: [m5.xlarge]
    core_desired_capacity: 1
    task_instance_types: [m5.xlarge, m5a.xlarge]
    task_desired_capacity: 6
    task_max_size: 10
  flexibleengine-cce:
    cluster_id: 3f2b8c1e-6a47-4d09-b5e3-90c7d1a24f68
    flavor_id: s3.large.4
    initial_node_count: 4
    key_pair: cce-nodes
    root_volume: {size: 40, volumetype: SAS}
    data_volumes: [{size: 100, volumetype: SAS}]

clusters:
  - name: warehouse-etl
    kind: aws-emr
    team: data-platform
    owner: engineer
    description: Loads orders and clicks into the warehouse.
    labels: {cost_centre: "4410", env: prod}
    spec:
      step_concurrency_level: 4
      task_instance_groups: [{name: burst, instance_type: r5.xlarge, instance_count: 0, market: SPOT}]
    autoscaling: [{group: burst, min: 0, max: 24}]
    schedules:
      - {cron: "0 6 * * MON-FRI", timezone: Europe/Berlin, action: scale, group: burst, min: 4}
      - {cron: "0 19 * * MON-FRI", timezone: Europe/Berlin, action: scale, group: burst, min: 0}
    steps_to_submit:
      - {name: check-schemas, type: pyspark, file: "s3://platform-jobs/check.py", args: [lines=40]}
      - {name: load-refunds, type: pyspark, file: "s3://platform-jobs/refunds.py", args: [lines=20, fail]}
      - {name: load-orders, type: pyspark, file: "s3://platform-jobs/orders.py", args: [seconds=5400, nodes=9, lines=2000]}
  - name: reporting
    kind: aws-emr
    team: data-platform
    owner: engineer
    description: Serves the morning reports.
    labels: {cost_centre: "4410", env: prod}
    spec: {applications: [Spark, Hive], core_instance_group: {instance_type: r5.xlarge, instance_count: 3}}
    meddling: {action: resize, group: core, count: 6}
  - name: feature-store
    kind: gcp-dataproc
    team: data-platform
    owner: lead
    description: Builds the features for ranking.
    labels: {cost_centre: "5120", env: prod}
    protected: true
    spec: {cluster_config: {worker_config: {num_instances: 4}, preemptible_worker_config: {num_instances: 4}}}
  - {name: apac-logs, kind: byteplus-emr, team: data-platform, owner: lead, labels: {cost_centre: "4410", env: prod}}
  - {name: clickstream, kind: spot-mrscaler, team: data-platform, owner: airflow, labels: {cost_centre: "5120", env: prod}}
  - {name: executors, kind: flexibleengine-cce, team: data-platform, owner: engineer, labels: {env: staging}}
  - name: churn-notebook
    kind: gcp-dataproc
    team: analytics
    owner: analyst
    description: A look at who leaves in their first month.
    labels: {cost_centre: "7300"}
    lifetime: {max_age: 90m}
  - name: upgrade-trial
    kind: aws-emr
    team: data-platform
    owner: airflow
    labels: {env: staging}
    spec: {release_label: emr-7.6.0, ec2_attributes: {subnet_id: subnet-missing}}
  - name: year-end-backfill
    kind: aws-emr
    team: data-platform
    owner: airflow
    description: Recomputes the whole year.
    labels: {cost_centre: "4410", env: prod}
    spec: {core_instance_group: {instance_type: r5.2xlarge, instance_count: 30}}

name: everything
region: eu-west-0
cluster_id: cluster-1
flavor_id: s3.large.4
initial_node_count: 2
type: vm
availability_zone: eu-west-0a
os: EulerOS 2.5
runtime: containerd
key_pair: nodes
root_volume: {size: 40, volumetype: SAS, kms_key_id: key-1, extend_params: {resourceSpecCode: SAS}}
data_volumes:
  - {size: 100, volumetype: SSD, kms_key_id: key-2, extend_params: {useType: docker}}
subnet_id: subnet-1
security_groups: [group-1]
ecs_group_id: servers-1
max_pods: 64
preinstall: date
postinstall: "#!/bin/sh\nuptime\n"
extend_param: {agency_name: nodes, dockerBaseSize: "20"}
scale_enable: true
min_node_count: 1
max_node_count: 9
scale_down_cooldown_time: 10
priority: 3
labels: {tier: batch}
taints:
  - {key: dedicated, value: batch, effect: NoSchedule}
tags: {env: test}
timeouts: {create: 1h30m, delete: 10m}

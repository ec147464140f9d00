cluster_id: cluster-1
flavor_id: s3.large.4
initial_node_count: 2
password: Example@123
scall_enable: true
max_node_count: 5
root_volume: {size: 40, volumetype: SAS}
data_volumes:
  - {size: 100, volumetype: SAS}

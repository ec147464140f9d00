# Nodes for a search index: encrypted disks, a subnet of their own, and a kernel setting made at installation.
name: cce-search
kind: flexibleengine-cce
spec:
  cluster_id: 3f2b8c1e-6a47-4d09-b5e3-90c7d1a24f68
  flavor_id: s3.xlarge.4
  availability_zone: eu-west-0b
  initial_node_count: 3
  key_pair: cce-nodes
  subnet_id: 8d41e7a2-0c5b-4f36-a9d8-17b2c6e0f453
  security_groups: [c07a95d3-2e18-4b6f-8a40-5d3f1e9b72c6]
  max_pods: 32
  tags: {data: confidential}
  root_volume: {size: 40, volumetype: SSD, kms_key_id: 61e0b4f7-93ac-4d25-b781-f2a8c5d0369e}
  data_volumes:
    - {size: 100, volumetype: SSD, kms_key_id: 61e0b4f7-93ac-4d25-b781-f2a8c5d0369e}
    - {size: 1000, volumetype: SSD, kms_key_id: 61e0b4f7-93ac-4d25-b781-f2a8c5d0369e}
  postinstall: |
    #!/bin/sh
    echo vm.max_map_count=262144 > /etc/sysctl.d/90-search.conf
    sysctl --system
  timeouts: {create: 45m}

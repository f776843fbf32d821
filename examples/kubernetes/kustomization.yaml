namespace: sandy
resources:
  - namespace.yaml
  - role.yaml
  - quota.yaml
  - policy.yaml

# For SANDY_KUBERNETES_TEMPLATE. It is not applied to the cluster.
apiVersion: v1
kind: Pod
metadata:
  labels:
    team: payments
spec:
  nodeSelector:
    kubernetes.io/os: linux
  tolerations:
    - key: agents
      operator: Exists
  containers:
    - name: agent
      resources:
        requests:
          cpu: 500m
          memory: 1Gi

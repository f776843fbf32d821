# Room for 30 running tasks with sandy's defaults, and for the claims of 60.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: sandy
spec:
  hard:
    pods: "32"
    requests.cpu: "4"
    requests.memory: 18Gi
    limits.cpu: "96"
    limits.memory: 160Gi
    persistentvolumeclaims: "61"
    requests.storage: 620Gi

# sandy's pods meet the strictest Pod Security level.
apiVersion: v1
kind: Namespace
metadata:
  name: sandy
  labels:
    pod-security.kubernetes.io/enforce: restricted

# Denies sandboxes all traffic, DNS included. Their link runs through the API server and needs none.
# It is a fence only where the network plugin enforces it, which sandy proves at each launch.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: sandy-sandboxes
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: sandy-sandbox
  policyTypes: [Ingress, Egress]

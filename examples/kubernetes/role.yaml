# All that sandy needs. It reads no secret, and nothing outside this namespace.
# Whoever may create pods can still mount the namespace's secrets, so keep only sandy's own there.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sandy
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, watch, delete]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [create, get, list, delete]
  # To name what keeps a pod from starting.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  # To check that no policy opens the fence.
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sandy
---
# Add your team's group to the subjects.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sandy
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: sandy
subjects:
  - kind: ServiceAccount
    name: sandy

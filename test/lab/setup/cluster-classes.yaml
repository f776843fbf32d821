# cluster-provisioner.mjs makes the volumes of both storage classes, and cluster-node.sh defines the runtime handlers.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: shared
  annotations: { storageclass.kubernetes.io/is-default-class: "true" }
provisioner: lab.invalid/folder
volumeBindingMode: Immediate
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: { name: node-local }
provisioner: lab.invalid/folder
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: { name: no-network }
handler: no-network
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: { name: gvisor }
handler: gvisor

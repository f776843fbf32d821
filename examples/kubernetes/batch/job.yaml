# sandy itself, inside the cluster. Only this pod holds the keys and may use the API. No sandbox's pod does.
# It needs the secret sandy-keys, with ANTHROPIC_API_KEY and PUSH_TOKEN. Change the four values that say "example".
apiVersion: v1
kind: ConfigMap
metadata:
  name: sandy-tasks
# Each key is a task's name, and its value the prompt.
data:
  changelog: Add a CHANGELOG.md from the history since the last tag, and commit it.
  typos: Correct the typos in the documentation, and commit that.
---
# The clone and SANDY_HOME. With them a Job that is run again finds its unfinished tasks.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: sandy-batch
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 20Gi
---
apiVersion: batch/v1
kind: Job
metadata:
  name: sandy-batch
spec:
  backoffLimit: 1
  # Two supervisors must not share one SANDY_HOME from different pods.
  podReplacementPolicy: Failed
  template:
    spec:
      serviceAccountName: sandy
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: sandy
          image: registry.example.com/team/sandy:batch
          env:
            - { name: REPOSITORY, value: "https://git.example.com/team/shop.git" }
            - { name: SANDY_KUBERNETES_IMAGE, value: "registry.example.com/team/sandy:sandbox" }
            - { name: GIT_EMAIL, value: sandy@example.com }
            - { name: GIT_NAME, value: sandy }
            - { name: SANDY_ENGINE, value: kubernetes }
            - { name: AT_ONCE, value: "10" }
            - { name: HOME, value: /home/batch }
          envFrom:
            - secretRef:
                name: sandy-keys
          resources:
            requests: { cpu: 200m, memory: 512Mi }
            limits: { cpu: "2", memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: home, mountPath: /home/batch }
            - { name: tasks, mountPath: /etc/tasks }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: home, persistentVolumeClaim: { claimName: sandy-batch } }
        - { name: tasks, configMap: { name: sandy-tasks } }
        - { name: tmp, emptyDir: {} }

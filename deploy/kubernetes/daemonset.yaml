# nmt-bpf on every node. It watches the RSS of every process, and traces only those that keep
# growing. docs/containers.md says what each capability is for.
apiVersion: v1
kind: Namespace
metadata:
  name: nmt-bpf
  labels:
    # The baseline standard allows neither hostPID nor SYS_ADMIN.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: nmt-bpf
  namespace: nmt-bpf
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: nmt-bpf
  template:
    metadata:
      labels:
        app.kubernetes.io/name: nmt-bpf
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
          effect: NoSchedule
      containers:
        - name: nmt-bpf
          image: registry.example/nmt-bpf:0.1.0
          args: [--all, --listen=0.0.0.0:9464, --interval=10m, --max-memory=256MB]
          ports:
            - name: nmt-bpf
              containerPort: 9464
          livenessProbe:
            httpGet:
              path: /healthz
              port: nmt-bpf
            periodSeconds: 30
            timeoutSeconds: 10
            # A restart loses all that was learned, and large debug files take minutes to read.
            failureThreshold: 10
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
            limits:
              memory: 1Gi
          securityContext:
            runAsUser: 0
            runAsNonRoot: false
            readOnlyRootFilesystem: true
            seccompProfile:
              type: RuntimeDefault
            # The default profile lets a container read only processes under the same profile.
            appArmorProfile:
              type: Unconfined
            capabilities:
              drop: [ALL]
              add: [SYS_ADMIN, SYS_PTRACE, DAC_READ_SEARCH]

# An application with nmt-bpf beside it. Copy shareProcessNamespace, the annotations and the
# nmt-bpf container into your own pod. docs/containers.md says what each capability is for.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: app
  template:
    metadata:
      labels:
        app.kubernetes.io/name: app
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      shareProcessNamespace: true
      containers:
        - name: app
          image: registry.example/app:1.0
        # It has no readiness probe: trouble in the tracer must not take the pod out of service.
        - name: nmt-bpf
          image: registry.example/nmt-bpf:0.1.0
          args: [--sidecar, --listen=0.0.0.0:9464, --interval=10m, --max-memory=256MB]
          ports:
            - name: nmt-bpf
              containerPort: 9464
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
            capabilities:
              drop: [ALL]
              add: [SYS_ADMIN, SYS_PTRACE, DAC_READ_SEARCH]

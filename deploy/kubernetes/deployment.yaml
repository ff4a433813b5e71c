apiVersion: apps/v1
kind: Deployment
metadata:
  name: sandmesh
  labels: {app.kubernetes.io/name: sandmesh}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: sandmesh}
  template:
    metadata:
      labels: {app.kubernetes.io/name: sandmesh}
    spec:
      # 5 s of preStop, 30 s of drain, and a margin.
      terminationGracePeriodSeconds: 45
      automountServiceAccountToken: false
      # The Service's name would fill the environment with SANDMESH_ variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: sandmesh}
      containers:
        - name: sandmesh
          image: sandmesh
          args: [serve, --listen, ":8123", --config, /etc/sandmesh/sandmesh.yaml]
          ports:
            - {name: http, containerPort: 8123}
          envFrom:
            # SANDMESH_STORE, SANDMESH_SEAL_KEYS, and any CREDENTIAL_ variables.
            - secretRef: {name: sandmesh}
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 15
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # A draining replica refuses new runs, so proxies must hear of it first.
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 3Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/sandmesh, readOnly: true}
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: sandmesh}}
        # Compiled code, and npm's cache in the full image. The state is in PostgreSQL.
        - {name: data, emptyDir: {sizeLimit: 2Gi}}
        - {name: tmp, emptyDir: {sizeLimit: 1Gi}}

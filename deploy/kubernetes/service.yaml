apiVersion: v1
kind: Service
metadata:
  name: sandmesh
  labels: {app.kubernetes.io/name: sandmesh}
spec:
  selector: {app.kubernetes.io/name: sandmesh}
  ports:
    - {name: http, port: 80, targetPort: http}
  # The answer to an open dialog must reach the replica that asked. This serves clients inside the cluster.
  sessionAffinity: ClientIP

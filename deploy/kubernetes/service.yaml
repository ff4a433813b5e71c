apiVersion: v1
kind: Service
metadata:
  name: sandmesh
  labels: {app.kubernetes.io/name: sandmesh}
spec:
  selector: {app.kubernetes.io/name: sandmesh}
  ports:
    - {name: http, port: 80, targetPort: http}
  # Older MCP clients hold a session, which lives in one replica. This serves those inside the cluster.
  sessionAffinity: ClientIP

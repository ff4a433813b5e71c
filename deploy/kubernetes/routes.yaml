apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: sandmesh
  labels: {app.kubernetes.io/name: sandmesh}
spec:
  parentRefs: [{name: sandmesh, sectionName: https}]
  hostnames: [mesh.example.com]
  rules:
    - backendRefs: [{name: sandmesh, port: 80}]
      # This would bound a whole answer, and MCP's streams stay open for hours. Sandmesh ends runs itself.
      timeouts: {request: 0s}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: sandmesh-to-https
  labels: {app.kubernetes.io/name: sandmesh}
spec:
  parentRefs: [{name: sandmesh, sectionName: http}]
  hostnames: [mesh.example.com]
  rules:
    - filters:
        - type: RequestRedirect
          requestRedirect: {scheme: https, statusCode: 301}

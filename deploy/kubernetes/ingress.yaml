apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: sandmesh
  labels: {app.kubernetes.io/name: sandmesh}
  # These are ingress-nginx's names. docs/deploying.md lists what any other proxy must do.
  annotations:
    nginx.ingress.kubernetes.io/upstream-hash-by: $http_authorization
    nginx.ingress.kubernetes.io/proxy-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "180"
    nginx.ingress.kubernetes.io/proxy-body-size: 5m
spec:
  tls:
    - {hosts: [mesh.example.com], secretName: sandmesh-tls}
  rules:
    - host: mesh.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: sandmesh, port: {name: http}}

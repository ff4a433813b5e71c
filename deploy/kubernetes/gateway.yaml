# If the cluster has a shared Gateway, leave this file out and name that one under parentRefs in routes.yaml.
# Its owner must then set what the ClientTrafficPolicy in envoy-gateway.yaml does.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: sandmesh
  labels: {app.kubernetes.io/name: sandmesh}
spec:
  # One of those that kubectl get gatewayclass lists. Envoy Gateway's quickstart makes this one.
  gatewayClassName: eg
  listeners:
    - name: https
      protocol: HTTPS
      port: 443
      tls:
        certificateRefs: [{name: sandmesh-tls}]
    - name: http
      protocol: HTTP
      port: 80

# What the Gateway API's standard channel cannot say. With a controller other than Envoy Gateway, leave this
# file out and set the same in that controller's terms. It must also pass answers on without buffering them.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: BackendTrafficPolicy
metadata:
  name: sandmesh
  labels: {app.kubernetes.io/name: sandmesh}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: HTTPRoute, name: sandmesh}]
  # The answer to an open dialog must reach the replica that asked.
  loadBalancer:
    type: ConsistentHash
    consistentHash:
      type: Headers
      headers: [{name: Authorization}]
  timeout:
    http:
      # A run may be silent until it ends, so keep this above limits.timeout.
      streamIdleTimeout: 5m
      # Below Sandmesh's own, so that no request is sent on a connection that it is closing.
      connectionIdleTimeout: 60s
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: ClientTrafficPolicy
metadata:
  name: sandmesh
  labels: {app.kubernetes.io/name: sandmesh}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: sandmesh}]
  # A user's name in a path may hold a slash, as %2F.
  path: {escapedSlashesAction: KeepUnchanged}

apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: sandmesh
  labels: {app.kubernetes.io/name: sandmesh}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: sandmesh}

# Create the Secret first; see docs/deploying.md. Then: kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
  - disruption-budget.yaml
  - gateway.yaml
  - routes.yaml
  - envoy-gateway.yaml
images:
  # Set newName to where you pushed the image.
  - {name: sandmesh, newName: sandmesh, newTag: dev}
configMapGenerator:
  # Its name follows its content, so a change rolls the replicas, and a bad one stops the rollout.
  - {name: sandmesh, files: [sandmesh.yaml]}

# Runs `raywarden inject` over the resources. Patches could not do it: they can neither reach every
# worker group nor add to a custom resource's lists without replacing what is there.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
transformers:
  - |
    apiVersion: raywarden/v1
    kind: Inject
    metadata:
      name: raywarden

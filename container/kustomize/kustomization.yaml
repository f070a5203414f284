# Runs `raywarden inject` over the resources. Patches could not do it: they can neither reach every
# worker group nor add to a custom resource's lists without replacing what is there.
#
# Copy this folder beside your kustomization.yaml as `raywarden`, and add this to yours:
#
#   components: [raywarden]
#   images:
#     - {name: localhost/raywarden, newName: REGISTRY/raywarden, newTag: 0.1.0}
#
# Then, with raywarden on the PATH:
#
#   KUSTOMIZE_PLUGIN_HOME=$PWD/raywarden kubectl kustomize --enable-alpha-plugins |
#     kubectl apply -f -
#
# Give it flags as variables, such as RAYWARDEN_GRACE, or RAYWARDEN_NODE_NOTICES=true with
# RAYWARDEN_NAMESPACE. Set namePrefix and nameSuffix only in a base below it: kustomize renames
# neither the cluster in the Role nor the Secret in the cluster.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
transformers:
  - |
    apiVersion: raywarden/v1
    kind: Inject
    metadata:
      name: raywarden

# Injects every RayCluster labelled `raywarden/inject: "true"`, with no webhook server.
# Apply this once, and namespace.yaml in each namespace that has such clusters.
#
# From Kubernetes 1.36, apply it with `kubectl apply -k` on this folder. On 1.34 and 1.35, turn on
# the feature gate MutatingAdmissionPolicy and the API admissionregistration.k8s.io/v1beta1, and
# apply this file.
#
# It does less than `raywarden inject`, and refuses a cluster that it would leave unprotected:
# - One with TLS, Kubernetes-token authentication or a token in a file.
# - One with a group that has a `sleep` or `httpGet` hook.
# - Any in a namespace that lacks namespace.yaml.
#
# It copies no envFrom, and follows the token's $(NAME) only one step. It adds the containers as
# namespace.yaml has them, but for the resources that keep a head Guaranteed or a pod BestEffort.
# For OpenShift, take their user out there.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: raywarden
spec:
  failurePolicy: Fail
  reinvocationPolicy: Never
  paramKind: {apiVersion: v1, kind: PodTemplate}
  matchConstraints:
    objectSelector:
      matchLabels: {raywarden/inject: "true"}
    resourceRules:
      - apiGroups: [ray.io]
        apiVersions: [v1]
        resources: [rayclusters]
        operations: [CREATE, UPDATE]
  matchConditions:
    # A sidecar without the TLS files or the token would be of no use. `raywarden inject` mounts them.
    - name: needs-no-files
      expression: >-
        !object.spec.?tlsOptions.?enabled.orValue(false) &&
        !object.spec.?authOptions.?enableK8sTokenAuth.orValue(false) &&
        !object.spec.headGroupSpec.template.spec.containers[0].?env.orValue([]).exists(e,
          e.name in ["RAY_USE_TLS", "RAY_AUTH_TOKEN_PATH", "RAY_ENABLE_K8S_TOKEN_AUTH"])
  variables:
    - name: parts
      expression: params.template.spec
    - name: head
      expression: object.spec.headGroupSpec.template.spec
    - name: at
      expression: '"/spec/headGroupSpec/template/spec"'
    - name: sidecarAt
      expression: >-
        variables.at + "/initContainers/" + string(size(variables.head.?initContainers.orValue([])))
    # A head whose containers all limit their CPU may be Guaranteed, or under a quota that demands it.
    - name: needsLimits
      expression: >-
        variables.head.containers.all(c, c.?resources.?limits.?cpu.hasValue()) &&
        !variables.parts.initContainers[0].?resources.?limits.?cpu.hasValue()
    # Only CPU and memory count towards a pod's class, and a zero does not.
    - name: bestEffort
      expression: >-
        ([dyn(variables.head)] + object.spec.?workerGroupSpecs.orValue([]).map(g, dyn(g.template.spec)))
          .map(pod, (pod.containers + pod.?initContainers.orValue([])).all(c,
            c.name.startsWith("raywarden") ||
            [c.?resources.?requests.orValue({}), c.?resources.?limits.orValue({})].all(amounts,
              amounts.all(k, !(k in ["cpu", "memory"]) || !string(amounts[k]).matches("^[+0.]*[1-9]")))))
    # With the variables that they name as $(NAME).
    - name: ownToken
      expression: >-
        variables.head.containers[0].?env.orValue([]).filter(e,
          variables.head.containers[0].env.exists(t, t.name in ["RAY_AUTH_MODE", "RAY_AUTH_TOKEN"] &&
            (t.name == e.name || t.?value.orValue("").contains("$(" + e.name + ")"))))
    - name: operatorsToken
      expression: >-
        object.spec.?authOptions.?mode.orValue("") != "token" ? [] : [
          dyn({"name": "RAY_AUTH_MODE", "value": "token"}),
          dyn({"name": dyn("RAY_AUTH_TOKEN"), "valueFrom": dyn({"secretKeyRef": {
            "name": string(object.spec.authOptions.?secretName.orValue(object.metadata.name)),
            "key": "auth_token"}})})]
    # The groups that have no hook, or an exec hook of the user's, which then follows the drain.
    # The drain's `grace` is added to the pod's own `period`.
    - name: workers
      expression: >-
        object.spec.?workerGroupSpecs.orValue([]).transformList(i, g,
          !g.template.spec.?initContainers.orValue([]).exists(c, c.name == "raywarden-install") &&
            g.template.spec.containers[0].?lifecycle.?preStop.orValue({}).all(k, k == "exec"),
          {"at": dyn("/spec/workerGroupSpecs/" + string(i) + "/template/spec"),
           "bestEffort": dyn(variables.bestEffort[i + 1]),
           "pod": dyn(g.template.spec),
           "ray": dyn(g.template.spec.containers[0]),
           "period": dyn(int(g.template.spec.?terminationGracePeriodSeconds.orValue(30))),
           "grace": dyn([3600, int(g.template.spec.?terminationGracePeriodSeconds.orValue(0))].max())})
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          variables.head.?initContainers.orValue([]).exists(c, c.name == "raywarden") ? [] : [
            JSONPatch{op: "add", path: variables.at + "/initContainers",
              value: variables.head.?initContainers.orValue([]) + [variables.parts.initContainers[0]]},
            JSONPatch{op: "add", path: variables.at + "/volumes",
              value: variables.head.?volumes.orValue([]) + [variables.parts.volumes[0]]},
            JSONPatch{op: "add", path: variables.sidecarAt + "/env",
              value: variables.parts.initContainers[0].env + variables.ownToken +
                variables.operatorsToken.filter(e, !variables.ownToken.exists(o, o.name == e.name))}] +
          (variables.bestEffort[0] ? [
            JSONPatch{op: "add", path: variables.sidecarAt + "/resources", value: {}}] :
          !variables.needsLimits ? [] : [
            JSONPatch{op: "add", path: variables.sidecarAt + "/resources", value: {
              "requests": {"cpu": "200m", "memory": "128Mi"},
              "limits": {"cpu": "200m", "memory": "128Mi"}}}])
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          variables.workers.map(w, JSONPatch{op: "add", path: w.at + "/initContainers",
            value: w.pod.?initContainers.orValue([]) + [variables.parts.containers[0]]}) +
          variables.workers.map(w, has(w.pod.terminationGracePeriodSeconds), JSONPatch{op: "add",
            path: w.at + "/initContainers/" + string(size(w.pod.?initContainers.orValue([]))) + "/env",
            value: [{"name": "RAYWARDEN_ORIGINALS", "value": '{"terminationGracePeriodSeconds":' +
              string(w.pod.terminationGracePeriodSeconds) + '}'}]}) +
          variables.workers.map(w, w.bestEffort, JSONPatch{op: "add", value: {},
            path: w.at + "/initContainers/" + string(size(w.pod.?initContainers.orValue([]))) + "/resources"}) +
          variables.workers.map(w, JSONPatch{op: "add", path: w.at + "/volumes",
            value: w.pod.?volumes.orValue([]) + [variables.parts.volumes[1]]}) +
          variables.workers.map(w, JSONPatch{op: "add", path: w.at + "/terminationGracePeriodSeconds",
            value: w.period + w.grace}) +
          variables.workers.map(w, JSONPatch{op: "add", path: w.at + "/containers/0/volumeMounts",
            value: w.ray.?volumeMounts.orValue([]) + [{"name": dyn("raywarden-bin"),
              "mountPath": dyn("/opt/raywarden"), "readOnly": dyn(true)}]}) +
          variables.workers.map(w, JSONPatch{op: "add", path: w.at + "/containers/0/lifecycle",
            value: w.ray.?lifecycle.orValue({})}) +
          variables.workers.map(w, JSONPatch{op: "add", path: w.at + "/containers/0/lifecycle/preStop",
            value: {"exec": {"command":
              ["/opt/raywarden/raywarden", "drain", "--self", "--grace=" + string(w.grace) + "s"] +
              w.ray.?lifecycle.?preStop.?exec.?command.optMap(own, ["--"] + own).orValue([])}}})
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: raywarden
spec:
  policyName: raywarden
  # Looked up in the cluster's own namespace.
  paramRef:
    name: raywarden
    parameterNotFoundAction: Allow
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: raywarden
spec:
  failurePolicy: Fail
  matchConstraints:
    objectSelector:
      matchLabels: {raywarden/inject: "true"}
    resourceRules:
      - apiGroups: [ray.io]
        apiVersions: [v1]
        resources: [rayclusters]
        operations: [CREATE, UPDATE]
  variables:
    # In the cluster as it is to be and as it was, if it has the label: the parts without raywarden.
    - name: bare
      expression: >-
        [object, oldObject].map(each,
          each == null || each.metadata.?labels[?"raywarden/inject"].orValue("") != "true" ? [] :
          (each.spec.headGroupSpec.template.spec.?initContainers.orValue([])
            .exists(c, c.name == "raywarden") ? [] : ["the head"]) +
          each.spec.?workerGroupSpecs.orValue([]).map(g,
            !g.template.spec.?initContainers.orValue([]).exists(c, c.name == "raywarden-install"),
            "the group " + g.groupName))
    # What was so already is let pass, or the operator could not even delete that cluster.
    - name: news
      expression: variables.bare[0].filter(part, !(part in variables.bare[1]))
  validations:
    - expression: size(variables.news) == 0
      messageExpression: >-
        "raywarden's policy cannot protect " + string(variables.news[0]) + ". It needs its " +
        "namespace.yaml in this namespace, and takes no TLS, token file, Kubernetes token, or " +
        "sleep or httpGet hook. For those, use `raywarden inject` and drop the label raywarden/inject"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: raywarden
spec:
  policyName: raywarden
  validationActions: [Deny]

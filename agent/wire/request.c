#include "agent/wire/request.h"

#include "agent/model/names.h"

const struct resource rayclusters = {"ray.io", "rayclusters"};
const struct resource rayservices = {"ray.io", "rayservices"};
const struct resource rayjobs = {"ray.io", "rayjobs"};
const struct resource pods = {"", "pods"};
const struct resource services = {"", "services"};
const struct resource pdbs = {"policy", "poddisruptionbudgets"};
const struct resource kube_nodes = {"", "nodes", .global = true};
const struct resource kube_events = {"", "events"};
const struct resource leases = {"coordination.k8s.io", "leases"};

const char *request_method(const struct kube_request *request)
{
    if (!request->body)
        return "GET";
    return request->patch_type ? "PATCH" : "POST";
}

void text_add_request_target(struct text *text, const struct kube_request *request,
                             const char *namespace)
{
    const struct resource *resource = request->resource;
    if (request->path) {
        text_add(text, request->path);
        return;
    }
    text_printf(text, "%s%s/v1", *resource->group ? "/apis/" : "/api", resource->group);
    if (!resource->global) {
        text_add(text, "/namespaces/");
        text_add_url_part(text, namespace);
    }
    text_printf(text, "/%s", resource->name);
    if (request->name) {
        text_add(text, "/");
        text_add_url_part(text, request->name);
    }
    if (request->subresource)
        text_printf(text, "/%s", request->subresource);
    if (request->body)
        text_printf(text, "?fieldManager=" FIELD_MANAGER "%s%s",
                    request->dry_run ? "&dryRun=All" : "",
                    same(request->patch_type ?: "", APPLY_PATCH) ? "&force=true" : "");
    else if (request->query)
        text_printf(text, "?%s", request->query);
}

#include "agent/model/service.h"

static void parse_service(void *object, const json_t *json, UNUSED const void *previous,
                          UNUSED millis now)
{
    struct service *service = object;
    const char *ip = json_text_at(json, "spec.clusterIP");
    service->headless = same(ip, "None");
    service->ip = duplicate(service->headless ? "" : ip);
    service->keeps_unready = json_true_at(json, "spec.publishNotReadyAddresses");
    service->identified = json_object_get(json_at(json, "metadata.labels"), "ray.io/identifier");
    service->ports = json_incref(json_at(json, "spec.ports"));
}

static void clear_service(void *object)
{
    struct service *service = object;
    free(service->ip);
    json_decref(service->ports);
}

const struct kind service_kind = {sizeof(struct service), parse_service, clear_service};

#include "agent/model/rayservice.h"

#include "agent/model/cluster.h"
#include "agent/model/names.h"

const char *cluster_made_by(const json_t *owner)
{
    static const char *const paths[] = {"status.pendingServiceStatus.rayClusterName",
                                        "status.activeServiceStatus.rayClusterName",
                                        "status.rayClusterName"};
    EACH (path, paths)
        if (*json_text_at(owner, *path))
            return json_text_at(owner, *path);
    return "";
}

static void parse_ray_service(void *object, const json_t *json, UNUSED const void *previous,
                              UNUSED millis now)
{
    struct ray_service *service = object;
    service->annotations = own_annotations(json_at(json, "metadata.annotations"));
    json_object_del(service->annotations, KEY_RECORD);
    service->spec = json_incref(json_at(json, "spec.rayClusterConfig"));
    service->keeps_cluster = same(json_text_at(json, "spec.upgradeStrategy.type"), "None");
    COPY_SANITIZED(service->cluster, cluster_made_by(json));
}

static void clear_ray_service(void *object)
{
    struct ray_service *service = object;
    json_decref(service->annotations);
    json_decref(service->spec);
}

const struct kind ray_service_kind = {sizeof(struct ray_service), parse_ray_service,
                                      clear_ray_service};

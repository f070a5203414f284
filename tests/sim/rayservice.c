/* A RayService that is upgraded in place. Users then edit it, and not its cluster. */
#include "agent/model/names.h"
#include "tests/sim/sim.h"

#define GROUPS_KEY "workerGroupSpecs"

struct spec *users_spec(struct sim *sim)
{
    return sim->in_place ? &sim->service : &sim->spec;
}

void users_spec_changed(struct sim *sim)
{
    if (!sim->in_place) {
        spec_changed(sim);
        return;
    }
    sim->service.version++;
    if (sim->view.world.ray_services.synced)
        within(sim, span(sim, 0, fault(sim) ? MINUTE : 10), view_list_service);
}

json_t *spec_as_json(const struct spec *spec, bool with_sizes)
{
    json_t *groups = json_array();
    FOR_EACH_GROUP (group, spec)
        json_array_append_new(
            groups,
            json_pack("{ss si si si si s{si}}", "groupName", group_names[group->id], "template",
                      group->template, "replicas", with_sizes * group->replicas, "minReplicas",
                      with_sizes * group->min, "maxReplicas", with_sizes * group->max,
                      "scaleStrategy", "listed", with_sizes * group->listed_count));
    return json_pack("{si so}", "autoscalerOptions", spec->options, GROUPS_KEY, groups);
}

void view_list_service(struct sim *sim, int unused)
{
    (void)unused;
    struct view *view = &sim->view;
    ray_service_kind.clear(&view->service);
    FORMAT(view->service_version, "%d", sim->service.version);
    view->service = (struct ray_service){{SERVICE, SERVICE, view->service_version},
                                         annotations_of(sim, &sim->service),
                                         spec_as_json(&sim->service, false),
                                         CLUSTER,
                                         .keeps_cluster = true};
    view->service_slot = &view->service.object;
    view->world.ray_services = (struct table){.objects = {&view->service_slot, 1}, .synced = true};
    sidecar_wake(sim);
}

static void take_settings(struct spec *spec, const struct spec *from)
{
    memcpy(spec->settings, from->settings, sizeof spec->settings);
    memcpy(spec->promoted, from->promoted, sizeof spec->promoted);
    spec->restart_at = from->restart_at;
}

void service_overwrite_cluster(struct sim *sim)
{
    TRACE(sim, "operator: overwrites the cluster");
    sim->reach->feats[FEAT_OVERWRITTEN] += strstr(sim->spec.record, "rolling") != NULL;
    take_settings(&sim->spec, &sim->service);
    *sim->spec.record = '\0';
    sim->spec.options = sim->service.options;
    FOR_EACH_GROUP (group, &sim->spec)
        group->template = spec_group(&sim->service, group->id)->template;
}

/* The service counts as it was when the action's first request arrived. */
void service_take_patch(struct sim *sim, struct spec *spec, const json_t *patch)
{
    struct spec *service = &sim->decision.service;
    AUTO_JSON json_t *annotations = annotations_of(sim, spec);
    AUTO_JSON json_t *wanted = annotations_of(sim, service);
    JSON_FOR_EACH_MEMBER(key, value, json_at(patch, "metadata.annotations"))
    {
        if (json_is_null(value))
            json_object_del(annotations, key);
        else
            json_object_set(annotations, key, value);
    }
    REQUIRE(sim, json_equal(annotations, wanted), "P7: the cluster gets settings of no service");
    take_settings(spec, service);

    const json_t *groups = json_at(patch, "spec." GROUPS_KEY);
    if (!groups)
        return;
    REQUIRE(sim, spec->options == service->options, "P2: half of the service's spec is applied");
    FOR_EACH_GROUP (group, spec) {
        group->template = spec_group(service, group->id)->template;
        group->applied_at = group->min_applied_at = 0;
    }
    AUTO_JSON json_t *right = spec_as_json(spec, true);
    REQUIRE(sim, json_equal(groups, json_at(right, GROUPS_KEY)),
            "P7: the cluster gets an old template, or loses its sizes or its list");
    spec->claimed = true;
    spec->written_at = whole_seconds(sim->now);
}

void check_service_is_followed(struct sim *sim)
{
    AUTO_JSON json_t *annotations = annotations_of(sim, &sim->spec);
    AUTO_JSON json_t *wanted = annotations_of(sim, &sim->service);
    REQUIRE(sim, json_equal(annotations, wanted), "P8: the service's settings have no effect");
    FOR_EACH_GROUP (group, &sim->spec)
        REQUIRE(sim,
                group->template == spec_group(&sim->service, group->id)->template ||
                    sim->spec.options != sim->service.options,
                "P8: the service's template for %s is not applied", group_names[group->id]);
    REQUIRE(sim, (sim->spec.options != sim->service.options) == sim->sidecar.upgrade_refused,
            "P9: the status is wrong about what cannot be applied in place");
}

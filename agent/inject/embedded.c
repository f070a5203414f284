/* Where a manifest has clusters: in KubeRay's kinds, and in any other that embeds one. */
#include "agent/inject/target.h"

static const struct {
    const char *kind, *spec;
} kinds[] = {
    {"RayCluster", "spec"},
    {"RayJob", "spec.rayClusterSpec"},
    {"RayService", "spec.rayClusterConfig"},
    {"RayCronJob", "spec.jobTemplate.rayClusterSpec"},
};

const char *spec_path(const json_t *object)
{
    for (size_t i = 0; i < LENGTH(kinds); i++)
        if (same(json_text_at(object, "kind"), kinds[i].kind) &&
            after_prefix(json_text_at(object, "apiVersion"), "ray.io/"))
            return kinds[i].spec;
    return NULL;
}

/* A schema or a patch has the same keys, but no Ray container with a name and an image. */
static bool is_cluster_spec(const json_t *node)
{
    const json_t *ray = ray_container(json_at(node, "headGroupSpec.template.spec"));
    return *json_text_at(ray, "name") && *json_text_at(ray, "image");
}

static bool is_misspelled(const json_t *object)
{
    const char *kind = json_text_at(object, "kind");
    bool near = !is_word(kind) || ANY(row, ALL(kinds), edit_distance(kind, row->kind) <= 1);
    return near && after_prefix(json_text_at(object, "apiVersion"), "ray.io/");
}

struct search {
    json_t *found;
    bool as_text;
};

static void search_in(struct search *search, json_t *object, json_t *holder, json_t *node)
{
    if (is_cluster_spec(node)) {
        json_array_append_new(search->found, json_pack("{sO sO sO}", "object", object, "holder",
                                                       holder, "spec", node));
        return;
    }
    search->as_text |=
        strstr(json_text(node), "headGroupSpec") && strstr(json_text(node), "containers");
    if (spec_path(node) && is_cluster_spec(json_at(node, spec_path(node))))
        object = node;
    JSON_FOR_EACH_MEMBER (key, member, node)
        if (!ANY_WORD(same, key, "metadata", "status", "validate", "mutate") &&
            !strcasestr(key, "patch"))
            search_in(search, object, node, member);
    JSON_FOR_EACH (item, node)
        search_in(search, object, node, item);
}

json_t *embedded_find(json_t *manifest, struct text *notes)
{
    struct search search = {json_array()};
    struct target target = {.kind = json_text_at(manifest, "kind"), .notes = notes};
    FORMAT(target.name, "%s", json_name(manifest));
    if (is_misspelled(manifest) && notes)
        note(&target, "left as it is, since KubeRay has no such kind; check its spelling");
    if (*target.kind && !is_misspelled(manifest) && !same(target.kind, "CustomResourceDefinition"))
        search_in(&search, manifest, manifest, manifest);
    if (search.as_text && notes)
        note(&target, "has a cluster as text, which is left as it is; inject that by itself, put "
                      "the cluster back, and apply its account and Role too");
    return search.found;
}

bool embeds(json_t *node, const json_t *object)
{
    bool found = same(json_text_at(node, "kind"), json_text_at(object, "kind")) &&
                 same(json_name(node), json_name(object));
    JSON_FOR_EACH_MEMBER (key, member, node)
        found = found || embeds(member, object);
    return found || JSON_ANY(item, node, embeds(item, object));
}

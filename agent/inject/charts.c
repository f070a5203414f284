/* Objects that have a chart rendered inside the cluster, where no post-renderer of ours can run:
 * Flux's HelmRelease, Argo CD's Application, k3s' HelmChart, Crossplane's Release and the like. */
#include "agent/inject/target.h"

struct signs {
    bool chart, ray;
};

/* A chart of the user's own is known by its values. */
static bool are_ray_values(const json_t *values)
{
    return mentions(values, "headGroupSpec") || mentions(values, "rayproject/ray") ||
           mentions(values, "rayStartParams") || mentions(values, "rayVersion");
}

/* `naming` is whether the text in `node` names a chart. */
static void find_signs(json_t *node, bool naming, struct signs *signs)
{
    signs->ray |= naming && ANY_WORD(has_word, json_text(node), "ray-cluster", "raycluster",
                                     "ray-job", "rayjob", "ray-service", "rayservice");
    signs->chart |= naming && strstr(json_text(node), "chart");
    JSON_FOR_EACH_MEMBER (key, member, node) {
        bool chart = has_word(key, "chart") || has_word(key, "charts") || same(key, "helm");
        if (strchr(key, '/') || strcasestr(key, "labels") || strcasestr(key, "namespace") ||
            same(key, "metadata") || same(key, "selector") || same(key, "headGroupSpec"))
            continue;
        signs->chart |= chart;
        if (after_prefix(key, "values"))
            signs->ray |= are_ray_values(member);
        else
            find_signs(member, naming || chart || same(key, "path") || same(key, "repoURL"), signs);
    }
    JSON_FOR_EACH (item, node)
        find_signs(item, naming, signs);
}

bool note_chart(const json_t *object, struct text *notes)
{
    struct signs signs = {0};
    struct target target = {.kind = json_text_at(object, "kind"), .notes = notes};
    FORMAT(target.name, "%s", json_name(object));
    find_signs(json_at(object, "spec"), false, &signs);
    if (signs.chart && signs.ray && notes)
        note(
            &target,
            "left as it is, since it renders a Ray chart inside the cluster, where `inject` cannot "
            "run; sync what `helm template NAME CHART | raywarden inject -f - --image IMAGE` "
            "prints in its place, or keep it and use the admission policy, as \"Charts under "
            "GitOps\" in install.md shows");
    return signs.chart && signs.ray;
}

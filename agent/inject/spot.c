/* Workers that ask for nodes which a cloud may take back. Every cloud and autoscaler has labels and
 * taints of its own for those, but all use the same few words. */
#include "agent/inject/target.h"

static bool says_spot(const char *text)
{
    return has_word(text, "spot") || has_word(text, "preemptible") || has_word(text, "preemptable");
}

/* As in karpenter.sh/capacity-type=spot, or cloud.google.com/gke-spot=true. */
static bool means_spot(const char *key, const json_t *value)
{
    const char *name = strchr(key, '/') ? strchr(key, '/') : key;
    bool denied = is_given(value) && is_switch(value) && !is_on(value);
    bool only_on_spot = same(name, "/scalesetpriority") && !is_given(value);
    return says_spot(json_text(value)) || only_on_spot || (says_spot(name) && !denied);
}

static bool term_asks_for_spot(const json_t *term)
{
    bool asks = false;
    JSON_FOR_EACH (expression, json_at(term, "matchExpressions")) {
        const char *key = json_text_at(expression, "key");
        const char *test = json_text_at(expression, "operator");
        const json_t *values = json_at(expression, "values");
        bool names_spot = JSON_ANY(value, values, means_spot(key, value));
        bool names_on_demand = JSON_ANY(value, values, has_word(json_text(value), "demand"));
        asks |= (same(test, "Exists") && means_spot(key, NULL)) ||
                (same(test, "In") && names_spot) ||
                (same(test, "NotIn") && names_on_demand && !names_spot);
    }
    return asks;
}

static bool asks_for_spot(const json_t *pod)
{
    const json_t *affinity = json_at(pod, "affinity.nodeAffinity");
    bool asks = false;
    JSON_FOR_EACH_MEMBER (key, value, json_at(pod, "nodeSelector"))
        asks |= means_spot(key, value);
    asks |= JSON_ANY(toleration, json_at(pod, "tolerations"),
                     means_spot(json_text_at(toleration, "key"), json_at(toleration, "value")));
    JSON_FOR_EACH (
        term, json_at(affinity, "requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms"))
        asks |= term_asks_for_spot(term);
    asks |= JSON_ANY(wish, json_at(affinity, "preferredDuringSchedulingIgnoredDuringExecution"),
                     term_asks_for_spot(json_at(wish, "preference")));
    return asks;
}

void note_spot(const struct target *target)
{
    AUTO(text) groups = {0};
    JSON_FOR_EACH (group, json_at(target->spec, "workerGroupSpecs"))
        if (asks_for_spot(json_at(group, "template.spec")))
            text_join(&groups, ", ", "%s", json_text_at(group, "groupName"));
    if (groups.data && !*target->nodes_namespace)
        note(target,
             "the workers of %.*s may run on spot nodes; with --node-notices raywarden empties "
             "such a node when its end is announced",
             AT_MOST(300, groups.data));
}

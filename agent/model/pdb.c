#include "agent/model/pdb.h"

#include "agent/model/names.h"

static void parse_pdb(void *object, const json_t *json, UNUSED const void *previous,
                      UNUSED millis now)
{
    struct pdb *pdb = object;
    pdb->selector = json_incref(json_at(json, "spec.selector"));
    pdb->current = json_int_at(json, "status.observedGeneration", 0) >=
                   json_int_at(json, "metadata.generation", 0);
    pdb->spares_unready =
        same(json_text_at(json, "spec.unhealthyPodEvictionPolicy"), "AlwaysAllow");
    pdb->min_available = json_int_at(json, "spec.minAvailable", -1);
    COPY_SANITIZED(
        pdb->owner,
        json_text_at(json_array_get(json_at(json, "metadata.ownerReferences"), 0), "uid"));
    pdb->allowed = json_int_at(json, "status.disruptionsAllowed", 0);
    pdb->healthy = json_int_at(json, "status.currentHealthy", 0);
    pdb->desired = json_int_at(json, "status.desiredHealthy", 0);
}

static void clear_pdb(void *object)
{
    json_decref(((struct pdb *)object)->selector);
}

const struct kind pdb_kind = {sizeof(struct pdb), parse_pdb, clear_pdb};

static bool meets(const struct pod *pod, const json_t *expression)
{
    const char *key = json_text_at(expression, "key");
    const char *test = json_text_at(expression, "operator");
    if (same(test, "Exists") || same(test, "DoesNotExist"))
        return pod_has_label(pod, key, NULL) == same(test, "Exists");
    return JSON_ANY(value, json_at(expression, "values"),
                    pod_has_label(pod, key, json_text(value))) == same(test, "In");
}

bool pdb_is_guard(const struct pdb *pdb)
{
    return json_find(json_at(pdb->selector, "matchExpressions"), "key", LABEL_GUARD);
}

bool pdb_covers(const struct pdb *pdb, const struct pod *pod)
{
    JSON_FOR_EACH_MEMBER (key, value, json_at(pdb->selector, "matchLabels"))
        if (!pod_has_label(pod, key, json_text(value)))
            return false;
    JSON_FOR_EACH (expression, json_at(pdb->selector, "matchExpressions"))
        if (!meets(pod, expression))
            return false;
    /* An empty selector covers all, a missing one none. */
    return json_is_object(pdb->selector) && !pdb_is_guard(pdb);
}

/* Fits raywarden's containers to their pod, so that it keeps its class and is still admitted. */
#include <ctype.h>

#include "agent/inject/target.h"

#define OWN_USER 65532

/* A CPU limit throttles for at most a tenth of a second at a time, which no probe notices. This one
 * lets a relist of 5,000 workers end in about 10 s. */
#define LIMITED_CPU "200m"
#define LIMITED_MEMORY "128Mi"

/* Kubernetes takes a zero for none. */
static bool is_amount(const json_t *quantity)
{
    const char *text = json_text(quantity);
    const char *rest = text + strspn(text, "+0.");
    return json_number_value(quantity) > 0 ||
           (*text && (rest == text || isdigit((unsigned char)*rest)));
}

/* Only these two count towards a pod's class. */
static bool has_cpu_or_memory(const json_t *resources)
{
    return is_amount(json_at(resources, "requests.cpu")) ||
           is_amount(json_at(resources, "limits.cpu")) ||
           is_amount(json_at(resources, "requests.memory")) ||
           is_amount(json_at(resources, "limits.memory"));
}

/* A pod that states none is BestEffort. One that states them as a whole shares them out. */
static bool wants_resources(const json_t *pod)
{
    bool any = false;
    EACH (list, container_lists)
        any |= JSON_ANY(each, json_at(pod, *list),
                        !after_prefix(json_text_at(each, "name"), "raywarden") &&
                            has_cpu_or_memory(json_at(each, "resources")));
    return any && !json_object_size(json_at(pod, "resources"));
}

/* Such a pod may be Guaranteed, or under a quota that demands the limits. */
static bool limits_cpu(const json_t *pod)
{
    return !JSON_ANY(container, json_at(pod, "containers"),
                     !is_given(json_at(container, "resources.limits.cpu")));
}

static json_t *fixed_resources(const char *cpu, const char *memory)
{
    return json_pack("{s{ss ss} s{ss ss}}", "requests", "cpu", cpu, "memory", memory, "limits",
                     "cpu", cpu, "memory", memory);
}

static void fit_resources(const struct inject_options *options, const json_t *pod,
                          json_t *container, json_t *usual)
{
    json_t *present = json_at(container, "resources");
    if (options->cpu || options->memory)
        json_object_set_new(container, "resources",
                            fixed_resources(options->cpu ? options->cpu : LIMITED_CPU,
                                            options->memory ? options->memory : LIMITED_MEMORY));
    else if (present && !node_equal(present, usual)) /* the user has chosen these */
        return;
    else if (!wants_resources(pod))
        json_object_del(container, "resources");
    else if (limits_cpu(pod) && !json_at(usual, "limits.cpu"))
        json_object_set_new(container, "resources", fixed_resources(LIMITED_CPU, LIMITED_MEMORY));
    else if (!present)
        json_object_set(container, "resources", usual);
}

/* OpenShift refuses any user but the one that it chooses. So the image's own is left to apply, or
 * the pod's, unless that is root. */
static void fit_user(const json_t *pod, json_t *container)
{
    json_t *context = json_at(container, "securityContext");
    if (json_int_at(context, "runAsUser", OWN_USER) != OWN_USER)
        return;
    if (json_int_at(context, "runAsGroup", 0) == OWN_USER)
        json_object_del(context, "runAsGroup");
    if (json_int_at(pod, "securityContext.runAsUser", OWN_USER) == 0)
        json_object_set_new(context, "runAsUser", json_integer(OWN_USER));
    else
        json_object_del(context, "runAsUser");
}

void container_fit(const struct target *target, const json_t *pod, json_t *container,
                   const char *usual_resources)
{
    AUTO_JSON json_t *usual = node_make(usual_resources, NULL);
    fit_resources(target->options, pod, container, usual);
    fit_user(pod, container);
}

#include "agent/model/notice.h"

#define OVERDUE_TIME (10 * MINUTE)

#define GKE "cloud.google.com/"
#define AWS "aws-node-termination-handler/"

/* docs/reference.md says who sets each. The names were checked against the source of AWS's and
 * GKE's termination handlers, Karpenter, its Azure provider, and cluster-autoscaler. */
static const struct sign known_signs[] = {
    {AWS "spot-itn", .time_left = 2 * MINUTE},
    {AWS "rebalance-recommendation"},
    {AWS "scheduled-maintenance"},
    {AWS "asg-lifecycle-termination"},
    {GKE "impending-node-termination", .time_left = 15 * SECOND, .label = GKE "gke-spot"},
    {GKE "impending-node-termination", .time_left = 15 * SECOND, .label = GKE "gke-preemptible"},
    {GKE "impending-node-termination"}, /* up to an hour before a host's maintenance */
    {"PreemptionScheduled", .saying = "Advisory"},
    {"PreemptionScheduled", .time_left = 30 * SECOND},
    {"VMEventScheduled", .saying = "Freeze", .ignored = true}, /* a pause of a few seconds */
    {"VMEventScheduled"},
    {"karpenter.sh/disrupted"},
    {"ToBeDeletedByClusterAutoscaler"},
    {DELETED, .time_left = DISTANT_DEADLINE},
};

static bool parse_sign(char *word, struct sign *sign, struct error *error)
{
    char *rest = word + strspn(word, LOWER_CASE_AND_DIGITS UPPER_CASE "-_./");
    const char *value = after_prefix(rest, "=");
    sign->name = word;
    sign->ignored = value && same_in_any_case(value, "off");
    bool timed = value && parse_duration(value, &sign->time_left) && sign->time_left;
    if (rest == word || (*rest && !sign->ignored && !timed))
        return fail(error,
                    "has \"%.*s\", but each must be a taint's key or a condition's type, alone or "
                    "as in NAME=90s or NAME=off",
                    AT_MOST(80, word));
    *rest = '\0';
    return true;
}

bool signs_make(struct signs *signs, const char *added, bool known, struct error *error)
{
    static const char between[] = ", \t\r\n";
    char *rest = NULL;
    signs->names = duplicate(added ? added : "");
    for (char *word = strtok_r(signs->names, between, &rest); word;
         word = strtok_r(NULL, between, &rest))
        if (!parse_sign(word, APPEND(*signs), error))
            return false;
    for (size_t i = 0; known && i < LENGTH(known_signs); i++)
        *APPEND(*signs) = known_signs[i];
    *APPEND(*signs) = (struct sign){CORDON};
    return true;
}

void signs_clear(struct signs *signs)
{
    free(signs->items);
    free(signs->names);
}

static bool is_more_pressing(const struct sign *sign, const struct sign *other)
{
    return sign->time_left == other->time_left
               ? sign < other
               : sign->time_left == earlier_deadline(sign->time_left, other->time_left);
}

static void consider(struct notice *notice, const struct signs *signs, const json_t *node,
                     const char *name, const char *message, millis since)
{
    FOR_EACH (sign, *signs) {
        if (!same(sign->name, name) || (sign->saying && !strstr(message, sign->saying)) ||
            (sign->label && !same(json_label(node, sign->label), "true")))
            continue;
        if (!sign->ignored && (!notice->sign || is_more_pressing(sign, notice->sign))) {
            notice->sign = sign;
            notice->since = since;
        }
        return;
    }
}

static bool select_notice(void *object, const json_t *node, const void *signs)
{
    struct notice *notice = object;
    if (json_true_at(node, "spec.unschedulable"))
        consider(notice, signs, node, CORDON, "", 0);
    millis deleted_at = json_instant_at(node, "metadata.deletionTimestamp");
    if (deleted_at)
        consider(notice, signs, node, DELETED, "", deleted_at);
    JSON_FOR_EACH (taint, json_at(node, "spec.taints"))
        consider(notice, signs, node, json_text_at(taint, "key"), "",
                 json_instant_at(taint, "timeAdded"));
    JSON_FOR_EACH (condition, json_at(node, "status.conditions"))
        if (same(json_text_at(condition, "status"), "True"))
            consider(notice, signs, node, json_text_at(condition, "type"),
                     json_text_at(condition, "message"),
                     json_instant_at(condition, "lastTransitionTime"));
    return notice->sign;
}

/* Few taints carry their time, so the last write by their owner stands in for it. */
static void parse_notice(void *object, const json_t *node, const void *previous, millis now)
{
    struct notice *notice = object;
    const struct notice *before = previous;
    const char *field = same(notice->sign->name, CORDON) ? "fieldsV1.f:spec.f:unschedulable"
                                                         : "fieldsV1.f:spec.f:taints";
    if (before && before->sign == notice->sign)
        notice->since = before->since;
    else if (before && same(before->sign->name, notice->sign->name))
        notice->since = now; /* only the condition's message has changed, which has no time */
    JSON_FOR_EACH (entry, json_at(node, "metadata.managedFields"))
        if (!notice->since && json_at(entry, field))
            notice->since = json_instant_at(entry, "time");
    /* The node's own clock may be ahead, and each replacement would then seem older than this. */
    if (!notice->since || notice->since > now + SECOND)
        notice->since = now;
}

const struct kind notice_kind = {sizeof(struct notice), parse_notice, .select = select_notice};

millis notice_deadline(const struct notice *notice, millis now)
{
    millis time_left = notice->sign->time_left;
    bool timed = time_left != DISTANT_DEADLINE;
    millis due_at = notice->since + (timed ? time_left : 0);
    if (!time_left || now >= due_at + OVERDUE_TIME)
        return 0;
    return timed ? due_at : DISTANT_DEADLINE;
}

#include "agent/model/revision.h"

#include <openssl/sha.h>

#include "agent/model/hook.h"
#include "agent/model/quantity.h"

/* Values that mean the same as leaving the field out: Kubernetes' defaults, and the zero values
 * that a Go client drops or adds when it rewrites an object. An empty parent matches any. */
static const struct {
    const char *parent, *key, *json;
} defaults[] = {
    {"group", "numOfHosts", "1"},
    {"group", "numOfHosts", "0"},
    {"spec", "restartPolicy", "\"Always\""},
    {"spec", "dnsPolicy", "\"ClusterFirst\""},
    {"spec", "schedulerName", "\"default-scheduler\""},
    {"spec", "terminationGracePeriodSeconds", "30"},
    {"spec", "enableServiceLinks", "true"},
    {"spec", "hostNetwork", "false"},
    {"spec", "hostPID", "false"},
    {"spec", "hostIPC", "false"},
    {"spec", "volumeMode", "\"Filesystem\""},
    {"ports", "protocol", "\"TCP\""},
    {"ports", "hostPort", "0"},
    {"ports", "targetPort", "0"}, /* of a Service, and so in no revision */
    {"httpGet", "scheme", "\"HTTP\""},
    {"fieldRef", "apiVersion", "\"v1\""},
    {"resourceFieldRef", "divisor", "\"0e0\""},
    {"resourceFieldRef", "divisor", "\"1e0\""},
    {"tolerations", "operator", "\"Equal\""},
    {"serviceAccountToken", "expirationSeconds", "3600"},
    {"", "terminationMessagePath", "\"/dev/termination-log\""},
    {"", "terminationMessagePolicy", "\"File\""},
    {"", "defaultMode", "420"},
    {"", "readOnly", "false"},
    {"", "optional", "false"},
    {"", "privileged", "false"},
    {"", "stdin", "false"},
    {"", "stdinOnce", "false"},
    {"", "tty", "false"},
    {"", "initialDelaySeconds", "0"},
    {"", "timeoutSeconds", "0"},
    {"", "timeoutSeconds", "1"},
    {"", "periodSeconds", "0"},
    {"", "periodSeconds", "10"},
    {"", "successThreshold", "0"},
    {"", "successThreshold", "1"},
    {"", "failureThreshold", "0"},
    {"", "failureThreshold", "3"},
};

/* Where a value stands: its key, and the keys of the two objects above it. */
struct place {
    const char *grandparent, *parent, *key;
};

/* In these maps the user names the keys, so an empty value is still an entry. */
static bool in_users_map(struct place at)
{
    return ANY_WORD(same, at.parent, "labels", "annotations", "nodeSelector", "matchLabels",
                    "rayStartParams", "volumeAttributes");
}

static bool holds_quantity(struct place at)
{
    return ANY_WORD(same, at.parent, "limits", "requests", "overhead") ||
           (same(at.grandparent, "group") && same(at.parent, "resources")) ||
           (!in_users_map(at) && ANY_WORD(same, at.key, "sizeLimit", "divisor"));
}

static bool says_nothing(const json_t *value, struct place at)
{
    if (json_is_null(value))
        return true;
    if (in_users_map(at))
        return false;
    if (json_is_object(value)) /* an empty selector selects everything, a missing one nothing */
        return !json_object_size(value) &&
               !ANY_WORD(same, at.key, "labelSelector", "namespaceSelector");
    if (json_is_array(value))
        return !json_array_size(value);

    AUTO(text) json = {0};
    text_add_json(&json, value);
    return same(text_string(&json), "\"\"") ||
           ANY(row, ALL(defaults),
               same(row->key, at.key) && same(row->json, text_string(&json)) &&
                   (!*row->parent || same(row->parent, at.parent)));
}

static json_t *canonical_quantity(json_t *value)
{
    char number[32];
    AUTO(text) amount = {0};
    if (json_is_integer(value))
        FORMAT(number, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else
        FORMAT(number, "%.15g", json_number_value(value));
    if (!text_add_quantity(&amount, json_is_number(value) ? number : json_text(value)))
        return json_incref(value);
    return json_string(amount.data);
}

static void drop_default_pull_policy(json_t *container)
{
    const char *image = json_text_at(container, "image");
    const char *name = strrchr(image, '/') ? strrchr(image, '/') : image;
    const char *tag = name + strcspn(name, ":@");
    bool latest = !*tag || same(tag, ":latest") || after_prefix(tag, ":latest@");
    if (same(json_text_at(container, "imagePullPolicy"), latest ? "Always" : "IfNotPresent"))
        json_object_del(container, "imagePullPolicy");
}

static json_t *canonical(json_t *value, struct place at)
{
    if (json_is_array(value)) {
        json_t *array = json_array();
        JSON_FOR_EACH (item, value)
            json_array_append_new(array, canonical(item, at));
        return array;
    }
    if (!json_is_object(value))
        return holds_quantity(at) ? canonical_quantity(value) : json_incref(value);

    json_t *object = json_object();
    JSON_FOR_EACH_MEMBER (key, member, value) {
        struct place inside = {at.parent, at.key, key};
        AUTO_JSON json_t *kept = canonical(member, inside);
        if (!says_nothing(kept, inside))
            json_object_set(object, key, kept);
    }
    if (ANY_WORD(same, at.key, "containers", "initContainers"))
        drop_default_pull_policy(object);
    return object;
}

bool specs_differ(json_t *a, json_t *b)
{
    struct place top = {"", "", "group"};
    AUTO_JSON json_t *essence_a = canonical(a, top);
    AUTO_JSON json_t *essence_b = canonical(b, top);
    return !json_equal(essence_a, essence_b);
}

static void drop_own_items(json_t *array)
{
    for (size_t i = json_array_size(array); i--;) {
        const char *rest =
            after_prefix(json_text_at(json_array_get(array, i), "name"), "raywarden");
        if (rest && (!*rest || *rest == '-'))
            json_array_remove(array, i);
    }
}

static void drop_own_hook(json_t *pod)
{
    hook_undo(pod);
    drop_own_items(json_at(pod, "initContainers"));
    drop_own_items(json_at(pod, "volumes"));
    JSON_FOR_EACH (container, json_at(pod, "containers"))
        drop_own_items(json_at(container, "volumeMounts"));
}

json_t *revision_essence(const json_t *group)
{
    static const char *const fields[] = {"template", "rayStartParams", "resources", "labels",
                                         "numOfHosts"};
    AUTO_JSON json_t *chosen = json_object();
    for (size_t i = 0; i < LENGTH(fields); i++)
        json_object_set_new(chosen, fields[i], json_deep_copy(json_at(group, fields[i])));
    drop_own_hook(json_at(chosen, "template.spec"));
    return canonical(chosen, (struct place){"", "", "group"});
}

struct revision revision_of(const json_t *group)
{
    AUTO_JSON json_t *essence = revision_essence(group);
    AUTO(text) json = {0};
    text_add_json(&json, essence);

    /* The one-call SHA256() loads OpenSSL's configuration, which is I/O. */
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256_CTX context;
    SHA256_Init(&context);
    SHA256_Update(&context, json.data, json.length);
    SHA256_Final(digest, &context);

    struct revision revision;
    for (size_t i = 0; i < sizeof revision.hash / 2; i++)
        format_into(&revision.hash[2 * i], 3, "%02x", digest[i]);
    return revision;
}

bool parse_revision(const char *hash, struct revision *result)
{
    if (strlen(hash) != sizeof result->hash - 1 || !consists_of(hash, "0123456789abcdef"))
        return false;
    memcpy(result->hash, hash, sizeof result->hash);
    return true;
}

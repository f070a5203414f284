#include "agent/model/settings.h"

#include <ctype.h>

#include "agent/model/names.h"
#include "agent/model/ray.h"

int amount_of(struct amount amount, int size, bool round_up)
{
    if (!amount.percent)
        return amount.value;
    return (int)(((int64_t)size * amount.value + (round_up ? 99 : 0)) / 100);
}

static bool parse_amount(const char *value, void *result)
{
    char digits[16];
    size_t length = strspn(value, "0123456789");
    const char *rest = value + length + strspn(value + length, " ");
    struct amount amount = {.percent = same(rest, "%"), .given = true};
    FORMAT(digits, "%.*s", (int)length, value);
    if ((*rest && !amount.percent) ||
        !parse_integer(digits, 0, amount.percent ? 100 : 1000000, &amount.value))
        return false;
    *(struct amount *)result = amount;
    return true;
}

static bool parse_canary(const char *value, void *result)
{
    *(struct amount *)result = (struct amount){.value = -1};
    return same_in_any_case(value, "none") || parse_amount(value, result);
}

static bool parse_promoted(const char *value, void *result)
{
    return parse_revision(value, result);
}

static bool parse_move(const char *value, void *result)
{
    static const char between[] = ", \t\r\n[]\"'"; /* as if it were a list in YAML, too */
    AUTO_FREE char *words = duplicate(value);
    char *rest = NULL;
    bool none = same_in_any_case(value, "none");
    unsigned moves = none ? 0 : LOSSLESS_MOVES;
    for (char *word = strtok_r(words, between, &rest); word;
         word = strtok_r(NULL, between, &rest)) {
        if (!move_named(word) && !none)
            return false;
        moves |= move_named(word);
    }
    *(unsigned *)result = moves;
    return true;
}

static bool parse_switch(const char *value, void *result)
{
    return parse_boolean(value, result);
}

static bool parse_span(const char *value, void *result)
{
    return parse_duration(value, result);
}

static bool parse_heal_after(const char *value, void *result)
{
    millis span = 0;
    if (!same_in_any_case(value, "off") && !(parse_duration(value, &span) && span >= 10 * SECOND))
        return false;
    *(millis *)result = span;
    return true;
}

static bool parse_moment(const char *value, void *result)
{
    millis instant = 0;
    if (!parse_instant(value, &instant))
        return false;
    *(millis *)result = whole_seconds(instant + SECOND - 1);
    return true;
}

#define AT(field) offsetof(struct settings, field)
#define AMOUNT "a count or a percentage up to 100%, such as 2 or 25%"
#define SPAN "a duration with its unit, such as 90s or 1h30m"

static const struct setting {
    const char *name;
    size_t offset;
    bool (*parse)(const char *value, void *result);
    const char *allowed;
    const char *words[3]; /* with no `parse`: the field is the index of one of these */
} known[] = {
    {"max-unavailable", AT(max_unavailable), parse_amount, AMOUNT},
    {"max-surge", AT(max_surge), parse_amount, AMOUNT},
    {"when", AT(when), NULL, "idle, no-actors or always", {"idle", "no-actors", "always"}},
    {"move", AT(move), parse_move,
     "none, or any of serve, actors, objects and training, with commas"},
    {"drain-timeout", AT(drain_timeout), parse_span, SPAN},
    {"on-timeout", AT(force), NULL, "wait or force", {"wait", "force"}},
    {"min-ready", AT(min_ready), parse_span, SPAN},
    {"progress-deadline", AT(progress_deadline), parse_span, SPAN},
    {"removal", AT(evict), NULL, "list or evict", {"list", "evict"}},
    {"head", AT(head_when_idle), NULL, "never or when-idle", {"never", "when-idle"}},
    {"guard", AT(guard), parse_switch, "on or off"},
    {"paused", AT(paused), parse_switch, "true or false"},
    {"restart-at", AT(restart_at), parse_moment, "an RFC 3339 time, such as 2030-01-02T03:04:05Z"},
    {"canary", AT(canary), parse_canary, "none, or " AMOUNT},
    {"promoted", AT(promoted), parse_promoted, "a revision; `raywarden rollout promote` sets it"},
    {"heal-after", AT(heal_after), parse_heal_after, "off, or a duration from 10s, such as 2m"},
};

/* A key's prefix must be lower case, and a group's name need not be. */
const char *name_for_group(const char *key, const struct group *group)
{
    size_t length = strlen(group->name);
    if (strncasecmp(key, group->name, length) != 0)
        return NULL;
    return after_prefix(key + length, "." KEY_PREFIX);
}

static void apply(struct settings *settings, const struct setting *setting, const char *key,
                  const char *written)
{
    char value[80];
    FORMAT(value, "%s", written + strspn(written, " \t\r\n"));
    for (size_t length = strlen(value); length && isspace((unsigned char)value[length - 1]);)
        value[--length] = '\0';
    bool whole = strlen(written) < sizeof value;
    void *field = (char *)settings + setting->offset;
    bool good = whole && setting->parse && setting->parse(value, field);
    EACH (word, setting->words)
        if (whole && *word && same_in_any_case(value, *word))
            good = memcpy(field, &(int){(int)(word - setting->words)}, sizeof(int));
    if (good)
        return;
    settings->removal_known &= field != &settings->evict;
    if (!failed(&settings->invalid))
        fail(&settings->invalid, "%s is \"%.*s\", but must be %s", key, AT_MOST(60, written),
             setting->allowed);
}

/* The operator ignores a group that was removed, so it has no list, and gets no new pod. */
static void keep_to_removal(struct settings *settings)
{
    settings->evict = true;
    settings->heal_after = 0;
    settings->max_surge.value = 0;
}

void settings_read(struct settings *settings, const struct cluster *cluster,
                   const struct group *group)
{
    *settings = (struct settings){
        .max_unavailable = {.value = 1},
        .canary = {.value = -1},
        .when = WHEN_NO_ACTORS,
        .move = LOSSLESS_MOVES,
        .guard = true,
        .drain_timeout = 10 * MINUTE,
        .progress_deadline = 10 * MINUTE,
        .removal_known = true,
    };

    const char *keys[LENGTH(known)] = {0};
    JSON_FOR_EACH_MEMBER (key, value, cluster->annotations) {
        const char *for_group = name_for_group(key, group);
        const char *name = for_group ?: after_prefix(key, KEY_PREFIX);
        for (size_t i = 0; name && i < LENGTH(known); i++)
            if (same(name, known[i].name) && (for_group || !keys[i]))
                keys[i] = key;
    }
    for (size_t i = 0; i < LENGTH(known); i++)
        if (keys[i])
            apply(settings, &known[i], keys[i], json_text_of(cluster->annotations, keys[i]));

    if (group->removed)
        keep_to_removal(settings);
    if (failed(&settings->invalid))
        return;
    /* In a template, KEY_REPLACE or KEY_REVISION would condemn every replacement in its turn. */
    if (*group->misplaced_key)
        fail(&settings->invalid,
             "the pod template has the annotation %s, but raywarden's belong on the RayCluster",
             group->misplaced_key);
    else if (!settings->max_unavailable.value && !settings->max_surge.value && !group->removed)
        fail(&settings->invalid,
             KEY_PREFIX "max-unavailable is \"0\", but must be at least 1 while max-surge is 0");
}

static const struct setting *nearest_setting(const char *name)
{
    const struct setting *nearest = known;
    EACH (setting, known)
        if (edit_distance(name, setting->name) < edit_distance(name, nearest->name))
            nearest = setting;
    return nearest;
}

bool settings_know_key(const struct cluster *cluster, const char *key, struct error *error)
{
    if (same(key, KEY_RECORD) ||
        ANY_WORD(same, name_for_group(key, &heads_group) ?: "", "guard", "head", "paused"))
        return true;
    if (same(key, KEY_REPLACE))
        return fail(error, "annotation %s has no effect on a RayCluster; put it on a pod", key);

    if (same(key, KEY_UPGRADE))
        return cluster->under_ray_service ||
               fail(error, "annotation %s has an effect only on a RayService", key);

    const char *name = after_prefix(key, KEY_PREFIX);
    FOR_EACH (group, cluster->groups)
        name = name ?: name_for_group(key, group);
    if (!name)
        return fail(error, "annotation %s names no worker group", key);

    EACH (setting, known)
        if (same(name, setting->name))
            return true;
    return fail(error, "annotation %s is unknown; the nearest is %.*s%s", key, (int)(name - key),
                key, nearest_setting(name)->name);
}

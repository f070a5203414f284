#include "agent/group/record.h"

#include <limits.h>

#include "agent/model/image.h"
#include "agent/model/names.h"

static bool is_later_format(const char *value)
{
    size_t digits = *value == 'v' ? strspn(value + 1, "0123456789") : 0;
    return digits && value[1 + digits] == ':' && !after_prefix(value, FORMAT_VERSION);
}

static bool read_group_state(struct group_state *state, const json_t *json)
{
    if (!parse_revision(json_text_at(json, "hash"), &state->revision))
        return false;
    state->since = json_instant_at(json, "since");
    state->rolling = json_true_at(json, "rolling");
    state->surges_undone = json_int_at(json, "surgesUndone", 0);
    state->awaited_since = json_instant_at(json, "awaitedSince");
    state->surge_given_up = json_true_at(json, "surgeGivenUp");
    state->healing = (struct healing){json_instant_at(json, "healing.first"),
                                      json_instant_at(json, "healing.last"),
                                      CLAMP(json_int_at(json, "healing.failures", 0), 0, 1000)};
    struct surge surge = {json_int_at(json, "surge.base", -1), json_int_at(json, "surge.raised", 0),
                          json_instant_at(json, "surge.since")};
    if (surge.base >= 0 && surge.raised > surge.base)
        state->surge = surge;

    const json_t *stored = json_at(json, "minSurge");
    struct min_surge min_surge = {json_int_at(stored, "base", -1), json_int_at(stored, "size", -1),
                                  json_int_at(stored, "extra", 0), json_true_at(stored, "reset"),
                                  json_instant_at(stored, "since")};
    if (!state->surge.raised && min_surge.base >= 0 && min_surge.size >= min_surge.base &&
        min_surge.extra > 0 && min_surge.extra <= INT_MAX - min_surge.size)
        state->min_surge = min_surge;
    return true;
}

void record_read(struct record *record, const struct cluster *cluster)
{
    const char *stored = json_text_of(cluster->annotations, KEY_RECORD);
    const json_t *json = cluster->record;
    const json_t *groups = json_at(json, "groups");

    *record = (struct record){
        .newer = is_later_format(stored),
        .ray_since = json_instant_at(json, "ray.since"),
        .head_was_given_sidecar = json_true_at(json, "head.sidecar"),
        .loss_at = json_instant_at(json, "lossAt"),
        .changed = json_object_size(groups) > cluster->groups.count,
    };
    COPY_SANITIZED(record->lease, json_text_at(json, "lease"));
    COPY_SANITIZED(record->declared_ray, json_text_at(json, "ray.declared"));
    COPY_SANITIZED(record->running_ray, json_text_at(json, "ray.running"));
    if (parse_revision(json_text_at(json, "head.hash"), &record->head_revision))
        COPY_SANITIZED(record->head_uid, json_text_at(json, "head.uid"));
    FOR_EACH (group, cluster->groups) {
        struct group_state *state = APPEND(record->groups);
        if (!read_group_state(state, json_object_get(groups, group->name))) {
            state->revision = group->revision;
            record->changed = true;
        }
    }
}

void record_clear(struct record *record)
{
    free(record->groups.items);
}

static json_t *format_group_state(const struct group_state *state)
{
    json_t *json = json_pack("{ss ss* so*}", "hash", state->revision.hash, "since",
                             state->since ? format_instant(state->since).text : NULL, "rolling",
                             state->rolling ? json_true() : NULL);
    if (state->surges_undone)
        json_object_set_new(json, "surgesUndone", json_integer(state->surges_undone));
    if (state->awaited_since)
        json_object_set_new(json, "awaitedSince",
                            json_string(format_instant(state->awaited_since).text));
    if (state->surge_given_up)
        json_object_set_new(json, "surgeGivenUp", json_true());
    if (state->surge.raised)
        json_object_set_new(json, "surge",
                            json_pack("{si si ss}", "base", state->surge.base, "raised",
                                      state->surge.raised, "since",
                                      format_instant(state->surge.since).text));
    if (state->healing.last)
        json_object_set_new(json, "healing",
                            json_pack("{ss ss si}", "first",
                                      format_instant(state->healing.first).text, "last",
                                      format_instant(state->healing.last).text, "failures",
                                      state->healing.failures));
    const struct min_surge *min_surge = &state->min_surge;
    if (min_surge->extra)
        json_object_set_new(json, "minSurge",
                            json_pack("{si si si so* ss}", "base", min_surge->base, "size",
                                      min_surge->size, "extra", min_surge->extra, "reset",
                                      min_surge->reset ? json_true() : NULL, "since",
                                      format_instant(min_surge->since).text));
    return json;
}

char *record_format(const struct record *record, const struct cluster *cluster)
{
    AUTO_JSON json_t *json =
        json_pack("{s{} ss* ss*}", "groups", "lease", *record->lease ? record->lease : NULL,
                  "lossAt", record->loss_at ? format_precise_instant(record->loss_at).text : NULL);
    for (size_t i = 0; i < cluster->groups.count; i++)
        json_object_set_new(json_at(json, "groups"), cluster->groups.items[i].name,
                            format_group_state(&record->groups.items[i]));
    if (*record->running_ray)
        json_object_set_new(
            json, "ray",
            json_pack("{ss ss ss*}", "declared", record->declared_ray, "running",
                      record->running_ray, "since",
                      record->ray_since ? format_instant(record->ray_since).text : NULL));
    if (*record->head_uid)
        json_object_set_new(json, "head",
                            json_pack("{ss ss so*}", "uid", record->head_uid, "hash",
                                      record->head_revision.hash, "sidecar",
                                      record->head_was_given_sidecar ? json_true() : NULL));

    struct text text = text_of(FORMAT_VERSION);
    text_add_json(&text, json);
    return text.data;
}

bool record_head_outdated(struct record *record, const struct cluster *cluster,
                          const struct pod *head, const char *running_ray)
{
    char declared[sizeof record->declared_ray];
    COPY_SANITIZED(declared, cluster->ray_version);
    bool same_head = same(record->running_ray, running_ray);
    if (!*running_ray || (same_head && same(record->declared_ray, declared)))
        return false;
    if (same_head && !names_version(declared, running_ray))
        return true;
    if (!same_head && *record->running_ray)
        record->ray_since = head->created_at;
    FORMAT(record->declared_ray, "%s", declared);
    FORMAT(record->running_ray, "%s", running_ray);
    record->changed = true;
    return false;
}

bool record_head_changed(struct record *record, const struct cluster *cluster,
                         const struct pod *head)
{
    char uid[sizeof record->head_uid];
    COPY_SANITIZED(uid, head->object.uid);
    if (*uid && *cluster->head_revision.hash && !same(uid, record->head_uid)) {
        record->head_was_given_sidecar = *record->head_uid && cluster->head_has_sidecar;
        FORMAT(record->head_uid, "%s", uid);
        record->head_revision = cluster->head_revision;
        record->changed = true;
    }
    bool lacks_sidecar =
        cluster->head_has_sidecar && !head->launch->sidecar_port && !record->head_was_given_sidecar;
    return *record->head_uid &&
           (lacks_sidecar || !same(record->head_revision.hash, cluster->head_revision.hash));
}

millis revision_boundary(const struct world *world, const struct group *group)
{
    /* A change that came before the head did, as in a suspended cluster, came before the workers
     * that were made with it, though raywarden could not see it until later. */
    const struct pod *head = world_own_head(world);
    millis written_at = world_cluster(world)->groups_written_at;
    if (head && written_at && written_at < head->created_at + SECOND)
        return head->created_at - SECOND;

    /* Our reading of the server's clock can be up to a second behind. */
    return whole_seconds(group->revision_seen_at + SECOND);
}

enum age pod_age(const struct pod *pod, const struct group *group, millis since)
{
    const char *hash = after_prefix(pod->revision_annotation, FORMAT_VERSION);
    if (!*pod->revision_annotation)
        return pod->created_at <= since && since ? AGE_OLD : AGE_CURRENT;
    if (!hash || (!parse_revision(hash, &(struct revision){0}) && !same(hash, REVISION_UNKNOWN)))
        return AGE_UNREADABLE;
    return same(hash, group->revision.hash) ? AGE_CURRENT : AGE_OLD;
}

#include "agent/inject/inject.h"

#include "agent/inject/stream.h"
#include "agent/inject/target.h"

/* An object, and the array that holds it: the stream's documents, or the items of a List. */
struct place {
    json_t *object, *array;
    json_t *added; /* an array of new objects that go before it, or NULL */
    bool removed;
};

struct places {
    LIST(struct place) all;
    json_t *index; /* from an identity to the position in `all` of the last object that has it */
    json_t *roles; /* from a Role's namespace and name to the object that it is for */
};

static void places_clear(struct places *places)
{
    FOR_EACH (place, places->all) {
        json_decref(place->object);
        json_decref(place->added);
    }
    free(places->all.items);
    json_decref(places->index);
    json_decref(places->roles);
}

static struct text identity_of(const json_t *object)
{
    return text_of("%s%c%s%c%s", json_text_at(object, "kind"), 0,
                   json_text_at(object, "metadata.namespace"), 0, json_name(object));
}

static bool is_list(const json_t *object)
{
    const char *suffix = strstr(json_text_at(object, "kind"), "List");
    return suffix && same(suffix, "List");
}

static void places_add(struct places *places, json_t *array)
{
    JSON_FOR_EACH (object, array) {
        AUTO(text) identity = identity_of(object);
        json_object_setn_new_nocheck(places->index, identity.data, identity.length,
                                     json_integer((json_int_t)places->all.count));
        *APPEND(places->all) = (struct place){json_incref(object), array};
        if (is_list(object))
            places_add(places, json_at(object, "items"));
    }
}

static struct place *places_find(const struct places *places, const json_t *object)
{
    AUTO(text) identity = identity_of(object);
    const json_t *position = json_object_getn(places->index, identity.data, identity.length);
    return position ? &places->all.items[json_integer_value(position)] : NULL;
}

/* Refills the arrays in one pass, with what was added and without what was removed. */
static void places_apply(const struct places *places)
{
    FOR_EACH (place, places->all)
        json_array_clear(place->array);
    FOR_EACH (place, places->all) {
        json_array_extend(place->array, place->added);
        if (!place->removed)
            json_array_append(place->array, place->object);
    }
}

/* New objects go before the cluster, so that its sidecar has them from the start. */
static void edit_rbac(const struct target *target, struct place *own, const struct places *places)
{
    AUTO_JSON json_t *objects = rbac_make(target);
    json_array_append_new(objects, rbac_make_token(target));
    own->added = own->added ?: json_array();
    JSON_FOR_EACH (object, objects) {
        struct place *present = places_find(places, object);
        if (present && target->options->remove) {
            present->removed = true;
        } else if (present) {
            json_object_del(object, "metadata");
            json_object_update(present->object, object);
            rbac_accompany(target, present->object);
        } else if (!target->options->remove && !(target->holder && embeds(target->outer, object))) {
            rbac_accompany(target, object);
            json_array_append(own->added, object);
        }
    }
}

/* An object with a key for each of the names, which commas divide. */
static json_t *set_of(const char *names)
{
    json_t *set = json_object();
    for (const char *name = names; name; name = strchr(name, ',')) {
        name += *name == ',';
        json_object_setn_new(set, name, strcspn(name, ","), json_false());
    }
    return set;
}

static bool edit_pods(struct target *target)
{
    const struct inject_options *options = target->options;
    const json_t *groups = json_at(target->spec, "workerGroupSpecs");
    if (is_given(groups) && !json_is_array(groups))
        return refuse(target, groups, "workerGroupSpecs must be a list");
    bool good = options->remove ? head_remove(target) : head_inject(target);
    JSON_FOR_EACH (group, groups) {
        const char *name = json_text_at(group, "groupName");
        bool unhooked = options->remove || json_object_get(target->no_hook, name);
        if (unhooked)
            json_object_set_new(target->no_hook, name, json_true());
        good = good && (unhooked ? worker_remove(target, group) : worker_inject(target, group));
    }
    return good;
}

/* Inside another kind a name may be missing, or a placeholder that its controller fills in. */
static bool has_own_name(const struct target *target)
{
    const char *name = json_name(target->object);
    return target->object == target->outer ||
           (*name && consists_of(name, LOWER_CASE_AND_DIGITS "-."));
}

/* `number` counts the clusters of one manifest, from 1. */
static bool read_name(struct target *target, size_t number)
{
    const json_t *named = has_own_name(target) ? target->object : target->outer;
    const char *name = json_name(named);
    const char *prefix = json_text_at(named, "metadata.generateName");
    size_t length = strlen(prefix);
    if (*name)
        FORMAT(target->name, "%s", name);
    else if (length)
        FORMAT(target->name, "%.*s", (int)length - (prefix[length - 1] == '-'), prefix);
    if (!is_word(target->name) || strlen(*name ? name : prefix) > 253)
        return refuse(target, json_at(named, "metadata.name"),
                      "needs a metadata.name: up to 253 lower-case letters, digits, '-' and '.'");
    if (named == target->outer && number > 1)
        FORMAT(target->own_name, "%s-%zu-raywarden", target->name, number);
    else
        FORMAT(target->own_name, "%s-raywarden", target->name);
    if (*name && named == target->object && same(target->kind, "RayCluster") && spec_path(named))
        FORMAT(target->operators_name, "%s", shorten_name(name).text);
    return true;
}

static bool claim_role(const struct target *target, const struct places *places)
{
    AUTO(text)
    role = text_of("%s/%s%s", namespace_of(target), target->own_name,
                   *json_name(target->outer) ? "" : "/generated");
    const json_t *kind = json_at(json_object_get(places->roles, role.data), "kind");
    json_object_set_nocheck(places->roles, role.data, target->object);
    return !kind || refuse(target, kind, "a %s has this name too, and each needs its own Role %s",
                           json_text(kind), target->own_name);
}

static bool edit(struct target *target, size_t number, struct place *own,
                 const struct places *places)
{
    target->kind = json_text_at(target->object, "kind");
    target->service = same(target->kind, "RayService") ? target->object : NULL;
    if (!read_name(target, number))
        return false;
    if (json_object_size(json_at(target->object, "spec.clusterSelector")) ||
        json_object_size(json_at(target->object, "spec.jobTemplate.clusterSelector"))) {
        note(target, "left as it is, since it runs on an existing RayCluster");
        return true;
    }
    JSON_FOR_EACH (owner, json_at(target->object, "metadata.ownerReferences"))
        if (spec_path(owner)) {
            note(target, "left as it is, since its spec comes from the %s %s; change that",
                 json_text_at(owner, "kind"), json_text_at(owner, "name"));
            return true;
        }
    if (!json_is_object(target->spec))
        return refuse(target, target->spec, "has no %s", spec_path(target->object));
    AUTO_JSON json_t *before = json_deep_copy(target->spec);
    if (!claim_role(target, places) || !edit_pods(target) ||
        !weigh_consequences(target, !node_equal(before, target->spec)))
        return false;
    edit_rbac(target, own, places);
    if (!target->options->remove)
        note_platform(target);
    return true;
}

/* A new array of the object's clusters, in the form of embedded_find(). */
static json_t *clusters_in(json_t *object, struct text *notes)
{
    if (spec_path(object))
        return json_pack("[{sO sO*}]", "object", object, "spec",
                         json_at(object, spec_path(object)));
    if (is_list(object) || note_chart(object, notes))
        return json_array();
    return embedded_find(object, notes);
}

bool inject(const struct text *input, const struct inject_options *options, struct text *output,
            struct text *notes, struct error *error)
{
    AUTO(stream) stream = {0};
    AUTO(places) places = {.index = json_object(), .roles = json_object()};
    if (!stream_read(&stream, input, error))
        return false;
    places_add(&places, stream.documents);

    AUTO_JSON json_t *no_hook = set_of(options->no_hook);
    bool any_object = false;
    bool any_cluster = false;
    bool placeholder = false;
    FOR_EACH (place, places.all) {
        AUTO_JSON json_t *clusters = clusters_in(place->object, options->remove ? NULL : notes);
        any_object |= json_object_size(place->object) > 0;
        JSON_FOR_EACH (cluster, clusters) {
            struct target target = {options,
                                    json_at(cluster, "object"),
                                    json_at(cluster, "spec"),
                                    json_at(cluster, "holder"),
                                    place->object,
                                    .no_hook = no_hook,
                                    .notes = notes,
                                    .error = error};
            if (!edit(&target, cluster_index + 1, place, &places))
                return false;
            any_cluster = true;
            placeholder |= !options->image && target.image && same(target.image, DEFAULT_IMAGE);
        }
    }
    if (!any_object)
        return fail(error, "1: there is no manifest in it");
    if (!any_cluster && !notes->length)
        text_add(notes, "nothing changed: found no RayCluster, RayJob, RayService or RayCronJob "
                        "of ray.io, and no cluster inside another kind\n");
    if (placeholder)
        text_add(notes, "nodes cannot pull " DEFAULT_IMAGE "; push it, and name it with --image\n");
    JSON_FOR_EACH_MEMBER (name, seen, no_hook) {
        char shown[100];
        COPY_SANITIZED(shown, name);
        if (json_is_false(seen))
            text_printf(notes, "--no-hook names \"%s\", which is no worker group\n", shown);
    }
    places_apply(&places);
    text_add_stream(output, &stream, notes);
    return true;
}

/* The input is a file of manifests. */
#include "agent/inject/inject.h"
#include "agent/inject/stream.h"
#include "agent/inject/target.h"
#include "tests/fuzz/fuzz.h"

static bool apply(const struct text *input, struct inject_options options, struct text *output)
{
    AUTO(text) notes = {0};
    struct error error = {0};
    bool good = inject(input, &options, output, &notes, &error);
    HOLDS(good || (*error.message > '0' && *error.message <= '9' && !output->length));
    HOLDS(is_sanitized(error.message, "") && is_sanitized(text_string(&notes), "\n"));
    HOLDS(strlen(text_string(output)) == output->length);
    return good;
}

/* What a node says, without its spelling. Nulls and empty values say nothing, and give NULL. */
static json_t *meaning(json_t *node)
{
    struct scalar scalar = node_scalar(node);
    if (json_is_string(node))
        return scalar.length ? json_stringn_nocheck(scalar.text, scalar.length) : NULL;
    if (json_is_real(node)) { /* which YAML keeps as text */
        AUTO(text) number = {0};
        text_add_json(&number, node);
        return json_string(number.data);
    }
    if (!json_is_object(node) && !json_is_array(node))
        return json_is_null(node) ? NULL : json_incref(node);

    AUTO_JSON json_t *copy = json_is_object(node) ? json_object() : json_array();
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach (node, key, member)
        json_object_set_new_nocheck(copy, key + strspn(key, BARE_KEY), meaning(member));
    JSON_FOR_EACH (item, node)
        json_array_append_new(copy, meaning(item));
    return json_object_size(copy) + json_array_size(copy) ? json_incref(copy) : NULL;
}

static json_t *meaning_of(const struct text *manifests)
{
    AUTO(stream) stream = {0};
    struct error error = {0};
    HOLDS(stream_read(&stream, manifests, &error));
    return meaning(stream.documents);
}

static bool mean_the_same(const struct text *a, const struct text *b)
{
    AUTO_JSON json_t *first = meaning_of(a);
    AUTO_JSON json_t *second = meaning_of(b);
    return first == second || json_equal(first, second);
}

static bool mentions_raywarden(const struct text *manifests)
{
    AUTO_JSON json_t *documents = meaning_of(manifests);
    AUTO(text) json = {0};
    text_add_json(&json, documents ? documents : json_null());
    for (const char *at = json.data; (at = strstr(at, "raywarden")); at++)
        if (!after_prefix(at, "raywarden/") || at[-1] == '/')
            return true;
    return false;
}

void fuzz(const struct text *input)
{
    static const struct inject_options choices[] = {
        {0},
        {.image = "*a:{b}#'\"", .grace = HOUR, .recreate = true},
        {.no_hook = "g,\x1b[2J\n", .no_gate = true}};
    const struct inject_options remove = {.remove = true, .recreate = true};
    const struct inject_options *options = &choices[input->length % LENGTH(choices)];
    AUTO(text) once = {0};
    AUTO(text) twice = {0};
    AUTO(text) removed = {0};
    if (!apply(input, *options, &once))
        return;
    HOLDS(apply(&once, *options, &twice) && same_bytes(&twice, &once));
    HOLDS(apply(&once, remove, &removed));
    HOLDS(mean_the_same(&removed, input) || mentions_raywarden(input));
}

#include "agent/model/hook.h"

/* The hook ends this long before the grace period does, so that Ray still gets its SIGTERM. */
#define HOOK_MARGIN (2 * SECOND)

static const json_t *hook_command(const json_t *container)
{
    return json_at(container, "lifecycle.preStop.exec.command");
}

bool container_is_hooked(const json_t *container)
{
    const char *program = strrchr(json_text(json_array_get(hook_command(container), 0)), '/');
    return program && same(program, "/raywarden");
}

static millis duration_flag(const json_t *container, const char *flag, millis value)
{
    const json_t *words = hook_command(container);
    JSON_FOR_EACH (word, words) {
        const char *rest = after_prefix(json_text(word), flag);
        if (same(json_text(word), "--"))
            return value;
        if (rest)
            parse_duration(*rest ? rest + 1 : json_text(json_array_get(words, word_index + 1)),
                           &value);
    }
    return value;
}

millis hook_grace(const json_t *container)
{
    return duration_flag(container, "--grace", DEFAULT_HOOK_GRACE);
}

millis hook_wait(millis grace, millis timeout)
{
    return timeout ?: MAX(grace - HOOK_MARGIN, 1);
}

millis hook_wait_of(const json_t *container)
{
    return hook_wait(hook_grace(container), duration_flag(container, "--timeout", 0));
}

json_t *originals_of(const json_t *container)
{
    const json_t *variable = json_find(json_at(container, "env"), "name", ORIGINALS_VARIABLE);
    AUTO_JSON json_t *originals = json_loads(json_text_at(variable, "value"), 0, NULL);
    return json_is_object(originals) ? json_incref(originals) : json_object();
}

/* The words after "--" are the user's own exec hook. */
static json_t *chained_hook(const json_t *command)
{
    AUTO_JSON json_t *words = NULL;
    JSON_FOR_EACH (word, command)
        if (words)
            json_array_append(words, word);
        else if (same(json_text(word), "--"))
            words = json_array();
    return json_array_size(words) ? json_pack("{s{sO}}", "exec", "command", words) : NULL;
}

void put_back(json_t *object, const char *key, json_t *original)
{
    if (original)
        json_object_set(object, key, original);
    else
        json_object_del(object, key);
}

bool hook_undo(json_t *pod)
{
    bool hooked = false;
    AUTO_JSON json_t *originals =
        originals_of(json_find(json_at(pod, "initContainers"), "name", HOOK_INSTALLER));
    JSON_FOR_EACH (container, json_at(pod, "containers")) {
        if (!container_is_hooked(container))
            continue;
        AUTO_JSON json_t *chained = chained_hook(hook_command(container));
        json_t *stored = json_at(originals, "preStop");
        put_back(json_at(container, "lifecycle"), "preStop", stored ?: chained);
        put_back(pod, GRACE_PERIOD, json_at(originals, GRACE_PERIOD));
        hooked = true;
    }
    return hooked;
}

/* A webhook may have given the image another registry. */
uint32_t hook_hash(const json_t *pod)
{
    const json_t *ray = json_array_get(json_at(pod, "containers"), 0);
    const json_t *installer = json_find(json_at(pod, "initContainers"), "name", HOOK_INSTALLER);
    const char *image = json_text_at(installer, "image");
    const char *name = strrchr(image, '/') ? strrchr(image, '/') + 1 : image;
    return container_is_hooked(ray) ? (short_hash(name) + (uint32_t)hook_grace(ray)) | 1 : 0;
}

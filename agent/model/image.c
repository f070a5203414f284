#include "agent/model/image.h"

#include <limits.h>

static const char *first_image(const json_t *pod)
{
    return json_text_at(json_array_get(json_at(pod, "containers"), 0), "image");
}

const char *ray_tag_of(const json_t *pod)
{
    static const char *const names[] = {"ray:",       "ray-ml:",       "ray-llm:",      "ray-deps:",
                                        "ray-extra:", "ray-ml-extra:", "ray-llm-extra:"};
    const char *image = first_image(pod);
    const char *name = strrchr(image, '/') ? strrchr(image, '/') + 1 : image;
    if (after_prefix(name, "rayproject-") || after_prefix(name, "rayproject_"))
        name += strlen("rayproject-");
    for (size_t i = 0; i < LENGTH(names); i++) {
        const char *tag = after_prefix(name, names[i]);
        if (tag && !(strstr(name, "-llm") && after_prefix(tag, "0."))) /* that is RayLLM's own */
            return tag;
    }
    return "";
}

bool names_version(const char *declared, const char *running)
{
    const char *rest = after_prefix(running, declared) ?: after_prefix(declared, running);
    return !*declared || (rest && strchr(".-+@", *rest));
}

static long python_of(const char *tag)
{
    return strstr(tag, "-py") ? strtol(strstr(tag, "-py") + strlen("-py"), NULL, 10) : 0;
}

uint32_t image_of(const json_t *pod)
{
    return short_hash(first_image(pod));
}

bool tag_names_ray(const char *tag, const char *running)
{
    return *tag && *running && names_version(tag, running);
}

bool tags_forbid_joining(const char *worker, const char *head, const char *running)
{
    bool other_python =
        python_of(worker) && python_of(head) && python_of(worker) != python_of(head);
    return tag_names_ray(head, running) && version_is_before(worker, LONG_MAX, 0) &&
           (other_python || !names_version(worker, running));
}

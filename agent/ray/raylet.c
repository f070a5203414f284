#include "agent/ray/raylet.h"

#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/io/system.h"

#define AUTO_GLOB __attribute__((cleanup(globfree))) glob_t

static bool read_of(const char *folder, const char *name, struct text *content)
{
    AUTO(text) path = text_of("%s/%s", folder, name);
    return read_small_file(path.data, content, &(struct error){0}) && content->length;
}

static bool links_to(const char *link, const char *target)
{
    char found[64] = "";
    return readlink(link, found, sizeof found - 1) > 0 && same(found, target);
}

/* What follows `prefix` in a word of the command line, or NULL. */
static const char *argument(const struct text *words, const char *prefix)
{
    for (const char *word = words->data; word < words->data + words->length;
         word += strlen(word) + 1)
        if (after_prefix(word, prefix))
            return after_prefix(word, prefix);
    return NULL;
}

static int listening_port(const char *process, unsigned attempt)
{
    AUTO(text) table = {0};
    AUTO_GLOB descriptors = {0};
    int ports[8] = {0};
    unsigned count = 0;
    char pattern[64];
    FORMAT(pattern, "%s/fd/*", process);
    glob(pattern, 0, NULL, &descriptors);
    for (int six = 0; six <= 1; six++) {
        char *rest = NULL;
        if (!read_of(process, six ? "net/tcp6" : "net/tcp", &table))
            continue;
        for (char *line = strtok_r(table.data, "\n", &rest); line;
             line = strtok_r(NULL, "\n", &rest)) {
            char port[8];
            char inode[24];
            char name[40];
            if (sscanf(line, "%*s %*[^:]:%7s %*s 0A %*s %*s %*s %*s %*s %23s", port, inode) != 2)
                continue;
            FORMAT(name, "socket:[%s]", inode);
            for (size_t i = 0; i < descriptors.gl_pathc && count < LENGTH(ports); i++)
                if (links_to(descriptors.gl_pathv[i], name))
                    ports[count++] = (int)strtol(port, NULL, 16);
        }
    }
    return ports[attempt % MAX(count, 1)];
}

/* The program is ray/core/src/ray/raylet/raylet in Ray's package. */
static void find_version(struct ray *ray, const char *program)
{
    AUTO(text) source = {0};
    const char *core = strstr(program, "/core/src/ray/raylet/");
    AUTO_FREE char *package = strndup(program, core ? (size_t)(core - program) : 0);
    const char *line = package && read_of(package, "_version.py", &source)
                           ? strstr(text_string(&source), "\nversion = ")
                           : NULL;
    if (line)
        sscanf(line, " version = \"%31[^\"]", ray->version);
}

void raylet_find(struct ray *ray, const char *pod, unsigned attempt)
{
    AUTO_GLOB processes = {0};
    AUTO(text) words = {0};
    char own_mounts[64] = "";
    ray_nodes_clear(&ray->nodes);
    if (readlink("/proc/self/ns/mnt", own_mounts, sizeof own_mounts - 1) < 0)
        return;
    glob("/proc/[0-9]*", 0, NULL, &processes);
    for (size_t i = 0; i < processes.gl_pathc; i++) {
        const char *process = processes.gl_pathv[i];
        struct node_id id;
        char mounts[64];
        FORMAT(mounts, "%s/ns/mnt", process);
        if (!links_to(mounts, own_mounts) || !read_of(process, "cmdline", &words) ||
            !same(basename(text_string(&words)), "raylet") || !argument(&words, "--node_id=") ||
            !parse_node_id(argument(&words, "--node_id="), &id) ||
            !argument(&words, "--node_ip_address="))
            continue;

        /* The folder is made when someone first looks, so it is no older than the process. */
        struct stat folder = {0};
        stat(process, &folder);
        struct ray_node *node = APPEND(ray->nodes);
        *node = (struct ray_node){.id = id,
                                  .raylet_port = listening_port(process, attempt),
                                  .started_at =
                                      folder.st_mtime * SECOND + folder.st_mtim.tv_nsec / 1000000,
                                  .alive = true,
                                  .head = argument(&words, "--head")};
        ray_node_name(node, pod, argument(&words, "--node_ip_address="), "");
        find_version(ray, words.data);
        return;
    }
}

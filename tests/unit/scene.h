/* A healthy cluster to change and to plan for: the pod `head`, and the group `g` with the idle
 * workers w0, w1 and so on, all an hour old at noon. Edits are JSON merge patches. */
#pragma once

#include "agent/apply/journal.h"
#include "agent/cluster/planner.h"
#include "agent/group/deadline.h"
#include "probes/health.h"
#include "status/words.h"
#include "status/work.h"
#include "tests/unit/support.h"

#define NOON ((millis)1893499200000) /* 2030-01-01T12:00:00Z */

/* Edits for a pod. */
#define TERMINATING "{'metadata':{'deletionTimestamp':'2030-01-01T13:00:00Z'}}"
#define READY "{'status':{'conditions':[{'type':'Ready','status':'True'}]}}"
#define HOOKED \
    "{'spec':{'containers':[{'lifecycle':{'preStop':{'exec':{'command':['/x/raywarden']}}}}]}}"
#define UNREADY "{'status':{'conditions':[]}}"

struct scene {
    struct world world;
    struct health health;
    struct plan plan;
    struct progress_clocks clocks;
    millis now;
    char starting[200]; /* for the mover's next reports, as JSON without the brackets */
    bool uninspected;   /* no raylet is asked for a plan */
    json_t *cluster, *pods;
    struct text actions;
};

void scene_start(struct scene *scene, int workers);
void scene_clear(struct scene *scene);
#define SCENE(name, workers) \
    AUTO(scene) name##_storage; \
    struct scene *const name = &name##_storage; /* NOLINT(bugprone-macro-parentheses) */ \
    scene_start(name, workers)

PRINTF(2, 3) void edit_cluster(struct scene *scene, const char *patch, ...);
PRINTF(2, 3) void edit_group(struct scene *scene, const char *patch, ...);
PRINTF(3, 4) void edit_pod(struct scene *scene, const char *name, const char *patch, ...);
void annotate(struct scene *scene, const char *entries);
PRINTF(2, 3) void put(struct table *table, const char *object, ...);

/* A Ready pod with a living node, made from `created_at`. */
void add_worker(struct scene *scene, const char *name, millis created_at);
struct ray_node *node_of(struct scene *scene, const char *pod);
struct workloads *workloads_of(struct scene *scene, const char *pod);

/* What the operator does for a listed worker: its heir is made now, and has joined. */
void replace_worker(struct scene *scene, const char *old, const char *heir);

/* A drain's annotation; that and a draining node; a node with a task. */
void annotate_drain(struct scene *scene, const char *pod);
void drain(struct scene *scene, const char *pod);
void occupy(struct scene *scene, const char *pod);

void place_actors(struct scene *scene, const char *pod, int count, enum move needs);

/* The mover's report of one node. It takes JSON without its outer brackets. */
void mover_reports(struct scene *scene, const char *pod, const char *facts, const char *restarting);

/* Facts of a node with a replica of the deployment Web. */
#define WEB(rest) \
    "'actors':[{'id':'r1','class':'Web','kind':'replica'}]," \
    "'deployments':[{'name':'Web','id':'r1','here':1,'migrating':true," rest "}]"

/* Plans anew, and gives the one node that the mover is sent to. */
const struct evacuation *only_move(struct scene *scene);

/* Plans with a fresh view of Ray, unless that has trouble. Gives the actions: "list w0; record". */
const char *replan(struct scene *scene);

/* Stores the record and the stamps for as long as one of them is the most urgent action. */
void keep_books(struct scene *scene);

/* Adopts the workers, changes the image, and lets the new revision be recorded. */
void change_template(struct scene *scene);

/* Of the last plan, in words: what the first group waits for, and a warning. */
const char *first_wait(struct scene *scene);
struct warning warning_at(const struct scene *scene, size_t index);

/* The next actions, the group's reason, and a part of what it says. */
#define EXPECT(scene, actions, name, says) \
    do { \
        keep_books(scene); \
        assert_string_equal(replan(scene), actions); \
        assert_string_equal(reason_name(progress_reason((scene)->plan.groups.items)), name); \
        assert_contains(first_wait(scene), says); \
    } while (0)

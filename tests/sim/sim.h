/* One history: the fake cluster's ground truth, and the sidecar that sees it late and in part.
 * Instants are by the API server's clock, unless a field says otherwise. */
#pragma once

#include "agent/cluster/step.h"
#include "agent/depart/hook.h"
#include "status/words.h"

enum { GROUPS = 3, HOSTS = 3, MAX_PODS = 192, MAX_NODES = 256, MAX_LISTED = 32 };
#define NEVER INT64_MAX
#define SERVICE "s"
#define CLUSTER "c" /* with which every pod's name begins */

/* The oldest poll that a decision may rest on. */
#define POLL_LIFETIME (3 * SECOND)
#define SLOW_POLL_LIFETIME (20 * SECOND)

/* ---- Kubernetes ---- */

enum { GOOD_TEMPLATES = 3, BAD_IMAGE = GOOD_TEMPLATES, NEVER_JOINS, BAD_MODEL };

enum key {
    UNAVAILABLE,
    SURGE,
    WHEN,
    TIMEOUT,
    FORCE,
    MIN_READY,
    EVICT,
    PAUSED,
    MOVE,
    CANARY,
    HEAL,
    GUARD,
    HEAD,
    KEYS
};

/* An annotation's text, and what the user means by it. */
struct choice {
    enum key key;
    const char *text;
    int value;
    bool percent, invalid;
};

struct group_spec {
    int id, template, replicas, min, max;
    bool suspended;
    int listed[MAX_LISTED], listed_count; /* pods, by id */
    int wanted;                           /* `replicas`, as anyone but raywarden last set it */
    int raised;                           /* the last other value that raywarden gave it */
    millis applied_at;  /* by a user's manifest, since raywarden last wrote the groups */
    millis surged_at;   /* when raywarden last raised `replicas` from what was wanted */
    millis recorded_at; /* when raywarden's record last got a revision for it */

    /* Under the autoscaler: */
    int wanted_min, raised_min; /* as `wanted` and `raised`, for minReplicas */
    int added;                  /* the most replicas that a surge may stand for */
    millis min_applied_at;
};

/* One version of the RayCluster. */
struct spec {
    int version;
    struct group_spec groups[GROUPS];
    int group_count;
    const struct choice *settings[GROUPS + 1][KEYS]; /* by group id; the last is for all */
    millis restart_at;
    int promoted[GROUPS]; /* by group id, 1 more than the template */
    char record[1024];
    int ray_version, head_template;
    int options; /* stands for all that a RayService cannot change in place */
    bool suspended;
    bool claimed;      /* raywarden owns workerGroupSpecs */
    millis written_at; /* the time in their owner's managedFields entry */
};

struct fake_pod {
    struct pod stored; /* what the API server has of it */
    int id, version;
    bool exists;
    char name[8], replica_name[16], stamp[24];

    int group, replica; /* a group's id, and the id of the replica's first pod; -1 for no worker */
    int template, ray_version, host;
    int boots;    /* of its container */
    millis skew;  /* of its machine's clock */
    bool awaited; /* the operator deleted it */
    bool replaced_by_autoscaler;
    bool unscheduled; /* no Kubernetes node has room for it */
    bool stranded;    /* it runs on without a raylet, and nothing restarts it */
    bool finalizer;   /* once deleted it stays Terminating */
    bool unwritable;  /* an admission policy denies every patch */

    /* For the promises: */
    millis born_at, first_ready_at, unready_at, deleted_at, failed_at;
    millis chosen_at;   /* when raywarden decided on the drain annotation that it has ... */
    unsigned protected; /* ... and which kinds of work then forbade its drain, as bits */
    bool lacks_heir;    /* and whether it had to be idle, for want of its surge */
    millis reported_at; /* when the mover was asked for the report behind that decision */
    millis removed_at;  /* while raywarden has it removed: when it last looked at GCS */
    millis hook_left_at, hook_looked_at;
    enum drain_result hook_result;
    bool forcible;                  /* raywarden has seen on-timeout: force for it */
    bool forced_calmly;             /* it was removed by force after faults had stopped */
    bool ever_pending_deletion;     /* it or a pod of its replica has been listed in its group, or
                                       deleted */
    bool ever_noticed, ever_doomed; /* its host has had a notice; a certain one */
    bool backed_off;                /* the last plan said that healing waits with it */
    bool known;                     /* raywarden has had all the time it needs to stamp it */
    bool doubtful;                  /* it may pass for old though it is not */
    bool adoptable;                 /* it may pass for current though it is not */
    bool outdated;                  /* a head whose template has changed since it was made */
    bool bounded;                   /* a revision was recorded after its creation */
};

struct fake_host {
    const struct sign *sign; /* NULL for no notice */
    millis since;
    int version;
    millis noticed_at, doomed_at; /* of its last notice, and its last certain one */
};

struct fake_pdb {
    bool exists;
    int group; /* the id that it covers, or -1 for all workers */
    int min_available;
    struct pdb stored;
};

/* The guard's PodDisruptionBudget. */
struct fake_guard {
    int version, min_available;
    char owner[40]; /* empty if there is none */
};

/* ---- Ray ---- */

enum load {
    TASKS,
    ACTORS,     /* one that Ray never restarts */
    TIED,       /* one with max_restarts that is tied to its node, or is an owner */
    REPLICA,    /* of Serve */
    POOLED,     /* one that can be restarted elsewhere */
    POOLED_TOO, /* another of the same class */
    TRAINER,    /* a worker of the training run, with its bundle */
    KEEPER,     /* the mover's, which holds another node's objects; the last kind of actor */
    BUNDLES,
    OBJECTS,
    DRIVERS,
    OWNED,
    LOADS,
};

/* The causes for which P1 permits a loss, besides a crash. */
enum loss {
    LOST_UNPERMITTED,
    LOST_AT_DEADLINE,
    LOST_BY_FORCE,
    LOST_WITH_ITS_COPY,
    LOST_BY_JOINING_LATE,
    LOST_WITHOUT_GCS,
    LOST_TO_FOREIGN_DRAIN,
    LOST_TO_LATE_WORK,
    LOST_TO_SILENT_RAY,
    LOSSES,
};

enum replica_state { SERVING, STARTING, MIGRATING, STOPPING };

struct fake_node {
    int pod;
    bool alive;  /* as GCS has it */
    bool hollow; /* its container was killed, and GCS has yet to notice */
    bool draining, shows_draining, forgotten;
    millis deadline;
    bool noted;               /* the key in GCS that dismisses its hook */
    bool prepared, committed; /* a hold */
    bool group_known;         /* GCS has the hold's placement group ... */
    bool group_placed;        /* ... and takes it to be on the node */
    bool group_held;          /* the raylet has that bundle */
    bool awaits;              /* its tasks have subtasks */
    bool occupied;            /* its bundle is */
    millis since[LOADS];      /* 0 while it has none of that kind */
    millis idle_since;
    struct activity last; /* which GCS keeps of a node that was killed */

    bool owner;   /* its tied actor is one, and is not tied */
    bool grouped; /* its replica has a placement group */
    enum replica_state replica;
    millis starting_until;                  /* of the last one that Serve placed there */
    bool copies_ordered;                    /* by the order that a living mover last read */
    bool copying, copied;                   /* the latter until it gets another result */
    bool keeper_ending;                     /* if nobody needs it by then */
    struct fake_node *copy_target, *keeper; /* of the copy under way, and of the last one */
    millis copy_lost_at;

    /* For the promises: */
    bool begun;                 /* raywarden drained it by its own choice */
    enum loss unheld;           /* why it drains with no hold */
    enum loss ungrouped;        /* why it drains with a hold that GCS would drop */
    bool hold_dropped;          /* by GCS, since one was last committed */
    millis gcs_failed_at;       /* when a call about it was last lost or slow */
    bool released;              /* raywarden has let it go with work on it ... */
    unsigned forfeited;         /* ... of which the user gave up these loads, as bits ... */
    millis released_at;         /* ... going by what it saw then */
    unsigned seen, seen_unheld; /* by the sidecar: on a Terminating pod; in a drain with no hold */
    bool seen_leaving;          /* by a plan, with its pod Terminating */
    bool told_copied;           /* by the mover's last report of it */
    unsigned killed_with;       /* loads */
    bool awaits_event, warned;
    millis unanswered_at;
    millis inspected_at, died_at;
    millis owned_until;        /* when it last ceased to be an owner */
    millis shed_at;            /* when it last lost an actor or a bundle */
    millis born_at, closed_at; /* when GCS first showed it, and when as draining or dead */
};

struct fake_job {
    const char *status; /* NULL if there is none */
    bool hung;
    bool abandoned;         /* no raywarden that knows of it can stop it */
    json_t *order, *report; /* in GCS's key-value store */
    json_t *unwritten;      /* the report of the pass under way */
    json_t *described;      /* the last answer of the Jobs API */
    millis ordered_at;
};

/* Of a pooled actor. */
struct fake_restart {
    millis since; /* 0 for none */
    enum load load;
    bool homeless;
};

struct fake_run {
    bool checkpoints;
    int waiting; /* workers, which start only together */
};

struct fake_hook {
    struct fake_pod *pod; /* NULL if none runs */
    struct hook hook;
    millis sleep;
};

struct fake_lease {
    char holder[16];
    int version;
    millis renewed_at, rival_from, rival_until;
    bool rival_came;
};

/* ---- The sidecar ---- */

struct pod_news {
    millis at;
    int id, version;
    bool exists;
    struct pod pod;
    char stamp[24], version_text[12];
};

/* A watch: the changes on their way to the sidecar are those from `first` up to `end`. */
enum { WATCH_LENGTH = 64 };
struct watch {
    size_t first, end;
    millis stalled_until;
};

/* The memory behind the sidecar's world. */
struct view {
    struct world world;
    struct spec spec;
    struct cluster cluster;
    struct group groups[GROUPS];
    char version_text[12];
    struct pod_news pods[MAX_PODS];
    struct ray_service service;
    char service_version[12];
    struct pdb pdb, guard;
    char guard_version[12];
    struct notice notices[HOSTS];
    char notice_versions[HOSTS][12];
    struct object *cluster_slot, *service_slot, *pod_slots[MAX_PODS], *pdb_slots[2],
        *notice_slots[HOSTS];
    struct ray_nodes polled; /* on their way from a slow GCS */
    bool polling, polled_actors;
    millis asked_at, nodes_at; /* when GCS was last asked, and when for the nodes that are shown */
};

/* What raywarden could have known when it decided on the action under way. */
struct decision {
    enum action_kind kind;
    int group; /* id, or GROUPS for none */
    millis at, pods_at, nodes_at, reported_at;
    millis looked_at[MAX_NODES];
    int pdb_minimum;
    millis asked_at;           /* when its first request arrived */
    struct spec spec, service; /* the true ones, then */
};

struct sidecar {
    bool running;
    millis lag;  /* of its reading of the server's clock */
    millis poll; /* how long it may next sleep, if nothing happens */
    millis next_poll;
    millis able_since; /* it has seen both Kubernetes and Ray since then; else 0 */
    bool wants_actors, ray_changed;

    struct warden warden;
    char identity[16];
    json_t *sent_order; /* as it was when its call began */
    int mover_turns;    /* calls to make before it sleeps */
    struct licence_to_go {
        unsigned forfeited;
        millis reported_at, looked_at;
    } dismissals[MAX_NODES];            /* as of the last plan that ordered that of its hook */
    const struct kube_request *request; /* on its way */
    struct drain calls[MAX_NODES];      /* likewise, each as it was sent */
    int called_heads[MAX_NODES];        /* the pod to whose GCS it was sent */
    bool refused[GROUPS + 1];           /* the last write to a pod was */

    bool upgrade_refused;            /* by the last plan */
    enum reason reasons[GROUPS + 1]; /* of the last plan, by group id; the last is the head's */
};

/* ---- The whole ---- */

enum feat {
    FEAT_CRASH_MID_ACTION,
    FEAT_CONFLICT,
    FEAT_LOST_REPLY,
    FEAT_LOSS_REPORTED,
    FEAT_NOTE_WITHDRAWN,
    FEAT_RAYLET_FOUND,
    FEAT_LEASE_LOST,
    FEAT_EVICTION_REFUSED,
    FEAT_FORCED_REMOVAL,
    FEAT_MULTI_HOST_DRAIN,
    FEAT_SURGE_ENDED,
    FEAT_SURGE_UNDONE,
    FEAT_AUTOSCALER_LISTED,
    FEAT_SURGE_KEPT,
    FEAT_MINIMUM_RESTORED,
    FEAT_MINIMUM_RESET,
    FEAT_MINIMUM_PAST_MAXIMUM,
    FEAT_DRAIN_DECLINED,
    FEAT_RESULT_SAVED,
    FEAT_FORGOTTEN_HOLD,
    FEAT_HOOK_RELEASED,
    FEAT_HOOK_FORCED,
    FEAT_LAST_SOURCE,
    FEAT_REPLICA_MOVED,
    FEAT_REPLICA_STOPPED,
    FEAT_FAILED_HEIR,
    FEAT_SURGE_GIVEN_UP,
    FEAT_OVERWRITTEN,
    FEAT_ACTOR_MOVED,
    FEAT_RUN_MOVED,
    FEAT_PEERS_MOVED,
    FEAT_COPIED_REMOVAL,
    FEAT_COPIED_HOOK,
    FEAT_MOVER_KILLED,
    FEAT_MOVER_STOPPED,
    FEAT_MOVER_ORPHANED,
    FEAT_CERTAIN_END_MET,
    FEAT_NOTICE_WITHDRAWN,
    FEAT_CANARY_CHOSEN,
    FEAT_DESPITE_PAUSE,
    FEAT_HEALED,
    FEAT_HEALING_BACKED_OFF,
    FEAT_GUARDED,
    FEAT_GIVEN_UP,
    FEAT_LAST_CALL,
    FEAT_BUNDLE_FREED,
    FEAT_HOLD_LASTED,
    FEAT_GROUP_SWEPT,
    FEAT_HEAD_REPLACED,
    FEAT_HEAD_SURVIVED,
    FEAT_REMOVED_GROUP_LEFT,
    FEAT_SCALED_DOWN,
    FEATS,
};

/* What all histories so far have reached. */
struct reach {
    long actions[ACTION_KINDS], reasons[REASON_NOT_LIVE_HEAD + 1], feats[FEATS];
    long losses[LOSSES];
    long plans;
};

struct sim;
typedef void handler(struct sim *sim, int argument);

struct event {
    millis at;
    handler *handle;
    int argument;
};

struct sim {
    uint64_t random;
    millis now;
    struct event events[512]; /* the next is the last */
    size_t event_count;
    bool tracing;
    struct error broken; /* the first broken promise */
    struct reach *reach;

    /* Drawn once for the history: */
    int hosts[GROUPS];
    int autoscaler; /* its version, or 0 */
    bool recreates, under_ray_service, skewed, hooked, slow_gcs, attached, fault_tolerant;
    bool in_place; /* it has a RayService that asks for that; `under_ray_service` is for others */
    bool movable;  /* it has work that can be moved, and mostly the setting for that */
    bool self_healing; /* a GitOps tool resets `replicas` whenever it differs */
    int fault_odds;    /* one request or watch event in this many goes wrong */

    int disturbances; /* still to come */
    bool calm;        /* faults have stopped */
    millis calm_since;

    struct spec spec, service;
    struct fake_pod pods[MAX_PODS];
    int pod_count, head;
    struct fake_pdb pdb;
    struct fake_guard guard;
    struct fake_lease lease;
    struct fake_host machines[HOSTS];
    bool quota_full, hosts_full;
    millis api_down_until, operator_down_until;

    struct fake_node nodes[MAX_NODES];
    int node_count;
    bool gcs_up;
    struct fake_hook hooks[32];
    struct fake_job job;
    struct fake_restart restart;
    struct fake_run run;
    struct fake_node *closed; /* the head's, once it takes no more jobs ... */
    bool closed_alone;        /* ... while the workers' go on */
    int waiting_replicas;     /* of Serve, for a node */
    bool no_jobs_api, stores_full;

    struct watch spec_watch, pod_watch;
    struct spec spec_news[WATCH_LENGTH];
    struct pod_news pod_news[WATCH_LENGTH];
    struct view view;
    struct sidecar sidecar;
    struct decision decision;
    millis planned_at[GROUPS + 1]; /* the last plan that had the group, by id */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a declarator */
#define FOR_EACH_OF(item, array, count) \
    for (__typeof__(*(array)) *item = (array); item < (array) + (count); item++)
#define FOR_EACH_POD(pod, sim) FOR_EACH_OF(pod, (sim)->pods, (sim)->pod_count)
#define FOR_EACH_NODE(node, sim) FOR_EACH_OF(node, (sim)->nodes, (sim)->node_count)
#define FOR_EACH_GROUP(group, spec) FOR_EACH_OF(group, (spec)->groups, (spec)->group_count)
/* NOLINTEND(bugprone-macro-parentheses) */

/* ---- events.c: time, chance and the trace ---- */

int pick(struct sim *sim, int count); /* from 0 up to, but not including, `count` */
bool one_in(struct sim *sim, int odds);
bool fault(struct sim *sim);
millis span(struct sim *sim, millis shortest, millis longest); /* short ones are the likelier */

void after(struct sim *sim, millis delay, handler *handle, int argument);
void within(struct sim *sim, millis delay, handler *handle); /* keeps one such event, the earlier */
void cancel(struct sim *sim, handler *handle);
bool run_next_event(struct sim *sim);

#define TRACE(sim, ...) ((sim)->tracing ? trace(sim, __VA_ARGS__) : (void)0)
PRINTF(2, 3) void trace(const struct sim *sim, const char *format, ...);

/* Ends the history unless `condition` holds. The message begins with the promise. */
#define REQUIRE(sim, condition, ...) ((condition) ? (void)0 : break_promise(sim, __VA_ARGS__))
PRINTF(2, 3) void break_promise(struct sim *sim, const char *format, ...);

/* ---- api.c: the API server's objects ---- */

extern const char *const group_names[GROUPS], *const host_names[HOSTS], *const ray_versions[2];

struct group_spec *spec_group(struct spec *spec, int id);             /* or NULL */
const struct group_spec *group_or_removed(struct spec *spec, int id); /* NULL for no id */
int spec_size(const struct group_spec *group, int replicas);
bool is_surged(const struct sim *sim, const struct group_spec *group);
bool spec_lists(const struct group_spec *group, int pod);
void spec_add_listed(struct group_spec *group, int pod);
int spec_recorded_template(const struct spec *spec, int group); /* or -1 */
struct revision template_revision(int template);

void spec_changed(struct sim *sim);
void groups_changed_by_other(struct sim *sim);

struct fake_pod *pod_add(struct sim *sim, enum pod_role role, int group, int replica);
struct fake_pod *pod_named(struct sim *sim, const char *name);
void pod_changed(struct sim *sim, struct fake_pod *pod);
bool pod_is_healthy(const struct fake_pod *pod);
bool pdb_selects(const struct sim *sim, const struct fake_pod *pod);
int pdb_count_healthy(struct sim *sim);
void pdb_update_status(struct sim *sim, int unused);

/* ---- requests.c: what the API server does with a request of raywarden's ---- */

/* Returns the HTTP status, and gives the object's version after it. */
int api_serve(struct sim *sim, const struct kube_request *request, int *version);

/* ---- kubelet.c ---- */

void pod_start(struct sim *sim, struct fake_pod *pod);
void pods_schedule(struct sim *sim); /* those that now have room */
void pod_start_at_once(struct sim *sim, struct fake_pod *pod);
void pod_set_ready(struct sim *sim, struct fake_pod *pod, bool ready);
void pod_crash(struct sim *sim, struct fake_pod *pod);
void pod_lose_raylet(struct sim *sim, struct fake_pod *pod);
void pod_strand(struct sim *sim, struct fake_pod *pod);
void pod_delete(struct sim *sim, struct fake_pod *pod);
void pod_stop(struct sim *sim, int id); /* of one that is Terminating */

/* ---- hosts.c ---- */

void hosts_announce(struct sim *sim); /* or withdraws a notice */
void host_note_pod(const struct sim *sim, struct fake_pod *pod);

/* ---- hook.c: the real hook, in a fake pod ---- */

void hook_start(struct sim *sim, struct fake_pod *pod);
void hook_stop(struct sim *sim, const struct fake_pod *pod);

/* ---- operator.c and autoscaler.c ---- */

void operator_wake(struct sim *sim);
void autoscaler_wake(struct sim *sim);
void autoscaler_rescale(struct sim *sim);

/* ---- ray.c ---- */

extern const char *const group_resources[GROUPS], *const load_names[LOADS];

struct fake_node *node_of(struct sim *sim, const struct fake_pod *pod); /* running, or NULL */
bool node_is_busy(const struct fake_node *node); /* with anything for which Ray waits */
bool node_has_job(const struct fake_node *node,
                  millis before); /* some process has had since then */
bool node_has_hold(const struct fake_node *node);
bool node_has_work(const struct fake_node *node);
int node_count_actors(const struct fake_node *node);
int node_movable_bundles(const struct fake_node *node);
enum load ray_pick_load(struct sim *sim);
void ray_join(struct sim *sim, struct fake_pod *pod);
void ray_kill(struct sim *sim, struct fake_pod *pod, bool noticed);
void ray_start_work(struct sim *sim, struct fake_node *node, enum load load);
void ray_add_work(struct sim *sim, struct fake_node *node, enum load load); /* unless it drains */
void ray_end_work(struct sim *sim, struct fake_node *node, enum load load);
void ray_changes(struct sim *sim); /* call it just before */
void ray_reap(struct sim *sim, struct fake_node *node);
void ray_drain(struct sim *sim, struct fake_node *node);
bool ray_drain_as_other(struct sim *sim, struct fake_node *node, bool only_if_idle);
void ray_set_gcs(struct sim *sim, int up);
void ray_lose_head(struct sim *sim);

/* ---- calls.c: what GCS and the raylets answer raywarden ---- */

void gcs_list(struct sim *sim, struct ray_nodes *nodes, const struct fake_pod *only, bool actors);

struct ray_node ray_describe(const struct sim *sim, const struct fake_node *node);

/* Carries out the drain's call, which reaches no GCS but that in the pod `head`. `listed` is room
 * for the answer's node. */
struct ray_answer ray_serve(struct sim *sim, struct fake_node *node, const struct drain *drain,
                            int head, struct ray_node *listed);

/* ---- jobs.c, mover.c and moves.c: the mover's job, one pass of it, and what Ray then does ---- */

/* Carries out the sidecar's call. The answer holds until the next. */
struct mover_answer job_serve(struct sim *sim, enum mover_call call, const json_t *order,
                              bool reliable);
bool job_is_active(const struct fake_job *job);
void job_wake(struct sim *sim);
void job_catch_up(struct sim *sim); /* a whole pass, at once */
void job_trouble(struct sim *sim);
void job_forget(struct sim *sim); /* with the head */

json_t *mover_obey(struct sim *sim, const json_t *order); /* returns the report */
const char *class_of(enum load load);
struct fake_node *node_named(struct sim *sim, const json_t *hex);
enum load load_named(const json_t *id);

/* `avoided` says by node whether work should rather go elsewhere. */
bool node_has_room(const struct sim *sim, const struct fake_node *node, enum load load);
struct fake_node *find_room(struct sim *sim, enum load load, const bool *avoided);
millis time_to_move(struct sim *sim);
void moves_restart(struct sim *sim, struct fake_node *node, enum load load);
bool moves_copy(struct sim *sim, struct fake_node *node, const bool *avoided); /* false: no room */
void moves_wake(struct sim *sim);

/* ---- serve.c ---- */

void serve_tend(struct sim *sim, const bool *avoided);
void serve_migrate(struct sim *sim, struct fake_node *node, const json_t *floor,
                   const bool *avoided);
json_t *serve_describe(struct sim *sim, const struct fake_node *node, const char *room);
json_t *serve_describe_starts(struct sim *sim);
void check_stop(struct sim *sim, const struct fake_node *node, int floor);
bool serve_can_spare(struct sim *sim, const struct fake_node *node); /* its replica */
bool serve_is_short(struct sim *sim);

/* ---- head.c ---- */

json_t *head_obey(struct sim *sim, const json_t *wish); /* returns its part of the report */
bool head_refuses_work(const struct sim *sim, const struct fake_node *node);
void check_head_order(struct sim *sim, const json_t *wish);
void check_head_annotation(struct sim *sim, const struct fake_pod *head);
void check_head_eviction(struct sim *sim, const struct fake_pod *head);

/* Once nothing moves: */
bool head_must_wait(struct sim *sim);
void check_head_is_current(struct sim *sim);

/* ---- training.c ---- */

json_t *training_describe(struct sim *sim, const struct fake_node *node); /* or NULL */
void training_steer(struct sim *sim, const struct fake_node *node, const json_t *entry);
void training_tend(struct sim *sim);
void check_restart(struct sim *sim, const struct fake_node *node, bool soon);
bool run_can_leave(struct sim *sim, const struct fake_node *node); /* once nothing moves */

/* ---- rayservice.c ---- */

struct spec *users_spec(struct sim *sim); /* where templates and settings are edited */
void users_spec_changed(struct sim *sim);
json_t *spec_as_json(const struct spec *spec, bool with_sizes);
void view_list_service(struct sim *sim, int unused);
void service_overwrite_cluster(struct sim *sim);
void service_take_patch(struct sim *sim, struct spec *spec, const json_t *patch);
void check_service_is_followed(struct sim *sim); /* once nothing moves */

/* ---- settings.c and users.c ---- */

const char *key_name(enum key key);
const struct choice *pick_choice(struct sim *sim);
const struct choice *setting(const struct spec *spec, int group, enum key key);
unsigned moves_allowed(const struct spec *spec, int group); /* bits of `enum move` */
bool settings_are_invalid(const struct spec *spec, int group);

void users_begin(struct sim *sim);
void users_interfere(struct sim *sim); /* sometimes, between two of raywarden's requests */
void users_heal_drift(struct sim *sim, int unused);
void users_remove_obstacles(struct sim *sim);

/* ---- view.c: watches and the poll ---- */

json_t *annotations_of(const struct sim *sim, const struct spec *spec);
void watch_spec(struct sim *sim);
void watch_pod(struct sim *sim, const struct fake_pod *pod);
void watch_others(struct sim *sim);
void view_list_spec(struct sim *sim, int unused);
void view_relist_pods(struct sim *sim);
void view_list_pods(struct sim *sim, int unused);
void view_list_others(struct sim *sim, int unused);
void view_interrupt(struct sim *sim);
bool view_ask_ray(struct sim *sim);         /* false if the answer is still to come */
millis view_pods_at(const struct sim *sim); /* it shows every change before this */
void view_clear(struct sim *sim);

/* ---- sidecar.c ---- */

millis sidecar_clock(const struct sim *sim);
void sidecar_start(struct sim *sim, int unused);
void sidecar_stop(struct sim *sim);
void sidecar_wake(struct sim *sim);
void sidecar_expect_report(struct sim *sim);
void sidecar_reconcile(struct sim *sim, int unused);
void sidecar_before_ray_changes(struct sim *sim);
bool sidecar_is_about_to_drain(const struct sim *sim, const struct fake_node *node);

/* ---- promises.c: checked as raywarden acts ---- */

void note_doubts(struct sim *sim); /* after any change of the spec, and a pod's creation */
void note_rest(struct sim *sim);   /* raywarden has found nothing to do */
bool may_be_due(struct sim *sim, struct spec *spec, const struct fake_pod *pod);
int count_replicas(struct sim *sim, const struct group_spec *group); /* as of the decision */
void check_spec_write(struct sim *sim, struct spec *written);
void check_eviction(struct sim *sim, struct fake_pod *pod);
void check_drain_annotation(struct sim *sim, struct fake_pod *pod);
bool was_schedulable(struct sim *sim, const struct fake_pod *pod);
void check_drain(struct sim *sim, struct fake_node *node);
void check_chosen_drain(struct sim *sim, struct fake_node *node);
bool is_given_up(const struct sim *sim, const struct fake_pod *pod);      /* by `replace --now` */
bool has_deadline(struct sim *sim, const struct fake_pod *pod);           /* or has had one */
bool has_deleted_host(const struct sim *sim, const struct fake_pod *pod); /* as of the decision */
millis replica_chosen_at(struct sim *sim, const struct fake_pod *pod);
enum loss why_ungrouped(struct sim *sim, const struct fake_node *node, const struct drain *drain);
enum loss why_unheld(struct sim *sim, const struct fake_node *node, const struct drain *drain);

/* ---- losses.c: the same for work that is destroyed ---- */

extern const char *const loss_names[LOSSES];

/* The loads, as bits, that the user has given up by a forced timeout that has passed. */
unsigned loads_forfeited(struct sim *sim, const struct spec *spec, const struct fake_pod *pod);

/* raywarden removes a living node's pod, or dismisses its hook, going by a report and an inspection
 * of those times. */
void check_release(struct sim *sim, struct fake_node *node, unsigned forfeited, millis reported_at,
                   millis looked_at);
void check_kill(struct sim *sim, struct fake_node *node); /* at the end of its pod's deletion */
void check_end_of_drain(struct sim *sim, struct fake_node *node);
void note_inspection(struct sim *sim, struct fake_node *node);
void note_event(struct sim *sim, const char *pod);
void forget_losses(struct sim *sim, bool by_gcs); /* as raywarden or GCS does when it is lost */
void check_losses_were_reported(struct sim *sim);

/* ---- guard.c: the guard's budget, and what it promises ---- */

int guard_apply(struct sim *sim, const json_t *body); /* returns its version */
void guard_label(struct sim *sim, struct fake_pod *pod, const json_t *value);
bool guard_refuses(struct sim *sim, const struct fake_pod *pod);
void guard_collect(struct sim *sim, const struct fake_pod *gone);
void check_guard(struct sim *sim); /* once nothing moves */

/* ---- lease.c ---- */

void lease_catch_up(struct sim *sim);
void lease_tempt_rival(struct sim *sim);
void check_lease(struct sim *sim);

/* ---- canaries.c: the same for canaries and healing ---- */

bool has_canary(const struct spec *spec, const struct group_spec *group);
bool may_be_healed(struct sim *sim, const struct spec *spec, const struct fake_pod *pod);

/* These two are for a pod that goes for its template alone. */
void check_canary(struct sim *sim, struct spec *spec, const struct group_spec *group,
                  const struct fake_pod *chosen, int size, int largest_size);
void check_new_workers(struct sim *sim, struct spec *spec, const struct group_spec *group,
                       const struct fake_pod *chosen);

/* ---- orders.c: the same for moves ---- */

void check_order(struct sim *sim, const json_t *order);
void check_submission(struct sim *sim);
void check_moves_have_ended(struct sim *sim);
unsigned move_for(enum load load); /* the bit of `enum move` that moves it, or 0 */
bool has_unmovable_work(struct sim *sim, const struct fake_node *node);

/* ---- ending.c: checked once nothing moves ---- */

/* Returns whether every rollout has finished. If not, raywarden must have said truly why. */
bool check_ending(struct sim *sim);

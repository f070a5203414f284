#include "agent/ray/prober.h"

#include "agent/io/system.h"
#include "probes/certs.h"

static void attempt(uv_timer_t *timer);

millis prober_record(struct prober *prober, enum check_id id, enum finding finding,
                     const char *cause)
{
    const struct check *check = &prober->health->checks[id];
    const struct check before = *check;
    millis now = uptime(prober->access->client);
    millis delay = health_record(prober->health, id, finding, cause, now);
    if (check->state != before.state || !same(check->cause.message, before.cause.message))
        prober->on_change(prober->owner, id);
    return delay;
}

static void conclude(struct probe *probe, enum finding finding, const char *cause)
{
    millis delay = prober_record(probe->prober, probe->id, finding, cause);
    /* On a whole beat of the clock, so that the checks wake the process once, together. */
    delay -= (millis)(uv_now(probe->timer.loop) % (uint64_t)delay);
    if (!probe->prober->once)
        uv_timer_start(&probe->timer, attempt, (uint64_t)delay, 0);
}

static void judge(struct probe *probe, const struct http_call *call)
{
    struct check *check = &probe->prober->health->checks[probe->id];
    /* A first verdict has no history to steady it, and the break may be on raywarden's side. */
    if (check->state == STATE_PENDING && call->reply.outcome == OUTCOME_BROKEN && !probe->retried) {
        probe->retried = true;
        attempt(&probe->timer);
        return;
    }
    struct error cause = {0};
    enum finding finding = health_judge(probe->prober->health, probe->prober->ray, probe->id,
                                        &call->reply, (millis)uv_now(probe->timer.loop), &cause);
    if (finding == FINDING_GOOD && probe->id == CHECK_RAYLET && !probe->serving) {
        finding = FINDING_WRONG;
        fail(&cause, "port %d says that it is not serving", check->target.port);
    }
    check->latency = call->seconds;
    conclude(probe, finding, cause.message);
}

static bool on_health_field(void *owner, const uint8_t *field, size_t size)
{
    struct probe *probe = owner;
    return decode_serving(&probe->serving, field, size);
}

static void on_grpc_done(struct grpc_call *call)
{
    judge(call->owner, &call->http);
}

static const char *discard(UNUSED struct http_call *call, UNUSED const char *data,
                           UNUSED size_t size)
{
    return NULL;
}

static void on_http_done(struct http_call *call)
{
    struct probe *probe = call->owner;
    bool inconclusive = call->reply.status == 404 || call->reply.status == 503;
    if (inconclusive && check_kinds[probe->id].older_path && !probe->older) {
        probe->older = true;
        attempt(&probe->timer);
        return;
    }
    probe->older &= call->reply.status != 404;
    judge(probe, call);
}

static bool read_tls_file(const char *variable, struct text *content, struct error *error)
{
    return *environment(variable) ? read_small_file(environment(variable), content, error)
                                  : fail(error, "RAY_USE_TLS is set, but %s is not", variable);
}

static void check_certs(struct probe *probe)
{
    AUTO(text) certificate = {0};
    AUTO(text) key = {0};
    AUTO(text) authority = {0};
    struct error error = {0};
    if (!probe->prober->access->tls) {
        conclude(probe, FINDING_ABSENT, "RAY_USE_TLS is not set");
        return;
    }
    bool sound = read_tls_file("RAY_TLS_SERVER_CERT", &certificate, &error) &&
                 read_tls_file("RAY_TLS_SERVER_KEY", &key, &error) &&
                 read_tls_file("RAY_TLS_CA_CERT", &authority, &error) &&
                 certs_are_sound(certificate.data, key.data, authority.data, wall_clock(), &error);
    /* A second look forgives files that were caught in the middle of a rotation. */
    conclude(probe, sound ? FINDING_GOOD : FINDING_REFUSED, error.message);
}

static void send_request(struct probe *probe, const struct target *target)
{
    const struct check_kind *kind = &check_kinds[probe->id];
    struct ray_access access = ray_access_to(probe->prober->access, target);

    if (kind->protocol == PROTOCOL_GRPC) {
        struct message request =
            probe->id == CHECK_CLIENT ? encode_client_ping() : (struct message){0};
        probe->serving = false;
        ray_send_grpc(&access, &probe->grpc, target->port, kind->path, request.bytes, request.size,
                      CHECK_PATIENCE);
    } else {
        ray_send_http(&access, &probe->http, target->port, check_is_sent_token(kind),
                      (struct http_request){.url = probe->older ? kind->older_path : kind->path,
                                            .timeout = CHECK_PATIENCE});
    }
}

static void attempt(uv_timer_t *timer)
{
    struct probe *probe = timer->data;
    const struct prober *prober = probe->prober;
    const struct target *target = &prober->health->checks[probe->id].target;
    enum finding finding = FINDING_UNSURE;
    struct error cause = {0};

    if (target->off)
        conclude(probe, FINDING_ABSENT, target->off);
    else if (target->missing)
        conclude(probe, check_kinds[probe->id].optional ? FINDING_ABSENT : FINDING_BAD,
                 target->missing);
    else if (probe->id == CHECK_CERTS)
        check_certs(probe);
    else if (target->port)
        send_request(probe, target);
    else if (health_judge_portless_raylet(prober->health, prober->ray, (millis)uv_now(timer->loop),
                                          &finding, &cause) ||
             prober->once)
        conclude(probe, finding, cause.message);
    else
        uv_timer_start(timer, attempt, SECOND / 4, 0);
}

void prober_start(struct prober *prober)
{
    for (enum check_id id = 0; id < LENGTH(prober->probes); id++) {
        struct probe *probe = &prober->probes[id];
        *probe = (struct probe){
            .prober = prober,
            .id = id,
            .grpc = {probe, on_grpc_done, .on_field = id == CHECK_RAYLET ? on_health_field : NULL},
            .http = {probe, on_http_done, .on_data = discard},
        };
        probe->grpc.http.frequent = true;
        timer_init(&probe->timer, prober->access->client, probe);
    }
}

void prober_aim(struct prober *prober, const struct target targets[CHECK_COUNT])
{
    for (enum check_id id = 0; id < LENGTH(prober->probes); id++) {
        struct probe *probe = &prober->probes[id];
        if (health_aim(prober->health, id, targets[id]) || !prober->aimed) {
            grpc_call_clear(&probe->grpc);
            http_call_clear(&probe->http);
            uv_timer_start(&probe->timer, attempt, 0, 0);
        }
    }
    prober->aimed = true;
}

void prober_stop(struct prober *prober)
{
    EACH (probe, prober->probes) {
        grpc_call_clear(&probe->grpc);
        http_call_clear(&probe->http);
        uv_close((uv_handle_t *)&probe->timer, NULL);
    }
}

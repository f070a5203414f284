#include "agent/ray/access.h"

#include "agent/io/system.h"

#define MAX_SECRETS 16

/* `inject` numbers a variable that any of several Secrets may hold. */
static const char *first_given(const char *name)
{
    const char *value = environment(name);
    for (int number = 2; !*value && number <= MAX_SECRETS; number++) {
        char numbered[32];
        FORMAT(numbered, "%s_%d", name, number);
        value = environment(numbered);
    }
    return value;
}

void ray_access_init(struct ray_access *access, struct http_client *client, const char *host)
{
    *access = (struct ray_access){.client = client, .host = host};
    parse_boolean(first_given("RAY_USE_TLS"), &access->tls);
    if (access->tls)
        access->files = (struct tls_files){.authority = environment("RAY_TLS_CA_CERT"),
                                           .certificate = environment("RAY_TLS_SERVER_CERT"),
                                           .key = environment("RAY_TLS_SERVER_KEY")};
}

struct ray_access ray_access_to(const struct ray_access *access, const struct target *target)
{
    struct ray_access aimed = *access;
    if (*target->ip && same(access->host, "localhost"))
        aimed.host = target->ip;
    return aimed;
}

/* Looks where Ray looks. Without a token the request is sent bare, and Ray's refusal says why. */
static const char *read_token(struct text *token)
{
    AUTO(text) in_home = text_of("%s/.ray/auth_token", environment("HOME"));
    /* Ray 2.61 asks for a token even with no mode set. */
    const char *of_account =
        *environment("RAY_AUTH_MODE") ? "/var/run/secrets/ray.io/serviceaccount/token" : "";
    const char *const files[] = {environment("RAY_AUTH_TOKEN_PATH"), of_account, in_home.data};

    text_add(token, first_given("RAY_AUTH_TOKEN"));
    for (size_t i = 0; i < LENGTH(files) && !token->length; i++)
        if (*files[i])
            read_small_file(files[i], token, &(struct error){0});
    return token->length ? token->data + strspn(token->data, " \t\r\n") : NULL;
}

static struct text url_of(bool tls, const char *host, int port, const char *path)
{
    struct text url = text_of("http%s://", tls ? "s" : "");
    text_add_address(&url, host, port);
    text_add(&url, path);
    return url;
}

void ray_send_grpc(const struct ray_access *access, struct grpc_call *call, int port,
                   const char *method, const void *message, size_t size, millis timeout)
{
    AUTO(text) url = url_of(access->tls, access->host, port, method);
    AUTO(text) token = {0};
    grpc_send(access->client, call,
              (struct http_request){
                  .url = url.data,
                  .token = read_token(&token),
                  .body = message,
                  .body_size = size,
                  .tls = access->files,
                  .connect_timeout = access->connect_timeout,
                  .timeout = timeout,
              });
}

void ray_send_http(const struct ray_access *access, struct http_call *call, int port, bool token,
                   struct http_request request)
{
    AUTO(text) url = url_of(false, access->host, port, request.url);
    AUTO(text) secret = {0};
    request.url = url.data;
    request.token = token ? read_token(&secret) : NULL;
    http_send(access->client, call, &request);
}

bool ray_call_succeeded(const struct grpc_call *call, struct error *error)
{
    const struct reply *reply = &call->http.reply;
    if (reply->outcome != OUTCOME_ANSWERED)
        return fail(error, "%s", reply->detail);
    if (reply->grpc_status == GRPC_UNAUTHENTICATED || reply->grpc_status == GRPC_PERMISSION_DENIED)
        return fail(error, "it does not accept raywarden's token; set RAY_AUTH_TOKEN to Ray's");
    if (reply->status != 200)
        return fail(error, "HTTP status %d", reply->status);
    return reply->grpc_status == GRPC_OK || fail(error, "gRPC status %d", reply->grpc_status);
}

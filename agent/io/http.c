#include "agent/io/http.h"

#include <errno.h>

#include "version.h"

#define BODY_LIMIT (8 << 20) /* past it, a request whose answer is kept whole fails */
#define BEARER "Authorization: Bearer "

/* libcurl's own messages hold times and addresses, which would make each status differ. */
static const struct ending {
    enum outcome outcome;
    const char *detail;
    CURLcode codes[6];
} endings[] = {
    {OUTCOME_REFUSED, "connection refused", {CURLE_COULDNT_CONNECT}},
    {OUTCOME_REFUSED, NULL, {CURLE_COULDNT_RESOLVE_HOST}},
    {OUTCOME_SILENT, "no answer in time", {CURLE_OPERATION_TIMEDOUT}},
    {OUTCOME_BROKEN,
     "the connection broke",
     {CURLE_GOT_NOTHING, CURLE_SEND_ERROR, CURLE_RECV_ERROR, CURLE_PARTIAL_FILE, CURLE_HTTP2,
      CURLE_HTTP2_STREAM}},
    {OUTCOME_TLS, "the TLS key cannot be used", {CURLE_BAD_FUNCTION_ARGUMENT}},
    {OUTCOME_TLS,
     NULL,
     {CURLE_SSL_CONNECT_ERROR, CURLE_SSL_CERTPROBLEM, CURLE_SSL_CACERT_BADFILE,
      CURLE_PEER_FAILED_VERIFICATION}},
    {OUTCOME_LOCAL, NULL, {CURLE_OUT_OF_MEMORY, CURLE_URL_MALFORMAT}},
};

static void classify(struct reply *reply, CURLcode code)
{
    struct ending ending = {code ? OUTCOME_BROKEN : OUTCOME_ANSWERED};
    EACH (row, endings)
        EACH (listed, row->codes)
            ending = code && *listed == code ? *row : ending;
    reply->outcome = ending.outcome;
    reply->detail = ending.detail ?: curl_easy_strerror(code);
}

static void detach(struct http_call *call)
{
    if (call->client)
        curl_multi_remove_handle(call->client->multi, call->easy);
    curl_slist_free_all(call->headers);
    call->client = NULL;
    call->headers = NULL;
}

/* The words of a refusal go on to logs and conditions, and a proxy may quote the request. */
static void hide_token(struct http_call *call)
{
    for (const struct curl_slist *header = call->headers; header; header = header->next) {
        const char *token = after_prefix(header->data, BEARER);
        for (char *at = call->body.data; at && token && *token && (at = strstr(at, token));)
            at = (char *)memset(at, '*', strlen(token)) + strlen(token);
    }
}

/* The header or trailer of that name, or "". */
static const char *header_value(const struct http_call *call, const char *name)
{
    struct curl_header *header = NULL;
    CURLHcode code =
        curl_easy_header(call->easy, name, 0, CURLH_HEADER | CURLH_TRAILER, -1, &header);
    return code == CURLHE_OK ? header->value : "";
}

static void finish(struct http_call *call, CURLcode code)
{
    curl_off_t retry_after = 0;
    curl_easy_getinfo(call->easy, CURLINFO_RETRY_AFTER, &retry_after);
    curl_easy_getinfo(call->easy, CURLINFO_TOTAL_TIME, &call->seconds);
    call->retry_after = CLAMP(retry_after, 0, 60) * SECOND;
    call->has_grpc_status =
        parse_integer(header_value(call, "grpc-status"), 0, 99, &call->reply.grpc_status);

    /* A gRPC server may reset the stream right after its status, which is still a whole answer. */
    if (call->has_grpc_status && (code == CURLE_HTTP2_STREAM || code == CURLE_SEND_ERROR))
        code = CURLE_OK;
    if (code == CURLE_OK || !call->reply.detail)
        classify(&call->reply, code);
    call->reply.unresolved &= !call->reply.connected && call->reply.outcome != OUTCOME_LOCAL;
    if (call->reply.status >= 300)
        hide_token(call);
    detach(call);
    call->on_done(call);
}

static void act(struct http_client *client, curl_socket_t socket, int events)
{
    int count = 0;
    curl_multi_socket_action(client->multi, socket, events, &count);
    for (const CURLMsg *message = NULL; (message = curl_multi_info_read(client->multi, &count));) {
        char *call = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &call);
        finish((struct http_call *)(void *)call, message->data.result);
    }
}

static void on_timer(uv_timer_t *timer)
{
    act(timer->data, CURL_SOCKET_TIMEOUT, 0);
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    uv_os_fd_t socket = -1;
    uv_fileno((uv_handle_t *)poll, &socket);
    /* After an error libuv stops polling, so libcurl must find that error now, by trying both. */
    events = status < 0 ? UV_READABLE | UV_WRITABLE : events;
    act(poll->data, socket,
        (events & UV_READABLE ? CURL_CSELECT_IN : 0) |
            (events & UV_WRITABLE ? CURL_CSELECT_OUT : 0));
}

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

static int set_poll(UNUSED CURL *easy, curl_socket_t socket, int what, void *owner,
                    void *socket_data)
{
    struct http_client *client = owner;
    uv_poll_t *poll = socket_data;
    if (what == CURL_POLL_REMOVE) {
        if (poll)
            uv_close((uv_handle_t *)poll, free_handle);
        return 0;
    }
    if (!poll) {
        poll = allocate(sizeof *poll);
        if (uv_poll_init_socket(&client->loop, poll, socket) < 0) {
            free(poll);
            return 0; /* the call times out */
        }
        poll->data = client;
        curl_multi_assign(client->multi, socket, poll);
    }
    uv_poll_start(
        poll, (what & CURL_POLL_IN ? UV_READABLE : 0) | (what & CURL_POLL_OUT ? UV_WRITABLE : 0),
        on_poll);
    return 0;
}

static int set_timer(UNUSED CURLM *multi, long delay, void *owner)
{
    struct http_client *client = owner;
    /* libuv's clock is the coarser, and libcurl does not ask again when it is woken too early. */
    if (delay > 0)
        uv_update_time(&client->loop);
    if (delay < 0)
        uv_timer_stop(&client->timer);
    else
        uv_timer_start(&client->timer, on_timer, (uint64_t)(delay ? delay + 2 : 0), 0);
    return 0;
}

bool http_client_start(struct http_client *client, struct error *error)
{
    int result = uv_loop_init(&client->loop);
    if (result < 0)
        return fail(error, "make an event loop: %s", uv_strerror(result));
    curl_global_init_mem(CURL_GLOBAL_DEFAULT, allocate_raw, free, reallocate, duplicate,
                         allocate_array);
    client->multi = curl_multi_init();
    if (!client->multi)
        abort();
    timer_init(&client->timer, client, client);
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETFUNCTION, set_poll);
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETDATA, client);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERDATA, client);
    curl_multi_setopt(client->multi, CURLMOPT_PIPELINING, CURLPIPE_NOTHING);
    curl_multi_setopt(client->multi, CURLMOPT_MAXCONNECTS, 24L);
    return true;
}

void http_client_stop(struct http_client *client)
{
    curl_multi_cleanup(client->multi);
    uv_close((uv_handle_t *)&client->timer, NULL);
    uv_run(&client->loop, UV_RUN_DEFAULT);
    uv_loop_close(&client->loop);
    curl_global_cleanup();
}

/* libcurl reports a lack of descriptors as a refusal, which would condemn a healthy head. */
static curl_socket_t open_socket(void *owner, UNUSED curlsocktype purpose,
                                 struct curl_sockaddr *address)
{
    struct http_call *call = owner;
    int opened = socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
    call->reply.unresolved = false;
    if (opened < 0 && errno != EAFNOSUPPORT)
        call->reply = (struct reply){OUTCOME_LOCAL, .detail = "raywarden cannot open a socket"};
    return opened;
}

/* libcurl tells of a connection only after its TLS handshake, which a frozen peer prevents. */
static CURLcode on_handshake(UNUSED CURL *easy, UNUSED void *context, void *owner)
{
    ((struct http_call *)owner)->reply.connected = true;
    return CURLE_OK;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is libcurl's */
static int on_connected(void *owner, UNUSED char *peer_ip, char *local_ip, UNUSED int peer_port,
                        UNUSED int local_port)
{
    struct http_call *call = owner;
    call->reply.connected = true;
    FORMAT(call->local_ip, "%s", local_ip);
    return CURL_PREREQFUNC_OK;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is libcurl's */
static size_t take_header(char *bytes, size_t one, size_t size, void *owner)
{
    struct http_call *call = owner;
    if (*bytes != '\r' && *bytes != '\n') /* an empty line ends the headers */
        return one * size;
    long status = 0;
    curl_easy_getinfo(call->easy, CURLINFO_RESPONSE_CODE, &status);
    call->reply.status = (int)status;
    time_t date = curl_getdate(header_value(call, "date"), NULL);
    call->date = MAX(date, 0) * SECOND;
    if (call->on_headers)
        call->on_headers(call);
    return one * size;
}

static size_t take_data(char *bytes, size_t one, size_t size, void *owner)
{
    struct http_call *call = owner;
    const char *objection = NULL;
    if (call->on_data && call->reply.status == 200)
        objection = call->on_data(call, bytes, size);
    else if (call->body.length + size > BODY_LIMIT)
        objection = "the answer is larger than 8 MiB";
    else
        text_add_bytes(&call->body, bytes, size);
    if (!objection)
        return one * size;
    call->reply.outcome = OUTCOME_BROKEN;
    call->reply.detail = objection;
    return 0;
}

static void add_header(struct http_call *call, const char *start, const char *value)
{
    if (!value)
        return;
    AUTO(text) header = text_of("%s%.*s", start, (int)strcspn(value, "\r\n"), value);
    call->headers = curl_slist_append(call->headers, header.data);
}

static void set_message(struct http_call *call, const struct http_request *request)
{
    add_header(call, "Content-Type: ", request->content_type);
    add_header(call, "Accept: ", request->accept);
    add_header(call, BEARER, request->token);
    add_header(call, "TE: ", request->http2 ? "trailers" : NULL);
    add_header(call, "Expect:", "");
    curl_easy_setopt(call->easy, CURLOPT_HTTPHEADER, call->headers);
    curl_easy_setopt(call->easy, CURLOPT_URL, request->url);
    curl_easy_setopt(call->easy, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(call->easy, CURLOPT_USERAGENT, "raywarden/" RAYWARDEN_VERSION);
    if (request->body) {
        curl_easy_setopt(call->easy, CURLOPT_POSTFIELDSIZE, (long)request->body_size);
        curl_easy_setopt(call->easy, CURLOPT_COPYPOSTFIELDS, request->body);
    }
}

static void set_transport(struct http_call *call, const struct http_request *request)
{
    CURL *easy = call->easy;
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)request->timeout);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)request->connect_timeout);
    curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, 16L << 10); /* the least; each call has one */
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_UNIX_SOCKET_PATH, call->client->unix_socket);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_DNS_CACHE_TIMEOUT, 1L); /* a Service's name comes and goes */
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, call);
    curl_easy_setopt(easy, CURLOPT_SSL_CTX_FUNCTION, on_handshake);
    curl_easy_setopt(easy, CURLOPT_SSL_CTX_DATA, call);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_connected);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, call);
    curl_easy_setopt(easy, CURLOPT_SSLCERT, request->tls.certificate);
    curl_easy_setopt(easy, CURLOPT_SSLKEY, request->tls.key);
    if (request->tls.authority) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, request->tls.authority);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
        curl_easy_setopt(easy, CURLOPT_CA_CACHE_TIMEOUT, 0L);
        curl_easy_setopt(easy, CURLOPT_SSL_SESSIONID_CACHE, 0L);
    }

    /* With HTTP/1.1 one dead connection silences only one watch. An HTTP/2 connection outlives a
     * call that times out, so only its age ends one that is dead. */
    curl_easy_setopt(
        easy, CURLOPT_HTTP_VERSION,
        (long)(request->http2 ? CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE : CURL_HTTP_VERSION_1_1));
    if (request->http2)
        curl_easy_setopt(easy, CURLOPT_MAXLIFETIME_CONN, 30L);

    /* Without a handshake to save, a kept connection only takes memory, and hides a peer's end. */
    long once = request->http2 && !call->frequent && after_prefix(request->url, "http:");
    curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, once);
    curl_easy_setopt(easy, CURLOPT_FORBID_REUSE, once);
}

void http_send(struct http_client *client, struct http_call *call,
               const struct http_request *request)
{
    detach(call);
    call->easy = call->easy ?: curl_easy_init();
    if (!call->easy)
        abort();
    curl_easy_reset(call->easy);
    text_clear(&call->body);
    call->reply = (struct reply){.unresolved = true};
    call->local_ip[0] = '\0';
    call->date = 0;
    call->has_grpc_status = false;
    call->client = client;

    curl_easy_setopt(call->easy, CURLOPT_PRIVATE, call);
    curl_easy_setopt(call->easy, CURLOPT_HEADERFUNCTION, take_header);
    curl_easy_setopt(call->easy, CURLOPT_HEADERDATA, call);
    curl_easy_setopt(call->easy, CURLOPT_WRITEFUNCTION, take_data);
    curl_easy_setopt(call->easy, CURLOPT_WRITEDATA, call);
    set_message(call, request);
    set_transport(call, request);
    if (curl_multi_add_handle(client->multi, call->easy) != CURLM_OK)
        abort();
}

void http_call_clear(struct http_call *call)
{
    detach(call);
    curl_easy_cleanup(call->easy);
    call->easy = NULL;
    text_clear(&call->body);
}

void text_add_address(struct text *text, const char *host, int port)
{
    text_printf(text, strchr(host, ':') && *host != '[' ? "[%s]:%d" : "%s:%d", host, port);
}

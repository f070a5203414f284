/* What the messages of GCS and of the raylet share. Internal to this folder. */
#pragma once

#include <pb_decode.h>
#include <pb_encode.h>

#include "agent/wire/messages.h"
#include "ray.pb.h"

static inline struct message encode(const pb_msgdesc_t *fields, const void *request)
{
    struct message message;
    pb_ostream_t stream = pb_ostream_from_buffer(message.bytes, sizeof message.bytes);
    if (!pb_encode(&stream, fields, request))
        abort();
    message.size = stream.bytes_written;
    return message;
}

static inline bool decode(const pb_msgdesc_t *fields, void *reply, const uint8_t *field,
                          size_t size)
{
    pb_istream_t stream = pb_istream_from_buffer(field, size);
    return pb_decode(&stream, fields, reply);
}

static inline bool names_node(const pb_byte_t *bytes, size_t size, const struct node_id *id)
{
    return size == sizeof id->bytes && memcmp(bytes, id->bytes, size) == 0;
}

/* Reads as many whole characters as fit of a string of any length. */
static inline bool read_start(pb_istream_t *stream, char *buffer, size_t size)
{
    size_t length = MIN(stream->bytes_left, size - 1);
    bool good = pb_read(stream, (pb_byte_t *)buffer, length);
    buffer[good && stream->bytes_left ? whole_length(buffer, length) : length] = '\0';
    return good && pb_read(stream, NULL, stream->bytes_left);
}

struct resource_amount {
    char name[128];
    double amount;
};

static inline bool read_name(pb_istream_t *stream, UNUSED const pb_field_t *field, void **argument)
{
    struct resource_amount *resource = *argument;
    return read_start(stream, resource->name, sizeof resource->name);
}

/* Reads one entry of a map of resources. */
static inline bool read_resource(pb_istream_t *stream, struct resource_amount *resource)
{
    wire_Resource entry = {.name = {{.decode = read_name}, resource}};
    *resource->name = '\0';
    bool decoded = pb_decode(stream, wire_Resource_fields, &entry);
    resource->amount = entry.amount;
    return decoded;
}

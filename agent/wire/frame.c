#include "agent/wire/frame.h"

#include <pb_decode.h>

/* The size of the field at `bytes`: 0 if more bytes are needed to tell, SIZE_MAX if it is none. */
static size_t field_size(const uint8_t *bytes, size_t available)
{
    const size_t longest_start = 20; /* two varints */
    pb_istream_t stream = pb_istream_from_buffer(bytes, available);
    pb_wire_type_t type = 0;
    uint32_t tag = 0;
    uint32_t length = 0;
    bool end = false;
    if (!pb_decode_tag(&stream, &type, &tag, &end) ||
        !(type == PB_WT_STRING ? pb_decode_varint32(&stream, &length)
                               : pb_skip_field(&stream, type)))
        return available < longest_start ? 0 : SIZE_MAX;
    size_t start = available - stream.bytes_left;
    return tag && start <= longest_start ? start + length : SIZE_MAX;
}

const char *frame_feed(struct frame *frame, const char *data, size_t size, field_handler *handler,
                       void *owner)
{
    text_add_bytes(&frame->pending, data, size);
    const uint8_t *next = (const uint8_t *)frame->pending.data;
    size_t available = frame->pending.length;

    if (!frame->has_header) {
        if (available < FRAME_HEADER_SIZE)
            return NULL;
        if (next[0] != 0)
            return "the answer is compressed, or is not gRPC";
        frame->has_header = true;
        for (size_t i = 1; i < FRAME_HEADER_SIZE; i++)
            frame->remaining = frame->remaining << 8 | next[i];
        next += FRAME_HEADER_SIZE;
        available -= FRAME_HEADER_SIZE;
    }
    if (available > frame->remaining)
        return "the answer is longer than it says";

    for (size_t field = 0; available && (field = field_size(next, available));) {
        if (field > frame->remaining)
            return "the answer is not protobuf";
        if (field > FRAME_FIELD_LIMIT)
            return "an entry in the answer is larger than 4 MiB";
        if (field > available)
            break;
        if (handler && !handler(owner, next, field))
            return "the answer is not the message that was expected";
        next += field;
        available -= field;
        frame->remaining -= field;
    }
    if (available < frame->pending.length)
        memmove(frame->pending.data, next, available);
    text_truncate(&frame->pending, available);
    return NULL;
}

bool frame_is_whole(const struct frame *frame)
{
    return frame->has_header && !frame->remaining;
}

void frame_clear(struct frame *frame)
{
    text_clear(&frame->pending);
    *frame = (struct frame){0};
}

void text_add_frame(struct text *text, const void *message, size_t size)
{
    const uint8_t header[FRAME_HEADER_SIZE] = {0, (uint8_t)(size >> 24), (uint8_t)(size >> 16),
                                               (uint8_t)(size >> 8), (uint8_t)size};
    text_add_bytes(text, header, sizeof header);
    text_add_bytes(text, message, size);
}

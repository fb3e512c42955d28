/* Frames, as described in wire.py. */
#pragma once
#include <stdbool.h>

#include "wire.h"

#define LONGEST_FRAME (6 + 2 * WIRE_MOST_WORDS)

typedef union {
    uint16_t words[WIRE_MOST_WORDS];
    Identity identity;
    Channel channel;
    Commit commit;
    Answer answer;
    Update update;
    Status status;
} Content;

typedef struct {
    enum __attribute__((packed)) { BETWEEN, INSIDE, SPOILED } state;
    uint8_t update_words, light_words;
    uint8_t type, sequence, taken, length;
    uint16_t crc;
    uint16_t spoiled; /* frames so far */
    Content content;
} Decoder;

uint16_t crc_step(uint16_t crc, uint8_t byte);
/* True when `byte` completes a good frame. */
bool decode(Decoder *decoder, uint8_t byte);
/* Returns the frame's length. Not for updates or lights, which only a host sends. */
uint8_t encode(uint8_t type, uint8_t sequence, const Content *content, uint8_t frame[LONGEST_FRAME]);

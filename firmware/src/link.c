#include "link.h"

static const uint8_t word_counts[] = WIRE_WORD_COUNTS;

/* Polynomial 0x1021, a byte at a time without a table. */
uint16_t crc_step(uint16_t crc, uint8_t byte) {
    uint8_t x = (uint8_t)(crc >> 8) ^ byte;
    x ^= x >> 4;
    uint8_t high = (uint8_t)crc ^ (uint8_t)(x << 4) ^ (x >> 3);
    return (uint16_t)((uint16_t)high << 8 | (uint8_t)((uint8_t)(x << 5) ^ x));
}

static uint8_t crc_part(uint16_t crc, uint8_t part) {
    if (part == 0) return (uint8_t)(crc >> 8) >> 6;
    return (part == 1 ? crc >> 7 : crc) & 0x7F;
}

static bool begin(Decoder *decoder, uint8_t byte) {
    uint8_t type = byte & 0x7F;
    /* A start that follows no end may be a damaged data byte. */
    if (decoder->state != BETWEEN || type >= sizeof word_counts) return false;
    decoder->type = type;
    decoder->taken = 0;
    uint8_t words = type == MESSAGE_UPDATE   ? decoder->update_words
                    : type == MESSAGE_LIGHTS ? decoder->light_words
                                             : word_counts[type];
    decoder->length = 1 + 2 * words;
    decoder->crc = crc_step(WIRE_CRC_SEED, byte);
    return true;
}

static bool take(Decoder *decoder, uint8_t byte) {
    if (decoder->state != INSIDE) return false;
    uint8_t place = decoder->taken++;
    if (place >= decoder->length) {
        uint8_t part = place - decoder->length;
        return part < 3 && byte == crc_part(decoder->crc, part);
    }
    decoder->crc = crc_step(decoder->crc, byte);
    if (place == 0) {
        decoder->sequence = byte;
    } else {
        uint16_t *word = &decoder->content.words[(uint8_t)(place - 1) / 2];
        *word = place % 2 ? (uint16_t)(byte << 7) : *word | byte;
    }
    return true;
}

bool decode(Decoder *decoder, uint8_t byte) {
    if (byte == WIRE_END) {
        bool good = decoder->state == INSIDE && decoder->taken == decoder->length + 3;
        if (!good && decoder->state != BETWEEN) decoder->spoiled++;
        decoder->state = BETWEEN;
        return good;
    }
    decoder->state = (byte & WIRE_START ? begin(decoder, byte) : take(decoder, byte)) ? INSIDE : SPOILED;
    return false;
}

uint8_t encode(uint8_t type, uint8_t sequence, const Content *content, uint8_t frame[LONGEST_FRAME]) {
    uint8_t length = 0;
    frame[length++] = WIRE_START | type;
    frame[length++] = sequence & 0x7F;
    for (uint8_t word = 0; word < word_counts[type]; word++) {
        frame[length++] = content->words[word] >> 7 & 0x7F;
        frame[length++] = content->words[word] & 0x7F;
    }
    uint16_t crc = WIRE_CRC_SEED;
    for (uint8_t place = 0; place < length; place++) crc = crc_step(crc, frame[place]);
    for (uint8_t part = 0; part < 3; part++) frame[length++] = crc_part(crc, part);
    frame[length++] = WIRE_END;
    return length;
}

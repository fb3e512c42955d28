#include "map.h"

#include "board.h"
#include "link.h"

#define FORMAT 1
/* EEPROM: the format, the count, the channels' words, and a CRC of all that. */
#define CHANNELS_AT 2

bool is_bag(const Channel *channel) {
    return channel->kind == KIND_PUMP || channel->kind == KIND_PWM_REGULATOR || channel->kind == KIND_DAC_REGULATOR;
}

uint8_t value_count(const Channel *channel) {
    return channel->kind == KIND_STRIP ? 2 : channel->kind == KIND_MOTOR || is_bag(channel);
}

static bool channel_is_valid(const Channel *channel) {
    bool sensed = board_has_sensor(channel->sensor) && channel->sensor_gain > 0;
    if (is_bag(channel)) {
        if (channel->ceiling > WIRE_HARD_CEILING || !(sensed || channel->sensor == WIRE_NONE)) return false;
        if (channel->kind != KIND_PUMP && channel->full_scale <= channel->ceiling) return false;
    }
    switch (channel->kind) {
    case KIND_STRIP: return board_has_pin(channel->pin) && channel->leds <= WIRE_MAX_STRIP_LEDS;
    case KIND_MOTOR:
    case KIND_PWM_REGULATOR: return board_has_pwm(channel->pin);
    case KIND_PUMP: return board_has_pin(channel->pin) && board_has_pin(channel->valve) && sensed;
    case KIND_DAC_REGULATOR: return channel->pin >= 0x60 && channel->pin <= 0x67;
    case KIND_BUTTON:
    case KIND_STOP_BUTTON: return board_has_pin(channel->pin);
    default: return false;
    }
}

bool map_is_valid(const Map *map) {
    uint8_t values = 0, bags = 0;
    uint16_t leds = 0;
    if (map->count > WIRE_MAX_CHANNELS) return false;
    for (const Channel *channel = map->channels; channel < map->channels + map->count; channel++) {
        if (!channel_is_valid(channel)) return false;
        values += value_count(channel);
        bags += is_bag(channel);
        leds += channel->kind == KIND_STRIP ? channel->leds : 0;
    }
    return values <= WIRE_MAX_VALUES && bags <= WIRE_MAX_BAGS && leds <= WIRE_MAX_LEDS;
}

static uint16_t checksum(const Map *map) {
    uint16_t crc = crc_step(WIRE_CRC_SEED, map->count);
    for (uint16_t at = 0; at < map->count * sizeof(Channel); at++) crc = crc_step(crc, ((const uint8_t *)map->channels)[at]);
    return crc;
}

void map_load(Map *map) {
    map->count = board_load(0) == FORMAT && board_load(1) <= WIRE_MAX_CHANNELS ? board_load(1) : 0;
    uint16_t size = map->count * sizeof(Channel);
    for (uint16_t at = 0; at < size; at++) ((uint8_t *)map->channels)[at] = board_load(CHANNELS_AT + at);
    uint16_t stored = board_load(CHANNELS_AT + size) | (uint16_t)board_load(CHANNELS_AT + size + 1) << 8;
    if (stored != checksum(map) || !map_is_valid(map)) map->count = 0;
}

static void update(uint16_t address, uint8_t byte) {
    board_feed_watchdog();
    if (board_load(address) != byte) board_store(address, byte);
}

void map_store(const Map *map) {
    uint16_t size = map->count * sizeof(Channel), crc = checksum(map);
    update(0, FORMAT);
    update(1, map->count);
    for (uint16_t at = 0; at < size; at++) update(CHANNELS_AT + at, ((const uint8_t *)map->channels)[at]);
    update(CHANNELS_AT + size, (uint8_t)crc);
    update(CHANNELS_AT + size + 1, crc >> 8);
}

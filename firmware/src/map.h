/* Which pin does what. It is kept in EEPROM so that a reset can make the outputs safe before any host speaks. */
#pragma once
#include <stdbool.h>

#include "wire.h"

typedef struct {
    uint8_t count;
    Channel channels[WIRE_MAX_CHANNELS];
} Map;

bool is_bag(const Channel *channel);
/* How many words of an update, or of the lights, the channel takes. */
uint8_t value_count(const Channel *channel);
bool map_is_valid(const Map *map);
/* Leaves the map empty if none is stored. */
void map_load(Map *map);
/* Writes only the bytes that differ. */
void map_store(const Map *map);

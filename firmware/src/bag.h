/* One air bag: its sensor's checks, and pump and valve in closed loop. Pressures are in wire units. */
#pragma once
#include <stdbool.h>

#include "wire.h"

typedef struct {
    const Channel *channel;
    uint16_t target;
    int16_t pressure;
    int32_t smooth, lagging; /* sixteenths of a unit */
    bool pumping, shut;
    uint8_t fault;
    uint32_t pump_ticks, unanswered_ticks;
    int32_t moved_to; /* `lagging` when it last moved in `direction` */
    int8_t direction;
} Bag;

void bag_vent(Bag *bag);
/* Take a reading `ticks` after the last, and decide `pumping`, `shut` and `fault`. */
void bag_step(Bag *bag, uint16_t counts, uint16_t ticks);
